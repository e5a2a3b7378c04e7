# %% [markdown]
"""
# {{ title }}: what should an agent forget?

Two agents walk once from left to right, in 2,000 steps, and learn what reward each position pays. Both store their steps in a *replay buffer* with room for 100, and train on random batches from it, which is called *experience replay*. They differ only in what they throw away when it is full.
"""

# %%
import gymnasium as gym
import numpy as np
import torch

import rl_lessons as rl
from rl_lessons import course
from rl_lessons.course import lesson06 as lesson

lesson.opening()

# %% [markdown]
"""
The first agent has been everywhere that the second has, and its training loss is low. Losing what you once knew, by training only on newer data, is called *catastrophic forgetting*. Yet its rule is the one that nearly every library uses. By the end you will know why that is often right, and when it is not.

**You need** {{ needs }}. **It takes** about 75 minutes.

## Predict
"""

# %%
lesson.predict()

# %% [markdown]
"""
## Three ways to forget

A buffer has a fixed number of slots, its *capacity*. Each holds one item, usually a *transition*: one step's observation, action, reward and next observation. Those parts are its *fields*, and in a batch each item is one row. Once the slots are all taken, an *eviction rule* decides who goes:

- **fifo**, first in, first out, overwrites the oldest item. The place to write moves along one slot at a time and wraps round, which is why we draw a ring.
- **random** overwrites any slot.
- **reservoir** does too, but first decides whether to admit the new item at all.
"""

# %%
lesson.ring()

# %% [markdown]
"""
**Try** pressing play under each rule. With fifo, nothing ever moves: only the place of the newest item goes round. With reservoir, the thick rim is often missing, because the newest item was turned away.

Now stop at 20 items. Of the first ten, the rules are expected to keep 0, 3.5 and 5. This one buffer may be luckier or less lucky. Only reservoir's line is flat, with the same chance for every item.

Here are the same rules with 1,000 slots, seen by the *age* of what they hold.
"""

# %%
lesson.ages()

# %% [markdown]
r"""
**Try** letting time pass. Under fifo the mean age stays at half the capacity. Under random it settles near the whole capacity, with a thin tail of old rows, but it does settle. Under reservoir it is half of the agent's life, and grows for ever. Two of these are windows on the recent past, and one is a sample of everything.

## Why the reservoir is fair

Let $C$ be the capacity. We want each of the first $n$ items to be held with chance $C/n$. That is true at $n = C$, when all are held.

When item number $n+1$ arrives, draw one of $n+1$ tickets, numbered from 0. If the ticket is below $C$, it names the slot to overwrite. If not, drop the item. So the newcomer is held with chance $C/(n+1)$, as we wanted. An older item has to be there already, and its own slot must not be drawn:

$$\frac{C}{n}\cdot\frac{n}{n+1} = \frac{C}{n+1}$$

Everyone is equal again. Random eviction is the same lottery with only $C$ tickets. An item then survives each arrival with chance $1 - 1/C$, and $k$ arrivals with $(1-1/C)^k \approx e^{-k/C}$.

**By hand.** Two slots hold X and Y, and Z arrives. The three tickets give (Z, Y), (X, Z) and (X, Y). Each letter is in two of the three outcomes. The library's buffer agrees (`add` stores one item, and `extend` several):
"""


# %%
def held(seed):
    buffer = rl.ReplayBuffer(2, eviction="reservoir", seed=seed)
    buffer.extend(letter=[0, 1, 2])
    return buffer.sample(2, replace=False)["letter"]


shares = torch.cat([held(seed) for seed in range(3000)]).bincount() / 3000
print("X, Y, Z are held in", *(f"{share:.0%}" for share in shares), "of 3,000 buffers")

# %% [markdown]
"""
## Why keep anything?

Remembering is half of a buffer's job. The other half is to break up *correlation*. Neighbouring steps look alike, so a batch of them says much the same thing 32 times.

We can put a number on that. The mean of $B$ independent samples of variance 1 has variance $1/B$. If two rows of a batch have correlation $c$ on average, it is $(1 + (B-1)c)/B$. So the batch is *worth* $B/(1 + (B-1)c)$ independent samples. That number is its *effective sample size*, which [lesson F5](F5_importance_sampling.ipynb) works out for unequal weights. The slider sets the correlation between one step and the next.
"""

# %%
lesson.correlation()

# %% [markdown]
"""
**Try** a capacity of 32 without replacement, which is simply training on the latest 32 steps. At a correlation of 0.99 they are worth 1.1 samples. Even 4,096 slots win back less than half of the batch's worth.

Sampling *with replacement* lets a row be drawn twice. Set the correlation to 0 and switch it on and off. At a capacity of 32 it halves the batch's worth, and at 4,096 it costs less than 1%. It is cheaper, so it is the default.

## Write it

First the ring, whose very first item goes in slot 0. A real buffer writes in place; yours returns a copy, so that the checker can compare before and after.
"""

# %%
course.exercise("ring_write")


# %%
def ring_write(slots, added, items):
    raise NotImplementedError  # replace this line with your answer


rl.check("ring_write", ring_write)

# %% [markdown]
"""
Now the reservoir. The random number is passed in, which is what makes a random function testable.
"""

# %%
course.exercise("reservoir_slot")


# %%
def reservoir_slot(seen, capacity, u):
    raise NotImplementedError  # replace this line with your answer


rl.check("reservoir_slot", reservoir_slot)

# %% [markdown]
"""
## The library's version
"""

# %%
course.source(*lesson.internals, rl.ReplayBuffer.sample)

# %% [markdown]
"""
`_slots` is both of your answers, for `n` items at once. Random and reservoir eviction differ only in the number of tickets. `sample` draws from `len(self)`, never from the capacity, or it would return slots that nothing has been written to.

The storage has a column for each field, reserved at the first `add`. Whole numbers keep the type that they came in, and floats are stored as float32, at four bytes each. With images, such as the four frames that an agent sees of an Atari video game, that decides whether the buffer fits in memory at all:
"""

# %%
frames = np.zeros((4, 84, 84), dtype=np.uint8)  # one Atari observation
for name, obs in {"uint8": frames, "divided by 255 first": frames / 255}.items():
    buffer = rl.ReplayBuffer(100)
    buffer.add(obs=obs, next_obs=obs)
    print(f"{name}: {buffer.nbytes / 100 * 1e6 / 1e9:.0f} GB for a million steps")

# %% [markdown]
"""
Store the bytes, and convert each batch after sampling it. Both figures allow for just one new frame a step, since the buffer keeps the frames that observations share only once ([lesson 25](25_pixels.ipynb)).

## Does it matter?

Here is the learner from the top of the page: a linear model on fixed *features*, twelve numbers that are computed from the position, with one gradient step for each step in the world. Its buffer holds step numbers, and `slot_for` is the eviction rule. We score it on every position that it has reached so far, against what they pay *now*. The *RMS error* is the root of the mean squared distance from the truth.

`course.yours` hands back your function, or the library's until yours passes. `course.mistake` fetches two faulty reservoirs: one admits every item, and the other draws from $n$ tickets where it needs $n + 1$.
"""

# %%
seeds, steps, capacity = 32, 2000, 100
grid = torch.linspace(-1, 1, 50)


def learn(slot_for, x, sign):
    """At step t the agent is at x[seed, t], where the world pays sign[t] * sin(3x), plus noise."""
    rng = torch.Generator().manual_seed(0)
    y = sign * torch.sin(3 * x) + 0.1 * torch.randn(x.shape, generator=rng)
    kept, w, errors = np.zeros((seeds, capacity), dtype=np.int64), torch.zeros(seeds, 12, 1), []
    for t in range(steps):
        for seed, u in enumerate(torch.rand(seeds, generator=rng).tolist()):
            if (slot := int(slot_for(t, capacity, u))) >= 0:
                kept[seed, slot] = t
        picks = torch.randint(min(t + 1, capacity), (seeds, 16), generator=rng)
        batch = torch.from_numpy(kept).gather(1, picks)
        phi = lesson.features(x.gather(1, batch))
        w += 0.1 * phi.mT @ (y.gather(1, batch)[..., None] - phi @ w) / 16
        miss = (lesson.features(grid) @ w)[..., 0] - sign[t] * torch.sin(3 * grid)
        reached = grid <= x[:, : t + 1].amax(1, keepdim=True)
        errors.append(((miss.square() * reached).sum(1) / reached.sum(1)).sqrt())
    return torch.stack(errors, dim=1)[:, 19::20]


rules = {
    "reservoir": course.yours("reservoir_slot", reservoir_slot),
    "fifo": lambda seen, capacity, u: seen % capacity,
    "mistake: always admits": course.mistake("reservoir_slot", "always_kept"),
    "mistake: a ticket short": course.mistake("reservoir_slot", "ticket_off_by_one"),
}
axes = {"x": range(20, steps + 1, 20), "xlabel": "step", "ylabel": "RMS error where it has been"}

# %% [markdown]
"""
In the first world **the agent moves on**, and the rewards stay as they are.
"""

# %% tags=["nbval-ignore-output"]
walk = torch.linspace(-1, 1, steps).expand(seeds, steps)
moving = {name: learn(rule, walk, torch.ones(steps)) for name, rule in rules.items()}
course.curves(moving, **axes)

# %% tags=["nbval-ignore-output"]
course.compare({name: error[:, -1] for name, error in moving.items()}, "final error")

# %% [markdown]
"""
Bands and brackets are 95% intervals for the mean over seeds. A *verdict* says "higher" or "lower" only when luck would seldom make so large a difference.

In the second world, the agent is everywhere all the time, but **the world changes**: half-way through, every reward flips its sign. Such a world is *non-stationary*, like the drifting cafés of [lesson F1](F1_bandits.ipynb).
"""

# %% tags=["nbval-ignore-output"]
anywhere = 2 * torch.rand(seeds, steps, generator=torch.Generator().manual_seed(1)) - 1
flip = torch.where(torch.arange(steps) < steps // 2, 1.0, -1.0)
changing = {name: learn(rule, anywhere, flip) for name, rule in rules.items()}
course.curves(changing, **axes)

# %% tags=["nbval-ignore-output"]
course.compare({name: error[:, -1] for name, error in changing.items()}, "final error")

# %% tags=["assertions"]
reservoir, fifo, always, short = (error[:, -1] for error in moving.values())
assert course.interval(fifo - 5 * reservoir).low > 0
assert course.interval(always - 5 * reservoir).low > 0
assert abs(course.interval(short - reservoir).mean) < 0.02

reservoir, fifo, always, short = (error[:, -1] for error in changing.values())
assert course.interval(reservoir - 5 * fifo).low > 0

# %% [markdown]
"""
**The winner changes places.** When the agent moves on, the reservoir ends with less than a fifth of fifo's error. When the world changes, it is the other way round: half of the reservoir still says the opposite of the truth, and the learner faithfully predicts the average.

So ask whether *old data is still true*. A transition stays true for as long as the environment stays the same. Anything that depends on the policy of the time, such as a stored return, goes stale. So replay suits *off-policy* methods, which can learn about one policy from the steps of another, as Q-learning does in [lesson F4](F4_monte_carlo_sarsa_and_q_learning.ipynb).

Of the mistakes, a reservoir that always admits is random eviction. That postpones the forgetting but does not prevent it: for half of the walk it does even worse than fifo, and in both worlds it ends close to it. Being a ticket short makes no difference that matters with 100 slots.

## On a real environment

Pendulum is a rod on a pivot, with a weak motor. Under a random policy, what is a batch of 32 worth? We take the rod's height from each batch, and see how much the batch's mean jumps about.
"""

# %%
env = gym.make("Pendulum-v1")
policy = rl.RandomPolicy(env.action_space, seed=0)
buffers = {capacity: rl.ReplayBuffer(capacity, seed=0) for capacity in (32, 4096)}
heights, means = [], {capacity: [] for capacity in buffers}

obs, _ = env.reset(seed=0)
for t in range(12_000):
    action = policy(obs)
    next_obs, reward, terminated, truncated, _ = env.step(action)
    heights.append(obs[0])
    for capacity, buffer in buffers.items():
        buffer.add(obs=obs, action=action, reward=reward, next_obs=next_obs, terminated=terminated)
        if t >= 4096 and t % 10 == 0:
            means[capacity].append(buffer.sample(32, fields=["obs"])["obs"][:, 0].mean().item())
    obs = env.reset()[0] if terminated or truncated else next_obs

for capacity, batch_means in means.items():
    print(f"capacity {capacity}: worth {np.var(heights) / np.var(batch_means):.0f} samples")

# %% [markdown]
"""
Both buffers shuffle, so shuffling is not what helps. The large one spans twenty episodes of 200 steps, and the small one a sixth of one.

## In a deep agent

DQN, the *deep Q-network*, is the agent that made replay famous. A neural network learns what each action is worth from random batches of the buffer, and the agent takes the action that looks best. ([Lesson 07](07_target_networks.ipynb) shows how.) Here it balances the pole in CartPole, where each step pays 1 until the pole falls, up to 200. The return that is plotted has no discount.

It starts by acting at random, and from step 3,200 on it almost always does what it thinks best. So its own choices narrow what it sees. Which of our two worlds is that?

Three variants have 1,000 slots, and one has room for all 16,000 steps. `rl.compare` trains 16 seeds of each, in about half a minute. The settings in `small`, such as `tau`, can wait until lesson 07.
"""

# %% tags=["nbval-ignore-output"]
variants = {
    "reservoir": {"eviction": "reservoir", "reservoir_slot": rules["reservoir"]},
    "fifo": {"eviction": "fifo"},
    "keeps everything": {"capacity": 16_000},
    "mistake: always admits": {
        "eviction": "reservoir",
        "reservoir_slot": rules["mistake: always admits"],
    },
}
# Smaller networks and bolder steps than the defaults, to keep the wait short.
small = {"capacity": 1000, "envs": 16, "hidden": 32, "batch": 32, "lr": 0.005, "tau": 0.1}
dqn = rl.compare("dqn", rl.CartPole(time_limit=200), variants, steps=16_000, **small)
dqn.plot()

# %% [markdown]
"""
Deep agents vary a lot from seed to seed, so these curves show the *interquartile mean* (IQM) of [lesson 02](02_seeds_and_learning_curves.ipynb): the mean without the best and the worst quarter of the seeds. The table also gives the chance that a random seed of a variant beats a random seed of the first. We score the whole of training, so learning sooner counts.
"""


# %% tags=["nbval-ignore-output"]
def on_the_way(run):
    return run.curves().values[:, 4:].mean(1)  # of 100 points; at first no episode has ended


dqn.table(on_the_way, "mean return over training")

# %% tags=["assertions"]
reservoir, fifo, everything, always = dqn.findings(on_the_way).values()
assert fifo.improvement.value < 0.33
assert reservoir.iqm.value > 0.75 * everything.iqm.value
assert fifo.iqm.value < 0.8 * everything.iqm.value
assert always.iqm.value > fifo.iqm.value

# %% [markdown]
"""
**It is the world in which the agent moves on.** CartPole's physics never changes, so no transition goes out of date. A reservoir with a sixteenth of the memory does about as well as keeping everything, and fifo learns much more slowly.

**The mistake costs less here than on the walk.** The reservoir that always admits is random eviction. It keeps a thin tail of old steps, which is enough to do better than fifo. Against the right reservoir its verdict is a close call, and may come out either way when you run it.

Then why is fifo nearly every library's default? This buffer is tiny, and this run is short. A reservoir admits less and less, so late in a long run it holds little of what the improved policy does. With 10,000 slots and 100,000 steps, the library's DQN masters CartPole with fifo.

## Find the bug

This buffer converts each observation to a tensor and keeps the latest 1,000. It works on Pendulum. Then a colleague speeds up the environment, as below, where `TransformObservation` passes each observation through their function. Now the agent's loss drops to almost nothing while its returns stop improving. Why? Fix the *buffer*, and run both cells again.
"""


# %%
class SuspectBuffer:
    def __init__(self, capacity):
        self.capacity, self.rows = capacity, []

    def add(self, obs):
        self.rows.append(torch.as_tensor(obs, dtype=torch.float32))
        del self.rows[: -self.capacity]

    def sample(self, n, rng):
        return torch.stack([self.rows[i] for i in rng.integers(len(self.rows), size=n)])


# %%
out = np.zeros(3, dtype=np.float32)


def without_allocating(obs):
    out[:] = obs
    return out


faster = gym.wrappers.TransformObservation(env, without_allocating, env.observation_space)
for name, world in {"Pendulum": env, "the faster Pendulum": faster}.items():
    suspect = SuspectBuffer(1000)
    world.reset(seed=0)
    for _ in range(150):
        suspect.add(world.step(policy())[0])
    batch = suspect.sample(32, np.random.default_rng(0))
    print(f"{name}: different rows in a batch of 32: {len(batch.unique(dim=0))}")

# %%
lesson.hunt()

# %% [markdown]
"""
**If you have time,** write a whole buffer. The checker judges a class by sequences of calls, and shows you the first one that goes wrong.
"""

# %%
course.exercise("ReplayBuffer")


# %%
class ReplayBuffer:
    def __init__(self, capacity):
        raise NotImplementedError  # replace this line with your answer


rl.check("ReplayBuffer", ReplayBuffer)

# %% [markdown]
"""
## What it costs

The buffer keeps a transition's fields side by side in memory, so sampling visits one place for each row. Here it draws from 200,000 stored transitions.
"""

# %%
course.bench("replay")

# %% [markdown]
"""
A small batch is mostly overhead: compare the times for one row and for 32. The reason to keep a buffer on a GPU is less the speed of this read than that the batch is then already where the network is.

## Take away

- **The eviction rule chooses your training distribution.** Fifo and random eviction are windows on the recent past; a reservoir is a fair sample of all of it.
- **Keep what is still true.** A reservoir guards against forgetting, and is slow to notice change.
- **A batch's effective sample size is less than its size** unless the buffer spans far more steps than a state takes to change.

**When it doesn't matter.** If the buffer never fills, the three rules are the same, and with a million slots many runs end first.

**Papers.** Lin (1992), *Self-Improving Reactive Agents Based on Reinforcement Learning, Planning and Teaching*. Vitter (1985), *Random Sampling with a Reservoir*. Isele and Cosgun (2018), *Selective Experience Replay for Lifelong Learning*. Fedus et al. (2020), *Revisiting Fundamentals of Experience Replay*.

Next: {{ next }}. Or, to stay with the core five: {{ next_core }}
"""

# %% [markdown]
r"""
# {{ title }}: did the episode end, or the clock?

A robot earns 1 for each step that it stays upright. Here are two of its episodes, both 50 steps long, with each reward discounted by $\gamma = 0.99$. In the first it fell. In the second it was doing fine, and we stopped the simulation.
"""

# %%
import gymnasium as gym
import torch
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import rl_lessons as rl
from rl_lessons import course
from rl_lessons.course import lesson03 as lesson

lesson.opening()

# %% [markdown]
r"""
The recorded rewards are identical, yet the second robot was on its way to 100, and most of that lies where we never looked. This lesson is about how to learn the value of a future that you never see, and about the one flag that it all depends on.

**You need** {{ needs }}. **It takes** about 70 minutes.

## A guess that corrects itself

`rl.Treadmill` is the second robot with everything else stripped away: one state, which pays 1 at every step for ever. Its value is $1 + \gamma + \gamma^2 + \dots = 1/(1-\gamma) = 100$. Averaging returns can never find that number, since no episode of 50 steps earns more than 39.5.

But a return is one reward followed by another return. If $r_t$ is the reward of step $t$, then

$$G_t = r_t + \gamma\,(r_{t+1} + \gamma\,r_{t+2} + \dots) = r_t + \gamma\,G_{t+1}.$$

The average of $G_{t+1}$ is the value of the next state, $s_{t+1}$, so averaging both sides gives the Bellman equation of [lesson F2](F2_mdps_and_the_bellman_equation.ipynb). We don't know that value either, but we have a current guess $V$ for every state, so we put the guess in its place:

$$y_t = r_t + \gamma\,V(s_{t+1}).$$

Then we move $V(s_t)$ towards $y_t$. This $y_t$ is the *one-step TD target* of [lesson F4](F4_monte_carlo_sarsa_and_q_learning.ipynb), where TD stands for *temporal difference*: the guesses of two successive moments are set against each other. Improving a guess with the help of another guess is that lesson's *bootstrapping*, and we call the term $\gamma\,V(s_{t+1})$ *the bootstrap*. It shares only its name with the resampling behind lesson 02's intervals.

**By hand.** Guess that the treadmill is worth 0. The target is $1 + 0.99 \cdot 0 = 1$, so take that as the new guess. The next target is 1.99, and the next 2.97. A guess of 200 has the target 199, and only a guess of 100 is its own target.
"""

# %%
lesson.guesses()

# %% [markdown]
r"""
**Try** any first guess you like. It sounds circular, but each target holds one real reward and only $\gamma$ times the old error, so the error shrinks by that factor at every update. That is the contraction of [lesson F3](F3_dynamic_programming.ipynb). At $\gamma = 0.99$ it takes 300 updates to get it down to 5%. At 0.9 it takes about 30.

Notice that nothing here needed a whole episode. Single steps were enough to learn about a future that nobody has seen.

## One wrong target in fifty

When a step *terminates* the task, there is no future, and its target is the reward alone. A great deal of code merges the two flags into `done = terminated or truncated`, and drops the bootstrap whenever the episode is done.
"""

# %%
lesson.predict()

# %% [markdown]
"""
Let us run it. `rl.Collector` plays a policy in an environment, resets it when an episode ends, and returns the *transitions*: one row a step, with the observation, action, reward, next observation and both flags. Each is a tensor `[steps, seeds, envs]`, since it can step several copies of the environment for each of several seeds. (These are steps that happened, where F2's `transitions` held their chances.) `settle` then does what the question describes, and drops the bootstrap in the rows where `no_future` is set.
"""


# %%
def only_action(obs):
    return torch.zeros_like(obs)  # the treadmill has one action, number 0


def settle(rewards, no_future, gamma=0.99):
    value = 0.0
    for _ in range(1500):
        value = (rewards + gamma * torch.where(no_future, 0.0, value)).mean()
    return value


for limit in (50, 200):
    rows = rl.Collector(rl.Treadmill(time_limit=limit)).collect(only_action, limit)
    right = settle(rows["reward"], rows["terminated"])
    merged = settle(rows["reward"], rows["terminated"] | rows["truncated"])
    print(f"limit {limit}: {right:.1f} with `terminated`, {merged:.1f} with `done`")

# %% [markdown]
r"""
**Two per cent of the targets are wrong, and two thirds of the value is gone.** The very property that made bootstrapping work now works against us: every target is built on the guess, so an error in one target is passed on to all the others, over and over.

Call the time limit $L$. Of $L$ targets, $L - 1$ are $1 + \gamma V$ and one is 1. The guess stops moving when it equals their mean:

$$V = 1 + \gamma\left(1 - \frac1L\right) V \qquad\Longrightarrow\qquad V = \frac{1}{1 - \gamma\,(1 - 1/L)}.$$

That is the value of a treadmill with a smaller discount. You asked for 0.99 and got $0.99 \cdot 0.98 = 0.9702$, and $1/0.0298$ is 33.6. The agent cannot see the clock, so to it the world seems to end at random, once in 50 steps.
"""

# %%
lesson.leak()

# %% [markdown]
r"""
**Try** to find a limit that is safe. At 200 the state is learned as 66.9, and even at 1,000, a usual limit for simulated robots, 9% is lost. Then go back to 50 and lower γ to 0.9: only 15% is lost. What counts is how the limit compares with the *effective horizon* $1/(1-\gamma)$, the number of steps that the agent looks ahead. When the two are equal, about half of the value goes.

Notice too that the wrong curve levels off *sooner* than the right one. On a plot of training it looks like the better behaved of the two.

So the rule is to **drop the bootstrap if the task ended, and keep it if only the clock did.** If the robot falls on the very last step allowed, both flags are set, and it has still fallen.
"""

# %%
course.exercise("td_target")


# %%
def td_target(rewards, next_values, *, terminated, truncated, gamma):
    raise NotImplementedError  # replace this line with your answer


rl.check("td_target", td_target)

# %% [markdown]
r"""
You have met this rule already: your Q-learning kept it in F4, and it is why `discounted_returns` in lesson 01 takes `next_values`. The library has no function for one step alone. It has one for any number of steps, which is the subject of the next lesson.

## An agent that learns to give up

Does a wrong value lead to a wrong action? Give the treadmill a second action: step off, which pays 8 and terminates. To keep the wait short we use $\gamma = 0.9$ and a limit of 10. Staying on is then worth 10, so the agent should never step off. But the formula above says that, with the flags merged, staying on for good seems worth only 5.3.

A world of your own is a subclass of `rl.World`. This one has one state and two actions, which `rl.Space(1)` and `rl.Space(2)` declare. `start` gives the first state, and `step` returns the next state, the reward and `terminated`. Nothing here is random, so `rng` and `noise` go unused, and the collector keeps the clock.
"""


# %%
class TreadmillWithExit(rl.World):
    observation_space, action_space, time_limit = rl.Space(1), rl.Space(2), 10

    def start(self, rng):
        return [0]

    def step(self, state, action, noise):
        off = action == 1
        return state, torch.where(off, 8.0, 1.0).double(), off


# %% [markdown]
"""
The learner is REINFORCE with a baseline, and with the TD target in the place of the return, so a step's advantage is $y_t - V$. Each seed has two numbers: its guess $V$, and a *logit*, which the sigmoid function turns into the chance $p$ of stepping off. The gradient of an action's log-probability with respect to that logit is `action - p`. `learn` returns $p$ after every update, and the mean reward of each seed's last 100 episodes.
"""


# %%
def learn(td_target, seeds=32, gamma=0.9):
    collector = rl.Collector(TreadmillWithExit(), seeds=seeds, envs=16)
    rng, logit = torch.Generator().manual_seed(0), torch.full((seeds, 1), -1.0)
    value, chances = torch.zeros(seeds, 1), []

    def policy(obs):
        return (torch.rand(obs.shape, generator=rng) < logit.sigmoid()).long()

    for _ in range(300):
        rows = collector.collect(policy, 10)
        # The targets, from tensors flattened to [T, B] as in the exercise.
        flat = {name: x.flatten(1) for name, x in rows.items()}
        ends = {name: flat[name] for name in ("terminated", "truncated")}
        next_values = value.expand_as(rows["reward"]).flatten(1)
        targets = td_target(flat["reward"], next_values, **ends, gamma=gamma)
        # Move the policy along its gradient, and the guess half way to the mean target.
        advantages = targets.view_as(rows["reward"]).float() - value
        logit += (advantages * (rows["action"] - logit.sigmoid())).mean((0, 2))[:, None]
        value += 0.5 * advantages.mean((0, 2))[:, None]
        chances.append(logit.sigmoid()[:, 0])
    # For each seed, the collector lists when every episode ended and what it earned.
    logged = [[total for _, total in own[-100:]] for own in collector.episodes]
    return torch.stack(chances, dim=1), torch.tensor(logged).mean(1)


targets = {
    "right": course.yours("td_target", td_target),
    "mistake: flags merged": course.mistake("td_target", "time_limit_as_terminal"),
}

# %% tags=["nbval-ignore-output"]
results = {name: learn(target) for name, target in targets.items()}
chances = {name: chance for name, (chance, _) in results.items()}
course.curves(chances, xlabel="update", ylabel="chance of stepping off, each step", ylim=(0, 1))

# %% [markdown]
"""
At first both agents learn to step off almost at once, because their guess at the future is still near 0. Once the guess has reached 8, one more step and *then* the prize looks better than the prize now, and the right agent slowly learns to stay for good. The other goes only part of the way: the longer it stays, the more often it meets the clock, which it takes for a disaster. It ends up stepping off about once in five steps.

Now suppose that you knew nothing of the bug, and judged the two as everyone does, by the sum of rewards in their latest episodes.
"""

# %% tags=["nbval-ignore-output"]
logged = {name: returns for name, (_, returns) in results.items()}
course.compare(logged, "reward in a training episode")

# %% [markdown]
r"""
**The agent with the bug has the better score.** Ten steps on the treadmill earn 10, while a few steps and then the 8 earn more. Fix the bug and your learning curve goes *down*.

That score, though, is of a task with a clock in it, and the task that we meant has none. There a policy either steps off for 8, or earns 1 and is back where it was, so its exact value solves

$$V = 8p + (1-p)(1 + \gamma V).$$
"""

# %% tags=["nbval-ignore-output"]
last = {name: chance[:, -1] for name, chance in chances.items()}
worth = {name: (8 * p + 1 - p) / (1 - 0.9 * (1 - p)) for name, p in last.items()}
course.compare(worth, "value without a clock")

# %% tags=["assertions"]
right, merged = logged.values()
assert course.interval(merged - right).low > 0.2
right, merged = worth.values()
assert course.interval(right - merged).low > 1
right, merged = last.values()
assert right.mean() < 0.02
assert 0.15 < merged.mean() < 0.25

# %% [markdown]
r"""
So you have to decide which task you mean. If the limit is only a convenience of training, bootstrap through it, and evaluate on episodes much longer than the effective horizon. If the deadline is real, as in a match of 90 minutes, then it is a termination, and **the time left belongs in the observation**, which without it lacks the Markov property. An agent that saw the clock could stay for nine steps and step off on the tenth, for 17. Merging the flags while hiding the clock solves neither task.

Here is the same mistake in the library's REINFORCE, on CartPole cut off after 50 steps. This agent sums real rewards, and bootstraps only where they stop, from the guess of its critic, the small network that estimates values, whose learning rate is `critic_lr`. A pole that never falls is just a treadmill, so at $\gamma = 0.99$ that guess should approach 100. The agent logs its mean guess under the name `"value"`, so we can plot that in the place of the return.
"""

# %% tags=["nbval-ignore-output"]
mistake = course.mistake("discounted_returns", "time_limit_as_terminal")
variants = {"right": {}, "mistake: flags merged": {"discounted_returns": mistake}}
small = {"hidden": 16, "envs": 16, "rollout": 32, "lr": 0.01, "critic_lr": 0.1}
poles = rl.compare("reinforce", rl.CartPole(time_limit=50), variants, steps=40_000, **small)
poles.plot("value", ylabel="learned value")

# %% tags=["nbval-ignore-output"]
for name, run in poles.runs.items():
    print(f"{name}: {rl.iqm(run.scores()).value:.1f} steps of 50 at the end of training")
poles.table(lambda run: run.evaluate(5, env=rl.CartPole()).mean(1), "steps balanced, of 500")

# %% tags=["assertions"]
right, merged = (rl.iqm(run.curves("value").values[:, -1]).value for run in poles.runs.values())
assert right > 90
assert merged < 35
assert all(rl.iqm(run.scores()).value > 45 for run in poles.runs.values())

# %% [markdown]
"""
Both agents end with a nearly perfect training score, so a plot of returns would not warn you. The learned value does: with the flags merged it stops at about 30, much as on the treadmill.

The table tests the same policies on episodes of up to 500 steps: `run.evaluate` plays five for each seed, and `table` compares whatever score its function returns. Even that is a poor alarm: the seeds vary so much that one set of 16 calls the mistaken agent "worse" and another finds "no clear difference". **If you log one thing besides the return, log the value,** and compare it with what you know it should be.

## Where did the last observation go?

To bootstrap at a time limit you need $s_{t+1}$, the state that the last step really reached. That is easy to lose. Gymnasium has *vector environments*. Each steps several copies of an environment at once, and since their episodes end at different times it resets them for you. One call of `step` can return only one observation a copy, but at an end there are two: the old episode's last, and the new one's first. The three *autoreset modes* are three ways out of that.

To see them, take an environment that counts: 10, 11, 12 in its first episode, and 20, 21, 22 in its second. Every step pays 1, and the wrapper `TimeLimit` truncates an episode after two. `SyncVectorEnv` makes a vector environment of it, with just one copy. This time we do need `info`, the dictionary of extras that `step` returns last.
"""


# %%
class Counter(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(100), gym.spaces.Discrete(1)
    count = 0

    def reset(self, *, seed=None, options=None):
        self.count = self.count // 10 * 10 + 10
        return self.count, {}

    def step(self, action):
        self.count += 1
        return self.count, 1.0, False, False, {}


def counters(mode):
    return SyncVectorEnv([lambda: gym.wrappers.TimeLimit(Counter(), 2)], autoreset_mode=mode)


for mode in AutoresetMode:
    envs = counters(mode)
    obs, _ = envs.reset()
    print(mode.name)
    for row in range(4):
        next_obs, reward, terminated, truncated, info = envs.step([0])
        note = f"  final_obs {info['final_obs'][0]}" if "final_obs" in info else ""
        print(f"  row {row}: {obs[0]} -> {next_obs[0]}", end="")
        print(f"  reward {reward[0]:.0f}  truncated {truncated[0]}{note}")
        obs = next_obs
        if mode is AutoresetMode.DISABLED and (terminated | truncated).any():
            obs, _ = envs.reset(options={"reset_mask": terminated | truncated})

# %% [markdown]
r"""
Row 0 is the same everywhere. Then the clock runs out.

- **Next-step mode** is the default. Row 1 is right: 11 leads to 12, truncated. The *next* call ignores your action and resets, which gives row 2, from 12 to 20 with reward 0 and no flag. That step never happened, and you must not learn from it. Row 3 is the new episode's first.
- **Same-step mode** resets at once, so row 1 claims that 11 leads to 20. The 12 that you need for the bootstrap is in `info["final_obs"]`. Rows 2 and 3 are the second episode, and row 3 has the same flaw.
- **Disabled mode** leaves it to you. Every row is real, provided that you reset the copies that ended, as the last two lines of the cell do, and go on from the observation that `reset` returns.

What if you store the rows just as they come? The treadmill cannot tell us, since all its states are one. So here is the corridor of lesson 00, without its noise and with $\gamma = 0.95$. Episodes start in a random cell, and the picture shows where each cell's guess settles after learning from 20,000 rows. There are three mistakes to choose from: merging the flags, bootstrapping from the reset observation of same-step mode, and learning from the extra row of next-step mode.
"""

# %%
lesson.corridor()

# %% [markdown]
"""
**Try** each mistake at a limit of 4. Merging the flags can only lower these values, and the first cells lose more than half. The other two *raise* the values of the cells in the second half, where the clock seems to carry the agent back to a fresh start. So values that are too high can be a time-limit bug too. With the right rows the limit makes no difference at all, even at two steps.

Now raise the limit to 20, so that every episode reaches the exit. All three mistakes vanish. A test in which the clock never decides anything will pass them all.
"""

# %%
course.exercise("real_rows")


# %%
def real_rows(terminated, truncated):
    raise NotImplementedError  # replace this line with your answer


rl.check("real_rows", real_rows)

# %% [markdown]
"""
## Deal with it once

The library undoes autoreset in the collector, so that nothing after it has to know. Whatever the mode, it gives the same rows, and `next_obs` is always the state that the step really reached.
"""

# %%
for mode in AutoresetMode:
    rows = rl.Collector(counters(mode)).collect(only_action, 4)
    pairs = zip(rows["obs"].flatten(), rows["next_obs"].flatten(), strict=True)
    print(f"{mode.name:10}", *(f"{obs} -> {next_obs} " for obs, next_obs in pairs))

# %% [markdown]
"""
This is the part of the collector that does it.
"""

# %%
course.source(*lesson.internals)

# %% [markdown]
"""
The three branches are the same-step, next-step and disabled modes, in that order. `real` is your `real_rows`, worked out one row at a time, so that it also holds when an episode ends on the last row of one rollout and the extra row opens the next. Where it can (`self.masks`), the collector resets the finished copies itself even in next-step mode, so that no extra row arises and all copies stay in step.

You will also meet code for Gymnasium's predecessor, OpenAI Gym. Its `step` returned four values, with a single `done`, which is where the habit of merging comes from. A time limit showed only as an entry in `info`. `rl.from_old_gym` wraps such an environment and splits the flag again.
"""


# %%
class OldTreadmill:
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(1)

    def reset(self):
        self.clock = 0
        return 0

    def step(self, action):
        self.clock += 1
        done = self.clock >= 50
        return 0, 1.0, done, {"TimeLimit.truncated": True} if done else {}


env = rl.from_old_gym(OldTreadmill())
env.reset()
_, _, terminated, truncated, _ = [env.step(0) for _ in range(50)][-1]
print(f"step 50: {terminated=}, {truncated=}")

# %% [markdown]
"""
## Find the bug

This loop plays one episode of an old-style environment, and its author knew all about time limits. On the treadmill it learns 100. Then someone makes the agent *repeat* each action twice, a common way to save on decisions. Each decision now earns 2, so with the same γ per decision the value should be 200. Why isn't it? Fix `suspect`, and run both cells again.
"""


# %%
def suspect(env, limit):
    env.reset()
    rewards, flags, age, done = [], [], 0, False
    while not done:
        _, reward, done, _ = env.step(0)
        age += 1
        terminated = done and age < limit
        rewards.append(reward)
        flags.append(terminated)
    return torch.tensor(rewards), torch.tensor(flags)


# %%
class Repeating(OldTreadmill):
    def step(self, action):
        _, first, _, _ = super().step(action)
        obs, second, done, info = super().step(action)
        return obs, first + second, done, info


for env in (OldTreadmill(), Repeating()):
    print(f"{type(env).__name__}: {settle(*suspect(env, limit=50)):.0f}")

# %%
lesson.hunt()

# %% [markdown]
r"""
## Take away

- **The TD target is $r_t + \gamma\,V(s_{t+1})$, and only a termination removes the second term.** Either flag ends the episode, but the clock does not end the future.
- **Bootstrapping spreads errors as well as it spreads knowledge.** One wrong target in fifty cost two thirds of the value. The training score gave no warning, and on the treadmill with an exit it even went up.
- **Check the rows at an episode's end.** Print them once, with observations that count upwards, for any environment or wrapper that is new to you.

**When it doesn't matter.** If episodes nearly always terminate before the limit, or the limit is a hundred effective horizons long, you will not see the difference. Beware the first case: an agent that gets good at staying alive starts to meet the clock.

**Papers.** Sutton (1988), *Learning to Predict by the Methods of Temporal Differences*. Pardo, Tavakoli, Levdik and Kormushev (2018), *Time Limits in Reinforcement Learning*. Towers et al. (2024), *Gymnasium: A Standard Interface for Reinforcement Learning Environments*.

Next: {{ next }}, which asks how many real rewards to collect before trusting the guess.
"""

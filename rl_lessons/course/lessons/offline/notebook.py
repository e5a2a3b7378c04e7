# %% [markdown]
"""
# {{ title }}: why does Q-learning fail on a fixed data set?

Two couriers carry parcels across a town, from S to G, and each has a favourite detour. You have the records of twenty deliveries, and may not send anyone out to experiment. Q-learning is off-policy, so it ought to find the best route from their records alone.
"""

# %%
import numpy as np
import torch

import rl_lessons as rl
from rl_lessons import course
from rl_lessons.course import lesson28 as lesson

lesson.opening()

# %% [markdown]
r"""
It believes that it has found something far better than the best route there is. In fact it never delivers the parcel.

This is **offline RL**: learning a policy from a fixed data set, with rewards, and with no way to try anything. It is how things stand wherever exploring is dangerous or costly, as in a hospital or a factory. We will find the cause of the failure, cure it, and then beat both couriers with nothing but their own steps.

**You need** {{ needs }}. **It takes** about 75 minutes.

## The max finds the guesses

The states are the cells of the map, and the four actions move up, right, down and left. A move into a wall goes nowhere. Every step pays −1 until G ends the episode, and $\gamma = 0.95$. A route of $n$ steps is worth $-(1 + \gamma + \dots + \gamma^{n-1})$. So the best one, of 8 steps, is worth −6.7, a courier's 14 steps are worth −10.2, and never arriving is worth $-1/(1-\gamma) = -20$.

Q-learning fits $Q(s, a)$, for each transition $(s, a, r, s')$ in the data, to the target

$$y = r + \gamma \max_{a'} Q(s', a')$$

The pair $(s, a)$ is in the data. **But the max asks about every $a'$, and most of those are not.** They are **out-of-distribution actions**. A network has an answer for them all the same, and its error there is called **extrapolation error**.

To keep the truth exact we use a table, and make it guess as a network would. An action that a cell's data lacks gets the mean of that cell's targets, plus a fixed random error with a standard deviation of 1. The errors are as often negative as positive, but the max picks the largest of them, which is usually positive.

**By hand.** In $s'$, the data's one action is worth −5. The other three are guessed at −5.8, −4.9 and −3.6. The data supports a target of $-1 + 0.95 \cdot (-5) = -5.75$, but the max makes it $-1 + 0.95 \cdot (-3.6) = -4.42$. The guesses in $s$ now start from that inflated value, and the max picks the luckiest again. So the errors add up along the route.

Lesson 07 met this as maximization bias. There the agent went on to try the overrated action, and was put right. **Offline, nothing ever puts it right.**
"""

# %%
lesson.predict()

# %% [markdown]
r"""
Below, the couriers' *randomness* is their chance of a random action at each step. We measure *coverage* as the share of all pairs of a cell and an action that the data holds. The *believed* value is the learner's $Q$ for its action at S. The *true* value is exactly what its policy earns. The grey band is the route that the policy takes from S.
"""

# %%
lesson.coverage()

# %% [markdown]
r"""
**Try** raising the randomness. The orange arrows, which are guesses, grow fewer, and the believed and the true value close in on the best one from opposite sides. But they do so late. At a randomness of 0.4 the data holds 86% of the actions, and the policy still fails in most seeds, because the max searches out the few guesses that are left.

Go back to no randomness, and shrink the error to 0.1. The believed value now looks quite reasonable, and the policy is no better: a guess needs only the smallest lead to be chosen. At an error of 2, it believes in a positive value, in a town where every reward is negative. **A believed value is no evidence that an offline policy is good.**

## Stay near the data

We can seldom choose the data. So we change the learner, and have it prefer actions that the data can vouch for. This is a **policy constraint**. Let $b(a \mid s)$ be the share of the action $a$ in the data from $s$. This estimates the behaviour policy. It is lesson 27's clone, except that we leave it at 0 in a state with no data. Give each action a bonus in proportion, with a weight $w$:

$$\pi(s) = \arg\max_a \big[\,Q(s, a) + w\,b(a \mid s)\,\big] \qquad\qquad y = r + \gamma\,Q\big(s', \pi(s')\big)$$

The constraint acts in the target too, so that guesses stay out of the values. The bonus only chooses the action, and is no part of its value.

**By hand.** Three actions have the values −6, −4 and −3, and the shares 0.6, 0.4 and 0.

| $w$ | $Q + w\,b$ | it chooses |
|--:|:--|:--|
| 0 | −6, −4, **−3** | the guess, as Q-learning does |
| 4 | −3.6, **−2.4**, −3 | the better of the data's two actions |
| 20 | **6**, 4, −3 | the commonest action, as a greedy clone does |
"""

# %%
lesson.predict_stitching()

# %%
lesson.constraint()

# %% [markdown]
r"""
**Try** the weights from 0 to 200. At 0 we have the failure of the opening. At 200 the rewards no longer count, and the policy takes the commonest action everywhere. So it copies the north courier, who made 12 of the 20 deliveries. In between, at 5 or 10, the believed value is the true one, and **the policy is better than every episode in its data.**

It follows one courier as far as the junction J, and the other from there. This is **stitching**, and it comes from bootstrapping: J has one value, whoever arrives there, so the north courier's quick finish is credited to the south courier's quick start. A clone never sees a reward, so it has no reason to prefer that route. One that draws its actions from $b$ takes both detours just as often as it takes neither. Nor would it help to clone only the best episodes, since all are equally long.

Now raise the randomness to 0.7. The constraint has little left to guard against, and a large weight does harm, by tying the learner to poor couriers.

## Write it
"""

# %%
course.exercise("constrained_target")


# %%
def constrained_target(rewards, next_q, next_behaviour, *, terminated, truncated, weight, gamma):
    raise NotImplementedError  # replace this line with your answer


rl.check("constrained_target", constrained_target)

# %% [markdown]
"""
`lesson.offline_q_learning` works out your targets for the whole data set, fits the table to them, and does so 60 times. It returns an action for each state, and `lesson.true_value` gives that policy's exact value from S. Each of 16 seeds has its own deliveries, with a randomness of 0.2, and its own errors in the guesses.
"""

# %% tags=["nbval-ignore-output"]
mine = course.yours("constrained_target", constrained_target)


def earned(data_sets, weight, target=mine):
    values = []
    for seed, data in enumerate(data_sets):
        actions, _ = lesson.offline_q_learning(data, weight=weight, seed=seed, target=target)
        values.append(lesson.true_value(actions))
    return np.array(values)


data_sets = [lesson.deliveries(randomness=0.2, seed=seed) for seed in range(16)]
found = {
    "constrained: weight 5": earned(data_sets, 5),
    "cloning: weight 1,000": earned(data_sets, 1000),
    "Q-learning: weight 0": earned(data_sets, 0),
}
course.compare(found, "true value")

# %% tags=["assertions"]
_constrained, _cloning, _plain = found.values()
assert _constrained.mean() > -7.7
assert abs(_cloning.mean() + 10.2) < 1
assert _plain.mean() < -18

# %% [markdown]
"""
## Two kinds of end

Data sets are full of ends that mean nothing: a time limit, a flat battery, a full file. As in [lesson 03](03_time_limits.ipynb), those are *truncated*, and must bootstrap. Many logs keep just one `done` flag, and offline you cannot go back and ask which kind it was.

Here are the same deliveries, from a recorder that starts a new file every 4 steps.
"""

# %% tags=["nbval-ignore-output"]
in_pieces = [lesson.deliveries(randomness=0.2, seed=seed, cut_every=4) for seed in range(16)]
one_flag = course.mistake("constrained_target", "cut_counts_as_the_end")
ends = {"two flags": earned(in_pieces, 5), "mistake: one flag": earned(in_pieces, 5, one_flag)}
course.compare(ends, "true value")

# %% tags=["assertions"]
assert (ends["two flags"] == found["constrained: weight 5"]).all()
assert ends["mistake: one flag"].mean() < -9

# %% [markdown]
"""
With two flags, the cuts change nothing. With one, each cut seems to end the costs, just as G does. Every route then seems to be over within a few steps, so a detour looks no worse than the straight road, and most of the gain from stitching is lost.

**Minari** is a library and file format for offline data sets, from the makers of Gymnasium, and it keeps the two flags apart. `rl.Dataset` reads and writes it. Here we store one seed's deliveries, cuts and all, and read them back.
"""

# %% tags=["nbval-ignore-output"]
data = rl.Dataset.from_transitions(lesson.TOWN, **in_pieces[0])

if lesson.has_minari():
    with lesson.temporary_minari_folder():
        data.to_minari("town/couriers-v0")
        data = rl.Dataset.from_minari("town/couriers-v0")
    print("Written with Minari, and read back.")
else:
    print('Minari is not installed, so nothing was written. Run: %pip install "minari[hdf5]"')

rows = data.transitions()
terminations, truncations = rows["terminated"].sum(), rows["truncated"].sum()
print(f"{len(data)} steps: {terminations} terminated, {truncations} truncated")

# %% tags=["assertions"]
assert all((rows[name] == in_pieces[0][name]).all() for name in rows)
assert rows["truncated"].sum() > rows["terminated"].sum() > 0

# %% [markdown]
r"""
Minari is optional (the course's `offline` extra), and `%pip install "minari[hdf5]"` in a cell adds it. Nothing else in this lesson needs it. Without the temporary folder, data sets go in `~/.minari/datasets`, where `minari download` puts public ones too.

## The same cure, for continuous actions

With continuous actions, we cannot try them all to find the max. As in SAC, an actor $\pi(s)$ learns to output the action that a critic rates highest. We use **TD3**, for *twin delayed deep deterministic policy gradient*. Think of it as SAC with no entropy bonus, and with a *deterministic* actor, which outputs one action in place of a distribution. Like SAC it has twin critics, and the lower one makes the target. It adds a little noise to the next action there, and updates the actor only once for every two updates of the critics.

An actor that climbs a critic finds its extrapolation errors just as the max did. **TD3+BC** adds lesson 27's behaviour cloning (BC) loss to the actor's, and changes nothing about the critics:

$$L = -\,\alpha\;\frac{\text{mean}\;Q\big(s, \pi(s)\big)}{\text{mean}\,\big|Q\big(s, \pi(s)\big)\big|} \;+\; \text{mean}\,\big(\pi(s) - a\big)^2$$

The means run over a batch of the data's states $s$ and actions $a$. The divisor is a *scale*, which takes out the units of the rewards. It is treated as a constant, with no gradient. The weight $\alpha$ is not SAC's temperature. It multiplies the value, while $w$ multiplied the bonus, so it works the other way: 0 is cloning, and a huge $\alpha$ is plain TD3.

**By hand.** The values are −30 and −10, so their mean is −20 and the scale is 20. The actor's actions miss the data's by 0.5 and 0.2. With $\alpha = 2.5$ the loss is $-2.5 \cdot (-20)/20 + (0.5^2 + 0.2^2)/2 = 2.645$.

Here is a single state, in which the data holds seven actions. The critic is right among those. Beyond them it goes on in a straight line, as a network of ReLUs tends to.
"""

# %%
lesson.tether()

# %% [markdown]
r"""
**Try** raising α from 0, where the actor takes the data's mean action. Up to about 2.5 it earns more and more, by following a slope that the data really showed. By 5 it has gone all the way to the critic's favourite action, 1. There it believes the most, and earns less than the clone.
"""

# %%
course.exercise("td3_bc_loss")


# %%
def td3_bc_loss(q, actions, data_actions, *, alpha):
    raise NotImplementedError  # replace this line with your answer


rl.check("td3_bc_loss", td3_bc_loss)

# %% [markdown]
"""
The library's version also takes an axis for seeds, and guards against a scale of 0. Its docstring's lambda is just α over the scale.
"""

# %%
course.source(rl.agents.td3_bc.td3_bc_loss)

# %% [markdown]
"""
## On the pendulum

The task is lesson 16's pendulum, whose action is a torque. A hand-written controller swings the pendulum up and holds it, for a return of about −140. That is our expert. The data comes from a *clumsy* version, `lesson.controller(0.8)`, whose torque is random four times in five. We clone it, and we run TD3+BC with your loss on the same 50 episodes. For both, `steps` counts updates, and the environment is used only to score the result. `lesson.SETTINGS` holds TD3+BC's steps, learning rate and so on, and `scores()` gives each of three seeds' mean return.
"""

# %% tags=["nbval-ignore-output"]
clumsy = rl.Dataset.collect("Pendulum-v1", lesson.controller(0.8), episodes=50, batched=True)
my_loss = course.yours("td3_bc_loss", td3_bc_loss)
shared = {"env": "Pendulum-v1", "data": clumsy, "seeds": 3, "evaluations": 1}

clone = rl.train("bc", steps=1000, **shared)
agent = rl.train("td3_bc", alpha=10, td3_bc_loss=my_loss, **lesson.SETTINGS, **shared)
print(f"the data: {clumsy.returns.mean():.0f}")
print(f"cloning:  {clone.scores().round()}\nTD3+BC:   {agent.scores().round()}")

# %% tags=["assertions"]
assert np.median(clone.scores()) < -600
assert np.median(agent.scores()) > max(np.median(clone.scores()), clumsy.returns.mean()) + 200
_skilled = rl.Dataset.collect("Pendulum-v1", lesson.controller(0), episodes=50, batched=True)
assert abs(_skilled.returns.mean() + 140) < 15
_obs = clumsy.transitions()["obs"]
_torques = lesson.controller(0)(_obs)
assert 0.05 < (clone.policy[0](_obs) * _torques).sum() / _torques.square().sum() < 0.25

# %% [markdown]
"""
The squared error aims the clone at the mean of the clumsy torques. The random ones average to 0, so that is a fifth of the expert's torque, and far too weak. TD3+BC picks out the torques that helped, and it has never touched the pendulum while learning. Watch the clone, and then TD3+BC, for 120 of an episode's 200 steps. Both start with the pendulum low, so this episode costs more than the average one.
"""

# %% tags=["nbval-ignore-output"]
clone.watch(steps=120)

# %% tags=["nbval-ignore-output"]
agent.watch(steps=120)

# %% [markdown]
"""
Three seeds on one data set are only a first look. The whole experiment has 16 seeds, a second data set from the expert itself, and four learners: cloning, TD3+BC with α = 0.3 and with α = 10, and plain TD3. It takes a few minutes, so these are stored results, which `python -m benchmarks.offline_lesson` makes again in a clone of the course's repository. **Set `FULL = True`** to run it yourself.
"""

# %%
FULL = False
results = lesson.on_the_pendulum(train=FULL)
lesson.on_both(results)

# %%
course.compare({name: x["returns"] for name, x in results["clumsy"].items()}, "return, clumsy data")

# %% [markdown]
"""
On the clumsy data, α = 10 beats cloning by far. But plain TD3 does better still: those random torques cover every action, so there is little to guard against.

The expert's data holds one action for each state, and there cloning and α = 0.3 do well, while plain TD3 fails in every seed. So does α = 10. Could you have told from the critics? Here is the mean value of that data's states: first as each learner's critics believe it, and then as measured by playing its policy from those states. (Values are discounted, and most of those states are already upright, so they are far nearer 0 than an episode's return.)
"""

# %%
for name in ("α = 0.3", "α = 10", "plain TD3"):
    means = {key: np.mean(values) for key, values in results["expert"][name].items()}
    print(f"expert data, {name:9}  believed {means['believed']:6.1f}   true {means['true']:6.1f}")

# %% tags=["assertions"]
_expert, _clumsy = (
    {name: {key: np.mean(x) for key, x in own.items()} for name, own in results[which].items()}
    for which in ("expert", "clumsy")
)
assert min(_expert[name]["returns"] for name in ("cloning", "α = 0.3")) > -200
for _failed in (_expert["α = 10"], _expert["plain TD3"]):
    assert _failed["returns"] < -1300
    assert _failed["believed"] > _expert["α = 0.3"]["believed"]
    assert _failed["true"] < 10 * _failed["believed"]
assert all(max(results["expert"][name]["returns"]) < -1000 for name in ("α = 10", "plain TD3"))
assert abs(_expert["α = 0.3"]["believed"] - _expert["α = 0.3"]["true"]) < 3
assert max(_clumsy[name]["returns"] for name in ("cloning", "α = 0.3")) < -850
assert _clumsy["plain TD3"]["returns"] > _clumsy["α = 10"]["returns"] > -350

# %% [markdown]
r"""
With α = 0.3 the belief is about right. The two that fail believe that they are *better* than that one, while their true values are over ten times as far below 0 as they think. It is the opening picture again, with networks.

**No one α suits both data sets.** Narrow data needs a strong constraint, and varied but unskilled data a weak one. TD3+BC's paper uses 2.5, on simulated walking robots. We chose ours by trying them on the pendulum, which is just what offline RL forbids. How to choose a setting without running it is still an open problem, so plan for a few careful trials on the real thing.

## Find the bug

A colleague has written the loss in their own way. Its value agrees with the library's on every test, and their agent did well on an expert's data. But on poorer data it never beats cloning, whatever α they choose. The second cell trains one action with it, in the single state of the last widget, whose critic is `lesson.critic`. Find the cause. Then fix it, and run both cells again.
"""


# %%
def suspect_loss(q, actions, data_actions, *, alpha):
    value = (q / q.abs().mean()).mean()
    return (actions - data_actions).square().mean() - alpha * value


# %%
def trained_action(loss, alpha):
    data_actions = torch.linspace(-0.6, 0, 7)[:, None]
    action = torch.zeros(1, requires_grad=True)
    optimizer = torch.optim.SGD([action], lr=0.2)
    for _ in range(50):
        actions = action.expand(7, 1)
        optimizer.zero_grad()
        loss(lesson.critic(actions), actions, data_actions, alpha=alpha).backward()
        optimizer.step()
    return action.item()


for alpha in (0.0, 1.0, 2.5):
    right, suspect = (trained_action(loss, alpha) for loss in (my_loss, suspect_loss))
    print(f"α = {alpha}:  action {right:5.2f} with the right loss, {suspect:5.2f} with the suspect")

# %% tags=["assertions"]
assert abs(suspect + 0.3) < 0.01
assert abs(right - 0.3) < 0.1

# %%
lesson.hunt()

# %% [markdown]
r"""
## Take away

- **Offline, the max seeks out actions that the data lacks, and nothing corrects their values.** The believed value rises while the true one falls, so never choose a policy by its own critic.
- **Keep the policy near the data,** and the narrower the data, the nearer. One weight runs from cloning to Q-learning.
- **Rewards let a learner beat its data,** by stitching good parts together. That works through bootstrapping, so keep terminated and truncated apart when you record.

**When it doesn't matter.** If the data is an expert's, clone it. If it covers nearly every action, an ordinary off-policy agent may do. And if you can collect even a little new experience, do: it corrects just the errors that the policy relies on.

**Papers.** Fujimoto, Meger and Precup (2019), *Off-Policy Deep Reinforcement Learning without Exploration*, names extrapolation error. Fujimoto and Gu (2021), *A Minimalist Approach to Offline Reinforcement Learning*, is TD3+BC. Two other cures: Kumar et al. (2020), *Conservative Q-Learning for Offline Reinforcement Learning*, pushes down the values of actions that the data lacks, and Kostrikov, Nair and Levine (2022), *Offline Reinforcement Learning with Implicit Q-Learning*, never asks for them. Levine et al. (2020), *Offline Reinforcement Learning: Tutorial, Review, and Perspectives on Open Problems*, is a survey.

That is the end of the course. The [start page](00_start_here.ipynb) shows which exercises you have left, and has a table that leads from a symptom to its lesson.
"""

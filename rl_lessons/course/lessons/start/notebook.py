# %% [markdown]
"""
# {{ title }}

In *reinforcement learning* (RL), a program called the *agent* learns what to do by trying things and being rewarded. Such a program rarely crashes. A wrong sign, a stale statistic or a misread flag gives you an agent that trains, logs a falling loss, and is merely worse than it should be. And runs differ so much by luck that you cannot tell by looking. Here is *one* agent, which never changes, trying thirty times to balance a pole on a cart:
"""

# %%
import gymnasium as gym
import torch

import rl_lessons as rl
from rl_lessons import course
from rl_lessons.course import lesson00 as lesson

lesson.opening()

# %% [markdown]
"""
So this course does two things throughout. It sets each estimate beside the **exact answer**, in a world small enough to have one. And it measures each claim over **many seeds**. A seed is the number that a random number generator starts from, so each one gives a run its own luck.

**To begin,** choose *Run ▸ Run All Cells*. The saved pictures then get their sliders. Do the same whenever you come back to a lesson. **You need** {{ needs }}. This page takes about 20 minutes. It ends with [the map of the course](#The-map), and three routes through it: if you are [new to RL](#New-to-RL), if you [have a bug](#You-know-RL-and-have-a-bug), and if you are [teaching](#You-are-teaching).

## How an agent meets an environment

The *environment* is the world that the agent acts in, and ours come in the form set by the Gymnasium library. How things stand in it is its *state*, and what the agent sees of that is an *observation*. The agent's *policy*, its rule for choosing, picks an *action* from those on offer, the *action space*. The environment answers with the next observation, a *reward*, and two flags. `terminated` says that the task is over: here, the pole has fallen. `truncated` says that a time limit cut it off. Either one ends the *episode*.
"""

# %%
env = gym.make("CartPole-v1")
policy = rl.RandomPolicy(env.action_space, seed=0)
print("planned:", *policy.peek(8))

obs, _ = env.reset(seed=0)
actions, rewards = [], []
while True:
    actions.append(policy(obs))
    obs, reward, terminated, truncated, _ = env.step(actions[-1])
    rewards.append(reward)
    if terminated or truncated:
        break

print("taken:  ", *actions)
print(f"{len(rewards)} steps, {terminated=}, {truncated=}")

# %% [markdown]
"""
Action 0 pushes the cart left and 1 pushes it right, and every step pays 1. This policy ignores what it sees, so we could `peek` at its actions before it took them. A "random" sequence is fixed from the moment its generator is seeded. Press play, and watch the plan being used up.
"""

# %%
lesson.look_ahead()

# %% [markdown]
"""
**Try** a few seeds. Each gives another episode, and going back to a seed gives the very same one. Notice that a run of pushes one way tips the pole the *other* way.

## What a seed fixes
"""

# %%
lesson.predict()


# %%
def run(env_seed=None, action_seed=None):
    rl.set_seed_everywhere(0)  # Python, numpy and torch
    env = gym.make("CartPole-v1")
    start, _ = env.reset(seed=env_seed)
    if action_seed is not None:
        env.action_space.seed(action_seed)
    return start.tolist(), [env.action_space.sample() for _ in range(64)]


for seeds in ({}, {"env_seed": 0}, {"env_seed": 0, "action_seed": 0}):
    (start_a, actions_a), (start_b, actions_b) = run(**seeds), run(**seeds)
    print(f"{seeds}\n    same start: {start_a == start_b}, same actions: {actions_a == actions_b}")

# %% [markdown]
"""
A seed makes a run repeatable. It does not make it typical. To say something about a *policy*, run many seeds, and give an interval for the mean:
"""


# %%
def episode_length(seed):
    policy, steps = rl.RandomPolicy(env.action_space, seed=seed), 1
    env.reset(seed=seed)
    while not any(env.step(policy())[2:4]):  # terminated, truncated
        steps += 1
    return steps


lengths = [episode_length(seed) for seed in range(100)]
mean, low, high = course.interval(lengths)
print(f"single episodes: {min(lengths)} to {max(lengths)} steps")
print(f"their mean: {mean:.0f}, with a 95% interval of {low:.0f} to {high:.0f}")

# %% [markdown]
r"""
The interval comes from the *bootstrap*: draw 100 of these lengths at random, with repeats, thousands of times, and see how far their mean moves. The course puts one on its comparisons over seeds, and [lesson 02](02_seeds_and_learning_curves.ipynb) asks how far to trust it.

## Returns and values

The agent wants more than the next reward. It wants the *return*: all the rewards to come, where each step of waiting shrinks a reward by the *discount* $\gamma$.

$$G = r_0 + \gamma\,r_1 + \gamma^2 r_2 + \dots$$

Here $r_0$ is the next reward, $r_1$ the one after, and so on. For rewards 4, 8 and 32 with $\gamma = \tfrac12$, that is $4 + 4 + 8 = 16$. A return is partly luck. Its average, from a given state, is that state's *value*.

Below is a corridor of 20 cells. Each step moves one cell on and pays 1 plus noise, so we know every value exactly.
"""

# %%
lesson.discounting()

# %% [markdown]
r"""
**Try** one episode, then a thousand: the mean return settles on the exact value. Then lower γ. At 0.5 nearly every cell is worth 2, however far away the exit is. An agent sees about $1/(1-\gamma)$ steps ahead.

## Your first exercise

Replace the `raise` line, and run the cell with Shift+Enter. Tasks give shapes in brackets: `[T]` is one number for each of T steps. Hints and a solution unfold when you click them.
"""

# %%
course.exercise("episode_return")


# %%
def episode_return(rewards, gamma):
    raise NotImplementedError  # replace this line with your answer


rl.check("episode_return", episode_return)

# %% [markdown]
"""
The checker runs your function, and never reads it, so any right answer passes. For a wrong one, its `Report` shows the smallest input that it fails on. If it behaves like a mistake that people often make, you are told which. Can you see this one before you read the report?
"""


# %%
def hasty_return(rewards, gamma):
    total = torch.tensor(0.0)
    for reward in rewards:
        total = reward + gamma * total
    return total


rl.check("episode_return", hasty_return)

# %% [markdown]
"""
If you skip an exercise, the rest of its lesson still runs, on the library's solution, and says so.

## Take away

- An episode can end in two ways, `terminated` and `truncated`, and they mean different things.
- The environment, its action space and your code each have their own generator. Seed them all.
- One run is an anecdote. Ask for the interval.

## The map

Read in order, the lessons assume no RL. They do assume tensors, autograd and small networks in PyTorch, the chain rule, and probability up to variances and densities. Most take an hour or a little more. If you want only one, the slider shows what it builds on. Their words are gathered in a [glossary](glossary.ipynb), and their symbols on [one page of notation](notation.ipynb).
"""

# %%
lesson.course_map()

# %% [markdown]
"""
### New to RL

Read in order. These lessons come first: the foundations, in worlds small enough to solve, and then how to learn a policy directly, and how to tell a gain from luck. The rest of the course builds on them. On the way you build three well-known agents, *DQN*, *PPO* and *SAC*, in B1 to B3. If you came for *language models*, such as those behind chatbots, you can go from B2 straight to L1, and train one yourself in L7.

{{ newcomer }}

### You know RL and have a bug

Test your own code first, in a terminal (*File ▸ New ▸ Terminal*, in JupyterLab). None of it needs to import this library.

```
rl-lessons probe -- python ppo.py --env-id {env} --total-timesteps {steps}
rl-lessons check-env my_env.py:make_env
rl-lessons audit ppo.py:compute_gae --as gae
```

- `probe` runs your training script on tiny environments whose right answers are known, and says which it gets wrong. Use your script's own options, and leave `{env}` and `{steps}` for it to fill in. Add `--actions continuous` before the `--` if your agent's actions are real numbers.
- `check-env` looks for faults in an environment of your own.
- `audit` tests one function, and names the mistake if it is a known one. `--help` lists the conventions that it can allow for.

Read these first: {{ bug }}. Or look for your symptom.

{{ symptoms }}

With no bug, and a weekend, take **the core five**. Each can be read straight after this page: it says in a sentence what it borrows, and uses a whole agent without opening it up.

{{ core }}

### You are teaching

This is a term, at two meetings a week. `rl-lessons class slides --out lectures` writes the slides, with the syllabus and teaching notes for every lesson. `rl-lessons class assign` gives each student problems of their own, and `rl-lessons class grade` marks them.

{{ term }}

## Where you are

Each exercise that you pass is noted in a small file beside the notebooks. Run this cell whenever you come back.
"""

# %% tags=["nbval-ignore-output"]
from rl_lessons import course

course.progress()

# %% [markdown]
"""
Next: {{ next }}. Or, for the core five: {{ next_core }}.
"""

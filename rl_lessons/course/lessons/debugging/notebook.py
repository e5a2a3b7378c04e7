# %% [markdown]
"""
# {{ title }}: it doesn't learn. Now what?

Until now, the title of the lesson told you where the bug was. In your own work nothing will. This time you are dealt an agent with a mistake hidden in it, and you have to name the mistake from evidence and then mend it.

Your best instruments are the five worlds below, drawn in full. None lasts more than two steps, and the agent only ever sees -1 or +1.
"""

# %%
import gymnasium as gym
import numpy as np
import torch

import rl_lessons as rl
from rl_lessons import course
from rl_lessons.course import lesson24 as lesson

lesson.opening()

# %% [markdown]
r"""
Why bother with such toys, when you could just look at the learning curve? Let us look at it first.

**You need** {{ needs }}. **It takes** about 85 minutes with one case, and ten more for each further case.

## A line-up

The task is a tightrope. The agent sees its lean, which left alone grows by 10% a step, and pushes back with a continuous action. A step pays 1 minus the size of the lean, a lean beyond 1 terminates, and the time limit is 20. So no episode can earn more than 20, and with $\gamma = 0.9$ no state can be worth more than 10.

`lesson.Case(seed)` is the library's PPO with one of the checker's known mistakes in it. Cases 0 to 7 have eight different ones, and you can pass a case to `rl.train` or `rl.compare` in place of an agent's name.
"""

# %%
lesson.predict()

# %% tags=["nbval-ignore-output"]
variants = {"healthy": {}} | {f"case {n}": {"agent": lesson.Case(n)} for n in range(8)}
lineup = rl.compare("ppo", lesson.Tightrope(), variants, **lesson.SETTINGS)
lineup.table()

# %% [markdown]
"""
That is where they end. To see how quickly they get there, average the return over the whole of training. Then we count, from the tables' `findings`: a case learns faster if its chance of beating the healthy agent, called `improvement` there, is over 0.8.
"""


# %% tags=["nbval-ignore-output"]
def on_the_way(run):
    return run.curves().values[:, 5:].mean(1)  # of 100 points; at first no episode has ended


lineup.table(on_the_way, "mean return over training")

# %% tags=["nbval-ignore-output"]
normal, *ends = (finding.iqm.value for finding in lineup.findings().values())
level = np.array(ends) > 0.98 * normal
_, *speeds = lineup.findings(on_the_way).values()
sooner = np.array([finding.improvement.value > 0.8 for finding in speeds])
print(f"{level.sum()} end within 2% of the healthy agent; {(level & sooner).sum()} learn faster")

# %% tags=["assertions"]
assert 3 <= level.sum() <= 5
assert (level & sooner).sum() >= 2

# %% [markdown]
r"""
**About half of the broken agents end where the healthy one does, and two of them beat it on the way.** Had you made one of those two mistakes while tuning, a careful comparison over 16 seeds would have told you to keep it. And where the return is low, it does not say why. To find a bug you need questions whose right answers you know beforehand.

## Questions with known answers

That is what the five *probe* worlds are for. Each adds one demand to those before it, so the first one that fails tells you where to look. The first three ask for the critic's values. Write $V_-$ and $V_+$ for the values of the two observations, and take $\gamma = 0.6$, which makes learning quick.

- In **value**, one step pays the observation and terminates, so $V_- = -1$ and $V_+ = 1$.
- In **discount**, -1 leads to +1, which pays 1 and terminates. So $V_+ = 1$ and $V_- = \gamma V_+ = 0.6$.
- In **time limit**, +1 would go on paying for ever, but the clock stops the second step. So $V_+ = 1 + \gamma V_+$, which gives 2.5, and $V_- = 1.5$.

The last two ask for actions. In **policy** the best action depends on the observation, and it is tried with both kinds of action, a choice of two (`Discrete`) and a continuous one (`Box`). In **action scale** an action lies between 2 and 5, which catches an agent that assumes -1 to 1.

`rl.probe` trains a small version of an agent on each, and passes it if the median seed is within 0.15 of the answer. Here is the healthy PPO on the first three.
"""

# %% tags=["nbval-ignore-output"]
quick = {"steps": 1600, "seeds": 4}  # enough for PPO; the defaults suit every agent
report = rl.probe("ppo", only=["value", "discount", "time limit"], **quick)
report

# %% tags=["assertions"]
assert report

# %% [markdown]
r"""
The result is a `ProbeReport`, which is true if everything passed, and so fits in a test. `failed` lists the probes that did not, and `results` holds the numbers.

Those numbers say more than "failed", because a mistake has an exact answer too. **By hand,** take a `gae` that treats the last row of every rollout as a termination. The probes use rollouts of 8 steps, which in the time-limit world are four episodes. So one in four of the steps from +1 loses its bootstrap:

$$V_+ = 1 + \tfrac34\,\gamma\,V_+ \qquad\Longrightarrow\qquad V_+ = \frac{1}{1 - 0.45} = 1.82.$$

Merging `terminated` and `truncated` would also make $V_+$ too low, but only this mistake depends on the rollout's length. With rollouts of 32, one step in sixteen loses its bootstrap, and $V_+$ should rise to 2.29.
"""

# %% tags=["nbval-ignore-output"]
last_row = course.mistake("gae", "last_row_as_terminal")
predicted, learned = {8: 1.82, 32: 2.29}, {}
for rollout in predicted:
    report = rl.probe("ppo", only="time limit", gae=last_row, rollout=rollout, steps=2560, seeds=4)
    learned[rollout] = report.results[0].got[1]
    print(f"rollout {rollout}: predicted {predicted[rollout]}, learned {learned[rollout]:.2f}")

# %% tags=["assertions"]
assert all(abs(learned[n] - predicted[n]) < 0.15 for n in predicted)

# %% [markdown]
"""
That is the whole method: guess a cause, work out a number that it implies, and change one thing to see. The widget below, our test *bench*, does the working out. The critic's targets are its own values plus the advantages from `gae`, and the bench shows where $V_-$ and $V_+$ would settle with each mistake in that function.
"""

# %%
lesson.bench()

# %% [markdown]
"""
**Try** to work out `time_limit_as_terminal` and `bootstrap_after_termination` before you select them. (When a probe terminates, its last observation repeats the one before.) Notice that a low γ hides both: at 0.2 there is little bootstrap left to get wrong.

Then try the last three, which add up the TD errors wrongly: across an episode's end, without γ, or in the wrong direction. Every bar is exactly right. These worlds have no noise, so once the critic is right every TD error is 0, and any way of adding up zeros gives the same result. **Passing the probes does not prove that an agent is right.**

## Gauges on the real task

The second instrument is a dashboard: a few numbers logged during training, usually called *metrics*, each beside what a healthy agent shows.

| gauge | what it is | be suspicious if |
|:--|:--|:--|
| return | the sum of an episode's rewards | it rises and then collapses |
| value | the critic's mean prediction | it passes its ceiling, the most that a state can be worth, or is far from what the rewards imply |
| entropy | how widely the policy spreads its actions | it falls faster than it should, or not at all |
| KL | how far one iteration moved the policy | it is many times the usual: nothing is holding the step back |

Here is the last-row mistake on the tightrope. The band holds the middle 80% of the healthy seeds, and the dashed line is the broken agent's median. The title reads off both medians at the vertical line. (Every KL sinks at the end, because PPO lowers its learning rate to 0.)
"""

# %% tags=["nbval-ignore-output"]
healthy = lineup.runs["healthy"]
example = rl.train("ppo", lesson.Tightrope(), gae=last_row, **lesson.SETTINGS)
lesson.dashboard(example, healthy)

# %% tags=["assertions"]
assert np.median(example.curves("value").values[:, -1]) < 6

# %% [markdown]
r"""
**Try** moving to the end of training. The agent earns about 0.9 a step, so its states should be worth about 9, and the critic says less than 6. You could have seen that without any healthy run. The entropy stays high as well, though nothing is wrong with the log-probabilities: one fault can move several gauges. Step through the seeds, too, to see how far a single run strays from the median.

Many dashboards have a fifth gauge, the *explained variance*: the share of the variation in the returns $G$ that the critic's values $V$ account for.

$$1 - \frac{\operatorname{Var}(G - V)}{\operatorname{Var}(G)}$$

It is 1 for a critic that predicts every return exactly, and 0 for one that always says the same. Where returns depend on luck, even the exact values score less than 1.
"""

# %%
course.exercise("explained_variance")


# %%
def explained_variance(values, returns):
    raise NotImplementedError  # replace this line with your answer


rl.check("explained_variance", explained_variance)

# %% [markdown]
"""
Let us score the healthy critic and the one with the last-row mistake against real returns. Each seed plays 64 times on a tightrope with no clock, and we compare its critic's value for the first state, from `policy.value`, with the return that follows. Sixty steps are enough, since $0.9^{60}$ is 0.002.
"""

# %% tags=["nbval-ignore-output"]
gauge = course.yours("explained_variance", explained_variance)
explained, offsets = {}, {}
for name, run in {"healthy": healthy, "mistake: last row": example}.items():
    rows = rl.Collector(lesson.Tightrope(None), seeds=16, envs=64).collect(run.policy, 60)
    flags = {flag: rows[flag] for flag in ("terminated", "truncated")}
    returns = rl.discounted_returns(rows["reward"], **flags, gamma=0.9)[0].T  # [starts, seeds]
    values = run.policy.value(rows["obs"][0]).T
    explained[name], offsets[name] = gauge(values, returns), (values - returns).mean(0)
course.compare(explained, "explained variance")

# %% tags=["nbval-ignore-output"]
course.compare(offsets, "value minus return")

# %% [markdown]
"""
The broken critic is about 4 too low on returns of about 9, and explained variance still gives it a fair score. It knows which starts are the better ones, and a variance takes no notice of an error that they all share. Add 100 to every value and the score does not move:
"""

# %% tags=["nbval-ignore-output"]
for shift in (0, 100):
    print(f"values + {shift}: explained variance {gauge(values + shift, returns).mean():.2f}")

# %% tags=["assertions"]
assert torch.allclose(gauge(values + 100, returns), gauge(values, returns), atol=0.01)
assert explained["mistake: last row"].median() > 0.4
assert -4.6 < offsets["mistake: last row"].mean() < -3.5
assert 8.5 < returns.mean() < 9.8

# %% [markdown]
"""
So log the value itself as well. (The healthy critic is slightly low too. It learned the value of a policy that explores, and here we played that policy's mean action.)

## Your case

These are the eight suspects. Each case has exactly one of them.
"""

# %%
lesson.suspects()

# %% [markdown]
"""
Choose a number, and gather the evidence. Numbers 0 to 7 are the agents of the line-up, and each further eight are the same mistakes in a new order.
"""

# %% tags=["nbval-ignore-output"]
case = lesson.Case(0)  # choose your own
rl.probe(case, **quick)

# %% tags=["nbval-ignore-output"]
lesson.dashboard(rl.train(case, lesson.Tightrope(), **lesson.SETTINGS), healthy)

# %% [markdown]
"""
Read the evidence in this order.

1. **Does a probe of values fail?** Then the critic's targets are wrong. Go back to the bench and find the mistake that gives the same numbers. Values that grow for ever on the bench show up here as merely large, since a probe is short.
2. **Do the values pass, and the actions fail?** Then the policy is being pushed the wrong way.
3. **Does everything pass?** Then the direction is right, and you should ask about the size of the steps. If the KL is too high, ask by how much, and whether the suspect merely fails to pull a long step back or actually rewards it. If the KL is normal, look at the entropy. A healthy median runs near the middle of the band, so one that stays just outside it is already a sign.

You may also experiment. A case takes PPO's settings, and you can swap in a *block* that you trust, one of the functions that the agent is built from: if `rl.train(case, ..., gae=rl.gae)` still looks wrong, then `gae` was not the cause. When you have a theory that explains *all* of the evidence, name it.
"""

# %%
case.diagnose(None)  # replace None with a suspect's name, in quotes

# %% [markdown]
"""
A right diagnosis opens the broken block. Run the next cell again to see it, copy it into the cell after that, and mend it. `repair` puts your function in the agent, runs the probes, trains 16 seeds on the tightrope, and checks the function by itself too. That takes about ten seconds.
"""

# %%
case.source()

# %%
# Paste the function here and mend it. Then replace None with its name.

case.repair(None)

# %% [markdown]
"""
Now go back and take another number. If your first case failed a probe, keep going until you meet one that passes them all.

## Code that was not written for this course

Probes and gauges narrow the search to a block. The third instrument tests the block itself, on inputs made to expose it, and so it also sees the mistakes that were invisible on the bench. `rl.check` needs an exercise's exact signature, but `rl.audit` runs the same cases on code with conventions of its own.

Here is GAE as you might find it in a repository: in numpy, with one more row of values than of rewards, and with one `dones` flag. `conventions` tells the audit those three things. The function has a mistake that no probe can see, so look for it before you read the report.
"""


# %% tags=["nbval-ignore-output"]
def compute_gae(rewards, values, dones, gamma, lam):
    advantages, later = np.zeros(rewards.shape), 0.0
    for t in reversed(range(len(rewards))):
        goes_on = 1.0 - dones[t]
        delta = rewards[t] + gamma * goes_on * values[t + 1] - values[t]
        advantages[t] = later = delta + lam * goes_on * later
    return advantages


conventions = {"arrays": "numpy", "t_plus_one": True, "done": True}
verdict = rl.audit("gae", compute_gae, **conventions)
verdict

# %%
print(f"{verdict.passed=}, {verdict.finding=}, {verdict.mistake=}")

# %% [markdown]
"""
`rl.check` returns a `Report`, with `passed`, the name of the `mistake` if it is a known one, and the `smallest` input that shows it. An `AuditReport` adds a `finding`, since other people's code can differ without being wrong. It is one of "right", "wrong", "convention" (a choice that some libraries make on purpose), "precision" (right except at extremes) and "unrun" (the audit could not run it). Read its note on the `done` flag too: this function's single flag cannot express a time limit, so even a pass would say nothing about lesson 03's bug.

Once a block is right, keep it so. `rl.assert_correct` takes the same arguments, and raises an `AssertionError` with the whole report, which makes it a one-line test.
"""


# %%
def test_our_gae():
    rl.assert_correct("gae", rl.gae)  # put your own function here


test_our_gae()

# %% [markdown]
r"""
## A whole agent of your own

The probes so far looked inside the library's agents, at their values. Yours may be written in any way at all, so for it `rl.probe` looks only at **actions**. Each of its small environments is built so that one mistake changes which action is best.

Take the time limit. One action pays 0.4 and leads to a state worth -1. The other pays nothing and leads to a state worth 1. Both are then truncated. With $\gamma = 0.9$ a right agent weighs $0.4 - 0.9$ against $0 + 0.9$, and takes the second. One that treats the limit as a termination weighs 0.4 against 0, and takes the first. Each probe also has a *control*, the same choice without the trap, so that an agent that is merely slow is never blamed.

The agent is a plain function for one seed, and calls `make_env()` to get a Gymnasium environment. Here is the Q-learning of [F4](F4_monte_carlo_sarsa_and_q_learning.ipynb), with a mistake that you have met before. `rl.log` records a metric, for when you pass the same function to `rl.train` or `rl.compare`.
"""


# %% tags=["nbval-ignore-output"]
def my_agent(make_env, *, steps, seed, gamma=0.9):
    env, rng = make_env(), np.random.default_rng(seed)
    q = np.zeros((env.observation_space.n, env.action_space.n))
    state, _ = env.reset(seed=seed)
    for _ in range(steps):
        action = rng.integers(q.shape[1]) if rng.random() < 0.2 else q[state].argmax()
        next_state, reward, terminated, truncated, _ = env.step(action)
        done = terminated or truncated
        td_error = reward + gamma * (not done) * q[next_state].max() - q[state, action]
        q[state, action] += 0.3 * td_error
        rl.log(td_error=abs(td_error))
        state = env.reset()[0] if done else next_state


diagnosis = rl.probe(my_agent, observations="discrete", steps=12_000)
diagnosis

# %% tags=["assertions"]
assert diagnosis.failed == ["time limit"]
assert diagnosis.undecided == ["autoreset"]

# %% [markdown]
"""
Mend the line that the finding points at, and run the cell again. "Could not tell" is a third answer, and no fault: here one probe needs the time limit to be handled first. If your agent is a training script and not a function, it can be probed with no change at all, as long as it takes an environment's id:

```
rl-lessons probe -- python ppo.py --env-id {env} --total-timesteps {steps}
```

The same mistake can sit in the environment, where no agent can mend it. `rl.to_gymnasium` turns our tightrope into a Gymnasium environment, and the wrapper below merges its two flags. `rl.check_env` plays it at random and returns an `EnvReport`.
"""


# %% tags=["nbval-ignore-output"]
class OneFlag(gym.Wrapper):
    def step(self, action):
        obs, reward, terminated, truncated, info = self.env.step(action)
        return obs, reward, terminated or truncated, False, info


inspection = rl.check_env(OneFlag(rl.to_gymnasium(lesson.Tightrope())), steps=3000)
inspection

# %% tags=["assertions"]
assert inspection.findings == ["time limit as an end"]
assert rl.check_env(rl.to_gymnasium(lesson.Tightrope()), steps=3000).passed

# %% [markdown]
"""
## One last bug

This one is on no list of suspects. A colleague's agent learns, though slowly. Every block passes its audit, and the critic's loss falls and levels off as losses do. So you build the value probe by hand, and give it to their critic. Fix `suspect`, and run both cells again.
"""


# %%
def suspect(critic, obs, returns):
    """The critic's loss on a batch."""
    errors = critic(obs) - returns
    return errors.square().mean()


# %%
rl.set_seed_everywhere(0)
critic = torch.nn.Linear(1, 1)
obs = torch.tensor([[-1.0], [1.0]]).repeat(32, 1)
for _ in range(100):
    critic.zero_grad()
    suspect(critic, obs, returns=obs[:, 0]).backward()
    with torch.no_grad():
        for weight in critic.parameters():
            weight -= 0.1 * weight.grad
print("expected -1.0 1.0, learned", *(f"{v:z.1f}" for v in critic(obs)[:2, 0].tolist()))

# %%
lesson.hunt()

# %% [markdown]
"""
## Take away

- **A good learning curve does not show that the code is right.** About half of our broken agents matched the healthy one, and two learned faster.
- **Ask questions whose answers you know.** Run the probes in order, work out what each theory predicts, and change one thing at a time.
- **Each instrument is blind to something.** Probes of values miss how TD errors are summed, probes of actions miss a mistake that only slows learning, gauges miss a mistake in a situation that seldom comes up, and an audit misses whatever lies between blocks. Use them all.

**When it doesn't matter.** If all you want is one policy for one task, and it scores well in a fair evaluation, then it is a good policy however it was trained. The bug starts to matter when you change the task, or claim that one method beats another.

**Papers.** Henderson et al. (2018), *Deep Reinforcement Learning that Matters*. Engstrom et al. (2020), *Implementation Matters in Deep Policy Gradients*. Huang et al. (2022), *The 37 Implementation Details of Proximal Policy Optimization*. The probe worlds follow Andy Jones's essay (2021), *Debugging RL, Without the Agonizing Pain*.

Now try `rl.probe` and `rl.audit` on an agent of your own: one that you wrote before you began, or your [PPO from lesson B2](B2_build_ppo.ipynb).

Next: {{ next }}
"""

# %% [markdown]
"""
# {{ title }}: why does copying an expert drift?

It is often easier to show a skill than to write a reward for it. So you record a good driver, and train a policy to predict her steering. On recordings that it has never seen, it is right 98% of the time. Then you let it drive.
"""

# %%
import numpy as np
import torch

import rl_lessons as rl
from rl_lessons import course
from rl_lessons.course import lesson27 as lesson

lesson.opening()

# %% [markdown]
r"""
It errs at 2 steps in 100, as promised, and yet on average it spends 48 of the 100 in the wrong lane. Its first error takes it somewhere that the driver never went, and **nothing in her recordings says how to get back.**

Learning a policy from someone else's actions, with no reward, is **imitation learning**. We will work out exactly what an error costs, and then mend it by changing only which states are in the data.

**You need** {{ needs }}. **It takes** about an hour.

## Copy the expert

The policy to be copied is the **expert**: a person, a hand-written controller, or a search that is too slow to use. One of its recorded episodes is a **demonstration**, and its action in a state is that state's *label*.

**Behaviour cloning** is supervised learning on those pairs. Given $n$ states $s_i$ with labels $a_i$, it makes the labels as likely as it can under a policy with parameters $\theta$, by lowering

$$L(\theta) = -\frac1n \sum_{i=1}^{n} \log \pi_\theta(a_i \mid s_i)$$

This is lesson 01's policy-gradient loss with every return set to 1. We call the result the *clone*. For a table, the best $\pi(a \mid s)$ is the share of the labels in $s$ that say $a$. If two of three say 0, for example, and the table gives that action the chance $p$, then the labels have the chance $p^2(1 - p)$, which peaks at $p = 2/3$.

The loss says nothing of a state with no label, but the clone must do something there. A network tends to do there what it does elsewhere. To mimic that, our table will use each action's share of all the labels.

**By hand.** Take three states and two actions. State 0 has the labels 0, 0 and 1, and state 2 has the label 1. Their rows are (⅔, ⅓) and (0, 1). State 1 has no label, and gets (½, ½) from all four.
"""

# %%
course.exercise("clone_policy")


# %%
def clone_policy(states, labels, *, n_states, n_actions):
    raise NotImplementedError  # replace this line with your answer


rl.check("clone_policy", clone_policy)

# %% [markdown]
"""
Our road has seven lanes, which are the states, and the car starts in the centre, lane 3. The actions 0, 1 and 2 move it one lane left, keep it straight, or move it one lane right. A step **costs 1 if it ends off the centre**. The learner never sees that cost: we use it only to judge the driving.

The expert steers toward the centre from any lane. Here is her policy, and the clone of one demonstration of 100 steps. `torch.eye(3)[best]` is her policy as a table, and `lesson.drive` returns the states and actions of one drive.
"""

# %%
my_clone = course.yours("clone_policy", clone_policy)


def fit(states, labels):
    return my_clone(states, labels, n_states=7, n_actions=3)


best = lesson.expert(torch.arange(7))
demonstration, labels = lesson.drive(torch.eye(3)[best], np.random.default_rng(0))
clone = fit(demonstration, labels)

print("lanes in the demonstration:", demonstration.unique().tolist())
print("the expert in each lane:   ", best.tolist())
print("the clone in each lane:    ", clone.argmax(1).tolist())

# %% tags=["assertions"]
assert clone.argmax(1).tolist() == [1] * 7

# %% [markdown]
r"""
She never left the centre, so the clone has learned "always go straight". That fits every label, and if it never slipped it would drive perfectly.

But no real learner is perfect: a shadow crosses the camera, or the network is a little too small. So we give ours an **error rate** $\varepsilon$. At each step, with that probability, it swerves one lane left or right, whatever it meant to do.

## What does an error cost?
"""

# %%
lesson.predict()

# %% [markdown]
r"""
In supervised learning, a wrong answer does not change the next question. Here it does. Write $d_t(s)$ for the probability of being in state $s$ after $t$ steps. This is the policy's **state distribution**, and each follows from the one before:

$$d_{t+1}(s') = \sum_s d_t(s) \sum_a \pi(a \mid s)\,p(s' \mid s, a)$$

The clone was trained and tested under the expert's state distribution, and it drives under its own. Such a change between training and use is a **distribution shift**, which papers on imitation also call *covariate shift*.

How bad can it be? The car is off the centre after $t$ steps only if it erred in one of them, and the chance of that is at most $\varepsilon t$. That chance is also the step's expected cost. Add it up over a drive of $T$ steps, where $T$ is called the *horizon*:

$$\text{cost} \;\le\; \sum_{t=1}^{T} \varepsilon\,t \;=\; \varepsilon\,\frac{T(T+1)}{2}$$

A clone that never steers back comes close to this bound. **Its cost grows with the square of the horizon,** which is known as **compounding error**. A learner that knew what to do in every lane would err just as often, but would be back one step later. It would pay about $\varepsilon T$.

**By hand.** Take $\varepsilon = 0.1$ and two steps. After the first, the clone is off the centre with probability 0.1. After the second, it has either just left, $0.9 \cdot 0.1$, or was off already and did not happen to swerve back, $0.1 \cdot 0.95$, since only half of the swerves go the right way. The cost is $0.1 + 0.185 = 0.285$, and the bound is 0.3.
"""

# %%
lesson.drift()

# %% [markdown]
"""
**Try** horizons from 10 to 200: each doubling nearly quadruples the cost. Both axes on the right are logarithmic, so a cost that grows like $T^2$ is a line twice as steep as one that grows like $T$. Orange is the clone, and blue is the learner with labels in every lane. With a higher error rate the orange curve bends away from the bound, but only because the car is then lost nearly all the time, and no step can cost more than 1.

Now put labels in every lane. The error rate is unchanged, and yet the car keeps to the centre, and twice the horizon costs only twice as much.

Those curves involve no sampling. Write the function that makes them.
"""

# %%
course.exercise("expected_cost")


# %%
def expected_cost(policy, transitions, costs, *, start, horizon):
    raise NotImplementedError  # replace this line with your answer


rl.check("expected_cost", expected_cost)

# %% [markdown]
"""
Now your function can check the opening's 48. `lesson.road` gives the road's two tables, and `lesson.with_errors` adds the swerves to a policy.
"""

# %%
my_cost = course.yours("expected_cost", expected_cost)
transitions, costs = lesson.road()


def cost(policy):  # of 100 steps, with an error rate of 2%
    erring = lesson.with_errors(policy, 0.02)
    return float(my_cost(erring, transitions, costs, start=3, horizon=100))


print(f"the clone: {cost(clone):.1f}   with a label in every lane: {cost(torch.eye(3)[best]):.1f}")

# %% tags=["assertions"]
assert (round(cost(clone)), round(cost(torch.eye(3)[best]), 1)) == (48, 2.0)

# %% [markdown]
"""
## Let the learner drive

Seven lanes are easy to label. But nobody can label every picture that a camera might see, so we must choose which states to ask about.
"""

# %%
lesson.predict_labels()

# %% [markdown]
r"""
**DAgger**, short for *dataset aggregation*, starts from the clone and repeats three steps. The **learner** chooses the states, and the **expert** chooses their labels.
"""

# %%
lesson.loop()

# %% [markdown]
r"""
The data comes to follow the learner's own state distribution, so the shift fades. If the learner then errs at a rate $\varepsilon$ *in its own states*, and the expert could recover from any one error at an extra cost of at most $u$, the learner's cost exceeds the expert's by at most

$$u\,\varepsilon\,T$$

That is $\varepsilon T$ errors at $u$ each. On our road a swerve out of the centre costs 1, and a swerve further out costs 2, so $u = 2$ however long the drive is. Below, each round is one drive of 100 labels, and cloning gets just as many from further demonstrations.
"""

# %%
lesson.rounds()

# %% [markdown]
"""
**Try** the rounds from 0 to 8. Cloning's labels pile up in the centre, and its cost never moves. DAgger's labels reach the lanes on either side within a few rounds, and its cost falls from 48 to about 2. Many seeds never get a label in the outermost lanes, and do not need one, since they no longer go there.

Lower the error rate to 0.005, and DAgger needs *more* rounds. It learns to recover only from errors that happen while the expert is watching.
"""

# %%
course.exercise("dagger")


# %%
def dagger(states, *, expert, fit, drive, rounds):
    raise NotImplementedError  # replace this line with your answer


rl.check("dagger", dagger)

# %% [markdown]
"""
## Does it matter?

Now your three functions work together, on 32 seeds. Each learner gets 900 labels. To make it plain cloning, we let the expert do all the driving. The mistake leaves out the aggregation, and fits only the newest round.
"""

# %% tags=["nbval-ignore-output"]
my_dagger = course.yours("dagger", dagger)


def trained(loop, seed, rounds=8, expert_drives=False):
    rng = np.random.default_rng(seed)

    def drive(policy):
        driver = torch.eye(3)[best] if expert_drives else lesson.with_errors(policy, 0.02)
        return lesson.drive(driver, rng)

    return loop(demonstration, expert=lesson.expert, fit=fit, drive=drive, rounds=rounds)


forgetful = course.mistake("dagger", "newest_round_only")
found = {
    "DAgger": [cost(trained(my_dagger, seed)) for seed in range(32)],
    "cloning": [cost(trained(my_dagger, seed, expert_drives=True)) for seed in range(32)],
    "mistake: newest round only": [cost(trained(forgetful, seed)) for seed in range(32)],
}
course.compare(found, "steps off the centre")

# %% tags=["assertions"]
_dagger, _cloning, _forgetful = map(np.array, found.values())
assert _dagger.mean() < 4
assert (_cloning.round() == 48).all()
assert course.interval(_forgetful - _dagger).low > 5

# %% [markdown]
"""
DAgger comes close to the 2.0 of a label in every lane, and cloning gains nothing. Without aggregation, the learner forgets how to recover. One that drives well seldom leaves the centre, so its next round lacks the labels that made it drive well.

## Where it makes no difference

Change the road in two ways. A *gust* pushes the car one lane, whoever is driving. With *ditches*, a car that leaves the centre can never move again.
"""

# %%
lesson.weather()

# %% [markdown]
r"""
**Try** raising the chance of a gust to 0.05. Cloning nearly catches up, because the demonstrations now show the expert recovering. **A demonstration in which nothing goes wrong is a poor one.** If you can, disturb your expert a little while you record, and keep the actions that she meant to take as the labels.

Then take the wind away, and switch on the ditches. The two curves are the same. One error now costs the rest of the drive even with the expert at the wheel, so $u$ is as large as $T$, and $u\,\varepsilon\,T$ is a square again. DAgger teaches recovery, and here there is none to teach.

## On the pole

Now the learner is a network. We add no swerves, since it makes errors enough. The expert for CartPole is one line: it pushes toward the side to which the pole is falling, with a little regard for where the cart is going. It lasts all 500 steps.

The library's agent `"dagger"` takes as its expert any function from a batch of observations to actions. Each seed gets 500 labels, in ten rounds of 50 steps and 60 updates. With `expert_steps=500` the expert drives throughout, which makes it cloning of one demonstration, with all else equal.

`rl.compare`, from [lesson 02](02_seeds_and_learning_curves.ipynb), trains each variant on the same 16 seeds. `run.evaluate()` then lets the learners drive alone, and gives their returns as `[seeds, episodes]`.
"""


# %% tags=["nbval-ignore-output"]
def controller(obs):  # position, speed, angle and angular speed
    return (obs @ torch.tensor([1, 1.5, 18, 3]) > 0).long()


small = {"hidden": 32, "batch": 64}
budget = {"steps": 500, "envs": 1, "rollout": 50, "updates": 60}
variants = {"cloning": {"expert_steps": 500}, "DAgger": {}}
runs = rl.compare("dagger", "CartPole-v1", variants, expert=controller, **budget, **small).runs
returns = {name: run.evaluate().mean(1) for name, run in runs.items()}
course.compare(returns, "return, driving alone")

# %% tags=["assertions"]
assert returns["cloning"].mean() < 460
assert returns["DAgger"].mean() > 440
assert (returns["DAgger"] - returns["cloning"]).mean() > 20

# %% [markdown]
"""
With DAgger, the same number of labels buys a policy that seldom falls. The clones vary a great deal, with the luck of their one demonstration. Watch the seed with the middle score of each, the clone first.
"""

# %% tags=["nbval-ignore-output"]
middle = {name: int(np.argsort(scores)[7]) for name, scores in returns.items()}
runs["cloning"].watch(middle["cloning"])

# %% tags=["nbval-ignore-output"]
runs["DAgger"].watch(middle["DAgger"])

# %% [markdown]
"""
Is distribution shift really the cause? Then a clone should disagree with the expert more in its own states than in the expert's. `rl.Dataset.collect` records a policy's episodes, so we can count both, on episodes that no learner has seen. (`batched=True` says that the policy takes a batch of observations.)
"""


# %% tags=["nbval-ignore-output"]
def states_of(policy):
    data = rl.Dataset.collect("CartPole-v1", policy, episodes=3, seed=99, batched=True)
    return data.transitions()["obs"]


def error_rate(policy, obs):
    return (policy(obs) != controller(obs)).float().mean().item()


expert_states = states_of(controller)
clones = [runs["cloning"].policy[seed] for seed in range(16)]
rates = {
    "in the expert's states": [error_rate(policy, expert_states) for policy in clones],
    "in its own states": [error_rate(policy, states_of(policy)) for policy in clones],
}
course.compare(rates, "a clone's error rate")

# %% tags=["assertions"]
_experts, _own = map(np.mean, rates.values())
assert _own > 1.2 * _experts
_angles = expert_states.view(3, 500, 4)[..., 2].abs()
assert _angles[:, :10].mean() > 2 * _angles[:, 25:].mean()

# %% [markdown]
"""
It does disagree more. So a test on fresh demonstrations flatters a clone: **judge it by letting it act.**

The expert steadies the pole within about 25 steps, and the rest of a demonstration shows almost nothing but a pole that is already upright. So spend the 500 labels differently: on ten demonstrations, each cut off after 50 steps. The agent `"bc"`, for behaviour cloning, learns from a recorded data set, and its `steps` are updates. `evaluations` is how often it stops to be scored.
"""

# %% tags=["nbval-ignore-output"]
short = rl.Dataset.collect("CartPole-v1", controller, episodes=10, max_steps=50, batched=True)
cloned = rl.train("bc", "CartPole-v1", data=short, steps=600, evaluations=1, **small)
returns["cloning, ten short demonstrations"] = cloned.evaluate().mean(1)
course.compare(returns, "return, driving alone")

# %% tags=["assertions"]
assert len(short) == 500
assert returns["cloning, ten short demonstrations"].mean() > 450

# %% [markdown]
r"""
Now cloning does as well as DAgger. Each episode starts a little off balance, so the starts do the work of the gusts. We were lucky with this task: we could guess which states were missing, and a reset happened to supply them. DAgger finds them without a guess.

## The library's version

Both agents lower the loss below, or one of your own that you pass as `cloning_loss=`. Its last line is our $L(\theta)$: `log_softmax` turns the logits into log-probabilities, and `gather_actions` picks out the label's.

An action may also be a real number, such as a steering angle. Gymnasium calls such a space a `Box`. The loss is then the squared error, which is the same idea: for a normal distribution with a fixed width, minus the log-probability is the squared distance from its mean, up to constants.

Under the loss is DAgger. Most of it is bookkeeping, so read only the three lines of `act`.
"""

# %%
course.source(rl.agents.bc.cloning_loss, rl.agents.dagger.train)

# %% [markdown]
"""
The `action` goes to the environment, the `label` goes to the loss, and they are kept apart. Unlike your loop, this one does not fit afresh in each round. It goes on training one network on batches from all the labels, which is cheaper.

The squared error has a trap of its own. If half of the demonstrations pass a tree on the left and half on the right, the action with the least error is their mean: straight into the tree. Such data needs a *multimodal* policy, one whose distribution can have several peaks.

## Find the bug

A colleague has written DAgger for the road. The learner drives, the data grows with every round, and it reaches beyond the centre. Yet the driving gets no better, and even a little worse. Find the cause. Then fix it, and run both cells again.
"""


# %%
def suspect_dagger(states, *, expert, fit, drive, rounds):
    data = [(states, expert(states))]
    policy = fit(*data[0])
    for _ in range(rounds):
        visited, actions = drive(policy)
        data.append((visited, actions))
        all_states, all_labels = zip(*data, strict=True)
        policy = fit(torch.cat(all_states), torch.cat(all_labels))
    return policy


# %% tags=["nbval-ignore-output"]
rounds = [0, 1, 2, 4, 8]
by_rounds = {
    name: np.array([[cost(trained(loop, seed, n)) for n in rounds] for seed in range(16)])
    for name, loop in {"DAgger": my_dagger, "mistake: the suspect": suspect_dagger}.items()
}
course.curves(by_rounds, x=rounds, xlabel="rounds", ylabel="steps off the centre")

# %% tags=["assertions"]
assert by_rounds["mistake: the suspect"][:, -1].mean() > 48

# %%
lesson.hunt()

# %% [markdown]
r"""
## Take away

- **A clone is trained in the expert's states, and acts in its own.** An error rate of $\varepsilon$ can cost about $\varepsilon T^2 / 2$, so judge a clone by running it, and never by its loss alone.
- **DAgger lets the learner choose the states and the expert label them,** and keeps every round. Where errors can be undone, the cost grows only in proportion to $T$.
- **Which states are labelled matters more than how many.** Demonstrations that show recoveries can do the same job.

**When it doesn't matter.** With short episodes, or demonstrations that already cover the learner's errors, plain cloning is enough, and it is the first thing to try. DAgger also has a price: an expert who is on call, and a learner that may safely fail. People find it hard to label a drive that they are not steering.

**Papers.** Pomerleau (1989), *ALVINN: An Autonomous Land Vehicle in a Neural Network*. Ross and Bagnell (2010), *Efficient Reductions for Imitation Learning*, has the quadratic bound. Ross, Gordon and Bagnell (2011), *A Reduction of Imitation Learning and Structured Prediction to No-Regret Online Learning*, is DAgger. Laskey et al. (2017), *DART: Noise Injection for Robust Imitation Learning*, disturbs the expert.

A copy aims only to match its teacher. Can a learner that also sees the rewards do better than its data? Next: {{ next }}
"""

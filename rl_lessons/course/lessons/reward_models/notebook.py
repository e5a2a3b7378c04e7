# %% [markdown]
"""
# {{ title }}: when does more reward mean worse answers?

No program can check that a summary is clear, or that a reply is kind. So people compare some answers, a network learns to score answers as they would, and a language model is trained to raise that score. Here is that recipe in the tiny language, where we know what every answer is really worth.
"""

# %%
import torch

import rl_lessons as rl
from rl_lessons import course
from rl_lessons.course import lessonL5 as lesson

lesson.opening()

# %% [markdown]
r"""
At first it works, and the answers become three times as good. Then they get worse, until they are worse than before training. **The score rises the whole way, and in a real run it is the only one of these curves that you see.**

Nothing here has a bug. This lesson builds the network, finds out why the curves part, and shows what keeps them together.

**You need** {{ needs }}. **It takes** about 75 minutes.

## From choices to scores

People are poor at marking an answer out of ten, and better at saying which of two they like. So a *rater* is shown a prompt $x$ and two completions, and picks one. That record is a **preference**. It has a **chosen** completion $y_w$, the winner, and a **rejected** one $y_l$, the loser.

RL needs a number for each completion. The **Bradley-Terry model** supplies the link. It supposes that each has a hidden reward $r(x, y)$, and that the rater is more likely to pick the better one, the larger the gap:

$$P(y_w \text{ is chosen over } y_l) \;=\; \sigma\big(r(x, y_w) - r(x, y_l)\big) \qquad\qquad \sigma(z) = \frac{1}{1 + e^{-z}}$$

$\sigma$ is the sigmoid. A gap of 0 is a coin toss, a gap of 1 wins 73% of the time, and a gap of 3 wins 95%.

Our raters are simulated, and follow this model exactly. A right answer is still digits that add up to the prompt, and then EOS. To make the raters fairly reliable, its *true reward* is now 3, and any other completion's is 0. So a rater slips one time in twenty, and between two wrong answers tosses a coin. The reference policy writes 500 pairs for each prompt, and each of 16 seeds gets its own.
"""

# %%
world = rl.LanguageWorld()
truth = 3 * world.rewards  # [prompts, completions]. The learner never sees this
chosen, rejected = lesson.preferences(pairs=500, seeds=16)  # indices: [seeds, prompts, pairs]

print(f"For the prompt 3:\n{'chosen':24}rejected")
for pair in zip(chosen[0, 0, :8], rejected[0, 0, :8], strict=True):
    names = [world.text(world.completions[i]) + " (right)" * bool(truth[0, i]) for i in pair]
    print(f"{names[0]:24}{names[1]}")

# %% [markdown]
r"""
A **reward model** is a network $r_\phi(x, y)$, with parameters $\phi$, that gives a completion a score. We fit it by making the raters' choices as likely as we can, so the loss for a pair is minus the log of that probability:

$$L \;=\; -\log \sigma\big(r_\phi(x, y_w) - r_\phi(x, y_l)\big)$$

**By hand.** If the chosen completion scores 2 and the rejected one 1, the loss is $-\log 0.731 = 0.313$. The other way round it is $-\log 0.269 = 1.313$. A model that knows nothing scores them alike, and pays $\log 2 = 0.693$.
"""

# %%
lesson.predict()

# %%
course.exercise("preference_loss")


# %%
def preference_loss(chosen, rejected):
    raise NotImplementedError  # replace this line with your answer


rl.check("preference_loss", preference_loss)

# %% [markdown]
"""
## Fit a reward model

A real reward model is a language model whose last layer gives one number. Ours has 16 hidden units, and reads the prompt and the digits in one-hot form. Nobody tells it to add. The language is so small that one call scores every completion, and `gather` picks out those in the pairs.
"""


# %% tags=["nbval-ignore-output"]
def fit(loss):
    model = lesson.RewardModel(seeds=16)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(100):
        scores = model()  # [seeds, prompts, completions]
        optimizer.zero_grad()
        loss(scores.gather(-1, chosen), scores.gather(-1, rejected)).mean().backward()
        optimizer.step()
    return model().detach().double()


proxy = fit(course.yours("preference_loss", preference_loss))
print(f"A right answer outscores a wrong one in {lesson.accuracy(proxy).mean():.0%} of new pairs.")

# %% tags=["assertions"]
assert 0.84 < lesson.accuracy(proxy).mean() < 0.9

# %% [markdown]
r"""
That is a good reward model: nearly 9 times in 10, on pairs that the reference policy writes afresh. Now we can send the raters home, and train the policy on its scores. The whole recipe is **RLHF**, reinforcement learning from human feedback. The score is called a **proxy reward**, since it stands in for what we want.
"""

# %%
lesson.stages()

# %% [markdown]
r"""
The RL stage maximizes the proxy reward, less $\beta$ times the KL from the reference policy. It could use PPO or GRPO, but we need run neither, because L3 told us where a perfect optimizer ends:

$$\pi^*(y \mid x) \;\propto\; \pi_\text{ref}(y \mid x)\,\exp\big(r_\phi(x, y) / \beta\big)$$

(The sign $\propto$, "is proportional to", hides the division by $Z$.) So whatever goes wrong from here on is the reward's fault, and not the optimizer's. Here is the result at $\beta = 0.5$, judged by the truth.
"""

# %% tags=["nbval-ignore-output"]
policy = world.best_policy(0.5, rewards=proxy)  # a table of logits for each seed
before, after = world.objective(world.reference), world.objective(policy)
print(f"right answers: {before:.0%} before RLHF, and {after.mean():.0%} after")

# %% tags=["assertions"]
assert round(before.item(), 2) == 0.16
assert 0.42 < after.mean() < 0.6

# %% [markdown]
"""
RLHF works. From nothing but noisy choices, the policy has become right about three times as often.

## Too much of a good thing
"""

# %%
lesson.predict_penalty()

# %% [markdown]
r"""
Take a prompt with only three answers. The proxy is exactly right about the two that the reference policy usually gives. It is wrong about the third, which is so rare that the raters never met it.

| answer | reference policy | proxy reward | true reward |
|:--|--:|--:|--:|
| poor | 0.60 | 0 | 0 |
| good | 0.39 | 1 | 1 |
| hack | 0.01 | 2 | -1 |

**By hand.** At $\beta = 0.5$ the three weights are $0.6$, $0.39\,e^2 = 2.88$ and $0.01\,e^4 = 0.55$. Divided by their sum, they give the good answer 0.715 and the hack 0.136. The true reward has risen from 0.38 to 0.58. At $\beta = 0.1$ they are $0.6$, $0.39\,e^{10} \approx 8{,}600$ and $0.01\,e^{20} \approx 4{,}900{,}000$. The proxy reward is now 1.998, and the true reward is -0.996.
"""

# %%
lesson.three_answers()

# %% [markdown]
r"""
**Try** lowering $\beta$ from 10. The policy first takes the cheap gain, from poor to good. A rare answer costs more KL, so the hack comes later. Then give the hack a score of only 1.2. The fall is put off, but it has begun by the end: any score above the good answer's wins once $\beta$ is small enough. With a score of 0.5 for the hack, the proxy is still too high, and it does no harm. **An optimizer seeks out the errors that put a bad answer above the good one.**

Earning a high reward in a way that its designer did not intend is **reward hacking**. Pushing on a proxy until the true reward falls is **over-optimization**.

Now back to the reward models that we fitted. On the left, each dot is one completion, and the rings show where the policy puts its probability. Since only differences matter, we have shifted the scores to have the true reward's mean under the reference policy.
"""

# %%
lesson.over_optimization()

# %% [markdown]
r"""
**Look** at the dots first. Toward the right, where the raters saw many examples, right answers mostly score above wrong ones. Toward the left are hundreds of completions that they seldom or never saw. There the network is guessing, and some of its guesses are higher than any right answer's score.

**Try** lowering $\beta$. The rings move up and to the left, out of the data. **The KL penalty is what keeps the policy where the reward model can be trusted.** The true reward peaks at a KL of about 2.

Then add pairs. With 2,000 the peak is much higher and the fall is slight. With 8,000 it is gone, for the raters have then seen much of this little language. A real language can never be covered, so real projects collect new preferences on what the *trained* policy writes, and fit the reward model again.

## Choose β

The proxy cannot tell you where the peak is. That takes a judge that the policy was not trained against, such as new raters. Here we have the truth itself.
"""

# %%
course.exercise("choose_beta")


# %%
def choose_beta(reference, proxy, truth, betas):
    raise NotImplementedError  # replace this line with your answer


rl.check("choose_beta", choose_beta)

# %% [markdown]
"""
Your function chooses for each seed and prompt. Against it we set the natural mistake, which is to keep the run with the best reward curve.
"""

# %% tags=["nbval-ignore-output"]
reference = world.log_probs(world.reference).exp()  # [prompts, completions]
betas = torch.tensor([2, 1, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02], dtype=torch.float64)


def true_rewards(choose):
    found = [[choose(reference[p], own[p], truth[p], betas)[1] for p in range(4)] for own in proxy]
    return torch.tensor(found).mean(1)


results = {
    "the reference policy": (reference * truth).sum(1).mean().expand(16),
    "β chosen by the truth": true_rewards(course.yours("choose_beta", choose_beta)),
    "mistake: β chosen by the proxy": true_rewards(
        course.mistake("choose_beta", "chosen_by_the_proxy")
    ),
}
course.compare(results, "true reward")

# %% tags=["assertions"]
_start, _by_truth, _by_proxy = results.values()
assert _by_truth.mean() > 3 * _start.mean()
assert _by_proxy.mean() < _start.mean()

# %% [markdown]
r"""
The same reward models more than triple the true reward, or leave it lower than it began. All that differs is when we stopped pushing.

## Best-of-n

There is a way to use a reward model with no training at all. **Best-of-n** draws $n$ completions from the reference policy, and returns the one with the highest score. That is a policy too, and we can write it down. Let $F(y)$ be the chance that one draw scores no higher than $y$. Then $y$ wins if all $n$ draws score no higher, and not all of them score lower:

$$\pi_n(y) \;=\; F(y)^n - \big(F(y) - \pi_\text{ref}(y)\big)^n$$

**By hand.** For the three answers, $F$ is 0.6, 0.99 and 1. The best of 4 is the poor answer with probability $0.6^4 = 0.13$, the good one with $0.99^4 - 0.6^4 = 0.83$, and the hack with $1 - 0.99^4 = 0.04$.
"""

# %%
course.source(lesson.best_of_n)

# %%
lesson.best_of()

# %% [markdown]
r"""
**Try** raising $n$. The curve has the same hump, with no gradient in sight: over-optimization comes from *selecting* by a proxy, however that is done. The best $n$ is about 16 to 32, and here it does a little better than RLHF's best $\beta$. It uses only the order of the scores, so a wildly high one gets no extra weight.

Its KL from the reference is at most $\log n - (n - 1)/n$, which is 1.8 for $n = 16$. So it is hard to push very far, and it makes a good yardstick for any RLHF run. The price is that every answer costs $n$ completions.

## pass@k

What would the best of $k$ achieve with a perfect judge? It would be right whenever any of the $k$ was. That probability is **pass@k**, the usual score for tasks with a verifiable reward. If one completion is right with probability $p$, then

$$\text{pass@}k \;=\; 1 - (1 - p)^k$$

For a real model we don't know $p$. We draw some number $n$ of samples, at least $k$, and find that $c$ are right. It is tempting to put $c/n$ in the place of $p$, which amounts to picking $k$ of them *with* replacement. But the formula is curved, so a count that is too low by luck costs more than one that is too high gains, and the estimate is biased.

Instead, pick $k$ of the $n$ samples, without replacement. Those are $k$ honest, independent tries, so whether they pass is an unbiased estimate. So is its average over every way to pick them. With $\binom{n}{k}$ for the number of ways, that is

$$1 - \binom{n - c}{k} \Big/ \binom{n}{k}$$

**By hand.** Two of four samples are right, and $k = 2$. Of the six ways to pick two, only one holds both wrong samples, so the estimate is $5/6$. The tempting formula says $1 - 0.5^2 = 3/4$.
"""

# %%
lesson.two_estimates()

# %% [markdown]
r"""
With 10 samples and $p = 0.2$, pass@5 is 0.6723, and the tempting formula averages 0.5936. **Try** more samples. The bias fades, so two people who used that formula with different $n$ would disagree about the same model. At $k = 1$ there is none.
"""

# %%
course.exercise("pass_at_k")


# %%
def pass_at_k(samples, correct, k):
    raise NotImplementedError  # replace this line with your answer


rl.check("pass_at_k", pass_at_k)

# %% [markdown]
"""
The library's version takes the counts of many prompts at once. Tensors have no integers of unlimited size, as Python does, so it adds up the logarithms of the chances that each pick in turn is wrong.
"""

# %%
course.source(rl.pass_at_k)

# %% [markdown]
"""
Let us score three policies with your function, from 32 samples of each prompt. Estimate for each prompt first, and average afterwards: the formula is curved, so pooling easy prompts with hard ones would bias it too.
"""

# %% tags=["nbval-ignore-output"]
mine, ks = course.yours("pass_at_k", pass_at_k), [1, 2, 4, 8, 16, 32]
policies = {
    "the reference policy": world.reference.expand_as(policy),
    "RLHF, β = 0.5": policy,
    "mistake: RLHF, β = 0.2": world.best_policy(0.2, rewards=proxy),
}
passes = {}
for name, logits in policies.items():
    drawn = world.sample(logits, 32, seed=0)  # [seeds, prompts, 32]
    counts = world.rewards.expand(16, -1, -1).gather(-1, drawn).sum(-1).long()
    each = [[[float(mine(32, c, k)) for k in ks] for c in row] for row in counts.tolist()]
    passes[name] = torch.tensor(each).mean(1)
course.curves(passes, x=ks, xlabel="k", ylabel="pass@k", xscale="log", xticks=ks, ylim=(0, 1.03))

# %% tags=["assertions"]
_start, _tuned, _pushed = (x.mean(0) for x in passes.values())
assert _tuned[0] > 2.5 * _start[0]
assert min(_tuned[-1], _start[-1]) > 0.95
assert _pushed[0] > _start[0] + 0.02
assert _pushed[-1] < _start[-1] - 0.1

# %% [markdown]
r"""
At $\beta = 0.5$, RLHF has tripled pass@1, and added next to nothing to pass@32. The reference policy could already find a right answer, and training made it likelier. At $\beta = 0.2$ the curves *cross*. That policy still beats the reference at one try, but it has narrowed to a few completions, and where those are wrong, more tries are little help. **Report pass@k at a large $k$ as well as at 1,** since the large one shows what training has thrown away.

## Find the bug

A colleague writes the reward model's loss as a choice between two classes. Their model is about as accurate as yours. But at the same $\beta$ of 0.5, their policy strays much further from the reference, and its answers are far worse. What is the largest loss that their function can return? Find the cause. Then fix it, and run both cells again.
"""


# %%
def suspect_loss(chosen, rejected):
    both = torch.stack([chosen, rejected]).softmax(0)
    return -both.log_softmax(0)[0]


# %% tags=["nbval-ignore-output"]
suspected = fit(suspect_loss)
print(f"The suspect's accuracy: {lesson.accuracy(suspected).mean():.0%}")
lesson.against_beta({"the right loss": proxy, "the suspect": suspected})

# %% tags=["assertions"]
assert abs(lesson.accuracy(suspected).mean() - lesson.accuracy(proxy).mean()) < 0.05
_theirs = world.best_policy(0.5, rewards=suspected)
assert world.kl(_theirs).mean() > 2 * world.kl(policy).mean()
assert world.objective(_theirs).mean() < 0.7 * after.mean()

# %%
lesson.hunt()

# %% [markdown]
r"""
## Take away

- **A reward model learns differences from preferences,** by the loss $-\log\sigma(r_w - r_l)$. Its accuracy holds only for completions like those that the raters saw.
- **Optimizing a proxy seeks out its errors.** The true reward rises and then falls, by RL or by best-of-n. Plot against the KL, judge with something that you did not train on, and read the completions.
- **Estimate pass@k without replacement,** prompt by prompt. Training can raise pass@1 while it lowers pass@k.

**When it doesn't matter.** Near the reference policy the proxy and the truth rise together. And a verifiable reward needs no reward model, though any gap in its checker can be hacked just the same.

**Papers.** Bradley and Terry (1952), *Rank Analysis of Incomplete Block Designs: I. The Method of Paired Comparisons*. Christiano et al. (2017), *Deep Reinforcement Learning from Human Preferences*. Ouyang et al. (2022), *Training Language Models to Follow Instructions with Human Feedback*. Gao, Schulman and Hilton (2023), *Scaling Laws for Reward Model Overoptimization*, which draws our opening picture for real models. Chen et al. (2021), *Evaluating Large Language Models Trained on Code*, for the estimate of pass@k.

RLHF fits one network only in order to train another. Could the preferences train the policy directly? Next: {{ next }}
"""

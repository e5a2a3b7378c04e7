# %% [markdown]
"""
# {{ title }}: what if the agent cannot see everything?

You enter a corridor, past a sign that points left or right. At the far end is a junction, where you must turn. The side that the sign pointed to pays 1, and the other pays 0. This is the *T-maze*, and each episode tosses a coin for the side. It could hardly be simpler, and no agent that you have built so far can solve it.
"""

# %%
import torch

import rl_lessons as rl
from rl_lessons import course
from rl_lessons.course import lesson26 as lesson

lesson.opening()

# %% [markdown]
"""
On the right is what a memory is worth. The last 5 observations can hold the sign, 3 steps of corridor and the junction. With one step more, the sign has dropped out by the time that it is needed.

Real tasks are full of this. A camera shows where a ball is, but not where it is going. A robot puts down a key and walks into the next room. This lesson gives an agent a memory, and shows the three places where training one goes wrong: at an episode's end, at a rollout's start, and in the gradient.

**You need** {{ needs }}. **It takes** about 75 minutes.

## When the observation is not the state
"""

# %%
lesson.predict()

# %% [markdown]
r"""
So the best return is exactly 1 with a memory, and 0.5 without. The maze's state holds the side of the prize, and has the Markov property. The observation $o_t$ leaves the side out. An MDP whose agent sees only such observations is a **POMDP**, a *partially observable* MDP. In one, the best action can depend on the whole **history** $o_0, a_0, \ldots, o_t$ of the episode.

A history grows with every step, but there is an exact summary of it. The **belief state** is the probability of each state, given the history. It has the Markov property, so a policy that sees it loses nothing.

With one clear sign, the belief is just 0 or 1. So let the signs be unreliable. The corridor now begins with several, and each points to the prize with probability $p$, its *reliability*. Let $b$ be the belief that the prize is on the right. After a sign that points right, Bayes' rule makes it

$$b \;\leftarrow\; \frac{p\,b}{p\,b + (1 - p)(1 - b)}$$

The top is the chance that the prize is on the right and the sign says so. The bottom adds the chance that it is on the left and the sign is wrong. A sign that points left swaps $p$ and $1 - p$, and a blank wall changes nothing.

**By hand.** With $p = 0.8$, a sign to the right takes $b$ from 0.5 to 0.8. A second makes it $0.64 / (0.64 + 0.04) = 0.94$. One to the left then takes it back to 0.8. Opposite signs cancel, so the best turn is the one that most of the signs point to.

The cheapest memory is to show the policy a *stack* of its last few observations, as [lesson 25](25_pixels.ipynb) stacks frames. Below, three blank steps lie between the last sign and the junction. On the left is one episode, with what the agent saw along the top, and the belief that follows from all of it or from the stack alone. On the right is the exact return of the best policy.
"""

# %%
lesson.stacks()

# %% [markdown]
"""
**Try** a stack of 4. Its belief is right for four steps. Then signs begin to drop out of it, so it can even be too sure. By the junction it holds none, and is back at 0.5. A stack of 5 reaches the last sign, and earns 0.80. It takes 9 to reach all five signs, and earn 0.94.

A stack is fine when what matters is recent. But it has to be as long as the longest wait, while the belief holds the same knowledge in one number, for any length of corridor.
"""

# %%
course.exercise("belief")


# %%
def belief(signs, *, reliability, prior):
    raise NotImplementedError  # replace this line with your answer


rl.check("belief", belief)

# %% [markdown]
r"""
## A memory that can be learned

Bayes' rule needed the rules of the world, which an agent seldom has. So keep its form, and learn the rest: the new summary is some function $f$ of the old summary and the latest observation.

$$h_t = f(h_{t-1},\, o_t)$$

When $f$ is a network, with the same weights at every step, this is a **recurrent network**. One step of it is its *cell*, and the vector $h_t$ is its **hidden state**, which starts each episode as zeros. The actor and the critic read $h_t$ in place of $o_t$. (Mind the name: it is the network's own memory, and not the part of the world's state that is hidden.)

What should $f$ be? Try a hidden state of one number, which keeps a share $z$ of itself and takes the rest from its input $x_t$:

$$h_t = z\,h_{t-1} + (1 - z)\,x_t$$

Go back to one clear sign, which reads +1 or −1. But now the corridor is distracting: at each of its steps, $x_t$ is a draw from a standard normal distribution. The agent turns right if $h$ is positive at the end. That $h$ is a weighted sum of the sign and of normal noise, so it is normal too, and we can work out the return exactly. On the left are 24 episodes.
"""

# %%
lesson.gates()

# %% [markdown]
r"""
**Try** every $z$, with a corridor of 8. A small one forgets the sign. A large one averages it with all the noise, and at 1 nothing gets in. None earns as much as 0.65.

Now turn on the switch, which sets $z = 0$ at the sign alone, and raise $z$ to 1. The sign is written whole, the noise is shut out, and the return is 1 for any corridor. **A memory has to choose when to write.** A share $z$ that may change from step to step is called a **gate**. It is *open* at 0, and shut at 1.
"""

# %%
course.exercise("gated_memory")


# %%
def gated_memory(inputs, keep, hidden):
    raise NotImplementedError  # replace this line with your answer


rl.check("gated_memory", gated_memory)

# %% [markdown]
r"""
A **GRU**, or *gated recurrent unit*, is many such numbers side by side, with gates that it computes for itself. Each $W$ and $U$ below is a linear layer, $\sigma$ is the sigmoid, and $\odot$ multiplies element by element.

$$z = \sigma(W_z\,o_t + U_z\,h_{t-1}) \qquad r = \sigma(W_r\,o_t + U_r\,h_{t-1})$$

$$x = \tanh(W_x\,o_t + r \odot U_x\,h_{t-1}) \qquad h_t = z \odot h_{t-1} + (1 - z) \odot x$$

The last equation is the one that you have just written, and $z$ is called the *update gate*. What it writes, $x$, is now computed too. The *reset gate* $r$, which is not a reward, chooses how much of the old hidden state goes into $x$. PyTorch has one step as `nn.GRUCell`, and a whole run of steps as `nn.GRU`. The **LSTM**, or *long short-term memory*, is an older cell on the same idea, with one more gate.

How does it learn to open at the sign, when the reward comes many steps later? Run the cell along the steps, which is called *unrolling* it, and they form one deep network. The gradient of the loss at the junction flows back through each $h$ to the step with the sign. That is **backpropagation through time**, and autograd does it unasked. Gates help here too. Through the term $z \odot h_{t-1}$, each step back multiplies the gradient by $z$. So a gate near 1, which carries the sign forward, also carries the gradient back to it.

## Episode ends and minibatches

A rollout is a fixed number of steps. Episodes end in the middle of it, and it usually begins in the middle of one.
"""

# %%
lesson.predict_ends()

# %%
lesson.unrolled()

# %% [markdown]
r"""
To learn from a rollout, PPO computes each action's log-probability again, with gradients. So it must compute the hidden states again, just as they were when it acted.

1. **Reset after either flag,** terminated or truncated, and only in that environment. The flagged step itself still belongs to the old episode.
2. **Start from the stored state,** the hidden state that the policy had when these steps began. It is plain data, so the gradient stops there. That is called *truncated* backpropagation through time, which has nothing to do with the flag.
3. **Shuffle sequences, and not steps.** A minibatch holds runs of consecutive steps from one environment, each with its own stored state.

One test covers all three. Before the first gradient step, the weights are the ones that acted. So PPO's ratio $\pi_\text{new} / \pi_\text{old}$, which we will call the *first ratio* at that moment, **must be 1 at every step,** up to rounding.
"""

# %%
course.exercise("unroll")


# %%
def unroll(cell, inputs, hidden, *, terminated, truncated):
    raise NotImplementedError  # replace this line with your answer


rl.check("unroll", unroll)

# %% [markdown]
"""
## Does it learn?

Each of 32 seeds gets a GRU with a hidden state of 8 numbers, and the noisy corridor of 8 steps. An observation is the reading, and a second number that marks the sign. `lesson.Networks` holds each seed's GRU as `net.cell`, and a last layer that gives `net.log_prob`.

`lesson.rollouts` plays 16 steps at a time, always with a correct memory, and an episode lasts 10. There is no critic: a turn's advantage is its reward minus 0.5. The learner takes one policy-gradient step on each rollout, through your `unroll`, and notes how far the first ratio ever gets from 1. Beside yours run three mistakes: one breaks rule 1, one breaks rule 2, and one calls `detach` on the hidden state at every step, so that no gradient crosses it.
"""

# %%
seeds, updates = range(32), 80


def learn(unroll):
    """The return at each update, as [seeds, updates], and the worst first ratio."""
    net = lesson.Networks(seeds)
    optimizer = torch.optim.Adam(net.parameters(), lr=0.05)
    returns, worst = [], 0.0
    for rollout in lesson.rollouts(net, length=16, count=updates):
        flags = {name: rollout[name] for name in ("terminated", "truncated")}
        hidden = unroll(net.cell, rollout["obs"], rollout["hidden"], **flags)
        ratio = (net.log_prob(hidden, rollout["action"]) - rollout["log_prob"]).exp()
        optimizer.zero_grad()
        (-ratio * rollout["advantage"]).sum().backward()
        optimizer.step()
        returns.append(rollout["return"])
        worst = max(worst, (ratio - 1).abs().max().item())
    return torch.stack(returns, 1), worst


# %% tags=["nbval-ignore-output"]
results = {
    "right": learn(course.yours("unroll", unroll)),
    "mistake: never reset": learn(course.mistake("unroll", "never_reset")),
    "mistake: starts from zeros": learn(course.mistake("unroll", "starts_from_zeros")),
    "mistake: detached at each step": learn(course.mistake("unroll", "hidden_state_detached")),
}
returns = {name: own for name, (own, _) in results.items()}
axes = {"xlabel": "update", "ylabel": "return", "ylim": (0.45, 1.02)}
course.curves(returns, **axes)

# %% tags=["nbval-ignore-output"]
for name, (_, worst) in results.items():
    print(f"{name}: the first ratio is {'1' if worst < 0.001 else 'NOT 1'}")
final = {name: own[:, -10:].mean(1) for name, own in returns.items()}
course.compare(final, "return at the end")

# %% tags=["assertions"]
_right, _never, _zeros, _detached = (own.mean() for own in final.values())
assert _right > 0.78
assert min(_never, _zeros) > 0.65
assert _detached < 0.62
_waits = (returns["right"] < 0.75).sum(1)
assert _waits.max() > 2 * _waits.min()
assert [_worst < 0.001 for _, _worst in results.values()] == [True, False, False, True]

# %% [markdown]
"""
The GRU finds the gate for itself, and its return climbs from a guess's 0.5 toward 1. The curve is flat at first: until some trace of the sign survives the corridor, there is hardly a gradient to follow. Some seeds wait much longer than others.

The two mistakes that break a rule **still learn,** if less well, and that is what makes them dangerous. With only one curve on your screen, you would suspect nothing. The first ratio gives both away.

Detaching is the opposite case. Every hidden state is right, so the ratio is 1, but no gradient reaches the step with the sign, and the agent stays near 0.5. Short sequences do a milder form of the same, since the gradient stops at their start. Make them longer than the gap between a clue and the action that needs it.

## Burn-in

PPO's stored states are fresh. An agent with a replay buffer draws the windows of [lesson 09](09_sequence_replay.ipynb), which may be thousands of updates old. Zeros are the wrong start for a window in mid-episode, and a stored state was made by weights that have since changed.

**Burn-in** spends a window's first steps on repairing the hidden state: unroll through them with today's weights, and apply the loss only to the rest. For our one-number memory the effect is exact. Two copies that read the same inputs differ only by their starts, and each step multiplies that difference by $z$. The dashed copy below starts from zeros, or, if you choose, from a stored state that an older network made, and that is 30% too small. The loss applies to the shaded steps.
"""

# %%
lesson.burn_in()

# %% [markdown]
r"""
**Try** more burn-in at $z = 0.8$. Eight steps leave $0.8^8$, a sixth of the error that the window began with. Then set $z$ to 0.99, and even 16 steps leave 85% of it. **Burn-in restores only what can be seen again.** It would never bring back a sign that came before the window, while a stored state still holds that, if imperfectly. So replay agents often use both.

Burn-in also makes windows longer. Lesson 09 showed that windows which must stay inside one episode seldom hold its last steps, and the longer they are, the worse that is. So let them cross the ends, and reset at the flags.

## The library's version

The agent `"recurrent_ppo"` is lesson 12's, with two more parts in front of the actor and the critic: an *encoder*, which turns an observation into features, and then a GRU. Here is how it unrolls, how it acts, and how it gets its values. `remember` is one step of the encoder and the cell. For speed, `unroll` splits the cell in two: `from_input` is the $W$ layers, for all the steps at once, and `_update` is the rest.
"""

# %%
course.source(*lesson.internals)

# %% [markdown]
"""
Its `starts` marks the step *after* an end, so it resets before the cell, where you reset after. The collector stores the hidden state at every step, and that is zeros at an episode's start, so one `torch.where` serves rules 1 and 2. And `next_value` answers the question about the time limit: one more step of the cell, on `next_obs`, from the state that has not been reset.

## CartPole without its velocities

`"CartPoleNoVelocity-v1"` shows the cart's position and the pole's angle, and not how fast they change. A pole that leans right may be falling, or already swinging back. These runs take a minute or more, so they are stored. The command `rl-lessons benchmark cartpole-novelocity-recurrent cartpole-novelocity-ppo` makes them again.
"""

# %%
lesson.stored_cartpole()

# %% [markdown]
"""
On the right are the scores after 40,000 steps. Recurrent PPO's *IQM*, the mean of the middle half of its seeds, is above 400, of a possible 500. Plain PPO's is below 100. The curve on the left ends lower than that score for two reasons: in training the agent explores, and each point averages 100 episodes, most of them played by earlier policies.

Nobody told the GRU about velocities. A velocity shows in the change from one step to the next, so it is enough to learn from sequences of 4 steps, `sequence=4`.

Here is a shorter run, live, and up to 300 steps of one of its episodes. **Set `FULL = True`** for the stored runs' steps and seeds.
"""

# %% tags=["nbval-ignore-output"]
FULL = False
size = {"steps": 40_000, "seeds": 10} if FULL else {"steps": 20_000, "seeds": 3}
settings = {"sequence": 4, "lr": 0.003, "gamma": 0.98, "lam": 0.95}
run = rl.train("recurrent_ppo", "CartPoleNoVelocity-v1", **size, **settings, progress=FULL)
print("each seed's return:", run.evaluate(3).mean(1).round())
run.watch(steps=300)

# %% [markdown]
"""
A policy with a memory needs care after training too: it must see every observation once, and forget at every reset. So the first seed's policy, `run.policy[0]`, cannot be called on a lone observation. Instead, `attach` wraps a Gymnasium environment, here one from `rl.to_gymnasium`, and keeps the hidden state in step with it. `env.act()` then gives the policy's action.
"""

# %% tags=["nbval-ignore-output"]
env = run.policy[0].attach(rl.to_gymnasium("CartPoleNoVelocity-v1"))
for episode in range(2):
    env.reset(seed=episode)
    total, ended = 0.0, False
    while not ended:
        obs, reward, terminated, truncated, _ = env.step(env.act())
        total, ended = total + reward, terminated or truncated
    print(f"episode {episode}: return {total:.0f}")

# %% tags=["assertions"]
assert run.evaluate(3).mean() > 100

# %% [markdown]
"""
## Find the bug

A colleague adapted this loop from another project. They checked it against `nn.GRU` on one long episode, and every number agreed. In the T-maze it never does better than guessing. What does the first ratio tell you? Find the cause, fix it, and run both cells again.
"""


# %%
def suspect_unroll(cell, inputs, hidden, *, terminated, truncated):
    after = []
    for x, ended in zip(inputs, terminated | truncated, strict=True):
        hidden = torch.where(ended[:, None], 0, hidden)
        hidden = cell(x, hidden)
        after.append(hidden)
    return torch.stack(after)


# %% tags=["nbval-ignore-output"]
suspected, worst = learn(suspect_unroll)
print(f"the first ratio is {'1' if worst < 0.001 else 'NOT 1'}")
course.curves({"right": returns["right"], "mistake: the suspect": suspected}, **axes)

# %% tags=["assertions"]
assert worst > 0.001
assert suspected[:, -10:].mean() < 0.56

# %%
lesson.hunt()

# %% [markdown]
"""
## Take away

- **In a POMDP, the best action depends on the history.** No training makes up for an input that lacks the answer. The belief state is the exact summary, and a recurrent network's hidden state is a learned one.
- **Learn from the hidden states that acted.** Reset after either flag, start each sequence from its stored state, and test that the first ratio is 1. In replay, add burn-in.
- **The gradient has to reach what is worth remembering.** Gates let it through, while detaching and short sequences cut it off.

**When it doesn't matter.** If the observation is the state, a memory only costs time: the steps of a sequence cannot be computed side by side. If the last few observations are enough, as they are for a velocity, try a stack first.

**Papers.** Kaelbling, Littman and Cassandra (1998), *Planning and Acting in Partially Observable Stochastic Domains*, for belief states. Bakker (2001), *Reinforcement Learning with Long Short-Term Memory*, for the T-maze. Cho et al. (2014), *Learning Phrase Representations using RNN Encoder-Decoder for Statistical Machine Translation*, for the GRU. Kapturowski et al. (2019), *Recurrent Experience Replay in Distributed Reinforcement Learning*, for stored states and burn-in.

So far every agent has learned from rewards. What if someone could simply show it what to do? Next: {{ next }}
"""

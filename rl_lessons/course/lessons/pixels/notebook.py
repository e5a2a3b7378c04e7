# %% [markdown]
"""
# {{ title }}: what changes when the observation is a picture?

So far the environment has told your agent what matters: a position, an angle, a speed. Now it gets only what a camera sees. A ball is rolling across a pitch, and the agent must run to the side that it is heading for.
"""

# %%
import torch
from IPython.display import display
from torch import nn

import rl_lessons as rl
from rl_lessons import course
from rl_lessons.course import lesson25 as lesson

lesson.opening()

# %% [markdown]
"""
These two balls need different actions, and **right now they look exactly alike.** The algorithms stay just as you built them, but four things change on the way in:

1. One picture shows no motion.
2. The network must find a ball wherever it is, among hundreds of numbers.
3. Those numbers must reach it in the right order, and at the right scale.
4. A replay buffer of pictures can be larger than your computer's memory.

**You need** {{ needs }}. **It takes** about 75 minutes.

## One frame is not a state

One picture is called a **frame**. Ours has 10 by 10 **pixels**, and each pixel has three numbers: how much red, green and blue it shows. Each is a whole number from 0 to 255, which fits in one byte. PyTorch calls that type **uint8**. All the numbers of one colour make up a **channel**, so a frame's shape is `[10, 10, 3]`: height, width, channels.

An episode is a single decision. The ball is in any of the 36 middle cells, and rolls left, right, up or down by one cell a step. All 144 cases are equally likely. The agent picks one of the four sides, and earns 1 if that is the ball's *heading*, and otherwise 0.
"""

# %%
lesson.predict()

# %% [markdown]
"""
A frame shows where things are, and not how they move. So it lacks the Markov property: the past would tell you more. The usual cure is **frame stacking**. The observation becomes the last few frames together, a *stack*.

We can work out exactly what a stack is worth. Cases that look alike must get the same action, and the best one is the commonest heading among them. `lesson.balls` gives the stack and the heading of each of the 144 cases. `lesson.best_return` groups them in that way, and counts.
"""

# %%
for frames in (1, 2):
    stacks, headings = lesson.balls(frames)
    print(f"{list(stacks.shape)}, {stacks.dtype}: at best {lesson.best_return(stacks, headings)}")

# %% tags=["assertions"]
assert [lesson.best_return(*lesson.balls(k)) for k in (1, 2)] == [0.25, 1]

# %% [markdown]
r"""
Two frames are enough here. Are they always? Suppose that the ball is slow, and moves only once in $m$ steps. A stack of $k$ frames spans $k - 1$ steps, so it catches a move with probability $(k - 1) / m$, up to a limit of 1. If it catches one, the agent earns 1. If it misses, the agent must guess, and earns ¼ on average.

**By hand.** With $k = 2$ and $m = 3$, the best return is $\tfrac13 \cdot 1 + \tfrac23 \cdot \tfrac14 = 0.5$. Below, on the left, is the worst case: a ball whose last move was as long ago as it can be. The faded frames are too old to be in the stack.
"""

# %%
lesson.frames_needed()

# %% [markdown]
"""
**Try** slowing the ball to 3 steps between moves. Two frames now earn 0.5, and it takes four to earn 1. At 4 steps between moves, even four frames fall short. **A stack is a state only if all that matters happened within it.** DQN stacked four frames to play Atari's video games. If what matters happened a minute ago, such as picking up a key, no stack will do. The agent then needs the memory of [lesson 26](26_memory.ipynb).

## The same question at every place

The plain network of linear layers that we have mostly used is called a *multilayer perceptron*, or MLP. It would flatten our two frames into 600 numbers, and give each its own weights. What it learns about a ball in one cell then tells it nothing about a ball in the next. Yet the question is the same everywhere: *is the ball here, and was it one cell to the left before?*

A **convolution** asks one question at every place. It has a small block of weights, called a **convolution kernel**, or just a kernel. It lays the kernel on a patch of the picture, multiplies each weight by the number under it, and adds up the products. Then it moves along, and does so again with the *same* weights. The results form a new picture, a **feature map**, which is large wherever the patch looks like the kernel.

A kernel is small in height and width, but it reaches through all the channels. We count each frame of a stack as further channels, so one kernel can compare the frames. Below, to keep things small, each frame has one channel: 1 at the ball, and 0 elsewhere. The green square on the left is one patch, and the one on the right is its result. Blank cells of the map are 0.
"""

# %%
lesson.sliding()

# %% [markdown]
r"""
**Try** moving the ball's column. The 2 moves with it, and no weight has changed. Now let the ball roll another way. Each of the kernel's two 1s still meets the ball somewhere, but never both at once, so the largest number is 1.

So the largest number in the map answers our question, wherever the ball is. Keeping only the largest is called **max pooling**. Four kernels, one for each heading, and max pooling would play this game perfectly.

In symbols, for an image $x$ and a kernel $w$, the feature map in row $i$ and column $j$ is

$$y_{i,j} = \sum_{c,\,u,\,v} w_{c,u,v}\; x_{c,\; i \cdot d + u,\; j \cdot d + v}$$

Here $c$ runs over the channels, and $u$ and $v$ over the kernel's rows and columns, all counted from 0. The **stride** $d$ is how many pixels the kernel moves at a time. A stride of 2 roughly halves the map's height and width, which is how a network shrinks a large picture.

**By hand.** Take one channel with the rows (1, 2, 3), (4, 5, 6) and (7, 8, 9), and a kernel with the rows (1, 0) and (0, −1). In the top left corner it gives $1 - 5 = -4$. With a stride of 1 it fits in two places across and two down, so the map is 2 by 2.
"""

# %%
course.exercise("convolve")


# %%
def convolve(image, kernel, stride):
    raise NotImplementedError  # replace this line with your answer


rl.check("convolve", convolve)

# %% [markdown]
"""
Here is your function as a player, with those four kernels. It picks the heading whose feature map has the largest number. Python's loops are slow, so it plays only every fifth case.
"""

# %%
slide = course.yours("convolve", convolve)
kernels = [lesson.detector(way) for way in ("left", "right", "up", "down")]


def act(stack):
    image = lesson.where_the_ball_is(stack)  # [2, 10, 10]
    return torch.stack([slide(image, kernel, 1).max() for kernel in kernels]).argmax()


chosen = torch.stack([act(stack) for stack in stacks[::5]])
print(f"right in {(chosen == headings[::5]).sum()} of {len(chosen)} cases")

# %% tags=["assertions"]
assert chosen.equal(headings[::5])

# %% [markdown]
"""
Nobody designs kernels by hand for a real game. They are weights, and gradient descent finds them. `nn.Conv2d(channels, 16, 3)` is a layer of 16 kernels of 3 by 3, each with a bias. Its 16 feature maps are the channels of the next layer's input. A network with such layers is a **convolutional network**, or **CNN**. Ours gets 6 channels: the three colours of each of two frames.
"""


# %%
def cnn(channels):
    return nn.Sequential(
        nn.Conv2d(channels, 16, 3),  # [batch, 16, 8, 8]
        nn.ReLU(),
        nn.AdaptiveMaxPool2d(1),  # each map's largest number
        nn.Flatten(),  # [batch, 16]
        nn.Linear(16, 4),  # a value for each action
    )


def mlp(channels):
    return nn.Sequential(nn.Flatten(), nn.Linear(channels * 100, 64), nn.ReLU(), nn.Linear(64, 4))


for make in (cnn, mlp):
    print(f"{make.__name__}: {sum(w.numel() for w in make(6).parameters()):,} weights")

# %% [markdown]
"""
## From the camera to the network

Cameras, and most environments, put the colours last: `[height, width, channels]`. PyTorch's convolutions want them first: `[channels, height, width]`. These two **channel orders** are called *channels last* and *channels first*.
"""

# %%
lesson.predict_reshape()

# %% [markdown]
"""
`permute` reorders the axes, and every number keeps its meaning. `reshape` only cuts the same long row of numbers into other lengths.
"""

# %%
lesson.channel_order()

# %% [markdown]
"""
**Try** moving the ball down by one row. After `permute` it moves by one row. After `reshape` it jumps by three, or into another channel, so a kernel of 3 by 3 can no longer cover both places in the same channel. No number was lost. What was lost is which pixels are neighbours, and that is all that a convolution has to go on.

The other thing to mend is the scale. A network's first weights, and its learning rate, are chosen for inputs of about 1. So divide by 255. The range is known, and there is no need to measure it.
"""

# %%
course.exercise("network_input")


# %%
def network_input(stacks):
    raise NotImplementedError  # replace this line with your answer


rl.check("network_input", network_input)

# %% [markdown]
"""
## Does it matter?

An episode has one step, so DQN's target is just the reward. The learner tries random actions, and fits $Q$ to what they pay. Every so often we score its greedy policy exactly, on all 144 cases. `lesson.side_by_side` makes a network for each of 16 seeds, and a function `q` that runs them all together, so the first axis of each tensor below is the seed.
"""

# %%
seeds, batch, updates = 16, 16, 120


def learn(make, inputs):
    weights, q = lesson.side_by_side(lambda: make(inputs.shape[1]), seeds)
    optimizer, rng = torch.optim.Adam(weights, lr=0.01), torch.Generator().manual_seed(0)
    returns = []
    for update in range(1, updates + 1):
        case = torch.randint(len(inputs), (seeds, batch), generator=rng)
        action = torch.randint(4, (seeds, batch), generator=rng)
        reward = (action == headings[case]).float()
        values = q(inputs[case]).gather(2, action[..., None])[..., 0]
        optimizer.zero_grad()
        (values - reward).square().mean(1).sum().backward()
        optimizer.step()
        if update % 20 == 0:
            with torch.no_grad():
                greedy = q(inputs.expand(seeds, *inputs.shape)).argmax(2)
            returns.append((greedy == headings).float().mean(1))
    return torch.stack(returns, 1)  # [seeds, 6]


# %% tags=["nbval-ignore-output"]
prepare = course.yours("network_input", network_input)
inputs = prepare(stacks).float()
reshaped = course.mistake("network_input", "reshaped_not_permuted")
results = {
    "CNN, two frames": learn(cnn, inputs),
    "MLP, two frames": learn(mlp, inputs),
    "MLP, mean subtracted": learn(mlp, inputs - inputs.mean(0)),
    "mistake: one frame": learn(cnn, prepare(stacks[:, 1:]).float()),
    "mistake: reshape": learn(cnn, reshaped(stacks)),
    "mistake: 0 to 255": learn(cnn, course.mistake("network_input", "not_scaled")(stacks)),
}
episodes = batch * torch.arange(20, updates + 1, 20)
axes = {"xlabel": "episodes", "ylabel": "greedy policy's return", "ylim": (0, 1.05)}
course.curves(results, x=episodes, **axes)

# %% tags=["nbval-ignore-output"]
course.compare({name: returns[:, -1] for name, returns in results.items()}, "final return")

# %% tags=["assertions"]
_cnn, _mlp, _centred, _one, _reshaped, _unscaled = (returns[:, -1] for returns in results.values())
assert _cnn.mean() > 0.9
assert _mlp.mean() < 0.35
assert 0.55 < _centred.mean() < 0.85
assert (_one == 0.25).all()
assert _reshaped.mean() < 0.6
assert (_unscaled < 0.9).sum() >= 3
assert _unscaled.max() - _unscaled.min() > 0.4
assert episodes[-1] < 2000

# %% [markdown]
"""
**The CNN masters the game in under 2,000 episodes,** because what its kernels learn in one cell holds in all.

The MLP has forty times as many weights, and is still guessing: its curve lies on that for one frame. Much of its trouble is the grass. Nearly all of its 600 inputs are the same in every picture, and they drown the few that show the ball. With the mean picture subtracted, it does learn. But it has to learn the cells one by one, and so stays well behind.

With one frame, every seed earns exactly 0.25, as we worked out. The other two mistakes lose no information, so their best possible return is still 1. They raise no error either. After `reshape`, a good network learns so badly that you might blame the algorithm. Without the division by 255 it is a lottery: many seeds get stuck, but some do well, so a single run may hide the mistake.

## Each frame once

An Atari observation is a stack of four grey frames of 84 by 84, and DQN's replay buffer holds a million steps, each with its `obs` and its `next_obs`. [Lesson 06](06_replay_buffers.ipynb) gave the first rule: store bytes, and make floats only of the batch that you sample. The second is that stacks overlap. Each column below is one step's stack, with its newest frame in blue.
"""

# %%
lesson.stored_once()

# %% [markdown]
"""
Each step brings one new frame. That frame is then in four stacks, and each stack is stored twice, as one step's `next_obs` and as the next one's `obs`. That makes 8 copies, and a float32 takes 4 bytes where a uint8 takes 1.
"""

# %%
frame = 84 * 84  # bytes
for name, size in {"float32": 8 * 4 * frame, "uint8": 8 * frame, "each frame once": frame}.items():
    print(f"{name}: {size * 1e6 / 1e9:.0f} GB for a million steps")

# %% [markdown]
"""
So store single frames, and put a stack together when it is sampled. It must be exactly the stack that the agent acted on. The trap is at the picture's dotted line. An episode's first stack has no past, so Gymnasium's wrapper for stacking, `FrameStackObservation`, fills it with copies of the first frame.
"""

# %%
course.exercise("stack_at")


# %%
def stack_at(frames, starts, t, k):
    raise NotImplementedError  # replace this line with your answer


rl.check("stack_at", stack_at)

# %% [markdown]
"""
## The library's version

A real buffer has more traps. When it is full, the newest frames overwrite those that the oldest stacks still need. An episode's last `next_obs` is no step's `obs`. And several environments may take turns to add their steps.

`rl.ReplayBuffer` avoids them all by assuming nothing about the order. It cuts each image into its channels, and asks of each: *have I got these very bytes already?* A step then holds only *ids*, its channels' places in the store. Other code drops a channel once no step needs it.

Below, each `record` is one channel's bytes, and `_data` is the store. `crc32` makes a *checksum*, a short number that is the same for the same bytes, and `_recent` leads from a checksum to an id. Different bytes can share a checksum, so the bytes are compared too.
"""

# %%
course.source(*lesson.internals)

# %% [markdown]
"""
You add whole stacks and get whole stacks back, and the library's agents do the same inside. Here your function makes the stacks, from frames of noise, so that nothing repeats by luck. Without the sharing, the buffer would take 8 times their bytes.
"""

# %% tags=["nbval-ignore-output"]
stack = course.yours("stack_at", stack_at)
frames, starts = lesson.recording(steps=501)
buffer = rl.ReplayBuffer(500, seed=0)
for t in range(500):
    if not starts[t + 1]:  # no step leads from one episode into the next
        obs, next_obs = (stack(frames, starts, i, 4).byte() for i in (t, t + 1))
        buffer.add(obs=obs, next_obs=next_obs, t=t)

row = buffer.sample(1)
print("the same stack:", row["obs"][0].equal(stack(frames, starts, row["t"].item(), 4).byte()))
print(f"{buffer.nbytes / frames.nbytes:.1f} times the frames' own bytes")

# %% tags=["assertions"]
assert row["obs"][0].equal(stack(frames, starts, row["t"].item(), 4))
assert 1 < buffer.nbytes / frames.nbytes < 1.2

# %% [markdown]
"""
## A real game

**MinAtar** is five of Atari's games, shrunk to 10 by 10 so that a laptop can learn them. In Breakout, the agent moves a paddle to keep a ball in play, and earns 1 for each brick that the ball breaks. The channels are not colours. There is one for each kind of object, and it holds only 0 and 1.
"""

# %%
lesson.breakout_channels()

# %% [markdown]
"""
The *trail* marks where the ball was a step ago. It does the work of a second frame, so this game needs no stack.

`rl.train` sees that the observation is an image, finds its channel order, scales it, and builds a CNN. For pictures this small, it has 16 kernels of 3 by 3, like ours, and then a linear layer of 128 units. **It has no max pooling,** because here it matters *where* the ball is. Pooling over the whole map would throw that away.

MinAtar is optional (the course's `pixels` extra), and `%pip install minatar` in a cell adds it. Without it, the cells that play say so, and the rest still run.

The agent here is PPO, from [lesson 12](12_ppo_clipping.ipynb), which learns a policy from fresh steps and has no replay buffer. You need nothing of how it works. This run is live, and far too short to learn much. `run.evaluate(10)` plays ten episodes, and `run.watch` shows one, with a blue paddle, a white ball and its grey trail. **Set `FULL = True`** to train one seed for the stored runs' 600,000 steps, which takes a few minutes.
"""

# %% tags=["nbval-ignore-output"]
FULL = False
if lesson.has_minatar():
    settings = lesson.breakout_settings() if FULL else {"steps": 4000}
    run = rl.train("ppo", "MinAtar/Breakout-v1", seeds=1, progress=FULL, **settings)
    print(f"after {run.step:,} steps: {run.evaluate(10).mean():.1f} bricks an episode")
    display(run.watch(steps=200 if FULL else 40))

# %% tags=["assertions"]
assert lesson.breakout_settings()["steps"] == 600_000

# %% [markdown]
"""
Five whole runs are stored, and the command `rl-lessons benchmark breakout-ppo` makes them again. Look at the number of steps: our rolling ball took under 2,000, and this small game gets 300 times as many, and is far from mastered. Under the curves, the seed with the median score plays one episode, which may go much better or worse than its average.
"""

# %%
lesson.breakout_curves()

# %% tags=["nbval-ignore-output"]
lesson.watch_breakout(steps=200)

# %% [markdown]
"""
## Find the bug

A colleague has written their own frame stacking for our rolling ball. `places` holds the ball's row and column in each frame. They have checked that a stack has the right shape, and that its newest frame shows the ball in the right place. Their CNN learns nothing, and they are about to try a larger one. Would that help? Find the cause. Then fix it, and run both cells again.
"""


# %%
def suspect_stack(places):
    screen, frames = torch.empty(10, 10, 3, dtype=torch.uint8), []
    for row, column in places:  # oldest first
        screen[:] = lesson.GRASS
        screen[row, column] = lesson.BALL
        frames.append(screen)
    return torch.stack(frames)


# %% tags=["nbval-ignore-output"]
suspected = torch.stack([suspect_stack(places) for places in lesson.paths(frames=2)[0]])
theirs = learn(cnn, prepare(suspected).float())
both = {"ours": results["CNN, two frames"], "mistake: suspect": theirs}
course.curves(both, x=episodes, **axes)

# %% tags=["assertions"]
assert (both["mistake: suspect"] == 0.25).all()

# %%
lesson.hunt()

# %% [markdown]
"""
## Take away

- **One frame shows no motion.** Stack enough frames to cover what matters. No network can make up for what is not in its input.
- **A convolution uses the same weights at every place,** so what it learns in one place holds in all. Give it channels first, by `permute` and never by `reshape`, and numbers from 0 to 1. Look at a picture of what the network really gets.
- **Keep bytes until the network, and each frame once.** For Atari that is 7 GB in place of 226.

**When it doesn't matter.** If you can get the positions and speeds themselves, use them: a small MLP on a few numbers is far cheaper. An MLP does not care about channel order, since it has no idea of neighbours. And PPO keeps only its latest rollout of steps, so it seldom runs out of memory.

**Papers.** LeCun et al. (1998), *Gradient-Based Learning Applied to Document Recognition*, for convolutional networks. Mnih et al. (2015), *Human-Level Control through Deep Reinforcement Learning*, for DQN on stacks of four frames. Young and Tian (2019), *MinAtar: An Atari-Inspired Testbed for Thorough and Reproducible Reinforcement Learning Experiments*.

A stack remembers a few steps. What if the clue came long before? Next: {{ next }}
"""

"""Each function prepares some work of a given size on a device, and returns a call that does it."""

from collections.abc import Callable

import torch

from ..blocks.buffers.prioritized import PrioritizedBuffer
from ..blocks.buffers.replay import ReplayBuffer
from ..blocks.buffers.sequence import SequenceBuffer
from ..blocks.hotplug import sgd_step
from ..blocks.losses import contrastive_loss
from ..blocks.normalization import RunningMeanStd
from ..blocks.returns import gae
from ..blocks.squashed import SquashedNormal
from ..envs.control import CartPole

Work = Callable[[], object]


def advantages(transitions: int, device: torch.device) -> Work:
    r, v, next_v = torch.randn(3, 128, transitions // 128, device=device)
    ends = torch.rand_like(r) < 0.01
    return lambda: gae(r, v, next_v, terminated=ends, truncated=ends, gamma=0.99, lam=0.95)


def replay(batch_size: int, device: torch.device) -> Work:
    buffer, rows = ReplayBuffer(200_000, device=device, seed=0), torch.randn(200_000, 17)
    buffer.extend(obs=rows, action=rows[:, :6], reward=rows[:, 0], next_obs=rows)
    return lambda: buffer.sample(batch_size)


def prioritized(batch_size: int, device: torch.device) -> Work:
    buffer = PrioritizedBuffer(1_000_000, device=device, seed=0)
    buffer.extend(reward=torch.rand(1_000_000))

    def draw_and_update() -> None:
        batch = buffer.sample(batch_size)
        buffer.update_priorities(batch["index"], batch["reward"])

    return draw_and_update


def windows(n: int, device: torch.device, cross_episodes: bool = False) -> Work:
    obs, ends = torch.randn(200_000, 17), torch.rand(200_000) < 0.01
    buffer = SequenceBuffer(200_000, device=device, seed=0)
    buffer.extend(obs=obs, terminated=ends, truncated=torch.zeros_like(ends))
    return lambda: buffer.sample(n, 32, cross_episodes=cross_episodes)


def crossing_windows(n: int, device: torch.device) -> Work:
    return windows(n, device, cross_episodes=True)


def moments(rows: int, device: torch.device) -> Work:
    stats, batch = RunningMeanStd(64).to(device), torch.randn(rows, 64, device=device)
    return lambda: stats.update(batch)


def squashed(states: int, device: torch.device) -> Work:
    loc = torch.zeros(states, 6, device=device, requires_grad=True)

    def work() -> object:
        action, log_prob = SquashedNormal(loc, 0.5).rsample_with_log_prob()
        return torch.autograd.grad((action + log_prob).sum(), loc)

    return work


def contrastive(n: int, device: torch.device) -> Work:
    a, b = (torch.randn(n, 64, device=device, requires_grad=True) for _ in "ab")
    log_scale = torch.tensor(2.0, device=device)
    return lambda: torch.autograd.grad(contrastive_loss(a, b, log_scale), (a, b))


def meta_gradient(tasks: int, device: torch.device) -> Work:
    x, y = torch.randn(2, tasks, 10, 1, device=device)
    shapes = {"first": (1, 32), "second": (32, 32), "last": (32, 1)}
    start = {k: torch.randn(s, device=device).div(6).requires_grad_() for k, s in shapes.items()}

    def loss(w: dict[str, torch.Tensor]) -> torch.Tensor:
        return (((x @ w["first"]).relu() @ w["second"]).relu() @ w["last"] - y).square().sum()

    def work() -> object:
        fast = {name: w.expand(tasks, -1, -1) for name, w in start.items()}
        for _ in range(2):
            fast = sgd_step(fast, loss(fast), 0.01)
        return torch.autograd.grad(loss(fast), list(start.values()))

    return work


def carts(n: int, device: torch.device) -> Work:
    state = torch.zeros(n, 4, device=device)
    action, noise = torch.ones(n, dtype=torch.int64, device=device), state[:, :0]
    world = CartPole()
    return lambda: world.step(state, action, noise)

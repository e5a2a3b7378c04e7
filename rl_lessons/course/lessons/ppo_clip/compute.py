"""The numbers behind lesson 12's pictures.

There is one state. Action a pays -(a - 1)^2 plus noise, and the old policy is N(0, 1).
"""

import functools

import torch
from torch import Tensor

from rl_lessons.agents.ppo import clipped_objective
from rl_lessons.blocks.baselines import standardize
from rl_lessons.blocks.gaussians import gaussian_kl
from rl_lessons.checking.records import Answer

EPOCHS = 60
BATCH = 64


@functools.cache
def batches(size: int) -> tuple[Tensor, Tensor]:
    """The actions and rewards of twenty batches, each `[20, size]`."""
    rng = torch.Generator().manual_seed(0)
    actions, noise = torch.randn(2, 20, size, generator=rng, dtype=torch.float64)
    return actions, noise - (actions - 1).square()


def first_batch() -> tuple[Tensor, Tensor]:
    """The actions and standardized advantages of the batch that the pictures follow."""
    actions, rewards = batches(BATCH)
    return actions[0], standardize(rewards[0])


def ratios(actions: Tensor, mean: Tensor, std: Tensor | float) -> Tensor:
    """The density of N(mean, std) over that of the old policy."""
    return ((actions.square() - ((actions - mean) / std).square()) / 2).exp() / std


def exact_gain(mean: Tensor, std: float) -> Tensor:
    """How much more N(mean, std) earns than the old policy, which earns -2."""
    return 2 - (mean - 1).square() - std**2


def surrogate_gain(means: Tensor, std: float, size: int) -> Tensor:
    """Each batch's unclipped estimate of `exact_gain`, `[means, 20]`."""
    actions, rewards = batches(size)
    return (ratios(actions, means[:, None, None], std) * (rewards + 2)).mean(-1)


def with_slope(
    objective: Answer, ratio: Tensor, advantages: Tensor, clip: float
) -> tuple[Tensor, Tensor]:
    """Each sample's objective, and its derivative in that sample's ratio."""
    with torch.enable_grad():
        ratio = ratio.detach().requires_grad_()
        value = objective(ratio, advantages.expand_as(ratio), clip)
        return value.detach(), torch.autograd.grad(value.sum(), ratio)[0]


def overtrained(clip: float) -> tuple[Tensor, Tensor]:
    """The mean and std, each `[20, 1]`, after 200 steps of Adam on each batch of 16."""
    actions, rewards = batches(16)
    advantages, policy = standardize(rewards, 1), actions.new_zeros(2, 20, 1).requires_grad_()
    optimizer = torch.optim.Adam([policy], lr=0.02)
    for _ in range(200):
        ratio = ratios(actions, policy[0], policy[1].exp())
        optimizer.zero_grad()
        (-clipped_objective(ratio, advantages, clip).mean(1).sum()).backward()
        optimizer.step()
    return policy[0].detach(), policy[1].detach().exp()


@functools.cache
def shared_path(clip: float) -> tuple[Tensor, Tensor]:
    """The policy's mean and std, each `[EPOCHS + 1, 1]`, under plain gradient ascent."""
    actions, advantages = first_batch()
    path = [actions.new_zeros(2)]
    for _ in range(EPOCHS):
        mean, std = path[-1][0], path[-1][1].exp()
        ratio, z = ratios(actions, mean, std), (actions - mean) / std
        gradient = ratio * with_slope(clipped_objective, ratio, advantages, clip)[1]
        path.append(path[-1] + 0.05 * (gradient * torch.stack([z / std, z.square() - 1])).mean(1))
    means, log_stds = torch.stack(path).chunk(2, dim=1)
    return means, log_stds.exp()


def separate_path(clip: float) -> Tensor:
    """`[EPOCHS + 1, BATCH]` ratios, if each sample's log-ratio were a parameter of its own."""
    advantages = first_batch()[1]
    path = [torch.ones_like(advantages)]
    for _ in range(EPOCHS):
        gradient = path[-1] * with_slope(clipped_objective, path[-1], advantages, clip)[1]
        path.append(path[-1] * (0.02 * gradient).exp())
    return torch.stack(path)


def divergences(clip: float) -> tuple[Tensor, Tensor]:
    """KL(old || new) after each epoch: exact, and as PPO estimates it from the batch."""
    mean, std = shared_path(clip)
    ratio = ratios(first_batch()[0], mean, std)
    return gaussian_kl(0, 1, mean, std)[:, 0], (ratio - 1 - ratio.log()).mean(1)

"""The numbers behind lesson 07's pictures."""

import functools
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from rl_lessons.envs.spaces import Space
from rl_lessons.envs.world import World

GAMMA = 0.99
TRUE_VALUES = np.array([GAMMA, 1.0])  # of states A and B
UPDATES = 1000


@functools.cache
def value_path(overlap: float, tau: float) -> np.ndarray:
    """`[updates + 1, 2]` values of A and B, where V(A) = u and V(B) = spill * u + w.

    A leads to B and pays 0; B ends the episode and pays 1. Nine rows in ten are from A.
    """
    features, shares = np.array([[1, 0], [overlap, 1]]), np.array([0.9, 0.1])
    step = 0.2 * features @ features.T * shares  # a gradient step, as it moves the two values
    path, lagged = np.zeros((UPDATES + 1, 2)), 0.0
    for k in range(UPDATES):
        path[k + 1] = path[k] + step @ (np.array([GAMMA * lagged, 1]) - path[k])
        lagged += tau * (path[k + 1, 1] - lagged)
    return path


def target_value(updates: ArrayLike, tau: float, gamma: float = GAMMA, n: int = 1) -> np.ndarray:
    """The target's value where every step pays 1, if the online network always fits perfectly."""
    return (1 - (1 - tau * (1 - gamma**n)) ** np.asarray(updates)) / (1 - gamma)


@functools.cache
def expected_max(count: int) -> float:
    """Of `count` independent standard normal numbers, by quadrature."""
    x = torch.linspace(-8, 8, 4001, dtype=torch.float64)
    return float((torch.special.ndtr(x) ** count).diff() @ (x[1:] + x[:-1]) / 2)


def estimates(actions: int, correlation: float) -> tuple[np.ndarray, np.ndarray]:
    """Two networks' `[trials, actions]` errors, of variance 1 and with this correlation."""
    first, own = np.random.default_rng(0).standard_normal((2, 4000, actions))
    return first, correlation * first + np.sqrt(1 - correlation**2) * own


@dataclass(frozen=True)
class Casino(World):
    """Ten actions, all worth exactly 0: observations and rewards are standard normal noise."""

    time_limit: int | None = 50

    observation_space = Space(low=[-np.inf] * 4, high=[np.inf] * 4)
    action_space = Space(10)
    draws = 5

    def start(self, rng: np.random.Generator) -> ArrayLike:
        return rng.standard_normal(4)

    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        reward = noise[..., 4]
        return noise[..., :4], reward, torch.zeros_like(reward, dtype=torch.bool)

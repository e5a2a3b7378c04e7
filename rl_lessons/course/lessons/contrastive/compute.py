"""A camera for the pendulum, and a matching game on a circle whose best play is known."""

import functools
import math

import numpy as np
import torch
from torch import Tensor

from rl_lessons.envs.collector import Collector
from rl_lessons.envs.control import Pendulum

REACH = 1.2  # from the pivot to the outermost pixels, in rod lengths
BEST_TEMPERATURE = 0.05
TEMPERATURES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)
BATCHES = (4, 8, 16, 32, 64)
SPREADS = tuple(n / 10 for n in range(11))


def camera(tip: Tensor) -> Tensor:
    """From `[..., 2]` cosines and sines of the rod's angle to `[..., 64]`: 8 rows of 8 pixels.

    The rod's tip is a spot of brightness 1 on a background of 0.
    """
    line = torch.linspace(REACH, -REACH, 8).to(tip)
    up, across = (torch.exp(-(tip[..., i, None] - line).square() / (2 * 0.3**2)) for i in (0, 1))
    return (up[..., :, None] * across[..., None, :]).flatten(-2)


def swing(steps: int) -> Tensor:
    """`[steps, 2]` tips of a pendulum that is left alone."""
    with Collector(Pendulum()) as collector:
        return collector.collect(lambda obs: torch.zeros(1, 1, 1), steps)["obs"][
            :, 0, 0, :2
        ].float()


@functools.cache
def pairs(batch: int) -> tuple[np.ndarray, np.ndarray]:
    """`[batches, batch]` angles, rising within a batch, and their partners.

    A partner's density is proportional to exp(cos(gap) / BEST_TEMPERATURE). So by Bayes' rule,
    the softmax at that temperature is the exact chance of each candidate's being the partner.
    """
    rng, shape = np.random.default_rng(0), (2048 // batch, batch)
    first = np.sort(rng.uniform(-math.pi, math.pi, shape))
    return first, first + rng.vonmises(0, 1 / BEST_TEMPERATURE, shape)


def log_probs(batch: int, temperature: float, spread: float = 1.0) -> Tensor:
    """`[batches, batch, batch]`, for an encoder that multiplies each angle by `spread`."""
    a, b = (spread * torch.from_numpy(x).float() for x in pairs(batch))
    return ((a[:, :, None] - b[:, None]).cos() / temperature).log_softmax(-1)


@functools.cache
def loss(batch: int, temperature: float, spread: float = 1.0) -> float:
    return -log_probs(batch, temperature, spread).diagonal(dim1=1, dim2=2).mean().item()


def distance(batch: int, spread: float) -> float:
    """The mean distance from a point to its partner, which is all that a pull cares about."""
    a, b = pairs(batch)
    return float(np.abs(2 * np.sin(spread * (a - b) / 2)).mean())


def principal_components(z: Tensor) -> Tensor:
    """`[N, D]` points seen along the two directions in which they vary most."""
    return z @ torch.linalg.svd(z - z.mean(0), full_matrices=False).Vh[:2].T

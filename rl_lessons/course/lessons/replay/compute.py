"""The numbers behind lesson 06's pictures."""

import functools
import itertools

import numpy as np
import torch
from torch import Tensor

from rl_lessons.blocks.buffers.replay import ReplayBuffer

BATCH = 32
STREAM = 4096


def features(x: Tensor) -> Tensor:
    """Twelve smooth steps across [-1, 1], on a new last axis: a network's frozen hidden layer."""
    return torch.tanh(4 * (x[..., None] - torch.linspace(-1.2, 1.2, 12)))


def fit_after_a_walk(eviction: str, grid: Tensor) -> tuple[Tensor, Tensor]:
    """Learn sin(3x) from replay while x goes from -1 to 1. Gives the fit, and the stored x."""
    x = torch.linspace(-1, 1, 2000)
    y = torch.sin(3 * x) + 0.1 * torch.randn(len(x), generator=torch.Generator().manual_seed(0))
    buffer, w = ReplayBuffer(100, eviction=eviction, seed=0), torch.zeros(12)
    for new_x, new_y in zip(x, y, strict=True):
        buffer.add(x=new_x, y=new_y)
        batch = buffer.sample(16)
        phi = features(batch["x"])
        w += 0.1 * (batch["y"] - phi @ w) @ phi / 16
    return features(grid) @ w, buffer.sample(100, replace=False)["x"]


def stored_items(added: int, capacity: int, eviction: str) -> np.ndarray:
    """The serial numbers, from 0, that a real buffer holds in each slot after `added` items."""
    buffer = ReplayBuffer(capacity, eviction=eviction, seed=0)
    buffer.extend(serial=np.arange(added))
    return buffer.state_dict()["rows"]["serial"].numpy()


@functools.cache
def stream(rho: float) -> np.ndarray:
    """A signal of variance 1 whose neighbouring steps have correlation `rho`."""
    noise = np.random.default_rng(0).standard_normal(STREAM).tolist()
    return np.array(
        list(itertools.accumulate(noise, lambda x, e: rho * x + (1 - rho**2) ** 0.5 * e))
    )


def exact_effective_size(rho: float, capacity: int, replace: bool) -> float:
    """How many independent samples would give as good a mean as one batch from the buffer."""
    gap = np.arange(1, capacity)
    different = (2 * (capacity - gap) * rho**gap).sum()  # correlations of all unequal pairs
    pair = (different + capacity) / capacity**2 if replace else different / (capacity**2 - capacity)
    return BATCH / (1 + (BATCH - 1) * pair)


def simulated_effective_size(rho: float, capacity: int, replace: bool) -> tuple[float, np.ndarray]:
    """The same from 1,500 batches, each from a new stream; and the steps of the first batch."""
    rng = np.random.default_rng(0)
    indices = np.sort([rng.choice(capacity, BATCH, replace=replace) for _ in range(1500)], axis=1)
    values = rng.standard_normal(indices.shape)
    for k in range(1, BATCH):  # the stream is Markov, so only the picked steps need drawing
        link = rho ** (indices[:, k] - indices[:, k - 1])
        values[:, k] = link * values[:, k - 1] + np.sqrt(1 - link**2) * values[:, k]
    return float(1 / np.mean(values.mean(1) ** 2)), indices[0]

"""Statistics computed with all the data in hand."""

from typing import Any

import numpy as np

from ._arrays import float64


def moments(*batches: Any) -> tuple[np.ndarray, np.ndarray, int]:
    """The mean, population variance and count of all the rows together, in two passes."""
    rows = np.concatenate([float64(batch) for batch in batches])
    mean = rows.sum(0) / len(rows)
    return mean, ((rows - mean) ** 2).sum(0) / len(rows), len(rows)


def standardize(x: Any, dim: int | None = None) -> np.ndarray:
    """(x - mean) / population std, and 0 where x is constant."""
    x = float64(x)
    varies = np.ptp(x, axis=dim, keepdims=True) > 0
    std = np.where(varies, x.std(dim, keepdims=True), np.inf)
    return (x - x.mean(dim, keepdims=True)) / std


def forward_filter(rewards: Any, done: Any, gamma: float) -> np.ndarray:
    """At each step, the episode's rewards so far, each discounted by its age."""
    rewards, done = float64(rewards), float64(done) != 0
    sums = np.zeros_like(rewards)
    for t in range(len(rewards)):
        for earlier in range(t + 1):
            same_episode = ~done[earlier:t].any(0)
            sums[t] += same_episode * gamma ** (t - earlier) * rewards[earlier]
    return sums

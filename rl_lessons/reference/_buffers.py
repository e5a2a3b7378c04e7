"""What buffers should hold and draw, worked out on plain lists."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._arrays import float64


def survival_probabilities(added: int, capacity: int, eviction: str) -> np.ndarray:
    """For each of `added` items, oldest first, the probability that it is still stored."""
    item = np.arange(added)
    if added <= capacity:
        return np.ones(added)
    evictions_faced = added - np.maximum(item + 1, capacity)
    return {
        "fifo": (item >= added - capacity).astype(np.float64),
        "random": (1 - 1 / capacity) ** evictions_faced,
        "reservoir": np.full(added, capacity / added),
    }[eviction]


def window_starts(ends: Sequence[bool], length: int, *, cross_episodes: bool = False) -> list[int]:
    """Where a window may start, given which of the stored steps end an episode."""
    starts = range(len(ends) - length + 1)
    return [t for t in starts if cross_episodes or not any(ends[t : t + length - 1])]


def n_step_transition(
    steps: Sequence[Mapping[str, Any]], start: int, *, n: int, gamma: float
) -> dict[str, Any]:
    """The transition that joins up to `n` steps from `start` on."""
    joined = {**steps[start], "reward": 0.0, "discount": 1.0}
    for step in steps[start : start + n]:
        joined["reward"] += joined["discount"] * step["reward"]
        joined["discount"] *= 0 if step["terminated"] else gamma
        joined.update({name: step[name] for name in ("next_obs", "terminated", "truncated")})
        if step["terminated"] or step["truncated"]:
            break
    return joined


def path_start_probabilities(steps: int, length: int, *, balance_ends: bool = True) -> np.ndarray:
    """The probability of each start for a path of `length` in an episode of `steps`."""
    last = steps - length
    draws = [min(start, last) for start in range((steps if balance_ends else last) + 1)]
    return np.bincount(draws) / len(draws)


def priority_probabilities(priorities: Sequence[float], alpha: float) -> np.ndarray:
    """priority ** alpha over its sum, and 0 for a priority of 0."""
    weights = np.array([p**alpha if p > 0 else 0.0 for p in float64(priorities)])
    return weights / weights.sum()

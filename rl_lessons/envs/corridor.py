"""A world whose values are known exactly."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..blocks._inputs import Seed, count, generator, number

__all__ = ["Corridor"]


@dataclass(frozen=True)
class Corridor:
    """Cells 0 to `length` - 1. Each step moves one cell on, and pays 1 plus Gaussian `noise`.

    Episodes start in a random cell, terminate on leaving the last, and are truncated after
    `time_limit` steps. The state "outside" is numbered `length`.
    """

    length: int = 20
    noise: float = 0.5
    time_limit: int | None = None

    def __post_init__(self) -> None:
        count("length", self.length)
        number("noise", self.noise, high=1e6)
        if self.time_limit is not None:
            count("time_limit", self.time_limit)

    def values(self, gamma: float) -> Tensor:
        """The exact value of each cell, and a last 0 for outside. The time limit plays no part."""
        discounts = number("gamma", gamma) ** torch.arange(self.length, dtype=torch.float64)
        return torch.cat([discounts.cumsum(0).flip(0), discounts.new_zeros(1)])

    def rollout(self, steps: int, *, seed: Seed = None) -> dict[str, Tensor]:
        """`[steps]` of state, reward, next_state (before any reset), terminated and truncated."""
        rng, steps = generator(seed), count("steps", steps)
        starts = rng.integers(self.length, size=steps)  # more episodes than can be needed
        lengths = np.minimum(self.length - starts, self.time_limit or self.length)
        episode = np.repeat(np.arange(steps), lengths)[:steps]
        age = np.arange(steps) - (lengths.cumsum() - lengths)[episode]
        state = starts[episode] + age
        columns = {
            "state": state,
            "reward": 1 + self.noise * rng.standard_normal(steps),
            "next_state": state + 1,
            "terminated": state + 1 == self.length,
            "truncated": age + 1 == (self.time_limit or 0),
        }
        return {name: torch.from_numpy(column) for name, column in columns.items()}

"""Environments written as tensor arithmetic, so that thousands of copies step in one call."""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..blocks._inputs import count, number
from ..blocks._nested import Nested
from ._space_conversion import kinds
from .spaces import Space

__all__ = ["Rescaled", "World"]


class World:
    """The rules of an environment, and nothing that changes.

    A state is a float64 vector, and `step` and `observe` take any batch `[..., state]` of them.
    The `Collector` holds the states, keeps the clock, resets, and supplies the random numbers.
    """

    observation_space: Any
    action_space: Any
    """Each is a `Space`, or one of Gymnasium's."""
    time_limit: int | None = None
    draws: ClassVar[int] = 0
    """How many standard normal numbers `step` needs for each copy."""

    def start(self, rng: np.random.Generator) -> ArrayLike:
        """The first state of one episode."""
        raise NotImplementedError

    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The next states, the rewards, and which terminated. `noise` is `[..., draws]`."""
        raise NotImplementedError

    def observe(self, state: Tensor) -> Nested:
        """What the agent sees: the state itself, or its first number in a discrete space."""
        return state[..., 0].long() if discrete_size(self.observation_space) else state


def discrete_size(space: Any) -> int | None:
    """Gymnasium's Box has no `n`, and its MultiBinary has one that means something else."""
    return space.n if isinstance(space, Space) or "Discrete" in kinds(space) else None


class TimeLimited(World):
    """For a dataclass that takes `time_limit` as an argument, which this checks."""

    def __post_init__(self) -> None:
        if self.time_limit is not None:
            count("time_limit", self.time_limit)


@dataclass(frozen=True)
class Rescaled(World):
    """The same task in other units: observations are `scale * obs + offset`."""

    world: World
    scale: float | tuple[float, ...] = 1.0
    offset: float | tuple[float, ...] = 0.0
    reward_scale: float = 1.0

    def __post_init__(self) -> None:
        space: Any = getattr(self.world, "observation_space", None)
        if not isinstance(self.world, World) or discrete_size(space) or not hasattr(space, "low"):
            raise ValueError("world must be a World with Box observations, such as rl.CartPole().")
        number("reward_scale", self.reward_scale, high=sys.float_info.max, above=True)
        shape = self.world.observation_space.shape
        for name in ("scale", "offset"):
            given = np.asarray(getattr(self, name), dtype=np.float64)
            if given.shape not in ((), shape) or not np.isfinite(given).all():
                raise ValueError(f"{name} must be one finite number, or {list(shape)} of them.")
        unbounded = np.full(shape, np.inf)
        vars(self).update(
            observation_space=Space(low=-unbounded, high=unbounded),
            action_space=self.world.action_space,
            time_limit=self.world.time_limit,
            draws=self.world.draws,
        )

    @cached_property
    def _units(self) -> list[Tensor]:
        return [torch.tensor(x, dtype=torch.float64) for x in (self.scale, self.offset)]

    def start(self, rng: np.random.Generator) -> ArrayLike:
        return self.world.start(rng)

    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        state, reward, terminated = self.world.step(state, action, noise)
        return state, self.reward_scale * reward, terminated

    def observe(self, state: Tensor) -> Tensor:
        scale, offset = (x.to(state) for x in self._units)
        return scale * self.world.observe(state) + offset

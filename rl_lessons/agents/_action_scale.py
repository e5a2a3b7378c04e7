"""From a network's outputs, which are of order 1, to actions in the environment's own units."""

from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..blocks._devices import upload
from ..envs._compound_spaces import MultiDiscrete
from ..envs.spaces import Space


class ActionScale:
    """action = middle + radius * unscaled, for each number of a Box."""

    def __init__(self, space: Space, middle: np.ndarray, radius: np.ndarray) -> None:
        self.space, self.middle, self.radius = space, np.array(middle), np.array(radius)
        self._cached: dict[tuple[torch.device, torch.dtype], list[Tensor]] = {}

    @classmethod
    def for_space(cls, space: Space) -> Self:
        """-1 and 1 are the bounds of a number that has both. One that lacks a bound starts as near
        to 0 as it can, a radius away from the other, where few draws are clipped. That radius is 1,
        or a quarter of the bound's distance from 0 if that is more."""
        low, high = space._real_bounds()
        both = np.isfinite(low) & np.isfinite(high)
        radius = np.where(both, high / 2 - low / 2, np.maximum(1, abs(np.clip(0, low, high)) / 4))
        with np.errstate(invalid="ignore"):  # inf - inf, which is not selected
            middle = np.where(both, high / 2 + low / 2, np.clip(0, low + radius, high - radius))
        too_large = abs(middle) + radius > np.finfo(np.float32).max
        too_narrow = (radius > 0) & (radius < 8 * np.finfo(np.float32).eps * abs(middle))
        if not space._discrete and (bad := too_large | too_narrow).any():
            raise ValueError(
                f"Agents compute in float32, which cannot tell apart the actions from "
                f"{space.low[bad][0]} to {space.high[bad][0]}. Wrap the environment in "
                "gymnasium.wrappers.TransformAction, so that it takes numbers from -1 to 1."
            )
        return cls(space, middle, radius)

    @classmethod
    def from_state(cls, space: Space, saved: list[np.ndarray] | None) -> Self:
        """Version 1 saved no scale. It scaled a Box only if every number had both bounds."""
        if saved is not None:
            return cls(space, *saved)
        if np.all((radius := space.high / 2 - space.low / 2) < 1e30):
            return cls(space, space.high / 2 + space.low / 2, radius)
        return cls(space, np.zeros(space.shape), np.ones(space.shape))

    def state(self) -> list[np.ndarray]:
        return [self.middle, self.radius]

    def __call__(self, unscaled: Tensor) -> Tensor:
        """For an index from 0, a row of them, or `[..., size]` floats."""
        if isinstance(self.space, MultiDiscrete):
            return self.space._from_indices(unscaled)
        if self.space.n:
            return unscaled + self.space.start if self.space.start else unscaled
        if (key := (unscaled.device, unscaled.dtype)) not in self._cached:
            self._cached[key] = [upload(x, *key) for x in self.state()]
        middle, radius = self._cached[key]
        return torch.addcmul(
            middle, radius, unscaled.reshape((*unscaled.shape[:-1], *self.space.shape))
        )

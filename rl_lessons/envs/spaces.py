"""What an environment observes and accepts, without needing Gymnasium to say it."""

import math
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..blocks._inputs import count

__all__ = ["Space"]


class Space:
    """`Space(n)` is the integers from `start` to `start + n - 1`. `Space(low=, high=)` is a box."""

    def __init__(
        self,
        n: int | None = None,
        *,
        low: ArrayLike | None = None,
        high: ArrayLike | None = None,
        start: int = 0,
    ) -> None:
        if (n is None) == (low is None) or (low is None) != (high is None):
            raise ValueError("Give either n, as in Space(3), or both low= and high=.")
        self.n, self.start = None if n is None else count("n", n), int(start)
        bounds = (low, high) if n is None else (start, start + n - 1)
        self.low, self.high = np.array(np.broadcast_arrays(*bounds), dtype=np.float64)
        if not np.all(self.low <= self.high):
            raise ValueError("low must be at most high everywhere.")
        self.shape: tuple[int, ...] = self.low.shape
        self.size = self.n or math.prod(self.shape)
        """How many numbers a network needs for one element: a discrete one is one-hot."""
        self._dtype: np.dtype[Any] = np.dtype(np.int64 if self.n else np.float32)
        self._cached: dict[tuple[torch.device, torch.dtype], tuple[Tensor, ...]] = {}

    def __repr__(self) -> str:
        return f"Discrete({self.n})" if self.n else f"Box{list(self.shape)}"

    @property
    def bounded(self) -> bool:
        """Whether every number has both bounds."""
        return bool(np.isfinite(self._real_bounds()).all())

    def _real_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """With inf for a bound that means "none": 3e38, say, or the largest float16 or int32."""
        floating = self._dtype.kind == "f"
        huge = min(1e30, float(np.finfo(self._dtype).max)) if floating else 2**31 - 1
        low = np.where(self.low <= -huge, -np.inf, self.low)
        return low, np.where(self.high >= huge, np.inf, self.high)

    @classmethod
    def _of(cls, space: Any, role: str) -> Self:
        # By name, so that gymnasium need not be imported and old gym's spaces work too.
        kinds = {kind.__name__ for kind in type(space).__mro__}
        if "Discrete" in kinds:
            return cls(int(space.n), start=int(getattr(space, "start", 0)))._typed(space.dtype)
        if "Box" in kinds:
            return cls(low=space.low, high=space.high)._typed(space.dtype)
        advice = "FlattenObservation" if role == "observation" else "TransformAction"
        raise ValueError(
            f"The {role} space is a {type(space).__name__}, and only Box and Discrete are "
            f"supported. Wrap the environment, for example in gymnasium.wrappers.{advice}."
        )

    def _typed(self, dtype: Any) -> Self:
        self._dtype = np.dtype(dtype)
        return self

    def _cast(self, x: np.ndarray) -> np.ndarray:
        """In the environment's own type. A bound in float32 can lie outside its float64 self."""
        if self._dtype.kind == "f":
            largest = float(np.finfo(self._dtype).max)
        else:
            x, largest = x.round(), 2.0**63 - 1024  # the last float that is an int64
        low, high = np.maximum(self.low, -largest), np.minimum(self.high, largest)
        return np.asarray(np.clip(x, low, high)).astype(self._dtype)

    def _state(self) -> dict[str, Any]:
        """The constructor's arguments."""
        if self.n:
            return {"n": self.n, "start": self.start}
        return {"low": np.array(self.low), "high": np.array(self.high)}

    def _features(self, x: Tensor) -> Tensor:
        """`[..., *shape]` elements as `[..., size]` floats."""
        if self.n:
            codes = torch.arange(self.start, self.start + self.n, device=x.device)
            return (x[..., None] == codes).to(torch.get_default_dtype())
        leading = x.shape[: x.ndim - len(self.shape)]
        dtype = torch.promote_types(torch.get_default_dtype(), torch.float32)
        return x.reshape(*leading, self.size).to(dtype)

    def _clip(self, x: Tensor) -> Tensor:
        if (key := (x.device, x.dtype)) not in self._cached:
            bounds = torch.tensor(self.low), torch.tensor(self.high)
            self._cached[key] = tuple(bound.to(x.dtype).to(x.device) for bound in bounds)
        return x.clamp(*self._cached[key])

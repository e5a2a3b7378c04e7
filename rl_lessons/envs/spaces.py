"""What an environment observes and accepts, without needing Gymnasium to say it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..blocks._inputs import as_tensor, count
from ..blocks._nested import Nested

__all__ = ["Space"]


class Space:
    """`Space(n)` is the integers from `start` to `start + n - 1`. `Space(low=, high=)` is a box."""

    _images: Sequence[Any] = ()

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
        self._floats = self.size  # those that are not an image's
        self._discrete = bool(self.n)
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

    def _each(self, function: Callable[..., Any], *values: Nested, name: str = "obs") -> Nested:
        """`function(space, name, *values)` of each array in an element, nested as this space is."""
        return function(self, name, *values)

    def _arrays(self, x: Nested) -> Nested:
        """Always a copy."""
        return np.array(x)

    def _tensors(self, x: Nested) -> Nested:
        return self._each(lambda _, name, own: as_tensor(name, own), x)

    def _leading(self, x: Nested) -> tuple[int, ...]:
        """The shape of a batch of elements."""
        return x.shape[: max(x.ndim - len(self.shape), 0)]

    def _integers(self) -> str:
        low, high = (bound.astype(np.int64).tolist() for bound in (self.low, self.high))
        return f"integers from {low} to {high}"

    def _check_values(self, name: str, x: Tensor) -> None:
        if self._discrete and not (self._clip(x.long()) == x.double()).all():
            raise ValueError(f"{name} must be {self._integers()}.")
        if x.is_floating_point() and not x.float().isfinite().all():
            raise ValueError(f"{name} must be finite.")

    def _features(self, x: Nested) -> Tensor:
        """`[..., *shape]` elements as an agent keeps them, which is `[..., size]` floats.

        With any image they are bytes: each image's, channels first, and then the other parts'
        float32 features. So a rollout or a replay buffer holds one tensor, of one byte a pixel.
        """
        if self.n:
            codes = torch.arange(self.start, self.start + self.n, device=x.device)
            return (x[..., None] == codes).to(torch.get_default_dtype())
        dtype = torch.promote_types(torch.get_default_dtype(), torch.float32)
        return x.reshape(*self._leading(x), self.size).to(dtype)

    def _raw(self, features: Tensor) -> Nested:
        """Undoes `_features`, but for the type of a Box."""
        if self.n:
            return features.argmax(-1) + self.start
        return features.reshape((*features.shape[:-1], *self.shape))

    @property
    def _planes(self) -> list[tuple[int, int]]:
        """For each image in the features, its channels and the bytes in one of them."""
        return [(image.planes[0], math.prod(image.planes[1:])) for image in self._images]

    def _image_bytes(self, features: Tensor) -> Sequence[Tensor]:
        sizes = [image.size for image in self._images]
        return features[..., : sum(sizes)].split(sizes, -1) if sizes else ()

    def _vector(self, features: Tensor) -> Tensor:
        """The floats among the features."""
        return features if self._floats else features[..., :0].float()

    def _map_vector(self, function: Callable[[Tensor], Tensor], features: Tensor) -> Tensor:
        """The features with `function` applied to their floats. Images stay as they are."""
        return function(features) if self._floats else features

    def _clip(self, x: Tensor) -> Tensor:
        if (key := (x.device, x.dtype)) not in self._cached:
            bounds = torch.tensor(self.low), torch.tensor(self.high)
            self._cached[key] = tuple(bound.to(x.dtype).to(x.device) for bound in bounds)
        return x.clamp(*self._cached[key])

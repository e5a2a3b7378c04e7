"""What the squashed and the clipped normal share: checked parameters and bounds."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from torch.distributions import Distribution, constraints

from ._devices import moved, readable
from ._inputs import TensorLike, as_floats, as_tensor, broadcast_to_one, extremes, positive, widened


class BoundedNormal(Distribution):
    """A normal variable, N(loc, scale), brought into [low, high] in some way."""

    has_rsample = True
    _has_unit_bounds = False
    arg_constraints: ClassVar[dict[str, Any]] = {
        "loc": constraints.real,
        "scale": constraints.positive,
    }

    def __init__(
        self, loc: TensorLike, scale: TensorLike, low: TensorLike = -1.0, high: TensorLike = 1.0
    ) -> None:
        self._has_unit_bounds = type(low) is type(high) is float and (low, high) == (-1, 1)
        bounds = {} if self._has_unit_bounds else {"low": low, "high": high}
        loc, scale, *ends = as_floats(loc=loc, scale=scale, **bounds)
        positive("scale", scale)
        least, most = extremes(loc)
        if not (-math.inf < least and most < math.inf):
            raise ValueError("loc must be finite. If a network made it, training has diverged.")
        self.loc, self.scale, *ends = broadcast_to_one(
            loc=loc, scale=scale, **dict(zip(bounds, ends, strict=True))
        )
        if ends:
            self.low, self.high = ends
            ordered = (self.low < self.high) & self.low.isfinite() & self.high.isfinite()
            if readable(ordered) and not ordered.all():
                raise ValueError("low and high must be finite, with low < high everywhere.")
        super().__init__(self.loc.shape, validate_args=False)

    # The usual bounds become tensors only when something asks for them.
    @cached_property
    def low(self) -> Tensor:
        return self.loc.new_full((), -1).expand(self.batch_shape)

    @cached_property
    def high(self) -> Tensor:
        return self.loc.new_full((), 1).expand(self.batch_shape)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.low, self.high)

    def expand(self, batch_shape: Sequence[int], _instance: Any = None) -> Self:
        parameters = (self.loc, self.scale, self.low, self.high)
        return type(self)(*(p.expand(tuple(batch_shape)) for p in parameters))

    def sample(
        self, sample_shape: Sequence[int] = (), *, generator: torch.Generator | None = None
    ) -> Tensor:
        """Actions that carry no gradient."""
        with torch.no_grad():
            return self.rsample(sample_shape, generator=generator)

    def rsample(
        self, sample_shape: Sequence[int] = (), *, generator: torch.Generator | None = None
    ) -> Tensor:
        """Actions that are differentiable in the parameters."""
        return self._bound(self.loc + self.scale * self._noise(sample_shape, generator))

    @property
    def median(self) -> Tensor:
        """The action at `loc`: what a deterministic policy usually plays. It is not the mean."""
        return self._bound(widened(self.loc))

    def _bound(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _noise(self, sample_shape: Sequence[int], generator: torch.Generator | None) -> Tensor:
        """At least float32, and so is all that is computed from it, until `_bound` rounds it."""
        shape = (*sample_shape, *self.batch_shape)
        dtype = torch.promote_types(self.loc.dtype, torch.float32)
        return torch.randn(shape, generator=generator, dtype=dtype, device=self.loc.device)

    def _action(self, action: TensorLike) -> Tensor:
        # In the parameters' precision, where the bounds are exactly what the samples reach.
        converted = moved(as_tensor("action", action), self.loc.device, self.loc.dtype)
        return broadcast_to_one(action=converted, loc=self.loc)[0]

    def _mask_outside(self, action: Tensor, log_prob: Tensor) -> Tensor:
        outside = (action < self.low) | (action > self.high)
        return torch.where(outside, -torch.inf, log_prob)

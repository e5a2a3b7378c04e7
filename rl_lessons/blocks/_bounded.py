"""What the squashed and the clipped normal share: checked parameters and bounds."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from torch.distributions import Distribution, constraints

from ._inputs import TensorLike, as_floats, as_tensor, broadcast_to_one, positive


class BoundedNormal(Distribution):
    """A normal variable, N(loc, scale), brought into [low, high] in some way."""

    has_rsample = True
    arg_constraints: ClassVar[dict[str, Any]] = {
        "loc": constraints.real,
        "scale": constraints.positive,
    }

    def __init__(
        self, loc: TensorLike, scale: TensorLike, low: TensorLike = -1.0, high: TensorLike = 1.0
    ) -> None:
        loc, scale, low, high = as_floats(loc=loc, scale=scale, low=low, high=high)
        positive("scale", scale)
        if not loc.isfinite().all():
            raise ValueError("loc must be finite. If a network made it, training has diverged.")
        self.loc, self.scale, self.low, self.high = broadcast_to_one(
            loc=loc, scale=scale, low=low, high=high
        )
        if not ((low < high) & low.isfinite() & high.isfinite()).all():
            raise ValueError("low and high must be finite, with low < high everywhere.")
        super().__init__(self.loc.shape, validate_args=False)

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
        return self._bound(self.loc)

    def _bound(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _noise(self, sample_shape: Sequence[int], generator: torch.Generator | None) -> Tensor:
        shape = (*sample_shape, *self.batch_shape)
        return torch.randn(shape, generator=generator, dtype=self.loc.dtype, device=self.loc.device)

    def _action(self, action: TensorLike) -> Tensor:
        # In the parameters' precision, where the bounds are exactly what the samples reach.
        converted = as_tensor("action", action).to(self.loc)
        return broadcast_to_one(action=converted, loc=self.loc)[0]

    def _mask_outside(self, action: Tensor, log_prob: Tensor) -> Tensor:
        outside = (action < self.low) | (action > self.high)
        return torch.where(outside, -torch.inf, log_prob)

"""A Gaussian passed through tanh."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.distributions import transforms
from torch.nn.functional import logsigmoid

from ._bounded import BoundedNormal
from ._devices import moved
from ._fast import squashed as _fast
from ._fast.shortcuts import shortcut
from ._inputs import TensorLike, as_floats, as_tensor, broadcast_to_one, positive, widened
from .gaussians import LOG_SQRT_2PI

__all__ = ["SquashedNormal", "TanhTransform", "squashed_log_prob"]


def log_tanh_slope(u: Tensor) -> Tensor:
    """log(1 - tanh(u)^2), from 1 - tanh(u)^2 = 4 sigmoid(2u) sigmoid(-2u). Nothing cancels."""
    return math.log(4) + logsigmoid(2 * u) + logsigmoid(-2 * u)


def squashed_log_prob(pre_tanh: TensorLike, loc: TensorLike, scale: TensorLike) -> Tensor:
    """The log-density of tanh(u) at u = pre_tanh, for u ~ N(loc, scale), element by element."""
    u, loc, scale = as_floats(pre_tanh=pre_tanh, loc=loc, scale=scale)
    positive("scale", scale)
    dtype = u.dtype
    u, loc, scale = map(widened, broadcast_to_one(pre_tanh=u, loc=loc, scale=scale))
    z = (u - loc) / scale
    return (-0.5 * z * z - scale.log() - LOG_SQRT_2PI - log_tanh_slope(u)).to(dtype)


class TanhTransform(transforms.TanhTransform):
    """tanh, for `TransformedDistribution`.

    Unlike torch's, it remembers its last input by default, and inverts 1 as the nearest float
    below it, so a saturated sample has a finite log-probability.
    """

    def __init__(self, cache_size: int = 1) -> None:
        super().__init__(cache_size=cache_size)

    def _call(self, x: Tensor) -> Tensor:
        return widened(x).tanh().to(x.dtype)  # in bfloat16, its gradient would be 0 from 3.5 on

    def _inverse(self, y: Tensor) -> Tensor:
        inside = 1 - torch.finfo(y.dtype).eps / 2
        return torch.where(y.abs() == 1, y * inside, y).atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return log_tanh_slope(widened(x)).to(x.dtype)

    def with_cache(self, cache_size: int = 1) -> "TanhTransform":
        return self if cache_size == self._cache_size else TanhTransform(cache_size)


class SquashedNormal(BoundedNormal):
    """tanh(N(loc, scale)), stretched onto [low, high]. Element by element, as `Normal` is."""

    @shortcut(_fast.rsample_with_log_prob)  # fused on a CPU, with a hand-written gradient
    def rsample_with_log_prob(
        self, sample_shape: Sequence[int] = (), *, generator: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """Actions and their log-densities, both differentiable.

        Prefer this to `log_prob(rsample())`: once tanh has rounded to 1, u is lost for good.
        """
        noise, scale = self._noise(sample_shape, generator), widened(self.scale)
        u = self.loc + scale * noise
        log_normal = -0.5 * noise * noise - scale.log() - LOG_SQRT_2PI
        log_prob = log_normal - log_tanh_slope(u) - self._radius.log()
        return self._bound(u), log_prob.to(self.loc.dtype)

    def log_prob(self, action: TensorLike) -> Tensor:
        """The log-density. A bound is scored as the nearest float inside it; outside is -inf."""
        rounded = self._action(action)
        # Near a bound every digit counts, so an action finer than the parameters keeps its own.
        given, _ = as_floats(action=action, loc=self.loc)
        dtype = torch.promote_types(given.dtype, rounded.dtype)
        action = moved(as_tensor("action", action), rounded.device, dtype)
        low, high = self.low.detach().to(dtype), self.high.detach().to(dtype)
        inside = widened(action.clamp(low.nextafter(high), high.nextafter(low)))
        # Distances to the bounds are exact where 1 - tanh^2 would have cancelled.
        log_below, log_above = (inside - self.low).log(), (self.high - inside).log()
        scale = widened(self.scale)
        z = ((log_below - log_above) / 2 - self.loc) / scale
        log_slope = log_below + log_above - self._radius.log()
        log_prob = -0.5 * z * z - scale.log() - LOG_SQRT_2PI - log_slope
        return self._mask_outside(rounded, log_prob).to(dtype)

    @property
    def mean(self) -> Tensor:
        """The mean action, by quadrature that is exact to rounding. It is not tanh(loc)."""
        loc, scale = widened(self.loc)[..., None], widened(self.scale)[..., None]
        step = 0.25
        t = torch.arange(-80, 81).to(loc) * step
        # The trapezoid rule converges exponentially on a smooth integrand. A wide Gaussian makes
        # tanh look like a step, so there we integrate by parts and smooth by tanh's slope instead.
        narrow = torch.tanh(loc + scale * t) * torch.exp(-0.5 * t * t - LOG_SQRT_2PI)
        wide = torch.erf((loc - t) / (scale.clamp(min=0.5) * math.sqrt(2))) / (2 * t.cosh() ** 2)
        return self._stretch(step * torch.where(scale <= 1, narrow, wide).sum(-1))

    @property
    def _radius(self) -> Tensor:
        return widened(self.high) / 2 - self.low / 2

    def _bound(self, x: Tensor) -> Tensor:
        return self._stretch(torch.tanh(x))

    def _stretch(self, unit: Tensor) -> Tensor:
        action = self.low / 2 + widened(self.high) / 2 + self._radius * unit
        action = action.clamp(self.low, self.high)  # rounding can overshoot by one float
        return action.to(self.loc.dtype)

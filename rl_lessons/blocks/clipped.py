"""A Gaussian cut off at its bounds."""

import math

import torch
from torch import Tensor

from ._bounded import BoundedNormal
from ._devices import moved, widest_float
from ._inputs import TensorLike, as_tensor, widened
from .gaussians import LOG_SQRT_2PI

__all__ = ["ClippedNormal"]


class ClippedNormal(BoundedNormal):
    """clamp(N(loc, scale), low, high): a density between the bounds, and a lump on each."""

    def log_prob(self, action: TensorLike) -> Tensor:
        """The log-density inside, the log of the lump's mass at a bound, and -inf outside."""
        rounded, scale = self._action(action), widened(self.scale)
        action = moved(as_tensor("action", action), scale.device, scale.dtype)
        z = (action.clamp(self.low, self.high) - self.loc) / scale
        log_prob = -0.5 * z * z - scale.log() - LOG_SQRT_2PI
        log_prob = torch.where(rounded == self.low, _log_cdf(z), log_prob)
        log_prob = torch.where(rounded == self.high, _log_cdf(-z), log_prob)
        return self._mask_outside(rounded, log_prob).to(rounded.dtype)

    @property
    def mean(self) -> Tensor:
        """The mean action, lumps included. It is neither `loc` nor clamp(loc)."""
        # The terms cancel when scale is large, so use float64 wherever the device has it.
        dtype = widest_float(self.loc.device)
        loc, scale, low, high = (p.to(dtype) for p in (self.loc, self.scale, self.low, self.high))
        a, b = (low - loc) / scale, (high - loc) / scale
        below, above = _log_cdf(a).exp(), _log_cdf(-b).exp()
        bumps = torch.exp(-0.5 * a * a - LOG_SQRT_2PI) - torch.exp(-0.5 * b * b - LOG_SQRT_2PI)
        mean = low * below + high * above + loc * (1 - below - above) + scale * bumps
        return mean.clamp(low, high).to(self.loc.dtype)

    def _bound(self, x: Tensor) -> Tensor:
        return x.clamp(self.low, self.high).to(self.loc.dtype)


def _log_cdf(z: Tensor) -> Tensor:
    """log Phi(z). torch's log_ndtr has the right value far in the tail, but not the gradient."""
    tail = z.clamp(max=0)
    far = torch.log(torch.special.erfcx(-tail / math.sqrt(2)) / 2) - 0.5 * tail * tail
    near = torch.log1p(-torch.erfc(z.clamp(min=-2) / math.sqrt(2)) / 2)
    return torch.where(z < -1, far, near)

"""A squashed sample and its log-density as one step of autograd, in place of twenty."""

import math
from typing import Any

import torch
from torch import Tensor

from .kernels import is_ordinary

_CONSTANT = -0.5 * math.log(2 * math.pi) - math.log(4)


class SquashedDraw(torch.autograd.Function):
    """tanh(u) and its log-density, for u = loc + scale * noise."""

    @staticmethod
    def forward(ctx: Any, loc: Tensor, scale: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        u = loc + scale * noise
        ctx.save_for_backward(loc, scale, noise)
        ctx.action = u.tanh()
        # -log(1 - tanh(u)^2) = 2 |u| + 2 log(1 + exp(-2 |u|)) - log 4
        size = u.abs_()
        log_prob = torch.rsub(scale.log(), _CONSTANT).expand_as(u).addcmul(noise, noise, value=-0.5)
        log_prob.add_(size, alpha=2).add_(size.mul_(-2).exp_().log1p_(), alpha=2)
        return ctx.action.clone(), log_prob

    @staticmethod
    def backward(
        ctx: Any, grad_action: Tensor, grad_log_prob: Tensor
    ) -> tuple[Tensor, Tensor, None]:
        loc, scale, noise = ctx.saved_tensors
        action = (loc + scale * noise).tanh() if torch.is_grad_enabled() else ctx.action
        grad_u = torch.ops.aten.tanh_backward(grad_action, action).addcmul(
            grad_log_prob, action, value=2
        )
        return grad_u, (grad_u * noise).addcdiv(grad_log_prob, scale, value=-1), None


def rsample_with_log_prob(self: Any, sample_shape: Any = (), *, generator: Any = None) -> Any:
    untouched = self._has_unit_bounds and "low" not in vars(self) and "high" not in vars(self)
    if not (untouched and self.loc.itemsize >= 4 and is_ordinary(self.loc, self.scale)):
        return NotImplemented
    return SquashedDraw.apply(self.loc, self.scale, self._noise(sample_shape, generator))

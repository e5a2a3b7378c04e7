"""A wide linear layer by oneDNN, which on AMD's processors takes half the time of torch's BLAS."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from ...blocks._fast.kernels import is_ordinary

_FEWEST_ROWS = 32  # with fewer, reading the weights is all the work


class _Product(torch.autograd.Function):
    """`a @ b.T`. Its gradients are such products too, so it has second derivatives."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return torch.ops.mkldnn._linear_pointwise(a.detach(), b.detach(), None, "none", [], "")

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (a, b), (for_a, for_b), grad = ctx.saved_tensors, ctx.needs_input_grad, grad.contiguous()
        return (
            _Product.apply(grad, b.T) if for_a else None,
            _Product.apply(grad.T, a.T) if for_b else None,
        )


def dense(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`linear(x, weight, bias)`, for `[batch, in]`."""
    usual = len(x) >= _FEWEST_ROWS and x.dtype is torch.float32 and is_ordinary(x, weight)
    if usual and torch.backends.mkldnn.is_available():
        return _Product.apply(x, weight) + bias
    return linear(x, weight, bias)

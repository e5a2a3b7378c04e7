"""Sums and ratios of exponentials that neither overflow nor underflow."""

import torch
from torch import Tensor

from ._inputs import TensorLike, as_floats, widened
from .errors import ShapeError

__all__ = ["logsumexp", "softmax"]


def logsumexp(x: TensorLike, dim: int = -1, *, keepdim: bool = False) -> Tensor:
    """log(sum(exp(x))) = m + log(sum(exp(x - m))), where m is the largest x.

    If every x is -inf, so is m, and x - m would be NaN: the answer is -inf, with gradient 0.
    """
    (given,) = as_floats(x=x)
    largest = _largest(given, dim)
    finite = largest.isfinite()
    total = torch.where(finite, widened(given) - largest, 0).exp().sum(dim, keepdim=True)
    result = (largest + total.log()).to(given.dtype)
    return result if keepdim else result.squeeze(dim)


def softmax(x: TensorLike, dim: int = -1) -> Tensor:
    """exp(x - m) / sum(exp(x - m)), where m is the largest x. An x of -inf gets probability 0."""
    (given,) = as_floats(x=x)
    largest = _largest(given, dim)
    if largest.isinf().any():
        raise ValueError(
            "softmax is undefined for a row that holds +inf or only -inf. "
            "If -inf masks actions, leave at least one action unmasked."
        )
    weights = (widened(given) - largest).exp()
    return (weights / weights.sum(dim, keepdim=True)).to(given.dtype)


def _largest(x: Tensor, dim: int) -> Tensor:
    if not -x.ndim <= dim < x.ndim or x.shape[dim] == 0:
        raise ShapeError(f"x has shape {list(x.shape)}, but needs at least one entry on dim {dim}.")
    # The shift cancels out of the result, so holding it constant leaves every gradient exact.
    return widened(x.detach().amax(dim, keepdim=True))

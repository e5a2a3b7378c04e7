"""A sparsity penalty and a contrastive loss."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ._inputs import TensorLike, as_floats, option, same_shape, widened
from .errors import ShapeError
from .routing import gather_parameters

__all__ = ["contrastive_loss", "l1_penalty"]


def l1_penalty(tensors: nn.Module | TensorLike | Iterable[nn.Module | TensorLike]) -> Tensor:
    """The sum of absolute values of a tensor, a module's parameters, or several of those.

    A tensor that appears twice, as a tied weight does, counts once. The sum is at least a float32.
    """
    tensors = list(tensors.values()) if isinstance(tensors, Mapping) else tensors
    several = isinstance(tensors, Iterable) and not isinstance(tensors, nn.Module | Tensor)
    items: list[Any] = list(tensors) if several else [tensors]  # type: ignore[arg-type]
    things = [x if isinstance(x, nn.Module) else as_floats(tensors=x)[0] for x in items]
    sums = [widened(t).abs().sum() for t in gather_parameters(things)]
    return torch.stack(sums).sum() if sums else torch.zeros(())


def contrastive_loss(
    a: TensorLike, b: TensorLike, log_scale: TensorLike, *, reduction: str = "sum"
) -> Tensor:
    """Cross-entropy of picking row i of `b` for row i of `a`, plus the other way round.

    `a` and `b` are `[N, D]`. Logits are cosines times min(exp(log_scale), 100). Each direction is
    a mean over the batch; `reduction` says whether the two are summed or averaged.
    """
    option("reduction", reduction, ("sum", "mean"))
    a, b, log_scale = as_floats(a=a, b=b, log_scale=log_scale)
    same_shape(a=a, b=b)
    if a.ndim != 2 or a.numel() == 0:
        raise ShapeError(f"a and b have shape {list(a.shape)}, but must be [N, D] and not empty.")
    if log_scale.numel() != 1:
        raise ShapeError(f"log_scale has shape {list(log_scale.shape)}, but must be one number.")
    # Cap before exp: exp(89) is inf in float32, and its gradient NaN even once capped.
    scale = widened(log_scale).reshape(()).clamp(max=math.log(100)).exp()
    logits = scale * _unit_rows(a) @ _unit_rows(b).T
    labels = torch.arange(len(a), device=a.device)
    total = cross_entropy(logits, labels) + cross_entropy(logits.T, labels)
    return (total if reduction == "sum" else total / 2).to(a.dtype)


def _unit_rows(x: Tensor) -> Tensor:
    """Rows of length 1. A zero row stays zero, and its gradient stays of ordinary size."""
    largest = x.detach().abs().amax(1, keepdim=True)
    zero = largest == 0
    x = widened(x) / torch.where(zero, 1, largest)
    return x / torch.where(zero, 1, x.square().sum(1, keepdim=True)).sqrt()

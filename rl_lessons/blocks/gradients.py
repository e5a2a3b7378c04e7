"""Measuring and limiting the size of a gradient."""

import math
from collections.abc import Iterable
from typing import TypeAlias

import torch
from torch import Tensor, nn

from ._inputs import number, widened
from .routing import gather_parameters

__all__ = ["clip_grad_norm_", "grad_norm"]

Parameters: TypeAlias = nn.Module | Tensor | Iterable[nn.Module | Tensor]


def grad_norm(parameters: Parameters, norm_type: float = 2.0) -> Tensor:
    """The norm of all the gradients laid end to end; 0 if there are none. NaN if one is NaN."""
    norm_type = number("norm_type", norm_type, high=math.inf, above=True)
    grads = [p.grad for p in gather_parameters(parameters) if p.grad is not None]
    dense = [g.coalesce().values() if g.is_sparse else g for g in grads if g.numel()]
    if not dense:
        return torch.zeros(())
    flat = torch.cat([widened(g).flatten().to(dense[0].device) for g in dense])
    # Divide by the largest first: 3e20 is a float32, but its square is not.
    largest = flat.detach().abs().max()
    unit = torch.where(largest.isfinite() & (largest > 0), largest, 1)
    return unit * torch.linalg.vector_norm(flat / unit, norm_type)


def clip_grad_norm_(parameters: Parameters, max_norm: float, norm_type: float = 2.0) -> Tensor:
    """Scale all gradients by one factor so that their norm is at most `max_norm`.

    Returns the norm before clipping. If that is not finite the gradients are left alone, since
    scaling would spread one NaN to all of them: check it, and skip the step.
    """
    max_norm = number("max_norm", max_norm, high=math.inf, above=True)
    gathered = gather_parameters(parameters)
    with torch.no_grad():
        norm = grad_norm(gathered, norm_type)
        factor = torch.where(norm.isfinite() & (norm > max_norm), max_norm / norm, 1)
        for p in gathered:
            if p.grad is not None:
                p.grad.copy_(widened(p.grad) * factor.to(p.grad.device))
    return norm

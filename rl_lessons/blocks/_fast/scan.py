"""out[t] = terms[t] + decay[t] * out[t + 1], with no Python loop over time, and differentiable."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .kernels import is_ordinary, kernel


def scan(terms: Tensor, decay: Tensor, stop: Tensor) -> Tensor:
    """All are `[T, *batch]`. The sum starts afresh at every `stop`, and the last row is one."""
    if terms.numel() and is_ordinary(terms, decay, stop):
        return _Compiled.apply(terms, decay, stop)
    return doubling(terms, decay, stop)


def doubling(terms: Tensor, decay: Tensor, stop: Tensor) -> Tensor:
    """Every row sums 1 step, then 2, then 4: log2(T) rounds, each over the whole tensor."""
    span = 1
    while span < max(len(terms), 2):
        # Select rather than multiply by 0: 0 * NaN would leak across the episode's end.
        # That also hides the rows that roll round, since the last row is a stop.
        terms = terms + decay * torch.where(stop, 0, terms.roll(-span, 0))
        if 2 * span < len(terms):
            decay = decay * torch.where(stop, 0, decay.roll(-span, 0))
            stop = stop | stop.roll(-span, 0)
        span *= 2
    return terms


@kernel("(real[:, ::1], real[:, ::1], b1[:, ::1], real[:, ::1])")
def scan_loop(terms: Any, decay: Any, stop: Any, out: Any) -> None:
    """out[t] = terms[t] + decay[t] * out[t + 1], starting afresh at every `stop`."""
    later = terms[-1].copy()
    for t in np.arange(len(terms))[::-1]:
        for b in range(terms.shape[1]):
            total = terms[t, b] + decay[t, b] * later[b]
            later[b] = out[t, b] = terms[t, b] if stop[t, b] else total


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, terms: Tensor, decay: Tensor, stop: Tensor) -> Tensor:
        out = terms.new_empty(terms.shape)
        flat = (x.contiguous().numpy().reshape(len(terms), -1) for x in (terms, decay, stop, out))
        scan_loop.run(*flat)
        ctx.save_for_backward(terms if decay.requires_grad else None, decay, stop)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None, None]:
        """The same sum, forward in time. `out` is made again, as its owner may have edited it."""
        terms, decay, stop = ctx.saved_tensors
        of_terms = scan(grad.flip(0), decay.roll(1, 0).flip(0), stop.roll(1, 0).flip(0)).flip(0)
        if terms is None:
            return of_terms, None, None
        return of_terms, of_terms * torch.where(stop, 0, scan(terms, decay, stop).roll(-1, 0)), None

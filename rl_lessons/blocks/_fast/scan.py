"""out[t] = terms[t] + decay[t] * out[t + 1], with no Python loop over time, and differentiable."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .kernels import kernel, on_host, usable


def scan(terms: Tensor, decay: Tensor, stop: Tensor) -> Tensor:
    """All are `[T, *batch]`. The sum starts afresh at every `stop`, and the last row is one."""
    arrays = [on_host(x) for x in (terms, decay, stop)] if usable() else [None]
    if not terms.numel() or any(x is None for x in arrays):
        return doubling(terms, decay, stop)
    out = terms.new_empty(terms.shape)
    _scan_loop.run(*(np.ascontiguousarray(x).reshape(len(out), -1) for x in (*arrays, out.numpy())))
    return out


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
def _scan_loop(terms: Any, decay: Any, stop: Any, out: Any) -> None:
    later = terms[-1].copy()
    for t in np.arange(len(terms))[::-1]:
        for b in range(terms.shape[1]):
            total = terms[t, b] + decay[t, b] * later[b]
            later[b] = out[t, b] = terms[t, b] if stop[t, b] else total

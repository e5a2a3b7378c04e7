"""Running statistics of a CPU batch, with no temporary of the batch's size."""

from typing import Any

import numpy as np
import torch

from .kernels import kernel, on_host, usable


@kernel("(real[:, ::1], f8[::1], f8[::1], f8[::1])")
def _update_from_moments(rows: Any, mean: Any, var: Any, count: Any) -> bool:
    """False, with nothing changed, if a row holds NaN or inf or the variance overflows."""
    n, width = rows.shape
    centre, rest, squares = np.zeros(width), np.zeros(width), np.zeros(width)
    for i in range(n):
        for j in range(width):
            centre[j] += rows[i, j]
    for j in range(width):
        centre[j] /= n
    for i in range(n):
        for j in range(width):
            deviation = rows[i, j] - centre[j]
            rest[j] += deviation  # what rounding left out of the first mean
            squares[j] += deviation * deviation
    total = count[0] + n
    old, new = count[0] / total, n / total
    for j in range(width):
        missed = rest[j] / n
        delta, batch_var = centre[j] + missed - mean[j], squares[j] / n - missed * missed
        centre[j] = mean[j] + new * delta
        squares[j] = (
            old * var[j]
            + new * (0.0 if batch_var < 0 else batch_var)
            + (old * delta) * (new * delta)
        )
        if not np.isfinite(squares[j]):
            return False
    for j in range(width):
        mean[j], var[j] = centre[j], squares[j]
    count[0] = total
    return True


def update(self: Any, batch: Any) -> Any:
    if not (usable() and self._merges_as_usual):
        return NotImplemented
    rows, buffers = on_host(batch), [self._buffers[name] for name in ("mean", "var", "count")]
    mean, var, count = map(on_host, buffers)
    if rows is None or mean is None or var is None or count is None:
        return NotImplemented
    fits = rows.size and rows.ndim and rows.shape[1:] == mean.shape == var.shape and not count.ndim
    if not fits or rows.dtype not in (np.float32, np.float64):
        return NotImplemented
    if not all(x.dtype == np.float64 and x.flags.c_contiguous for x in (mean, var, count)):
        return NotImplemented
    flat = np.ascontiguousarray(rows).reshape(len(rows), -1)
    if not _update_from_moments.run(flat, mean.ravel(), var.ravel(), count.ravel()):
        return NotImplemented
    torch.autograd.graph.increment_version(buffers)
    return None

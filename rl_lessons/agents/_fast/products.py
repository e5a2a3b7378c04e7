"""Each seed's matrix product: by BLAS, except where plain dot products are faster."""

import functools
import math
import weakref
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...blocks._fast.kernels import kernel

_FEW_COLUMNS, _SMALL_MATRIX = 8, 2**14
_WORTH_REUSING = range(2**15, 2**21)  # floats


def pad_single_seed(x: Tensor) -> Tensor:
    """A seed that is alone is computed twice. A batch of one goes to a kernel that rounds
    otherwise, and within a thousand steps SAC would make a different run of that."""
    return torch.cat([x, x]) if x.shape[0] == 1 else x


@functools.lru_cache(maxsize=8)
def _free_buffers(shape: tuple[int, ...]) -> list[Tensor]:
    return []


def workspace(*shape: int) -> np.ndarray:
    """Empty float32, whose memory is used again once the array and its views are gone.

    Fresh memory for each update's activations would cost a fifth of PPO's time in page faults.
    """
    if math.prod(shape) not in _WORTH_REUSING:
        return np.empty(shape, np.float32)
    free = _free_buffers(shape)
    try:
        buffer = free.pop()
    except IndexError:  # torch's memory begins on a cache line, and numpy's does not
        buffer = torch.empty(shape, dtype=torch.float32, device="cpu")
    array = buffer.numpy()
    weakref.finalize(array, free.append, buffer)
    return array


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ b`, for float32 `[seeds, m, k]` and `[seeds, k, n]`."""
    (seeds, m, k), n = a.shape, b.shape[2]
    acting = n <= _FEW_COLUMNS and m * k <= _SMALL_MATRIX
    weight_gradient = b.mT.flags.c_contiguous and k >= 128 and m * n <= _SMALL_MATRIX
    if a.flags.c_contiguous and (acting or weight_gradient):
        out = workspace(seeds, m, n)
        _dot_products.run(a, np.ascontiguousarray(b.mT), out)
        return out
    left, right = pad_single_seed(torch.from_numpy(a)), pad_single_seed(torch.from_numpy(b))
    out = workspace(len(left), m, n)
    torch.bmm(left, right, out=torch.from_numpy(out))
    return out[:seeds]


@kernel("(f4[:, :, ::1], f4[:, :, ::1], f4[:, :, ::1])", fastmath={"reassoc", "contract"})
def _dot_products(a: Any, columns: Any, out: Any) -> None:
    """Four rows by two columns at a time, to reuse each load. At an edge the last one repeats."""
    seeds, m, n = out.shape
    for s in range(seeds):
        for i0 in range(0, m, 4):
            i1, i2, i3 = min(i0 + 1, m - 1), min(i0 + 2, m - 1), min(i0 + 3, m - 1)
            for j0 in range(0, n, 2):
                j1 = min(j0 + 1, n - 1)
                t0 = t1 = t2 = t3 = u0 = u1 = u2 = u3 = np.float32(0)
                for k in range(a.shape[2]):
                    a0, a1, a2, a3 = a[s, i0, k], a[s, i1, k], a[s, i2, k], a[s, i3, k]
                    x, y = columns[s, j0, k], columns[s, j1, k]
                    t0, t1, t2, t3 = t0 + a0 * x, t1 + a1 * x, t2 + a2 * x, t3 + a3 * x
                    u0, u1, u2, u3 = u0 + a0 * y, u1 + a1 * y, u2 + a2 * y, u3 + a3 * y
                out[s, i0, j0], out[s, i1, j0], out[s, i2, j0], out[s, i3, j0] = t0, t1, t2, t3
                out[s, i0, j1], out[s, i1, j1], out[s, i2, j1], out[s, i3, j1] = u0, u1, u2, u3

"""Each seed's matrix product: by BLAS, except where a plain loop is faster."""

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
        return _empty(shape).numpy()
    free = _free_buffers(shape)
    try:
        buffer = free.pop()
    except IndexError:
        buffer = _empty(shape)
    weakref.finalize(array := buffer.numpy(), free.append, buffer)
    return array


def _empty(shape: tuple[int, ...]) -> Tensor:
    """torch's memory begins on a cache line. BLAS may round by where its memory does."""
    return torch.empty(shape, dtype=torch.float32, device="cpu")


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ b`, for float32 `[seeds, m, k]` and `[seeds, k, n]`."""
    (seeds, m, k), n = a.shape, b.shape[2]
    acting = n <= _FEW_COLUMNS and m * k <= _SMALL_MATRIX
    loops_win = max(m, k, n) <= 256 and torch.get_num_threads() == 1 and _is_amd_with_avx512()
    if a.flags.c_contiguous and (acting or (loops_win and k >= 128 and b.mT.flags.c_contiguous)):
        out = workspace(seeds, m, n)
        _dot_products.run(a, np.ascontiguousarray(b.mT), out)
        return out
    if loops_win and m % 4 == k % 4 == n % 64 == 0 and b.flags.c_contiguous:
        _sums_of_rows.run(a, b, out := workspace(seeds, m, n))
        return out
    left, right = pad_single_seed(torch.from_numpy(a)), pad_single_seed(torch.from_numpy(b))
    out = workspace(len(left), m, n)
    torch.bmm(left, right, out=torch.from_numpy(out))
    return out[:seeds]


@functools.cache
def _is_amd_with_avx512() -> bool:
    """There, torch's BLAS leaves AVX-512 unused, and numba's loops take half its time."""
    from llvmlite.binding import get_host_cpu_features

    features = get_host_cpu_features()
    return bool(features.get("sse4a") and features.get("avx512f"))  # only AMD's have SSE4a


@kernel("(f4[:, :, :], f4[:, :, ::1], f4[:, :, ::1])", fastmath={"contract"})
def _sums_of_rows(a: Any, b: Any, out: Any) -> None:
    """Adds four rows of `b` into four of `out` at a time. Unsigned indices skip a test for < 0."""
    u, (seeds, m, n) = np.uint64, out.shape

    def four(s: int, i: int, k: int) -> Any:
        return a[s, u(i), u(k)], a[s, u(i), u(k + 1)], a[s, u(i), u(k + 2)], a[s, u(i), u(k + 3)]

    for s in range(seeds):
        for i in range(0, m, 4):
            for r in range(4):
                for j in range(n):
                    out[s, u(i + r), j] = 0
            for k in range(0, a.shape[2], 4):
                w = four(s, i, k), four(s, i + 1, k), four(s, i + 2, k), four(s, i + 3, k)
                for j in range(n):
                    b0, b1 = b[s, u(k), j], b[s, u(k + 1), j]
                    b2, b3 = b[s, u(k + 2), j], b[s, u(k + 3), j]
                    for r in range(4):
                        total, (w0, w1, w2, w3) = out[s, u(i + r), j], w[r]
                        out[s, u(i + r), j] = total + w0 * b0 + w1 * b1 + w2 * b2 + w3 * b3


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

"""Each seed's matrix times its batch. BLAS does it, except in the two cases where it is slow."""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...blocks._fast.kernels import kernel

_FEW, _ROWS, _COLUMNS = 8, 4, 64


def paired(x: Tensor) -> Tensor:
    """A seed that is alone is computed twice. A batch of one goes to a kernel that rounds
    otherwise, and within a thousand steps SAC would make a different run of that."""
    return torch.cat([x, x]) if x.shape[0] == 1 else x


def aligned(*shape: int) -> np.ndarray:
    """Empty float32 that begins on a cache line, which numpy's does not."""
    return torch.empty(shape, dtype=torch.float32, device="cpu").numpy()


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ b`, for float32 `[seeds, m, k]` and `[seeds, k, n]`."""
    (seeds, m, k), n = a.shape, b.shape[2]
    if n <= _FEW and a.flags.c_contiguous and m * k <= 2**14:
        out = np.empty((seeds, m, n), np.float32)
        _by_dots.run(a, np.ascontiguousarray(b.mT), out)
        return out
    if m % _ROWS == n % _COLUMNS == 0 and k <= 128 and b.flags.c_contiguous and _tiles_win():
        _by_tiles()(a, b, out := aligned(seeds, m, n))
        return out
    return torch.bmm(paired(torch.from_numpy(a)), paired(torch.from_numpy(b))).numpy()[:seeds]


@kernel("(f4[:, :, ::1], f4[:, :, ::1], f4[:, :, ::1])", fastmath={"reassoc", "contract"})
def _by_dots(a: Any, columns: Any, out: Any) -> None:
    """For acting. BLAS would spend longer rearranging the matrix than multiplying by it."""
    for s in range(len(a)):
        for i in range(a.shape[1]):
            for j in range(columns.shape[1]):
                total = np.float32(0)
                for k in range(a.shape[2]):
                    total += a[s, i, k] * columns[s, j, k]
                out[s, i, j] = total


def _tiles_win() -> bool:
    """torch's BLAS leaves AVX-512 unused on AMD's CPUs, but it can use several threads."""
    return torch.get_num_threads() == 1 and _has_avx512()


@functools.cache
def _has_avx512() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


@functools.cache
def _by_tiles() -> Any:
    from .tiles import by_tiles  # which imports numba

    return by_tiles.run

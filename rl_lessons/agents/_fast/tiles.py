"""A matrix product that keeps a 4 x 64 tile of the result in sixteen AVX-512 registers.

numba's loops keep their sums in memory, so the tile is written in LLVM's own vector type.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ...blocks._fast.kernels import kernel
from .products import _COLUMNS, _ROWS


def _emit_tile(context: Any, build: Any, signature: Any, arguments: Any) -> Any:
    a, a_row, a_column, b, out, row, terms = arguments
    number, index = ir.FloatType(), ir.IntType(64)
    vector = ir.VectorType(number, _COLUMNS)
    kind, name = ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{_COLUMNS}f32"
    multiply_add = cgutils.get_or_insert_function(build.module, kind, name)

    def at(start: Any, i: Any, stride: Any, holding: Any) -> Any:
        return build.inttoptr(build.add(start, build.mul(i, stride)), holding.as_pointer())

    def repeated(x: Any) -> Any:
        all_first = ir.VectorType(ir.IntType(32), _COLUMNS)(None)
        one = build.insert_element(vector(None), x, index(0))
        return build.shuffle_vector(one, one, all_first)

    sums = [cgutils.alloca_once_value(build, vector(None)) for _ in range(_ROWS)]
    with cgutils.for_range(build, terms) as k:
        of_b = build.load(at(b, k.index, row, vector), align=4)
        column = build.add(a, build.mul(k.index, a_column))
        for i, total in enumerate(sums):
            of_a = repeated(build.load(at(column, index(i), a_row, number)))
            build.store(build.call(multiply_add, [of_a, of_b, build.load(total)]), total)
    for i, total in enumerate(sums):
        build.store(build.load(total), at(out, index(i), row, vector), align=4)
    return context.get_dummy_value()


def _typed_tile(
    _: Any, a: Any, a_row: Any, a_column: Any, b: Any, out: Any, row: Any, terms: Any
) -> Any:
    """Addresses and strides are in bytes. `b` and `out` share the stride `row`."""
    return types.void(*[types.int64] * 7), _emit_tile


_tile: Any = intrinsic(_typed_tile)


@kernel("(f4[:, :, :], f4[:, :, ::1], f4[:, :, ::1])")
def by_tiles(a: Any, b: Any, out: Any) -> None:
    _, a_row, a_column = a.strides
    row = 4 * out.shape[2]
    for s in range(len(a)):
        left, right = np.int64(a[s].ctypes.data), np.int64(b[s].ctypes.data)
        result = np.int64(out[s].ctypes.data)
        for j in range(0, row, 4 * _COLUMNS):
            for i in range(0, a.shape[1], _ROWS):
                to = result + i * row + j
                _tile(left + i * a_row, a_row, a_column, right + j, to, row, a.shape[2])

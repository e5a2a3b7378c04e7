"""A buffer's fields side by side in one table, so that a sampled row is one visit to memory."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from .kernels import kernel, on_host

_WIDEST_ROW = 4096  # bytes; beyond that the copying costs more than the calls do
_MOST_PADDING = 1 / 16
_TYPES = {
    torch.from_numpy(np.empty(0, name)).dtype: np.dtype(name)
    for name in (
        "bool",
        "uint8",
        "int8",
        "int16",
        "int32",
        "int64",
        "float16",
        "float32",
        "float64",
    )
}
_F32, _F64 = np.dtype(np.float32), np.dtype(np.float64)


@kernel("(u1[:, ::1], i8[::1], u8[:, ::1], u1[::1])")
def _gather(table: Any, slots: Any, spans: Any, out: Any) -> int:
    """`spans` has each field's first byte and width. They come out one whole field after another.

    The first loop only touches the rows: with little else to do, the CPU fetches many at once.
    """
    touched, size = 0, table.shape[1]
    for slot in slots:
        if not 0 <= slot < len(table):
            raise IndexError("A slot is outside the buffer.")
        for byte in range(0, size, 64):
            touched += table[slot, byte]
        touched += table[slot, size - 1]
    flat, at, four = table.reshape(-1), np.uint64(0), np.uint64(4)
    words = flat[: len(flat) // 4 * 4].view(np.uint32)
    out_words = out[: len(out) // 4 * 4].view(np.uint32)
    for field in range(len(spans)):
        first, width = spans[field, 0], spans[field, 1]
        whole = (first | width | at | np.uint64(size)) % four == 0
        for slot in slots:
            start = np.uint64(slot * size) + first
            if whole:
                for k in range(width // four):
                    out_words[at // four + k] = words[start // four + k]
            else:
                for k in range(width):
                    out[at + k] = flat[start + k]
            at += width
    return touched


class Table:
    """`columns` are ordinary strided tensors, which the slower paths read and write."""

    def __init__(self, size: int, rows: Mapping[str, Tensor]) -> None:
        # The widest types come first, so that every field is aligned.
        names = sorted(rows, key=lambda name: -rows[name].itemsize)
        widths = [rows[name][0].nbytes for name in names]
        starts = np.cumsum([0, *widths]).tolist()
        self._bytes = np.empty((size, starts[-1] + -starts[-1] % rows[names[0]].itemsize), np.uint8)
        self._plans: dict[tuple[str, ...], tuple[np.ndarray, int, list[Any]]] = {}
        self._layout = {
            name: (tuple(x.shape[1:]), _TYPES[x.dtype], starts[names.index(name)])
            for name, x in rows.items()
        }
        self._arrays = {
            name: self._bytes[:, start : start + rows[name][0].nbytes]
            .view(dtype)
            .reshape(size, *shape)
            for name, (shape, dtype, start) in self._layout.items()
        }
        self.columns = {name: torch.from_numpy(array) for name, array in self._arrays.items()}

    @classmethod
    def fitting(cls, size: int, rows: Mapping[str, Tensor]) -> Self | None:
        """A table for `[N, ...]` rows like these, if they are narrow and on the CPU."""
        if not all(
            on_host(x) is not None and x.dtype in _TYPES and x.numel() for x in rows.values()
        ):
            return None
        width = sum(x[0].nbytes for x in rows.values())
        padding = -width % max(x.itemsize for x in rows.values())
        return (
            cls(size, rows) if width <= _WIDEST_ROW and padding <= _MOST_PADDING * width else None
        )

    def gather(self, slots: np.ndarray, names: Iterable[str]) -> dict[str, Tensor]:
        if (key := tuple(names)) not in self._plans:
            self._plans[key] = self._plan(key)
        spans, width, fields = self._plans[key]
        n, lead = slots.size, slots.shape
        out = np.empty(n * width, np.uint8)
        _gather.run(self._bytes, slots.ravel(), spans, out)
        return {
            name: torch.from_numpy(np.ndarray(lead + shape, dtype, out, n * start))
            for name, shape, dtype, start in fields
        }

    def _plan(self, names: tuple[str, ...]) -> tuple[np.ndarray, int, list[Any]]:
        """The spans to copy, their total width, and where each field will lie."""
        order = sorted(set(names), key=lambda name: self._layout[name][2])
        spans = [(self._layout[name][2], self._arrays[name][:1].nbytes) for name in order]
        starts = np.cumsum([0, *(width for _, width in spans)]).tolist()
        fields = [(name, *self._layout[name][:2], starts[order.index(name)]) for name in names]
        return np.array(spans, np.uint64).reshape(-1, 2), starts[-1], fields

    def checked(self, fields: Mapping[str, Any]) -> list[tuple[np.ndarray, Any]] | None:
        """Each column with its new value, if it is plain to see that every one fits."""
        if len(fields) != len(self._layout):
            return None
        writes = []
        for name, x in fields.items():
            if name not in self._layout:
                return None
            shape, dtype, _ = self._layout[name]
            kind = type(x)
            if kind is float or kind is np.float64:
                fits = not shape and (dtype is _F32 or dtype is _F64) and -3e38 < x < 3e38
            elif kind is bool or kind is int:
                fits = not shape and (x in (0, 1) or (dtype.itemsize >= 4 and abs(x) < 2**24))
            elif kind is np.ndarray or isinstance(x, np.generic) or (x := on_host(x)) is not None:
                narrowed = x.dtype is _F64 and dtype is _F32
                fits = x.shape == shape and (np.vdot(x, x) < 1e76 if narrowed else x.dtype is dtype)
            else:
                fits = False
            if not fits:
                return None
            writes.append((self._arrays[name], x))
        return writes

"""A buffer's fields side by side in one table, so that a sampled row is one visit to memory."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from .kernels import kernel, on_host

_WIDEST_ROW = 4096  # bytes; beyond that the copying costs more than the calls do
_MOST_PADDING = 1 / 16
_MOST_PLANS = 64
_LARGEST_RECORD = 2**31 - 1  # bytes, which is numpy's limit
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
    for slot in slots:
        if not 0 <= slot < len(table):
            raise IndexError("A slot is outside the buffer.")
    # Unsigned throughout, which spares numba's test for a negative index.
    n, size, four = np.uint64(len(slots)), np.uint64(table.shape[1]), np.uint64(4)
    rows, flat, touched = slots.view(np.uint64), table.reshape(-1), 0
    for byte in range(0, table.shape[1] + 63, 64):
        offset = np.uint64(min(byte, table.shape[1] - 1))
        for row in rows:
            touched += flat[row * size + offset]
    words = flat[: len(flat) // 4 * 4].view(np.uint32)
    out_words = out[: len(out) // 4 * 4].view(np.uint32)
    at = np.uint64(0)
    for field in range(len(spans)):
        first, width = spans[field, 0], spans[field, 1]
        if (first | width | at | size) % four == 0:
            for i in range(n):
                source, target = (rows[i] * size + first) // four, (at + i * width) // four
                for k in range(width // four):
                    out_words[target + k] = words[source + k]
        elif width == 1:
            for i in range(n):
                out[at + i] = flat[rows[i] * size + first]
        else:
            for i in range(n):
                for k in range(width):
                    out[at + i * width + k] = flat[rows[i] * size + first + k]
        at += n * width
    return touched


class _Plan(NamedTuple):
    spans: np.ndarray
    record: np.dtype
    """The whole batch as one record, whose parts are the quickest views that numpy makes."""
    labels: list[tuple[str, str]]
    """Each field's name, and that of its part."""


class Table:
    """`columns` are ordinary strided tensors, which the slower paths read and write."""

    def __init__(self, size: int, rows: Mapping[str, Tensor]) -> None:
        # The widest types come first, so that every field is aligned.
        names = sorted(rows, key=lambda name: -rows[name].itemsize)
        widths = [rows[name][0].nbytes for name in names]
        starts = np.cumsum([0, *widths]).tolist()
        self._bytes = np.empty((size, starts[-1] + -starts[-1] % rows[names[0]].itemsize), np.uint8)
        self.most_rows = _LARGEST_RECORD // self._bytes.shape[1]
        self._plans: dict[tuple[tuple[str, ...], tuple[int, ...]], _Plan] = {}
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
        """Copies of up to `most_rows` rows."""
        key = tuple(names), slots.shape
        if (plan := self._plans.get(key)) is None:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            plan = self._plans[key] = self._plan(*key)
        spans, record, labels = plan
        out = np.empty(record.itemsize, np.uint8)
        _gather.run(self._bytes, slots.ravel(), spans, out)
        fields = np.ndarray((), record, out)
        return {name: torch.from_numpy(fields[label]) for name, label in labels}

    def _plan(self, names: tuple[str, ...], lead: tuple[int, ...]) -> _Plan:
        order = sorted(set(names), key=lambda name: self._layout[name][2])
        spans = [(self._layout[name][2], self._arrays[name][:1].nbytes) for name in order]
        formats = [(self._layout[name][1], lead + self._layout[name][0]) for name in order]
        return _Plan(
            np.array(spans, np.uint64).reshape(-1, 2),
            np.dtype([(f"f{i}", *form) for i, form in enumerate(formats)]),
            [(name, f"f{order.index(name)}") for name in names],
        )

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

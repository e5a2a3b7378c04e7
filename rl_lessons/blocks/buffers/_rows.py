"""A store of equally shaped rows: one preallocated column a field."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._devices import upload
from .._fast.kernels import usable
from .._fast.rows import Table
from ._fields import Batch, common_length
from ._images import Images
from ._store import Store, rewound_on_error


def last_of_each(index: np.ndarray) -> np.ndarray:
    """The position of each value's last occurrence. Indexed writes define no order of their own."""
    _, from_the_end = np.unique(index[::-1], return_index=True)
    return len(index) - 1 - from_the_end


class RowStore(Store):
    _data: Batch
    _table: Table | None
    """Where the columns lie, if they are packed side by side."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._data, self._table = {}, None

    def __getstate__(self) -> dict[str, Any]:
        # A copy of each column would no longer lie in a copy of the table.
        held = {name: x[: max(len(self), 1)].clone() for name, x in self._data.items()}
        # Even a shallow copy needs frames of its own, since each buffer renumbers them.
        return {**vars(self), "_data": held, "_table": None, "_images": copy.deepcopy(self._images)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _data={}, _table=None)
        if rows := {name: x[: len(self)] for name, x in state["_data"].items()}:
            self._reserve(state["_data"], len(self))
            for name, value in rows.items():
                self._data[name][: len(self)] = value

    @property
    def nbytes(self) -> int:
        """The bytes reserved for the fields, with the images' frames and all their indices.

        With a capacity, the first add reserves them all. Frames then get more if they need it.
        """
        frames = sum(images.frames.nbytes for images in self._images)
        return frames + sum(column.nbytes for column in self._data.values())

    def _wrote_quickly(self, fields: Mapping[str, Any]) -> bool:
        """Store one row, if it has an obvious slot and needs no conversion that could lose it."""
        table, seen, capacity = self._table, self._seen, self.capacity
        if table is None or capacity is None or (seen >= capacity and self.eviction != "fifo"):
            return False
        if self._images or (writes := table.checked(fields)) is None:
            return False
        slot = seen % capacity
        for column, value in writes:
            column[slot] = value
        self._seen = seen + 1
        return True

    def _write(self, fields: Mapping[str, Any], *, batched: bool) -> np.ndarray:
        """Check everything, then copy the rows in. Returns the slots that were written."""
        rows = self._fields.convert(fields, batched=batched)
        n = common_length(rows)
        if n == 0:
            return np.zeros(0, dtype=np.int64)
        self._make_room(rows, self._held(self._seen + n))
        if not self._images:
            return self._write_columns(rows, self._slots(n))
        with rewound_on_error(self._rng):  # memory for frames can run out
            slots = self._slots(n)
            written = self._write_columns(self._with_ids(rows, _kept(slots)), slots)
        self._tidy()
        return written

    def _write_columns(self, rows: Batch, slots: np.ndarray) -> np.ndarray:
        n, kept = len(slots), _kept(slots)
        index = upload(slots[kept], self.device)
        chosen = slice(None) if np.array_equal(kept, np.arange(n)) else upload(kept, self.device)
        for name, value in rows.items():
            column = _indexable(self._data[name])
            column[index] = _indexable(value)[chosen]
        self._seen += n
        return slots[kept]

    def _column(self, name: str) -> Iterable[Tensor]:
        return [self._data[name][: len(self)]]

    def _make_room(self, rows: Batch, needed: int) -> None:
        """For so many rows like these. The first call fixes the fields."""
        if self._data:
            return self._reserve(self._data, needed)
        found = Images.among(rows, self.capacity)
        ids = torch.zeros(1, dtype=torch.int32, device=self.device)
        self._reserve(rows | {name: ids for images in found for name in images.names}, needed)
        self._images = found
        return self._fields.fix(rows)

    def _reserve(self, rows: Batch, needed: int) -> None:
        if self._data and len(next(iter(self._data.values()))) >= needed:
            return
        size = self.capacity or 2 * needed
        try:
            with torch.inference_mode(False):  # or later writes outside that mode would fail
                table = Table.fitting(size, rows) if usable() else None
                empty = ((name, v.new_empty((size, *v.shape[1:]))) for name, v in rows.items())
                data = dict(table.columns if table else empty)
        except (RuntimeError, MemoryError, ValueError) as error:
            gigabytes = size * sum(v[0].nbytes for v in rows.values()) / 1e9
            raise ValueError(
                f"{size:,} rows need {gigabytes:,.1f} GB, more than {self.device} can give. "
                "Lower the capacity, or store narrower types (images as uint8) with dtypes=."
            ) from error
        for name, column in self._data.items():
            data[name][: len(column)] = column
        self._data, self._table = data, table

    def _gather(self, slots: np.ndarray, names: Iterable[str]) -> Batch:
        """Copies of these fields, as they were added."""
        if not (self._images or self._fields.layouts):
            return self._gather_columns(slots, names)
        batch = self._gather_columns(slots, self._fields.columns_of(names))
        return self._fields.nested(self._with_images(batch))

    def _gather_columns(self, slots: np.ndarray, names: Iterable[str]) -> Batch:
        if self._table is not None and slots.size <= self._table.most_rows and usable():
            return self._table.gather(slots, names)
        index = upload(slots.ravel(), self.device)
        batch = {}
        for name in names:
            column = self._data[name]
            rows = _indexable(column).index_select(0, index).view(column.dtype)
            batch[name] = rows.view(*slots.shape, *column.shape[1:])
        return batch

    def _contents(self) -> dict[str, Any]:
        return {"rows": {n: c[: len(self)].to("cpu", copy=True) for n, c in self._data.items()}}

    def _restore(self, state: Mapping[str, Any]) -> None:
        if not state["rows"] and not len(self):
            return
        if common_length(state["rows"]) != len(self):
            raise ValueError(f"expected {len(self)} rows, found {common_length(state['rows'])}")
        if has_ids := "frames" in state or "shapes" in state:
            rows = state["rows"]
            self._make_room(self._blank_row(state), len(self))
        else:  # any images are whole, as version 1 saved them
            rows = self._fields.convert_columns(state["rows"])
            self._make_room(rows, len(self))
            rows = self._with_ids(rows)
        for name, column in self._data.items():
            if rows[name].shape[1:] != column.shape[1:]:
                raise ValueError(f"the rows of {name} have the wrong shape")
            column[: len(self)] = rows[name]
        if has_ids:
            self._restore_frames(state)
        else:
            self._tidy()


def _kept(slots: np.ndarray) -> np.ndarray:
    """Which of the rows that go to these slots are neither dropped nor at once overwritten."""
    kept = last_of_each(slots) if len(slots) > 1 else np.zeros(1, dtype=np.int64)
    return kept[slots[kept] >= 0]


_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


def _indexable(x: Tensor) -> Tensor:
    """The same bits in a type that torch can index: it cannot write wide unsigned integers."""
    return x.view(_SIGNED[x.dtype]) if x.dtype in _SIGNED else x

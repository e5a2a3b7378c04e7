"""The names, shapes and types that a buffer's first add fixes."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .._inputs import as_tensor
from .._nested import plain_key
from ..errors import ShapeError
from ._nesting import Layout, joined, layouts_of, parts

Batch: TypeAlias = dict[str, Tensor]


class Fields:
    """Converts rows for storage. `convert` only checks; `fix` commits, once a write is certain.

    `shapes` and `dtypes` are by column: one for a plain field, and one for each part of another.
    """

    layouts: Mapping[str, Layout] = {}
    """Of the fields that are dicts or tuples."""

    def __init__(
        self,
        dtypes: Mapping[str, Any] | None = None,
        *,
        device: torch.device | None = None,
        reserved: Collection[str] = (),
    ) -> None:
        self.dtypes = dict(_column_dtypes(dtypes or {}))
        self.shapes: dict[str, torch.Size] = {}
        self.device = device
        self.reserved = reserved

    def convert(
        self, fields: Mapping[str, Any], *, batched: bool, longer: str | None = None
    ) -> Batch:
        """Detached `[N, ...]` columns of the stored types, which may share the caller's memory."""
        if not self.shapes:
            self.layouts = layouts_of(fields, batched=batched, longer=longer)
        self._check_names(fields)
        if self.layouts:
            fields = {
                column: part
                for name, x in fields.items()
                for column, part in parts(name, self.layouts.get(name), x, batched=batched)
            }
        return self.convert_columns(fields, batched=batched)

    def convert_columns(self, columns: Mapping[str, Any], *, batched: bool = True) -> Batch:
        if self.shapes and columns.keys() != self.shapes.keys():
            raise ValueError(f"expected the columns {list(self.shapes)}")
        if not self.shapes and (unused := self.dtypes.keys() - {*columns, *self.layouts}):
            raise ValueError(f"dtypes names {min(unused)!r}, but the fields are {sorted(columns)}.")
        rows = {}
        for name, given in columns.items():
            value = as_tensor(name, given).detach()
            if not batched:
                value = value[None]
            elif value.ndim == 0:
                raise ShapeError(f"{name} has shape [], but needs a first axis that counts rows.")
            if self.shapes and value.shape[1:] != self.shapes[name]:
                raise ShapeError(
                    f"A row of {name} has shape {list(value.shape[1:])}, but the first add fixed "
                    f"it as {list(self.shapes[name])}. Reshape it to match."
                )
            default = torch.get_default_dtype() if value.is_floating_point() else value.dtype
            dtype = self.dtypes.get(name) or self.dtypes.get(self.field_of(name), default)
            device = self.device or value.device
            if dtype == torch.float64:
                if device.type == "mps":
                    raise ValueError(
                        f"MPS has no float64. Store {name!r} as float32, or on the CPU."
                    )
                value = value.to(device)  # first, in case it comes from MPS
            rows[name] = _cast(name, value, dtype).to(device)
        return rows

    def fix(self, rows: Batch) -> None:
        if rows and not self.shapes:
            self.shapes = {name: value.shape[1:] for name, value in rows.items()}
            self.dtypes = {name: value.dtype for name, value in rows.items()}

    def select(self, names: Iterable[str] | str | None) -> list[str]:
        """The fields that a sample asks for; None means all."""
        known = self.names
        if names is None:
            return known
        chosen = [names] if isinstance(names, str) else list(names)
        if unknown := [name for name in chosen if name not in known]:
            raise ValueError(f"No field is called {unknown[0]!r}. There are {known}.")
        return chosen

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(map(self.field_of, self.shapes)) if self.layouts else self.shapes)

    def field_of(self, column: str) -> str:
        name = column.partition("[")[0]
        return name if name in self.layouts else column

    def columns_of(self, names: Iterable[str]) -> list[str]:
        return [column for name in names for column in self.shapes if self.field_of(column) == name]

    def nested(self, columns: Batch) -> Batch:
        """These columns as fields: each a tensor, or the dicts and tuples in which it came."""
        if not self.layouts:
            return columns
        names = dict.fromkeys(map(self.field_of, columns))
        return {name: joined(name, self.layouts.get(name), columns) for name in names}

    def _check_names(self, fields: Mapping[str, Any]) -> None:
        if self.shapes:
            if fields.keys() != (set(self.names) if self.layouts else self.shapes.keys()):
                raise ValueError(
                    f"Got the fields {sorted(fields)}, but the first add fixed them as "
                    f"{sorted(self.names)}. Pass the same ones every time."
                )
        elif not fields:
            raise ValueError("Pass at least one field by name, as in add(obs=..., reward=...).")
        elif taken := [name for name in fields if name in self.reserved]:
            raise ValueError(
                f"{taken[0]!r} is added to every result: give your field another name."
            )


def common_length(rows: Batch) -> int:
    (first_name, first), *others = rows.items()
    for name, other in others:
        if len(other) != len(first):
            raise ShapeError(
                f"{first_name} has shape {list(first.shape)} but {name} has shape "
                f"{list(other.shape)}. Their first axes count the same rows, and must match."
            )
    return len(first)


def _column_dtypes(dtypes: Mapping[str, Any]) -> Iterator[tuple[str, torch.dtype]]:
    """A nested field has one type for all its parts, or a dict of them by key or position."""
    for name, dtype in dtypes.items():
        if isinstance(dtype, Mapping):
            by_part = {f"{name}[{plain_key(name, key)!r}]": x for key, x in dtype.items()}
            yield from _column_dtypes(by_part)
        else:
            yield name, _dtype(name, dtype)


def _dtype(name: str, dtype: Any) -> torch.dtype:
    if isinstance(dtype, torch.dtype):
        return dtype
    try:
        return torch.from_numpy(np.empty(0, dtype=dtype)).dtype
    except TypeError:
        raise ValueError(
            f"dtypes[{name!r}] must be a torch or numpy dtype, got {dtype!r}."
        ) from None


def _cast(name: str, value: Tensor, dtype: torch.dtype) -> Tensor:
    if value.dtype == dtype:
        return value
    stored = value.to(dtype)
    if dtype.is_floating_point:
        lost = stored.isinf() & value.isfinite()
    else:
        # The round trip misses a wrap between signed and unsigned types; the sign catches it.
        lost = (stored.to(value.dtype) != value) | ((stored.float() < 0) != (value.float() < 0))
    if lost.any():
        raise ValueError(
            f"{name} is stored as {dtype}, which cannot hold {value[lost][0].item()}. A field "
            f"keeps the type of its first value: make the buffer with a wider one, such as "
            f"dtypes={{{name!r}: torch.{'float64' if dtype.is_floating_point else 'float32'}}}."
        )
    return stored

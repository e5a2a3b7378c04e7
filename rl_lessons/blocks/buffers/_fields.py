"""The names, shapes and types that a buffer's first add fixes."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .._inputs import as_tensor
from ..errors import ShapeError

Batch: TypeAlias = dict[str, Tensor]


class Fields:
    """Converts rows for storage. `convert` only checks; `fix` commits, once a write is certain."""

    def __init__(
        self,
        dtypes: Mapping[str, Any] | None = None,
        *,
        device: torch.device | None = None,
        reserved: Collection[str] = (),
    ) -> None:
        self.dtypes = {name: _dtype(name, dtype) for name, dtype in (dtypes or {}).items()}
        self.shapes: dict[str, torch.Size] = {}
        self.device = device
        self.reserved = reserved

    def convert(self, fields: Mapping[str, Any], *, batched: bool) -> Batch:
        """Detached `[N, ...]` tensors of the stored types, which may share the caller's memory."""
        self._check_names(fields)
        rows = {}
        for name, given in fields.items():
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
            dtype, device = self.dtypes.get(name, default), self.device or value.device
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
        if names is None:
            return list(self.shapes)
        chosen = [names] if isinstance(names, str) else list(names)
        if unknown := [name for name in chosen if name not in self.shapes]:
            raise ValueError(f"No field is called {unknown[0]!r}. There are {list(self.shapes)}.")
        return chosen

    def _check_names(self, fields: Mapping[str, Any]) -> None:
        if self.shapes:
            if fields.keys() != self.shapes.keys():
                raise ValueError(
                    f"Got the fields {sorted(fields)}, but the first add fixed them as "
                    f"{sorted(self.shapes)}. Pass the same ones every time."
                )
        elif not fields:
            raise ValueError("Pass at least one field by name, as in add(obs=..., reward=...).")
        elif taken := [name for name in fields if name in self.reserved]:
            raise ValueError(
                f"{taken[0]!r} is added to every result: give your field another name."
            )
        elif unused := [name for name in self.dtypes if name not in fields]:
            raise ValueError(f"dtypes names {unused[0]!r}, but the fields are {sorted(fields)}.")


def common_length(rows: Batch) -> int:
    (first_name, first), *others = rows.items()
    for name, other in others:
        if len(other) != len(first):
            raise ShapeError(
                f"{first_name} has shape {list(first.shape)} but {name} has shape "
                f"{list(other.shape)}. Their first axes count the same rows, and must match."
            )
    return len(first)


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

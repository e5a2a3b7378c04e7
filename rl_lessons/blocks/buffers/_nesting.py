"""Dict and Tuple observations, stored as one column for each part: `obs['image']`, `obs[0]`."""

from collections.abc import Iterator, Mapping, Sized
from typing import Any, TypeAlias

import numpy as np
from torch import Tensor

from .._nested import each, plain_key
from ..errors import ShapeError

Layout: TypeAlias = "dict[Any, Layout] | tuple[Layout, ...] | None"
"""A field's dicts and tuples, with None in place of each array."""


def layouts_of(
    fields: Mapping[str, Any], *, batched: bool, longer: str | None = None
) -> dict[str, Layout]:
    """Of the fields that are nested. In a batch, the field `longer` has one row more."""
    layouts = {}
    for name, x in fields.items():
        if batched and isinstance(x, tuple) and not _holds_rows(name, fields, longer):
            layouts[name] = _layout(name, x)
            continue
        row = x[0] if batched and isinstance(x, list | tuple) and x else x
        if isinstance(row, Mapping) or (isinstance(row, tuple) and _shape_of_numbers(row) is None):
            layouts[name] = _layout(name, row)
    return layouts


def _layout(name: str, x: Any) -> Layout:
    if not isinstance(x, Mapping | tuple):
        return None
    if not x:
        raise ValueError(f"{name} is an empty {type(x).__name__}: there is nothing to store.")
    if isinstance(x, tuple):
        return tuple(_layout(f"{name}[{i}]", part) for i, part in enumerate(x))
    keys = [plain_key(name, key) for key in x]
    return {key: _layout(f"{name}[{key!r}]", x[key]) for key in keys}


def _shape_of_numbers(x: Any) -> tuple[int, ...] | None:
    """A tuple of Python's own numbers, such as `(x, y)`, is a vector, as a list is."""
    if not isinstance(x, tuple | list):
        return () if isinstance(x, int | float) else None
    shapes = {_shape_of_numbers(item) for item in x} or {()}
    return None if len(shapes) > 1 or (shape := shapes.pop()) is None else (len(x), *shape)


def _holds_rows(name: str, fields: Mapping[str, Any], longer: str | None) -> bool:
    """Whether a tuple holds rows, as `zip(*steps)` gives them, and not a Tuple's parts."""
    x = fields[name]
    if not all(map(_length, x)) or _shape_of_numbers(x) is not None:
        return True
    if len({repr(each(np.shape, item)) for item in x}) > 1:
        return False
    # Alike arrays could be either, so ask another field how many rows there are.
    for other, y in fields.items():
        if not (isinstance(y, tuple) and all(map(_length, y))):
            n = _length(y) - (other == longer) + (name == longer)
            if len(x) == n == _length(x[0]) and not isinstance(x[0], Mapping | tuple):
                raise ShapeError(
                    f"{name} is a tuple of {n} arrays of length {n}, so it could be rows or the "
                    "parts of a Tuple observation. Pass a list, with one entry for each row."
                )
            return len(x) == n
    return True


def _length(x: Any) -> int:
    """Of the first axis, or 0 for a number."""
    if isinstance(x, Mapping):
        return next(map(_length, x.values()), 0)
    if isinstance(x, Tensor | np.ndarray):
        return len(x) if x.ndim else 0
    return len(x) if isinstance(x, Sized) else 0


def parts(name: str, layout: Layout, x: Any, *, batched: bool) -> Iterator[tuple[str, Any]]:
    """Each array of `x` under its column's name. Many rows may also come as a list of rows."""
    if layout is None:
        yield name, x
        return
    keyed = dict(enumerate(layout)) if isinstance(layout, tuple) else layout
    listed = batched and isinstance(x, list | tuple)
    if listed and isinstance(x, tuple) and isinstance(layout, tuple):
        listed = all(isinstance(row, tuple) for row in x) and None in layout
    for row in x if listed else [x]:
        fits = isinstance(row, tuple if isinstance(layout, tuple) else Mapping)
        if not fits or keyed.keys() != set(range(len(row)) if isinstance(row, tuple) else row):
            raise ValueError(
                f"{name} is {_described(row)}, but the first add fixed it as {_described(layout)}. "
                "Pass the same parts every time."
            )
    for key, inner in keyed.items():
        part = [row[key] for row in x] if listed else x[key]
        yield from parts(f"{name}[{key!r}]", inner, part, batched=batched)


def _described(x: Any) -> str:
    if isinstance(x, Mapping):
        return f"a dict with the keys {list(x)}"
    return f"a tuple of {len(x)}" if isinstance(x, tuple) else f"of type {type(x).__name__}"


def joined(name: str, layout: Layout, columns: Mapping[str, Any]) -> Any:
    """The inverse of `parts`."""
    if isinstance(layout, tuple):
        return tuple(joined(f"{name}[{i}]", inner, columns) for i, inner in enumerate(layout))
    if isinstance(layout, dict):
        return {key: joined(f"{name}[{key!r}]", inner, columns) for key, inner in layout.items()}
    return columns[name]

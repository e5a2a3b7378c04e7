"""Observations of Dict and Tuple spaces, which are arrays nested in dicts and tuples."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

Nested: TypeAlias = Any
"""A tensor or an array, or a dict or tuple of more of these."""


def each(function: Callable[..., Any], first: Nested, *others: Nested) -> Nested:
    """`function` of the arrays at each place, in the structure of `first`."""
    if isinstance(first, tuple):
        return tuple(each(function, *parts) for parts in zip(first, *others, strict=True))
    if isinstance(first, Mapping):
        return {key: each(function, x, *(y[key] for y in others)) for key, x in first.items()}
    return function(first, *others)


def leaves(nested: Nested) -> list[Any]:
    found: list[Any] = []
    each(found.append, nested)
    return found


def stacked(stack: Callable[[Any], Any], rows: Any) -> Nested:
    """Rows of one structure as that structure, with `torch.stack` or `np.array` at each place."""
    if isinstance(rows[0], tuple):
        return tuple([stacked(stack, column) for column in zip(*rows, strict=True)])
    if isinstance(rows[0], dict):
        return {key: stacked(stack, [row[key] for row in rows]) for key in rows[0]}
    return stack(rows)


def plain_key(name: str, key: Any) -> Any:
    """An equal key that a checkpoint can hold, as it cannot hold a member of a StrEnum."""
    if isinstance(key, str):
        return str.__str__(key)
    if isinstance(key, numbers.Integral):
        return int(key)
    if isinstance(key, tuple):
        return tuple(plain_key(name, part) for part in key)
    raise TypeError(f"{name} has the key {key!r:.60}. Use strings or integers as keys.")

"""Whether arrays belong to a Gymnasium space. Imported only when used."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from torch import Tensor

from ...blocks.errors import ShapeError

_UNITS = ". Give actions in the environment's own units, and clipped if it clipped them"


def numbers(name: str, given: Any, rows: int | None, shape: tuple[int, ...] = ()) -> np.ndarray:
    """Finite, and shaped `[rows, *shape]`."""
    if isinstance(given, list) and given and isinstance(given[0], Tensor):
        given = [x.numpy(force=True) for x in given]
    try:
        x = given.numpy(force=True) if isinstance(given, Tensor) else np.asarray(given)
    except (ValueError, TypeError):
        raise ShapeError(f"{name} must be an array, with rows of one shape.") from None
    if x.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers, got {given!r:.60}.")
    if x.ndim == 0 or x.shape != (len(x) if rows is None else rows, *shape):
        expected = ", ".join(map(str, ["steps" if rows is None else rows, *shape]))
        raise ShapeError(f"{name} has shape {list(x.shape)}, but must be [{expected}].")
    if x.dtype.kind == "f":
        _require(np.isfinite(x), name, x, "must be finite. Mend that step, or leave it out")
    return x


def flags(name: str, given: Any, rows: int) -> np.ndarray:
    x = numbers(name, given, rows)
    _require((x == 0) | (x == 1), name, x, "must be true or false")
    return x.astype(bool)


def elements(name: str, given: Any, space: Any, rows: int, *, bounded: bool = False) -> Any:
    """`rows` elements of the space, in its own types. A list of dicts or tuples is taken apart.

    A Box's bounds hold only if `bounded`, since many environments observe beyond theirs.
    """
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys: list[Any] = list(
            space.spaces if isinstance(space, spaces.Dict) else range(len(space))
        )
        if isinstance(given, list):
            steps = [_parts(name, step, space, keys) for step in given]
            parts = [[step[i] for step in steps] for i in range(len(keys))]
        else:
            parts = _parts(name, given, space, keys)
        found = {
            key: elements(f"{name}[{key!r}]", part, space[key], rows)
            for key, part in zip(keys, parts, strict=True)
        }
        return found if isinstance(space, spaces.Dict) else tuple(found.values())

    x = numbers(name, given, rows, space.shape)
    low, high = _bounds(space)
    if space.dtype.kind != "f" and x.dtype.kind == "f":
        _require(x % 1 == 0, name, x, f"must be a whole number, to be in {space}")
    if bounded or not isinstance(space, spaces.Box):
        # A bound such as 0.1 is another number in float32, so that much is forgiven.
        slack = 1e-6 * np.abs(x, dtype=np.float64) if space.dtype.kind == "f" else 0
        units = _UNITS if isinstance(space, spaces.Box) else ""
        inside = (low - slack <= x) & (x <= high + slack)
        _require(inside, name, x, f"must be in {space}{units}")
        x = x.clip(low, high)
    with np.errstate(over="ignore", invalid="ignore"):
        cast = x.astype(space.dtype)
    if x.dtype != space.dtype:
        kept = np.isfinite(cast) if space.dtype.kind == "f" else cast == x
        _require(kept, name, x, f"must fit in {space.dtype}")
    return cast


def require_same_spaces(ours: tuple[Any, Any], theirs: tuple[Any, Any]) -> None:
    """Of a data set and an environment. The bounds of observations say nothing that is used."""
    for role, own, other in zip(("observations", "actions"), ours, theirs, strict=True):
        same = _form(own) == _form(other)
        if same and role == "actions":
            same = np.allclose(_bounds(own), _bounds(other), rtol=1e-6, atol=0)
        if not same:
            raise ValueError(
                f"The data's {role} are in {own}, but the environment's are in {other}. Pass the "
                "environment that the data came from, with the wrappers that it had then."
            )


def _form(space: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _form(part) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return [_form(part) for part in space]
    if isinstance(space, spaces.Box):
        return "Box", space.shape, space.dtype.kind == "f"
    return space.shape, np.array(_bounds(space)).tolist()


def _bounds(space: Any) -> tuple[Any, Any]:
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.MultiBinary):
        return 0, 1
    choices = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return space.start, space.start + (choices - 1)


def _parts(name: str, given: Any, space: Any, keys: list[Any]) -> list[Any]:
    if isinstance(space, spaces.Dict):
        if not isinstance(given, Mapping) or {*given} != {*keys}:
            found = list(given) if isinstance(given, Mapping) else type(given).__name__
            raise ValueError(f"{name} must be a dict with the keys {keys}, got {found}.")
    elif not isinstance(given, tuple) or len(given) != len(keys):
        raise ValueError(f"{name} must be a tuple of {len(keys)} parts, got {given!r:.60}.")
    return [given[key] for key in keys]


def _require(fine: np.ndarray, name: str, x: np.ndarray, rule: str) -> None:
    if not fine.all():
        place = np.unravel_index(fine.argmin(), fine.shape)
        raise ValueError(f"{name} is {x[place]} in row {place[0]}, but {rule}.")

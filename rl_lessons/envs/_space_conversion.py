"""A `Space` from Gymnasium's or from a saved one, and back to Gymnasium's."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..blocks._nested import Nested, each, plain_key
from ._compound_spaces import MultiBinary, MultiDiscrete, Parts
from ._images import Image, channel_order
from .spaces import Space

_ARRAYS = "Box, Discrete, MultiDiscrete and MultiBinary"


def kinds(space: Any) -> set[str]:
    """By name, so that gymnasium need not be imported and old gym's spaces work too."""
    return {kind.__name__ for kind in type(space).__mro__}


def stated_channels(env: Any) -> Any:
    return (getattr(env, "metadata", None) or {}).get("channels")


def observation_space_of(space: Any, channels: Any = None, name: str = "") -> Space:
    """`channels` is what the environment states: one order for all, or a dict of them by key."""
    if isinstance(space, Space):
        return space
    if kinds(space) & {"Dict", "Tuple"} and len(space.spaces):

        def part(key: Any) -> Space:
            own = channels.get(key) if isinstance(channels, Mapping) else channels
            return observation_space_of(space.spaces[key], own, f"{name}[{key!r}]")

        if "Dict" in kinds(space):
            keys = [plain_key(f"The observation space{name}", key) for key in space.spaces]
            return Parts({key: part(key) for key in keys})
        return Parts(tuple(map(part, range(len(space.spaces)))))
    if "Box" in kinds(space) and (order := channel_order(space, channels)):
        return Image(low=space.low, high=space.high, channels=order)._typed(space.dtype)
    if found := _array_space(space):
        return found
    empty = "n empty" if kinds(space) & {"Dict", "Tuple"} else ""
    raise ValueError(
        f"The observation space{name} is a{empty} {type(space).__name__}. An observation must have "
        f"a fixed size: {_ARRAYS} are supported, and any Dict or Tuple of them. Encode it as one "
        "of these with gymnasium.wrappers.TransformObservation, or leave the part out with "
        "FilterObservation."
    )


def action_space_of(space: Any) -> Space:
    if found := space if isinstance(space, Space) else _array_space(space):
        return found
    raise ValueError(
        f"The action space is a {type(space).__name__}, and only {_ARRAYS} are supported. Wrap the "
        "environment in gymnasium.wrappers.TransformAction, so that it takes one of these."
    )


def _array_space(space: Any) -> Space | None:
    names, start = kinds(space), getattr(space, "start", 0)
    if "Discrete" in names:
        return Space(int(space.n), start=int(start))._typed(space.dtype)
    if "Box" in names:
        return Space(low=space.low, high=space.high)._typed(space.dtype)
    if "MultiDiscrete" in names:
        return MultiDiscrete(space.nvec, start)._typed(space.dtype)
    return MultiBinary(space.shape) if "MultiBinary" in names else None


def space_from_state(state: Mapping[str, Any], dtype: str | None = None) -> Space:
    arguments = dict(state)
    if (kind := arguments.pop("kind", "Space")) == "Parts":
        saved = arguments["spaces"]
        if isinstance(saved, Mapping):
            return Parts({key: space_from_state(part) for key, part in saved.items()})
        return Parts(tuple(map(space_from_state, saved)))
    classes = {x.__name__: x for x in (Space, Image, MultiDiscrete, MultiBinary)}
    space = classes[kind](**arguments)
    return space._typed(dtype) if dtype else space


def with_types(space: Space, dtypes: Nested) -> Space:
    """A copy in which each part has the type at its place in `dtypes`."""
    if isinstance(space, Parts):
        return Parts(each(with_types, space.spaces, dtypes))
    return copy.copy(space)._typed(dtypes)


def gymnasium_space(space: Space) -> Any:
    from gymnasium import spaces

    if isinstance(space, Parts):
        parts = each(gymnasium_space, space.spaces)
        # As pairs, since Gymnasium would sort the keys of a dict.
        return spaces.Dict(list(parts.items())) if isinstance(parts, dict) else spaces.Tuple(parts)
    if isinstance(space, MultiBinary):
        return spaces.MultiBinary(space.shape[0] if len(space.shape) == 1 else space.shape)
    dtype = space._dtype.type
    if isinstance(space, MultiDiscrete):
        return spaces.MultiDiscrete(space.nvec, dtype, start=space.low.astype(dtype))
    if space.n:
        return spaces.Discrete(space.n, start=space.start)
    low, high = (
        x.astype(dtype) if space._dtype.kind == "f" else space._cast(x)
        for x in (space.low, space.high)
    )
    return spaces.Box(np.asarray(low), np.asarray(high), dtype=dtype)

"""What an agent's settings may be. Each field's annotation is its check, and its parser."""

import math
import numbers
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypeAlias,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np

from ..blocks._inputs import number, option


class Range(NamedTuple):
    low: float
    high: float
    above: bool = False


Fraction: TypeAlias = Annotated[float, Range(0, 1)]
Positive: TypeAlias = Annotated[float, Range(0, 1e308, above=True)]
Limit: TypeAlias = Annotated[float, Range(0, math.inf, above=True)]
Weight: TypeAlias = Annotated[float, Range(0, 1e308)]
Count: TypeAlias = Annotated[int, Range(1, 65_536)]
Steps: TypeAlias = Annotated[int, Range(0, 10**10)]
Capacity: TypeAlias = Annotated[int, Range(1, 10**10)]
Width: TypeAlias = Annotated[int, Range(1, 4096)]
Depth: TypeAlias = Annotated[int, Range(1, 16)]
Length: TypeAlias = Annotated[int, Range(1, 1000)]

_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def _annotations(config: type) -> dict[str, Any]:
    return get_type_hints(config, include_extras=True)


def check_settings(config: Any) -> None:
    """A Config's `__post_init__`. Values become plain Python ones, which can be saved."""
    for name, kind in _annotations(type(config)).items():
        value = getattr(config, name)
        value = value.item() if isinstance(value, np.generic) else value
        if kind is bool:
            if not isinstance(value, bool):
                raise ValueError(f"{name} must be true or false, got {value!r:.60}.")
        elif get_origin(kind) is Literal:
            option(name, value, get_args(kind))
        else:
            value = _in_range(name, value, *get_args(kind))
        object.__setattr__(config, name, value)


def _in_range(name: str, value: Any, kind: type, limits: Range) -> float:
    if kind is float:
        return number(name, value, limits.low, limits.high, above=limits.above)
    whole = isinstance(value, numbers.Real) and not isinstance(value, bool) and value % 1 == 0
    if not whole or not limits.low <= value <= limits.high:
        raise ValueError(
            f"{name} must be an integer from {limits.low:,} to {limits.high:,}, got {value!r:.60}."
        )
    return int(value)


def parse_setting(config: type, name: str, text: str) -> Any:
    """A value typed in a command or a sweep file. What does not parse is left for the check."""
    kind, text = _annotations(config).get(name), text.strip()
    if kind is bool:
        return {**_WORDS, "1": True, "0": False}.get(text.lower(), text)
    for convert in (int, float) if get_origin(kind) is Annotated else ():
        try:
            return convert(text.lower().replace(".inf", "inf"))
        except ValueError:
            continue
    return text

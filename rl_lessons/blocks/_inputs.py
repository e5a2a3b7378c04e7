"""Turn what callers pass into tensors and numbers, or say what is wrong with it."""

import functools
import math
import numbers
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ._devices import readable, widest_float
from .errors import ShapeError

TensorLike: TypeAlias = Tensor | ArrayLike
Seed: TypeAlias = int | np.random.Generator | None


def as_tensor(name: str, x: Any) -> Tensor:
    """Convert without losing digits: Python floats become float64. May share a tensor's memory."""
    if isinstance(x, Tensor):
        return x
    try:
        if _is_nested_with(x, Tensor):
            return torch.stack([as_tensor(name, item) for item in x])
        # A fresh C-ordered copy, because torch cannot wrap read-only or reversed arrays.
        array = np.array(x, order="C")
    except (ValueError, RuntimeError) as error:
        raise ShapeError(f"{name} is ragged: give every row the same shape.") from error
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"{name} must be a tensor, an array or a list of real numbers, got {x!r:.60}."
        )
    return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), copy=False))


def _is_nested_with(x: Any, kind: Any) -> bool:
    return isinstance(x, list | tuple) and any(
        isinstance(item, kind) or _is_nested_with(item, kind) for item in x
    )


def as_floats(**named: Any) -> list[Tensor]:
    """Convert to one floating dtype and one device.

    Tensors and arrays decide both. Numbers and lists follow them, and so do scalars beside
    anything larger, as in torch's own promotion.
    """
    given = list(named.values())
    if _are_alike(given):
        return given
    tensors = {name: as_tensor(name, x) for name, x in named.items()}
    carriers = (Tensor, np.ndarray, np.generic)
    typed = [
        tensors[name]
        for name, x in named.items()
        if tensors[name].is_floating_point()
        and (isinstance(x, carriers) or _is_nested_with(x, carriers))
    ]
    dtypes = [t.dtype for t in typed if t.ndim] or [t.dtype for t in typed]
    dtype = functools.reduce(torch.promote_types, dtypes or [torch.get_default_dtype()])
    devices = {
        name: t.device
        for name, t in tensors.items()
        if t.device.type != "cpu" or (t.ndim and isinstance(named[name], Tensor))
    }
    if len(set(devices.values())) > 1:
        places = ", ".join(f"{name} on {device}" for name, device in devices.items())
        raise ValueError(f"Tensors must be on one device, got {places}. Move them with .to().")
    device = next(iter(devices.values()), None)
    if dtype == torch.float64 and device is not None:
        dtype = widest_float(device)
    return [t.to(dtype).to(device) for t in tensors.values()]


def _are_alike(given: list[Any]) -> bool:
    first = given[0]
    return all(
        isinstance(x, Tensor) and x.dtype is first.dtype and x.device == first.device for x in given
    ) and bool(first.is_floating_point())


def widened(x: Tensor) -> Tensor:
    """At least float32: half precision is for storing, not for summing."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def as_flags(name: str, x: Any) -> Tensor:
    flags = as_tensor(name, x)
    if flags.dtype != torch.bool and readable(flags) and not ((flags == 0) | (flags == 1)).all():
        raise ValueError(f"{name} must hold only booleans, or 0 and 1.")
    return flags.bool()


def same_shape(**named: Tensor) -> None:
    (first_name, first), *others = named.items()
    for name, other in others:
        if other.shape != first.shape:
            raise ShapeError(
                f"{first_name} has shape {list(first.shape)} but {name} has shape "
                f"{list(other.shape)}. They must match exactly: reshape or squeeze one of them."
            )


def broadcast_to_one(**named: Tensor) -> list[Tensor]:
    """Broadcast, but never to a shape that none of them has, as [B] and [B, 1] would."""
    shapes = [t.shape for t in named.values()]
    if shapes.count(shapes[0]) == len(shapes):
        return list(named.values())
    try:
        tensors = list(torch.broadcast_tensors(*named.values()))
    except RuntimeError:
        tensors = []
    if not tensors or tensors[0].shape not in shapes:
        listed = ", ".join(f"{name} has shape {list(t.shape)}" for name, t in named.items())
        raise ShapeError(
            f"{listed}. They may broadcast only up to the shape of one of them: "
            "reshape or expand the odd one out."
        )
    return tensors


def number(name: str, x: Any, low: float = 0.0, high: float = 1.0, *, above: bool = False) -> float:
    """A real number in [low, high], or in (low, high] with `above`."""
    if type(x) is float and low < x <= high:
        return x
    if isinstance(x, Tensor | np.ndarray) and x.ndim == 0:
        x = x.item()
    if not isinstance(x, numbers.Real) or not low <= float(x) <= high or (above and x == low):
        allowed = f"in {'(' if above else '['}{low:g}, {high:g}]"
        if high > 1e300:
            allowed = f"{'above' if above else 'of at least'} {low:g}"
        kind = "finite number" if 1e300 < high < math.inf else "number"
        raise ValueError(f"{name} must be a {kind} {allowed}, got {x!r:.60}.")
    return float(x)


def count(name: str, x: Any, least: int = 1) -> int:
    if type(x) is int and x >= least:
        return x
    if isinstance(x, bool) or not isinstance(x, numbers.Integral) or int(x) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, got {x!r:.60}.")
    return int(x)


def option(name: str, x: Any, allowed: Collection[Any]) -> None:
    if x not in list(allowed):
        choices = ", ".join(map(repr, allowed))
        raise ValueError(f"{name} must be one of {choices}, got {x!r:.60}.")


def in_unit_interval(name: str, x: Tensor) -> None:
    least, most = extremes(x)
    if not (least >= 0 and most <= 1):
        raise ValueError(f"{name} must be in [0, 1], got {most if least >= 0 else least:g}.")


def positive(name: str, x: Tensor) -> None:
    least, most = extremes(x)
    if not (least > 0 and most < math.inf):
        raise ValueError(
            f"{name} must be finite and above 0, got {most if least > 0 else least:g}."
        )


def extremes(x: Tensor) -> tuple[float, float]:
    """The least and the greatest value, or NaN. With none to read, inf and -inf, which any range
    check passes."""
    if not (x.numel() and readable(x)):
        return math.inf, -math.inf
    least, most = x.detach().aminmax()
    return least.item(), most.item()


def generator(seed: Seed) -> np.random.Generator:
    """A private generator. None takes fresh entropy, never the global state."""
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(count("seed", seed, least=0))

"""Moving a target network toward the network that learns."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from ._devices import moved
from ._fast import targets as _fast
from ._fast.shortcuts import shortcut
from ._inputs import number, same_shape

__all__ = ["hard_update", "soft_update"]

Weights: TypeAlias = nn.Module | Tensor | Iterable[nn.Module | Tensor] | Mapping[str, Tensor]


@shortcut(_fast.soft_update)  # the same steps, with the tensors paired more quickly
def soft_update(*, target: Weights, source: Weights, tau: float) -> None:
    """target = (1 - tau) * target + tau * source, in place.

    Buffers, such as BatchNorm's statistics, are copied. If the two do not match, nothing changes.
    A target in half precision, where a small tau would round to no step at all, is refused.
    """
    tau = number("tau", tau)
    with torch.no_grad():
        for old, new, blend in _pairs(target, source, tau):
            if not blend or tau == 1:
                old.copy_(new)
            elif tau > 0:
                old.lerp_(new, tau)


def hard_update(*, target: Weights, source: Weights) -> None:
    """Copy the values of `source` into `target`. They share no memory afterwards."""
    soft_update(target=target, source=source, tau=1.0)


def _pairs(target: Weights, source: Weights, tau: float) -> list[tuple[Tensor, Tensor, bool]]:
    """Each target tensor once, its source in its type, and whether it is blended or copied."""
    olds, news = ({name: rest for name, *rest in _walk(x, "")} for x in (target, source))
    if olds.keys() != news.keys():
        name = min(olds.keys() ^ news.keys())
        raise ValueError(
            f"target and source do not match: only {'target' if name in olds else 'source'} has "
            f"{name or 'a bare tensor'}. Make the target with copy.deepcopy(source)."
        )
    if not olds and not isinstance(target, nn.Module):
        raise ValueError("target and source are empty. A generator can be used only once.")
    pairs: dict[int, tuple[Tensor, Tensor, bool]] = {}
    for name, (old, blend) in olds.items():
        new = news[name][0]
        same_shape(**{f"target{name}": old, f"source{name}": new})
        if pairs.setdefault(id(old), (old, new, blend))[1] is not new:
            raise ValueError(f"target{name} is a tied weight, but source{name} is not. Tie both.")
        # A step below half of the last digit is lost, so a target stops eps / (2 tau) short.
        if blend and old.itemsize < 4 and 0 < tau < 50 * torch.finfo(old.dtype).eps:
            raise ValueError(
                f"target{name} is {old.dtype}, in which steps of tau={tau:g} round to nothing "
                "before it is within 1% of its source. Keep the target in float32: target.float()."
            )
    return [(old, moved(new, old.device, old.dtype), blend) for old, new, blend in pairs.values()]


def _walk(x: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(x, Tensor):
        yield path, x, x.is_floating_point()
    elif isinstance(x, nn.Module):
        for name, p in x.named_parameters(remove_duplicate=False):
            yield f"{path}.{name}", p, p.is_floating_point()
        for name, buffer in x.named_buffers(remove_duplicate=False):
            yield f"{path}.{name}", buffer, False
    elif isinstance(x, Iterable) and not isinstance(x, str | bytes):
        for key, item in x.items() if isinstance(x, Mapping) else enumerate(x):
            yield from _walk(item, f"{path}[{key!r}]")
    else:
        raise TypeError(f"Expected modules, tensors or lists of them, got {type(x).__name__}.")

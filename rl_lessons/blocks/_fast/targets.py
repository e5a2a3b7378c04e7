"""A Polyak step that pairs the weights of two like modules without building their names."""

from typing import Any

import torch
from torch import Tensor, nn

from .kernels import usable


def soft_update(*, target: Any, source: Any, tau: Any) -> Any:
    if not usable():
        return NotImplemented
    olds: list[Tensor] = []
    news: list[Tensor] = []
    if not (isinstance(tau, float) and 0 < tau < 1 and _matched(target, source, olds, news)):
        return NotImplemented
    if not olds or len({*map(id, olds), *map(id, news)}) < 2 * len(olds):  # tied weights
        return NotImplemented
    with torch.no_grad():
        for old, new in zip(olds, news, strict=True):
            old.lerp_(new, tau)
    return None


def _matched(target: Any, source: Any, olds: list[Tensor], news: list[Tensor]) -> bool:
    """Walks both at once, with none of the names that `named_parameters` spends its time on."""
    if not (isinstance(target, nn.Module) and isinstance(source, nn.Module)):
        return False
    weights, parts = source._parameters, source._modules
    if target._buffers or source._buffers or type(weights) is not dict:
        return False
    if target._parameters.keys() != weights.keys() or target._modules.keys() != parts.keys():
        return False
    for name, old in target._parameters.items():
        if (new := weights[name]) is None or old is None:
            if new is not old:
                return False
            continue
        alike = old.shape == new.shape and old.dtype is new.dtype and old.device == new.device
        if not (alike and old.is_floating_point() and old.itemsize >= 4):
            return False
        olds.append(old)
        news.append(new)
    return all(_matched(part, parts[name], olds, news) for name, part in target._modules.items())

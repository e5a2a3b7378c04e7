"""Shifting and scaling rewards, returns and advantages."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from ._inputs import TensorLike, as_flags, as_floats, same_shape, widened
from .errors import ShapeError

__all__ = ["center_rewards", "standardize"]


def standardize(x: TensorLike, dim: int | tuple[int, ...] | None = None) -> Tensor:
    """(x - mean) / population std, over `dim` or over everything. Constant input gives 0.

    There is no epsilon, so tiny advantages come out with std 1 like any others.
    """
    (given,) = as_floats(x=x)
    dims = tuple(range(given.ndim)) if dim is None else dim if isinstance(dim, tuple) else (dim,)
    if not all(-given.ndim <= d < given.ndim for d in dims):
        raise ShapeError(f"x has shape {list(given.shape)}, which has no dim {dim}.")
    if given.numel() == 0:
        return given.clone()
    # Map onto [-1, 1] first. That changes neither the result nor its gradient, but squares can
    # no longer overflow, and a constant becomes exactly 0 instead of rounding noise.
    y = widened(given)
    top, bottom = y.detach().amax(dims, keepdim=True), y.detach().amin(dims, keepdim=True)
    constant = top == bottom
    y = (y - (top / 2 + bottom / 2)) / torch.where(constant, 1, top / 2 - bottom / 2)
    y = y - y.mean(dims, keepdim=True)
    std = torch.where(constant, 1, y.square().mean(dims, keepdim=True)).sqrt()
    return torch.where(constant, 0, y / std).to(given.dtype)


def center_rewards(batch: Mapping[str, Any]) -> dict[str, Any]:
    """A new batch whose "reward" has mean 0. The other fields are passed through.

    With a "mask", as `sample_episodes` gives, padding is left out of the mean and stays 0.
    """
    if "reward" not in batch:
        raise ValueError(f"The batch needs a 'reward' field, but has only {list(batch)}.")
    (reward,) = as_floats(reward=batch["reward"])
    mask = torch.ones_like(reward, dtype=torch.bool)
    if "mask" in batch:
        mask = as_flags("mask", batch["mask"]).to(reward.device)
        if reward.shape[: mask.ndim] != mask.shape:
            same_shape(reward=reward, mask=mask)
        mask = mask.reshape(mask.shape + (1,) * (reward.ndim - mask.ndim)).expand_as(reward)
    wide = widened(reward)
    mean = torch.where(mask, wide, 0).sum() / mask.sum().clamp(min=1)
    return {**batch, "reward": torch.where(mask, wide - mean, 0).to(reward.dtype)}

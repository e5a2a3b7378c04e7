"""Running statistics of observations and of returns."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from ._devices import readable
from ._fast import moments as _fast
from ._fast.shortcuts import shortcut
from ._inputs import TensorLike, as_flags, as_floats, as_tensor, count, number, same_shape
from .errors import ShapeError

__all__ = ["RewardForwardFilter", "RunningMeanStd"]


class _Statistics(nn.Module):
    """A module whose buffers follow their parent to a device but stay float64."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        def keep_precision(buffer: Tensor) -> Tensor:
            device = fn(buffer.new_empty(0, dtype=torch.float32)).device
            if device.type == "mps":  # which has no float64
                return buffer
            moved = fn(buffer)
            return moved if moved.dtype == torch.float64 else buffer.to(device)

        return super()._apply(keep_precision, recurse)


def _finite_float64(name: str, x: TensorLike, device: torch.device) -> Tensor:
    converted = as_tensor(name, x).detach().to(device).double()
    if readable(converted) and not converted.isfinite().all():
        raise ValueError(
            f"{name} holds NaN or inf, which would spoil the statistics for good. "
            "Nothing was changed: find where that value came from, or drop its row."
        )
    return converted


class RunningMeanStd(_Statistics):
    """The mean and population variance of all rows seen so far, in float64.

    It starts at mean 0 and variance 1 with a count of 0, so the start carries no weight.
    """

    mean: Tensor
    var: Tensor
    count: Tensor
    _merges_as_usual = True  # False where a subclass replaces `_update_from_moments`

    def __init__(self, shape: int | Sequence[int] = ()) -> None:
        super().__init__()
        sizes = [count("shape", n) for n in (shape if isinstance(shape, Sequence) else [shape])]
        self.register_buffer("mean", torch.zeros(sizes, dtype=torch.float64))
        self.register_buffer("var", torch.ones(sizes, dtype=torch.float64))
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))

    @shortcut(_fast.update)  # on a CPU, this and the merge are one compiled loop
    def update(self, batch: TensorLike) -> None:
        """Take in `[N, *shape]` rows. An empty batch changes nothing."""
        rows = _finite_float64("batch", batch, self.mean.device)
        if rows.ndim == 0 or rows.shape[1:] != self.mean.shape:
            raise ShapeError(
                f"batch has shape {list(rows.shape)}, but statistics of shape "
                f"{list(self.mean.shape)} need one more axis in front. For one row, pass x[None]."
            )
        if len(rows):
            mean = rows.mean(0)
            self._update_from_moments(mean, (rows - mean).square().mean(0), len(rows))

    def merge(self, other: "RunningMeanStd") -> None:
        """Take in all that `other` has seen, as if its rows had been passed to `update`."""
        if not isinstance(other, RunningMeanStd):
            raise TypeError("merge takes another RunningMeanStd. For rows of data, use update.")
        same_shape(self=self.mean, other=other.mean)
        if other.count > 0:
            self._update_from_moments(
                other.mean.to(self.mean), other.var.to(self.var), other.count.item()
            )

    def _update_from_moments(self, mean: Tensor, var: Tensor, n: float) -> None:
        total = self.count + n
        old, new = self.count / total, n / total
        delta = mean - self.mean
        merged_var = old * self.var + new * var + (old * delta) * (new * delta)
        if readable(merged_var) and not merged_var.isfinite().all():
            raise ValueError("The variance overflows float64. Scale the data down first.")
        self.mean.add_(new * delta)
        self.var.copy_(merged_var)
        self.count.copy_(total)

    def normalize(self, x: TensorLike, clip: float | None = None) -> Tensor:
        """(x - mean) / sqrt(var + 1e-8), within [-clip, clip]. `x` is `[..., *shape]`."""
        (like,) = as_floats(x=x)
        if (
            like.ndim < self.mean.ndim
            or like.shape[like.ndim - self.mean.ndim :] != self.mean.shape
        ):
            raise ShapeError(
                f"x has shape {list(like.shape)}, but must end in the statistics' shape, "
                f"{list(self.mean.shape)}."
            )
        limit = math.inf if clip is None else number("clip", clip, high=math.inf, above=True)
        exact = as_tensor("x", x).to(self.mean.device).double()
        z = (exact - self.mean) / torch.sqrt(self.var + 1e-8)
        return z.clamp(-limit, limit).to(like.dtype).to(like.device)

    def forward(self, x: TensorLike, clip: float | None = None) -> Tensor:
        """`normalize`, so that this can be a network's first layer. It never updates."""
        return self.normalize(x, clip)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        # torch loads what fits and then complains, which would pair a new count with an old mean.
        for name, own in self.named_buffers():
            if isinstance(saved := state_dict.get(prefix + name), Tensor):
                same_shape(**{f"the saved {prefix}{name}": saved, "this module's": own})
        super()._load_from_state_dict(state_dict, prefix, *rest)


class RewardForwardFilter(_Statistics):
    """R[t] = gamma * R[t - 1] + r[t], one sum an environment.

    It looks backward, so it is no return, but it has a return's size and is known at once.
    """

    running: Tensor

    def __init__(self, gamma: float) -> None:
        super().__init__()
        self.gamma = number("gamma", gamma)
        # Empty until the first step shows how many environments there are.
        self.register_buffer("running", torch.zeros(0, dtype=torch.float64))

    def update(self, rewards: TensorLike, done: TensorLike | None = None) -> Tensor:
        """This step's running sum. Where `done`, the next step starts from 0."""
        (like,) = as_floats(rewards=rewards)
        total = _finite_float64("rewards", rewards, self.running.device)
        if self.running.numel():
            same_shape(rewards=total, **{"the earlier rewards": self.running})
            total = total + self.gamma * self.running
        ended = torch.zeros_like(total).bool() if done is None else as_flags("done", done)
        same_shape(rewards=total, done=ended)
        self.running = torch.where(ended.to(total.device), 0, total)
        return total.to(like.dtype, copy=True).to(like.device)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        saved = state_dict.get(prefix + "running")
        if isinstance(saved, Tensor):
            self.running = self.running.new_zeros(saved.shape)
        super()._load_from_state_dict(state_dict, prefix, *rest)

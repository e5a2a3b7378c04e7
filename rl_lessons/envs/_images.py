"""Which Boxes are images, and where their channels are."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .spaces import Space

_SHORTEST_SIDE = 8  # anything smaller is a board or a table, which an MLP reads well


class Image(Space):
    """A Box of bytes or flags: `[height, width]`, or with channels "first" or "last" of three
    axes, or a stack of those. With "unknown" it can be stored, but not convolved."""

    def __init__(self, *, low: np.ndarray, high: np.ndarray, channels: str) -> None:
        super().__init__(low=low, high=high)
        self.channels, self._dtype = channels, np.dtype(np.uint8)
        self._moved = channels == "last" and len(self.shape) > 2
        self._axes_first = tuple(self._channels_first(torch.from_numpy(self.low)).shape)
        *stack, height, width = self._axes_first
        self.planes = math.prod(stack), height, width
        """Channels, height and width. A stack's frames count as channels."""
        self._images, self._floats = [self], 0

    def _channels_first(self, x: Tensor) -> Tensor:
        return x.movedim(-1, -3) if self._moved else x

    def _features(self, x: Tensor) -> Tensor:
        return self._channels_first(x).to(torch.uint8).flatten(-len(self.shape))

    def _raw(self, features: Tensor) -> Tensor:
        x = features.unflatten(-1, self._axes_first)
        x = x.movedim(-3, -1) if self._moved else x
        return x.bool() if self._dtype.kind == "b" else x

    def _check_values(self, name: str, x: Tensor) -> None:
        if x.dtype not in (torch.uint8, torch.bool) and not (x.to(torch.uint8) == x.double()).all():
            raise ValueError(
                f"{name} is an image, and must hold whole numbers from {self.low.min():.0f} to "
                f"{self.high.max():.0f}, as the environment gives it. The network scales it."
            )

    def _state(self) -> dict[str, Any]:
        bounds = {"low": self.low.astype(np.uint8), "high": self.high.astype(np.uint8)}
        return {"kind": "Image", **bounds, "channels": self.channels}

    def flat(self) -> Space:
        """The same Box as numbers for an MLP."""
        return Space(low=self.low, high=self.high)._typed(self._dtype)

    def channel_bounds(self) -> tuple[Tensor, Tensor]:
        """The least and the greatest value in each channel, `[channels]`."""
        low, high = (
            self._features(torch.from_numpy(x)).view(self.planes[0], -1)
            for x in (self.low, self.high)
        )
        return low.amin(1), high.amax(1)

    def require_order(self) -> None:
        if self.channels == "unknown":
            raise ValueError(
                f"An image of shape {list(self.shape)} could have its channels first or last. Say "
                "which in the environment's metadata: env.metadata = env.metadata | "
                '{"channels": "last"} for [height, width, channels], or "first" for [channels, '
                "height, width]. If it is no image, wrap the environment in "
                "gymnasium.wrappers.FlattenObservation."
            )


def channel_order(box: Any, stated: Any) -> str | None:
    """Where a Gymnasium Box has its channels, or None if it is not an image."""
    if stated not in (None, "first", "last"):
        raise ValueError(f'metadata["channels"] must be "first" or "last", got {stated!r:.60}.')
    if box.dtype not in (np.uint8, np.bool_) or not 2 <= len(box.shape) <= 4 or 0 in box.shape:
        return None
    if stated:
        return stated
    if len(box.shape) == 2:  # a board's numbers are codes for its pieces, and seldom reach 255
        grey = min(box.shape) >= _SHORTEST_SIDE and int(box.high.max()) in (1, 255)
        return "first" if grey else None
    a, b, c = box.shape[-3:]
    if b < _SHORTEST_SIDE or max(a, c) < _SHORTEST_SIDE:
        return None
    if _are_channels(a, b, c):
        return "first"
    return "last" if _are_channels(c, a, b) else "unknown"


def _are_channels(n: int, height: int, width: int) -> bool:
    return n < _SHORTEST_SIDE or n < height == width or 2 * n <= min(height, width)

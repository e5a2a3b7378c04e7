"""Which of a buffer's fields are images, and how they are cut into planes."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from .._devices import upload
from ._frames import Frames

_SHORTEST_SIDE = 8
_AT_ONCE = 256  # images, so that rearranging them needs little memory


def _planes(shape: Sequence[int], dtype: torch.dtype) -> tuple[int, int, int] | None:
    """An image's shape as (channels before, pixels, channels after), or None if it is no image.

    Height and width are taken to be the largest square pair of axes, or else the largest pair.
    A wrong guess costs memory and nothing else.
    """
    pairs = [i for i in range(len(shape) - 1) if min(shape[i : i + 2]) >= _SHORTEST_SIDE]
    if not pairs or 0 in shape:
        return None
    i = max(pairs, key=lambda i: (shape[i] == shape[i + 1], shape[i] * shape[i + 1]))
    if dtype.itemsize > 1 and len(shape) == 2 and shape[0] != shape[1]:
        return None  # more likely a vector for each of several environments
    return math.prod(shape[:i]), shape[i] * shape[i + 1], math.prod(shape[i + 2 :])


class Images:
    """The frames of all the fields that have one shape and type, such as obs and next_obs."""

    def __init__(self, shape: Sequence[int], dtype: torch.dtype, capacity: int | None) -> None:
        planes = _planes(shape, dtype)
        assert planes is not None
        self.names: list[str] = []
        self.shape, self.dtype = tuple(shape), dtype
        self._before, self._pixels, self._after = planes
        count, size = self._before * self._after, self._pixels * dtype.itemsize
        self.frames = Frames([(count, size)], count * size)
        self.frames.reserve(capacity or 0)

    @classmethod
    def among(cls, rows: Mapping[str, Tensor], capacity: int | None) -> list[Self]:
        found = {}
        for name, x in rows.items():
            if _planes(*(kind := (x.shape[1:], x.dtype))):
                if kind not in found:
                    found[kind] = cls(*kind, capacity)
                found[kind].names.append(name)
        return list(found.values())

    def add(self, images: Tensor, kept: np.ndarray | None = None) -> np.ndarray:
        """An id for each of `[N, *shape]` images. Those that are not `kept` get 0."""
        ids = np.zeros(len(images), np.int32)
        kept = np.arange(len(images)) if kept is None else np.sort(kept)
        for start in range(0, len(kept), _AT_ONCE):
            some = kept[start : start + _AT_ONCE]
            planes = images[upload(some, images.device)].cpu()
            planes = planes.reshape(len(some), self._before, self._pixels, self._after).mT
            rows = planes.reshape(-1).view(torch.uint8).view(len(some), -1)
            ids[some] = self.frames.add(rows.numpy())
        return ids

    def get(self, ids: np.ndarray) -> Tensor:
        images = self.frames.get(ids)
        if self._after > 1:
            planes = images.view(f"u{self.dtype.itemsize}").reshape(-1, self._after, self._pixels)
            # numpy interleaves them three times as fast as torch does.
            images = np.stack(list(planes.swapaxes(0, 1)), -1).view(np.uint8)
        return torch.from_numpy(images).view(self.dtype).view(*ids.shape, *self.shape)

"""Uniform replay, from one buffer or mixed from two."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch

from .._devices import moved
from .._inputs import Seed, TensorLike, as_floats, count, generator, number, same_shape
from .._nested import each
from ..errors import NotEnoughData, ShapeError
from ._fields import Batch
from ._rows import RowStore
from ._store import rewound_on_error

__all__ = ["ReplayBuffer", "sample_mixed"]


class ReplayBuffer(RowStore):
    """Up to `capacity` rows (None: no end) with any fields, sampled uniformly.

    When it is full, "fifo" overwrites the oldest row, "random" overwrites any row, and
    "reservoir" keeps every row ever added with equal probability. Rows are copied in and out.
    Floats are stored as torch's default dtype and other types as they come, unless `dtypes` says.
    A field may be a dict or a tuple of arrays. A frame that several images share is stored once.
    """

    _kind = "ReplayBuffer"

    def __init__(
        self,
        capacity: int | None,
        *,
        eviction: str = "fifo",
        device: str | torch.device = "cpu",
        seed: Seed = None,
        dtypes: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(capacity, eviction, device, seed, dtypes)

    def add(self, /, **fields: Any) -> None:
        """Store one row. The first add fixes the fields' names, shapes and types."""
        if not self._wrote_quickly(fields):
            self._write(fields, batched=False)

    def extend(self, /, **fields: Any) -> None:
        """Store `[N, ...]` rows, exactly as N calls of `add` would."""
        self._write(fields, batched=True)

    def sample(
        self, batch_size: int, *, replace: bool = True, fields: Iterable[str] | None = None
    ) -> Batch:
        """`[batch_size, ...]` copies of every field, or of those named in `fields`."""
        batch_size = count("batch_size", batch_size)
        self._require_items()
        names = self._fields.select(fields)
        # `_gather` copies the rows at these slots. On a CPU, it is a compiled loop.
        if replace:
            return self._gather(self._rng.integers(len(self), size=batch_size), names)
        if batch_size > len(self):
            raise NotEnoughData(
                f"Cannot draw {batch_size} different rows from {len(self)}. "
                "Add more, or pass replace=True."
            )
        return self._gather(self._rng.choice(len(self), batch_size, replace=False), names)


def sample_mixed(
    first: ReplayBuffer,
    second: ReplayBuffer,
    batch_size: int,
    *,
    p: float = 0.8,
    relabel: Callable[[Batch], TensorLike] | None = None,
    seed: Seed = None,
) -> Batch:
    """floor(p * batch_size + .5) rows from `first` and the rest from `second`, shuffled.

    All come from `first` while `second` holds less than its share. `relabel(batch)` replaces the
    reward on every row of the result, never in the buffers. `seed` drives both draws and leaves
    the buffers' own generators alone; without it they are used.
    """
    if not (isinstance(first, ReplayBuffer) and isinstance(second, ReplayBuffer)):
        raise TypeError("sample_mixed draws uniformly, so it takes two ReplayBuffers.")
    batch_size = count("batch_size", batch_size)
    rest = batch_size - math.floor(number("p", p) * batch_size + 0.5)
    if len(second) < rest:
        rest = 0
    _check_alike(first, second)
    rngs = [first._rng, second._rng] if seed is None else [generator(seed)] * 2
    with rewound_on_error(*rngs):
        parts = []
        for buffer, rng, n in zip((first, second), rngs, (batch_size - rest, rest), strict=True):
            if n:
                buffer._require_items()
                parts.append(
                    buffer._gather(rng.integers(len(buffer), size=n), buffer._fields.names)
                )
        order = rngs[0].permutation(batch_size)
        batch = each(lambda *xs: torch.cat([x.to(first.device) for x in xs])[order], *parts)
        if relabel is not None:
            (reward,) = as_floats(relabel=relabel(dict(batch)))
            expected = batch.get("reward", torch.empty(batch_size))
            same_shape(reward=expected, **{"relabel's result": reward})
            dtype = expected.dtype if expected.is_floating_point() else reward.dtype
            batch["reward"] = moved(reward, first.device, dtype)
    return batch


def _check_alike(first: ReplayBuffer, second: ReplayBuffer) -> None:
    ours, theirs = first._fields.shapes, second._fields.shapes
    if not ours or not theirs:
        return
    if ours.keys() != theirs.keys() or first._fields.layouts != second._fields.layouts:
        raise ValueError(
            f"first has the fields {sorted(ours)} but second has {sorted(theirs)}. "
            "Store the same fields in both."
        )
    for name in ours:
        if ours[name] != theirs[name]:
            raise ShapeError(
                f"A row of {name} has shape {list(ours[name])} in first but "
                f"{list(theirs[name])} in second. Store the same shape in both."
            )

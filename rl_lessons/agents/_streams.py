"""Random numbers with a generator for each seed, so that no seed's depend on its company."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..blocks._devices import upload

Drawing = Callable[[np.random.Generator], Any]
_SUPPLIER: ContextVar[Any] = ContextVar("supplier", default=None)


class Streams:
    """Every draw is `[seeds, *shape]`. It is made on the CPU, so it is the same on any device."""

    def __init__(self, seeds: Sequence[int], device: torch.device, purpose: int = 0) -> None:
        self.device = device
        self._rngs = [
            np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[purpose]))
            for seed in seeds
        ]

    def __len__(self) -> int:
        return len(self._rngs)

    def array(self, draw: Drawing) -> np.ndarray:
        return np.array([draw(rng) for rng in self._rngs])

    def tensor(self, draw: Drawing) -> Tensor:
        return (_SUPPLIER.get() or Streams._fresh)(self, draw)

    def _fresh(self, draw: Drawing) -> Tensor:
        drawn = self.array(draw)
        dtype = torch.get_default_dtype() if drawn.dtype.kind == "f" else None
        return upload(drawn, self.device, dtype)

    def uniform(self, *shape: int) -> Tensor:
        """In [0, 1)."""
        return self.tensor(lambda rng: rng.random(shape, dtype=np.float32))

    def normal_like(self, x: Tensor) -> Tensor:
        """Standard normal noise for a `[seeds, ...]` tensor."""
        shape = tuple(x.shape[1:])
        return self.tensor(lambda rng: rng.standard_normal(shape, np.float32))

    def integers(self, n: int, size: int) -> np.ndarray:
        return (self.array(lambda rng: rng.random(size)) * n).astype(np.int64)

    def state_dict(self) -> dict[str, Any]:
        return {"generators": [rng.bit_generator.state for rng in self._rngs]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for rng, saved in zip(self._rngs, state["generators"], strict=True):
            rng.bit_generator.state = saved


class Draw(NamedTuple):
    """A draw that can be made again, into the same memory. A CUDA graph needs that."""

    streams: Streams
    drawing: Drawing
    tensor: Tensor

    def again(self) -> None:
        self.tensor.copy_(self.streams._fresh(self.drawing))


@contextmanager
def _supplied_by(supplier: Callable[[Streams, Drawing], Tensor]) -> Iterator[None]:
    token = _SUPPLIER.set(supplier)
    try:
        yield
    finally:
        _SUPPLIER.reset(token)


@contextmanager
def noting_draws() -> Iterator[list[Draw]]:
    draws: list[Draw] = []

    def note(streams: Streams, drawing: Drawing) -> Tensor:
        draws.append(Draw(streams, drawing, streams._fresh(drawing)))
        return draws[-1].tensor

    with _supplied_by(note):
        yield draws


@contextmanager
def drawn_from(draws: Sequence[Draw]) -> Iterator[None]:
    """Inside, nothing is drawn: these tensors are handed out in order."""
    left = iter(draws)
    with _supplied_by(lambda streams, drawing: next(left).tensor):
        yield

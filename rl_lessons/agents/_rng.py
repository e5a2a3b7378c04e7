"""Random numbers with a generator for each seed, so that no seed depends on the others."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..blocks._devices import upload

Sampler = Callable[[np.random.Generator], Any]
_SUPPLIER: ContextVar[Any] = ContextVar("supplier", default=None)


class BatchedRng:
    """Every draw is `[seeds, *shape]`. It is made on the CPU, so it is the same on any device."""

    def __init__(self, seeds: Sequence[int], device: torch.device, stream: int = 0) -> None:
        self.device = device
        self._generators = [
            np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[stream]))
            for seed in seeds
        ]

    def __len__(self) -> int:
        return len(self._generators)

    def array(self, sampler: Sampler) -> np.ndarray:
        return np.array([sampler(rng) for rng in self._generators])

    def tensor(self, sampler: Sampler) -> Tensor:
        return (_SUPPLIER.get() or BatchedRng._sample)(self, sampler)

    def _sample(self, sampler: Sampler) -> Tensor:
        drawn = self.array(sampler)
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
        return {"generators": [rng.bit_generator.state for rng in self._generators]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for rng, saved in zip(self._generators, state["generators"], strict=True):
            rng.bit_generator.state = saved


class Draw(NamedTuple):
    """A draw that can be made again, into the same memory. A CUDA graph needs that."""

    rng: BatchedRng
    sampler: Sampler
    tensor: Tensor

    def redraw(self) -> None:
        self.tensor.copy_(self.rng._sample(self.sampler))


@contextmanager
def _supplied_by(supplier: Callable[[BatchedRng, Sampler], Tensor]) -> Iterator[None]:
    token = _SUPPLIER.set(supplier)
    try:
        yield
    finally:
        _SUPPLIER.reset(token)


@contextmanager
def recording_draws() -> Iterator[list[Draw]]:
    draws: list[Draw] = []

    def record(rng: BatchedRng, sampler: Sampler) -> Tensor:
        draws.append(Draw(rng, sampler, rng._sample(sampler)))
        return draws[-1].tensor

    with _supplied_by(record):
        yield draws


@contextmanager
def replaying_draws(draws: Sequence[Draw]) -> Iterator[None]:
    """Inside, nothing is drawn: these tensors are handed out in order."""
    remaining = iter(draws)
    with _supplied_by(lambda rng, sampler: next(remaining).tensor):
        yield

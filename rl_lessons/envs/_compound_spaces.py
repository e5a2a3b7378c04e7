"""Spaces that are made of others: MultiDiscrete, MultiBinary, Dict and Tuple."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import pad

from ..blocks._nested import Nested, each, leaves
from .spaces import Space

_IMPOSSIBLE = -1e30  # a logit. With -inf, the entropy's p log p would be NaN


class MultiDiscrete(Space):
    """Several choices at once: each is an integer from `start` to `start + nvec - 1`."""

    def __init__(self, nvec: ArrayLike, start: ArrayLike = 0) -> None:
        self.nvec = np.array(nvec, dtype=np.int64)
        super().__init__(low=start, high=np.add(start, self.nvec) - 1)
        self._dtype, self._discrete, counts = np.dtype(np.int64), True, self.nvec.ravel()
        self.size = self._floats = int(counts.sum())
        self._first = counts.cumsum() - counts  # of each choice's features
        self._tables: dict[torch.device, list[Tensor]] = {}

    def __repr__(self) -> str:
        return f"MultiDiscrete({self.nvec.tolist()})"

    def _state(self) -> dict[str, Any]:
        return {"kind": "MultiDiscrete", "nvec": self.nvec, "start": self.low.astype(np.int64)}

    def _columns(self) -> np.ndarray:
        """`[choices, most options]`: which output is each option's logit. -1 is for no option."""
        options = np.arange(self.nvec.max())
        return np.where(options < self.nvec.reshape(-1, 1), self._first[:, None] + options, -1)

    def _on(self, device: torch.device) -> list[Tensor]:
        if device not in self._tables:
            tables = self.low.astype(np.int64).ravel(), self._first, self._columns()
            self._tables[device] = [torch.tensor(x, device=device) for x in tables]
        return self._tables[device]

    def _logits(self, outputs: Tensor) -> Tensor:
        """A network's `[..., size]` as `[..., choices, most options]`."""
        return pad(outputs, (0, 1), value=_IMPOSSIBLE)[..., self._on(outputs.device)[2]]

    def _from_indices(self, indices: Tensor) -> Tensor:
        """`[..., choices]`, each counted from 0, as `[..., *shape]` elements."""
        return (indices + self._on(indices.device)[0]).reshape(*indices.shape[:-1], *self.shape)

    def _features(self, x: Tensor) -> Tensor:
        start, first, _ = self._on(x.device)
        x = self._clip(x.long()).reshape(*self._leading(x), len(start))
        ones = x - start + first
        return torch.zeros((*x.shape[:-1], self.size), device=x.device).scatter_(-1, ones, 1)

    def _raw(self, features: Tensor) -> Tensor:
        return self._from_indices(self._logits(features).argmax(-1))


class MultiBinary(MultiDiscrete):
    """Flags. Each is one feature, and as an action has one logit."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(np.full(shape, 2))
        self._dtype = np.dtype(np.int8)
        self.size = self._floats = math.prod(self.shape)

    def __repr__(self) -> str:
        return f"MultiBinary{list(self.shape)}"

    def _state(self) -> dict[str, Any]:
        return {"kind": "MultiBinary", "shape": self.shape}

    def _logits(self, outputs: Tensor) -> Tensor:
        return torch.stack([torch.zeros_like(outputs), outputs], -1)

    _features, _raw = Space._features, Space._raw


class Parts(Space):
    """A Dict or a Tuple, whose `spaces` are a dict or a tuple. It has no shape and no bounds."""

    def __init__(self, spaces: dict[Any, Space] | tuple[Space, ...]) -> None:
        self.spaces, self.n, self._discrete = spaces, None, False
        self._keys = list(spaces if isinstance(spaces, dict) else range(len(spaces)))
        every = leaves(self._each(lambda leaf, _: leaf))
        self._images = [image for leaf in every for image in leaf._images]
        self._vectors = [leaf for leaf in every if not leaf._images]
        self.size = sum(leaf.size for leaf in every)
        self._floats = sum(leaf.size for leaf in self._vectors)

    def __repr__(self) -> str:
        if isinstance(self.spaces, tuple):
            return f"Tuple({', '.join(map(repr, self.spaces))})"
        return f"Dict({', '.join(sorted(f'{k!r}: {x}' for k, x in self.spaces.items()))})"

    def _state(self) -> dict[str, Any]:
        return {"kind": "Parts", "spaces": each(lambda part: part._state(), self.spaces)}

    def _each(self, function: Callable[..., Any], *values: Nested, name: str = "obs") -> Nested:
        is_dict = isinstance(self.spaces, dict)
        for x in values:
            if is_dict and not (isinstance(x, Mapping) and all(key in x for key in self._keys)):
                got = f"the keys {list(x)}" if isinstance(x, Mapping) else f"a {type(x).__name__}"
                raise ValueError(f"{name} must be a dict with the keys {self._keys}; got {got}.")
            if not is_dict and not (isinstance(x, tuple | list) and len(x) == len(self._keys)):
                raise ValueError(f"{name} must be a tuple of {len(self._keys)}; got {x!r:.60}.")
        results = [
            self.spaces[key]._each(function, *(x[key] for x in values), name=f"{name}[{key!r}]")
            for key in self._keys
        ]
        return dict(zip(self._keys, results, strict=True)) if is_dict else tuple(results)

    def _arrays(self, x: Nested) -> Nested:
        return self._each(lambda leaf, _, own: leaf._arrays(own), x)

    def _leading(self, x: Nested) -> tuple[int, ...]:
        return self.spaces[self._keys[0]]._leading(x[self._keys[0]])

    def _features(self, x: Nested) -> Tensor:
        parts = leaves(self._each(lambda leaf, _, own: leaf._features(own), x))
        images = [part for part in parts if not part.is_floating_point()]
        floats = [part for part in parts if part.is_floating_point()]
        if not images:
            return torch.cat(floats, -1)
        return torch.cat(images + [_as_bytes(part) for part in floats], -1)

    def _vector(self, features: Tensor) -> Tensor:
        if not (self._images and self._floats):
            return super()._vector(features)
        # A copy, since a float cannot begin at just any byte.
        tail = features[..., -4 * self._floats :].clone(memory_format=torch.contiguous_format)
        return tail.view(torch.float32)

    def _map_vector(self, function: Callable[[Tensor], Tensor], features: Tensor) -> Tensor:
        if not (self._images and self._floats):
            return super()._map_vector(function, features)
        vector = _as_bytes(function(self._vector(features)))
        return torch.cat([features[..., : -4 * self._floats], vector], -1)

    def _raw(self, features: Tensor) -> Nested:
        images = iter(self._image_bytes(features))
        vectors = iter(self._vector(features).split([x.size for x in self._vectors] or [0], -1))
        return self._each(lambda leaf, _: leaf._raw(next(images if leaf._images else vectors)))


def _as_bytes(floats: Tensor) -> Tensor:
    return floats.float().clone(memory_format=torch.contiguous_format).view(torch.uint8)

"""Prioritized experience replay."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch

from .._devices import upload
from .._fast import sum_tree as _fast
from .._fast.shortcuts import shortcut
from .._fast.sum_tree import LARGEST_WEIGHT
from .._inputs import Seed, TensorLike, as_tensor, count, number, same_shape
from ..errors import NotEnoughData
from ._fields import Batch
from ._rows import RowStore, last_of_each
from ._sum_tree import SumTree

__all__ = ["PrioritizedBuffer"]


class PrioritizedBuffer(RowStore):
    """First in, first out, with P(i) proportional to priority ** alpha. Priority 0 is never drawn.

    A new row gets the highest priority seen so far (at first 1), so that it is soon replayed.
    """

    _kind = "PrioritizedBuffer"
    _reserved = ("index", "weight")

    def __init__(
        self,
        capacity: int | None,
        *,
        alpha: float = 0.6,
        device: str | torch.device = "cpu",
        seed: Seed = None,
        dtypes: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(capacity, "fifo", device, seed, dtypes)
        self.alpha = number("alpha", alpha, high=sys.float_info.max)
        self._tree = SumTree()
        self._highest = 1.0  # already raised to alpha, as the tree's leaves are

    def add(self, /, **fields: Any) -> None:
        """Store one row. The first add fixes the fields' names, shapes and types."""
        self._give_max_priority(self._write(fields, batched=False))

    def extend(self, /, **fields: Any) -> None:
        """Store `[N, ...]` rows, exactly as N calls of `add` would."""
        self._give_max_priority(self._write(fields, batched=True))

    def _give_max_priority(self, slots: np.ndarray) -> None:
        self._tree.reserve(self.capacity or 0)
        self._tree.set(slots, np.full(len(slots), self._highest))

    def sample(
        self, batch_size: int, *, beta: float = 0.4, fields: Iterable[str] | None = None
    ) -> Batch:
        """Rows with their "index", and a "weight" of P(i) ** -beta over the batch's largest."""
        batch_size, beta = count("batch_size", batch_size), number("beta", beta)
        self._require_items()
        names = self._fields.select(fields)
        if self._tree.total == 0:
            raise NotEnoughData("Every priority is 0. Add a small constant to the TD errors.")
        slots = self._tree.find(self._rng.random(batch_size))  # the walk down, compiled
        probs = self._tree.leaves[slots]  # times the total, which cancels
        weight = (probs.min() / probs) ** beta
        return {
            **self._gather(slots, names),
            "index": upload(slots, self.device),
            "weight": upload(weight, self.device, torch.get_default_dtype()),
        }

    @shortcut(_fast.update_priorities)  # the same steps, as compiled loops
    def update_priorities(self, index: TensorLike, priorities: TensorLike) -> None:
        """Set the priorities of sampled rows. For an index given twice, the last one counts."""
        index, priorities = as_tensor("index", index), as_tensor("priorities", priorities)
        same_shape(index=index, priorities=priorities)
        if index.numel() == 0:
            return
        slots = index.cpu().flatten().numpy()
        if slots.dtype.kind not in "iu" or slots.min() < 0 or slots.max() >= len(self):
            raise ValueError(
                f"index must hold integers from 0 to {len(self) - 1}: pass a sample's 'index'."
            )
        given = priorities.detach().cpu().double().flatten()
        weights = torch.where(given == 0, 0, given**self.alpha)  # 0 ** 0 would be 1
        if not ((given >= 0) & given.isfinite() & (weights <= LARGEST_WEIGHT)).all():
            raise ValueError(
                "priorities must be finite and at least 0, with priority ** alpha at most "
                f"{LARGEST_WEIGHT:g}. Pass the absolute value of the TD errors."
            )
        last = last_of_each(slots)
        self._tree.set(slots[last].astype(np.int64), weights.numpy()[last])
        self._highest = max(self._highest, weights.max().item())

    def _settings(self) -> dict[str, Any]:
        return {"capacity": self.capacity, "alpha": self.alpha}

    def _contents(self) -> dict[str, Any]:
        weights = torch.tensor(self._tree.leaves[: len(self)])
        return {**super()._contents(), "weights": weights, "highest_weight": self._highest}

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        weights = state["weights"].cpu().numpy()
        if weights.shape != (len(self),) or not ((weights >= 0) & np.isfinite(weights)).all():
            raise ValueError("expected one finite weight of at least 0 for each row")
        self._tree.set(np.arange(len(self)), weights)
        self._highest = number("highest_weight", state["highest_weight"], 1, LARGEST_WEIGHT)

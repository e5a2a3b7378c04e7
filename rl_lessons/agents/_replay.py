"""Replay with a seed axis: the rules of the library's buffers, for all seeds in one gather."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..blocks._devices import upload
from ..blocks._fast.sum_tree import GROUP
from ..blocks.buffers._fields import Batch
from ..blocks.buffers._rows import last_of_each
from ..blocks.buffers._sum_tree import SumTree
from ._replay_frames import ReplayFrames
from ._rng import BatchedRng

SlotFor = Callable[[int, int, float], int]
_MAX_BYTES = 64 * 10**9


def reservoir_slot(seen: int, capacity: int, u: float) -> int:
    """Every row so far is held with the same chance. -1 drops this one."""
    slot = seen if seen < capacity else int(u * (seen + 1))
    return slot if slot < capacity else -1


def random_slot(seen: int, capacity: int, u: float) -> int:
    return seen if seen < capacity else int(u * capacity)


class Replay:
    """`capacity` rows for each seed. A row is a window of steps: fields are `[T, seeds, n, ...]`.

    It is first in, first out, unless `slot_for(seen, capacity, u)` says where each row goes.
    Observations with images go to the job's `frames`, and a row holds their ids.
    """

    def __init__(
        self,
        rng: BatchedRng,
        capacity: int,
        slot_for: SlotFor | None = None,
        *,
        frames: ReplayFrames | None = None,
    ) -> None:
        self.rng, self.capacity, self.slot_for, self.seen = rng, capacity, slot_for, 0
        self._layout: dict[str, tuple[tuple[int, ...], torch.dtype]] = {}
        self._first = np.arange(len(rng))[:, None] * capacity  # of each seed's rows
        self._rows = torch.empty(0)
        self._frames = frames
        self._ids: dict[str, Tensor] = {}  # for "obs" and "next_obs", `[rows, T]`, on the CPU
        if frames:
            frames.expect(len(rng) * capacity)

    def __len__(self) -> int:
        return min(self.seen, self.capacity)

    @property
    def nbytes(self) -> int:
        """Without the frames, which it shares."""
        return self._rows.nbytes + sum(ids.nbytes for ids in self._ids.values())

    def add(self, windows: Mapping[str, Tensor]) -> None:
        rows = self._pack(windows)
        slots = self._slots(rows.shape[1])
        index = np.where(slots < 0, -1, self._first + slots).ravel()
        kept = last_of_each(index) if self.slot_for or rows.shape[1] > self.capacity else None
        rows = rows.flatten(0, 1)
        if kept is not None:
            kept = kept[index[kept] >= 0]
            index, rows = index[kept], rows[kept]
        self._rows.index_copy_(0, upload(index, rows.device), rows)
        self.seen += slots.shape[1]
        if self._frames:
            for name, table in self._ids.items():
                ids = self._frames.store(windows[name]).flatten(1).T
                table[index] = ids if kept is None else ids[kept]
            self._frames.tidy(self._frames.users)

    def sample(self, batch_size: int, rng: BatchedRng | None = None) -> Batch:
        return self._gather((rng or self.rng).integers(len(self), batch_size))

    def _slots(self, n: int) -> np.ndarray:
        order = range(self.seen, self.seen + n)
        if self.slot_for is None:
            return np.tile(np.array(order) % self.capacity, (len(self.rng), 1))
        draws = self.rng.array(lambda rng: rng.random(n)).tolist()
        slots = np.array(
            [
                [
                    int(self.slot_for(seen, self.capacity, u))
                    for seen, u in zip(order, row, strict=True)
                ]
                for row in draws
            ]
        )
        if slots.max() >= self.capacity:  # which would be another seed's
            raise IndexError(f"Slot {slots.max()} does not exist: the capacity is {self.capacity}.")
        return slots

    def _pack(self, windows: Mapping[str, Tensor]) -> Tensor:
        """`[seeds, n, width]`. Flags and the numbers of actions are exact as floats."""
        if not self._layout:
            self._allocate({k: ((len(x), *x.shape[3:]), x.dtype) for k, x in windows.items()})
        parts = [windows[name].movedim(0, 2).flatten(2) for name in self._layout]
        return torch.cat(parts, -1).to(self._rows.dtype)

    def _allocate(self, layout: dict[str, tuple[tuple[int, ...], torch.dtype]]) -> None:
        images = [name for name in ("obs", "next_obs") if self._frames and name in layout]
        lengths = {name: layout.pop(name)[0][0] for name in images}
        self._widths = [math.prod(shape) for shape, _ in layout.values()]
        shape = len(self.rng) * self.capacity, sum(self._widths)
        row = 4 * shape[1] + (self._frames.least_bytes if self._frames else 0)
        if (size := shape[0] * row) > _MAX_BYTES:
            raise ValueError(
                f"Replay would need {size // 10**9:,} GB, and the limit is {_MAX_BYTES // 10**9}. "
                "Lower `capacity`, or use fewer seeds."
            )
        if self._frames:
            self._ids = {name: self._frames.new_ids(shape[0], n) for name, n in lengths.items()}
        self._layout, self._rows = layout, torch.zeros(shape, device=self.rng.device)

    def _gather(self, slots: np.ndarray) -> Batch:
        index = self._first + slots
        rows = self._rows.index_select(0, upload(index.ravel(), self._rows.device))
        batch = self._unpack(rows.view(*slots.shape, -1))
        if self._frames:
            for name, table in self._ids.items():
                batch[name] = self._frames.images(table.numpy()[index].transpose(2, 0, 1))
        return batch

    def _unpack(self, rows: Tensor) -> Batch:
        parts = zip(self._layout.items(), rows.split(self._widths, -1), strict=True)
        return {
            name: part.unflatten(-1, shape).movedim(2, 0).to(dtype)
            for (name, (shape, dtype)), part in parts
        }

    def state_dict(self) -> dict[str, Any]:
        if not self.seen:
            return {"seen": 0, "rows": {}}
        rows = self._unpack(self._held(self._rows))
        rows |= {name: self._held(table).movedim(2, 0) for name, table in self._ids.items()}
        return {"seen": self.seen, "rows": {name: x.clone() for name, x in rows.items()}}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.seen = state["seen"]
        if self.seen:
            stored = self._pack(state["rows"])
            self._held(self._rows)[:] = stored
            for name, table in self._ids.items():
                self._held(table.zero_())[:] = state["rows"][name].movedim(0, 2).cpu()

    def _held(self, table: Tensor) -> Tensor:
        """`[seeds, len(self), width]`, as a view."""
        return table.view(len(self.rng), self.capacity, -1)[:, : len(self)]


class PrioritizedReplay(Replay):
    """As `PrioritizedBuffer`. Each seed draws from its own branch of one sum tree."""

    def __init__(
        self, rng: BatchedRng, capacity: int, alpha: float, *, frames: ReplayFrames | None = None
    ) -> None:
        super().__init__(rng, capacity, frames=frames)
        self.alpha, self._max_priority = alpha, np.ones((len(rng), 1))
        self._branch = max(GROUP, 1 << (capacity - 1).bit_length())
        self._leaf = np.arange(len(rng))[:, None] * self._branch
        self._tree = SumTree()
        self._tree.reserve(len(rng) * self._branch)

    def add(self, windows: Mapping[str, Tensor]) -> None:
        slots = self._slots(windows["reward"].shape[2])
        super().add(windows)
        self._set(slots, np.broadcast_to(self._max_priority, slots.shape))

    def sample_by_priority(self, batch_size: int, beta: float) -> Batch:
        """Adds "index" and "weight", each `[seeds, batch_size]`."""
        fractions = self.rng.array(lambda rng: rng.random(batch_size))
        leaves = self._tree.find(fractions, first=self._leaf, span=self._branch)
        priorities, slots = self._tree.leaves[leaves], leaves - self._leaf
        weight, device = (priorities.min(1, keepdims=True) / priorities) ** beta, self._rows.device
        extra = {"index": upload(slots, device), "weight": upload(weight, device, self._rows.dtype)}
        return self._gather(slots) | extra

    def update_priorities(self, index: Tensor, errors: Tensor) -> None:
        priorities = errors.detach().abs().nan_to_num().cpu().double().numpy() + 1e-6
        weights = priorities**self.alpha
        self._max_priority = np.maximum(self._max_priority, weights.max(1, keepdims=True))
        self._set(index.cpu().numpy(), weights)

    def _set(self, slots: np.ndarray, weights: np.ndarray) -> None:
        last = last_of_each(leaves := (self._leaf + slots).ravel())
        self._tree.set(leaves[last], weights.ravel()[last])

    def state_dict(self) -> dict[str, Any]:
        weights = self._tree.leaves[self._leaf + np.arange(len(self))]
        return {
            **super().state_dict(),
            "weights": weights,
            "max_priority": self._max_priority.copy(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._max_priority = state["max_priority"]
        self._set(np.arange(len(self))[None], state["weights"])


def sample_mixed(first: Replay, second: Replay, batch_size: int, p: float) -> Batch:
    """The shares of `rl.sample_mixed`. A mean over the batch has no need of its shuffle."""
    rest = batch_size - math.floor(p * batch_size + 0.5)
    rest = rest if len(second) >= rest else 0
    parts = [replay.sample(n) for replay, n in ((first, batch_size - rest), (second, rest)) if n]
    return {name: torch.cat([part[name] for part in parts], 2) for name in parts[0]}

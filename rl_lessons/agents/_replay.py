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
    `stride` says that each add brings so many windows, which are the last add's moved on by a step.
    First in, first out, those share their steps, so each step is stored once.
    Observations with images go to the job's `frames`, and a step holds their ids.
    """

    def __init__(
        self,
        rng: BatchedRng,
        capacity: int,
        slot_for: SlotFor | None = None,
        *,
        stride: int = 0,
        frames: ReplayFrames | None = None,
    ) -> None:
        self.rng, self.capacity, self.slot_for, self.seen = rng, capacity, slot_for, 0
        self._stride = 0 if slot_for else stride
        self._layout: dict[str, tuple[tuple[int, ...], torch.dtype]] = {}
        self._steps = torch.empty(0)  # `[steps, width]`, one seed after another
        self._frames = frames
        self._ids: dict[str, Tensor] = {}  # for "obs" and "next_obs", `[steps]`, on the CPU
        if frames:
            frames.expect(len(rng) * capacity)

    def __len__(self) -> int:
        return min(self.seen, self.capacity)

    @property
    def nbytes(self) -> int:
        """Without the frames, which it shares."""
        return self._steps.nbytes + sum(ids.nbytes for ids in self._ids.values())

    def add(self, windows: Mapping[str, Tensor]) -> None:
        steps = self._pack(windows)
        slots = self._slots(n := steps.shape[2])
        # Of a window that was moved on, only the last step has new images.
        new = slice(-1 if self._stride and self.seen else 0, None)
        self.seen += n
        index = self._index(slots).reshape(len(steps), -1)
        kept: np.ndarray | slice = slice(None)
        if self.slot_for or n > self.capacity:  # some may be dropped, or at once overwritten
            kept = last_of_each(np.where(slots.ravel() < 0, -1, index[0]))
            kept = kept[slots.ravel()[kept] >= 0]
            index, steps = index[:, kept], steps.flatten(1, 2)[:, kept]
        self._steps.index_copy_(0, upload(index.ravel(), steps.device), steps.flatten(0, -2))
        if self._frames:
            for name, table in self._ids.items():
                ids = self._frames.store(windows[name][new]).flatten(1)
                table.numpy()[index[new]] = ids.numpy()[:, kept]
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

    def _index(self, slots: np.ndarray) -> np.ndarray:
        """`[T, seeds, n]`: where the steps lie of the windows in `[seeds, n]` slots."""
        if not self._stride:
            return self._first + self._times + len(self._times) * slots
        newest = self.seen - 1
        serial = newest - (newest - slots) % self.capacity  # how many windows came before it
        return self._first + (serial + self._stride * self._times) % self._size

    def _pack(self, windows: Mapping[str, Tensor]) -> Tensor:
        """`[T, seeds, n, width]`. Flags and the numbers of actions are exact as floats."""
        if not self._layout:
            self._allocate(windows)
        parts = [windows[name].reshape(*windows[name].shape[:3], -1) for name in self._layout]
        return torch.cat(parts, -1).to(self._steps.dtype)

    def _allocate(self, windows: Mapping[str, Tensor]) -> None:
        length = len(next(iter(windows.values())))
        images = [name for name in ("obs", "next_obs") if self._frames and name in windows]
        layout = {k: (tuple(x.shape[3:]), x.dtype) for k, x in windows.items() if k not in images}
        self._widths = [math.prod(shape) for shape, _ in layout.values()]
        self._times = np.arange(length)[:, None, None]
        self._size = self.capacity + (length - 1) * (self._stride or self.capacity)  # steps a seed
        self._first = np.arange(len(self.rng))[:, None] * self._size
        shape = len(self.rng) * self._size, sum(self._widths)
        frames = len(self.rng) * self.capacity * self._frames.least_bytes if self._frames else 0
        if (size := 4 * math.prod(shape) + frames) > _MAX_BYTES:
            raise ValueError(
                f"Replay would need {size // 10**9:,} GB, and the limit is {_MAX_BYTES // 10**9}. "
                "Lower `capacity`, or use fewer seeds."
            )
        if self._frames:
            self._ids = {name: self._frames.new_ids(shape[0]) for name in images}
        self._layout, self._steps = layout, torch.zeros(shape, device=self.rng.device)

    def _gather(self, slots: np.ndarray) -> Batch:
        batch = self._unpack(index := self._index(slots))
        if self._frames:
            for name, table in self._ids.items():
                batch[name] = self._frames.images(table.numpy()[index])
        return batch

    def _unpack(self, index: np.ndarray) -> Batch:
        """Copies of these steps' fields, but for images."""
        steps = self._steps.index_select(0, upload(index.ravel(), self._steps.device))
        parts = zip(self._layout.items(), steps.split(self._widths, -1), strict=True)
        return {
            name: part.view(*index.shape, *shape).to(dtype)
            for (name, (shape, dtype)), part in parts
        }

    def state_dict(self) -> dict[str, Any]:
        """It holds whole windows, however they are stored."""
        if not self.seen:
            return {"seen": 0, "rows": {}}
        index = self._index(np.arange(len(self)))
        rows = {name: x.clone() for name, x in self._unpack(index).items()}
        rows |= {name: torch.from_numpy(ids.numpy()[index]) for name, ids in self._ids.items()}
        return {"seen": self.seen, "rows": rows}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.seen = state["seen"]
        if not self.seen:
            return
        steps = self._pack(state["rows"]).to(self._steps.device)
        index = self._index(np.arange(len(self)))
        # The newest window with a step is written last. It knows if a restart cut the episode.
        for t in reversed(range(len(steps))):
            self._steps[upload(index[t], steps.device)] = steps[t]
        for name, table in self._ids.items():
            table.zero_().numpy()[index] = state["rows"][name].cpu().numpy()


class PrioritizedReplay(Replay):
    """As `PrioritizedBuffer`. Each seed draws from its own branch of one sum tree."""

    def __init__(
        self,
        rng: BatchedRng,
        capacity: int,
        alpha: float,
        *,
        stride: int = 0,
        frames: ReplayFrames | None = None,
    ) -> None:
        super().__init__(rng, capacity, stride=stride, frames=frames)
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
        weight = (priorities.min(1, keepdims=True) / priorities) ** beta
        return self._gather(slots) | {
            "index": upload(slots, self._steps.device),
            "weight": upload(weight, self._steps.device, self._steps.dtype),
        }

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

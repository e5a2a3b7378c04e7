"""Replay of consecutive steps from one stream."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch

from .._devices import upload
from .._inputs import Seed, as_flags, as_floats, count, number, widened
from ..errors import NotEnoughData, ShapeError
from ._fields import Batch
from ._rows import RowStore
from ._store import rewound_on_error

__all__ = ["SequenceBuffer"]


class SequenceBuffer(RowStore):
    """The latest `capacity` steps of one environment, in the order in which they were added."""

    _kind = "SequenceBuffer"

    def __init__(
        self,
        capacity: int | None,
        *,
        device: str | torch.device = "cpu",
        seed: Seed = None,
        dtypes: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(capacity, "fifo", device, seed, dtypes)

    def add(self, /, *, terminated: Any, truncated: Any, **fields: Any) -> None:
        """Store the next step. Either flag makes it the last of its episode."""
        self._write({**fields, **_flags(0, terminated, truncated)}, batched=False)

    def extend(self, /, *, terminated: Any, truncated: Any, **fields: Any) -> None:
        """Store the next `[T, ...]` steps, exactly as T calls of `add` would."""
        self._write({**fields, **_flags(1, terminated, truncated)}, batched=True)

    def sample(
        self,
        batch_size: int,
        length: int,
        *,
        cross_episodes: bool = False,
        fields: Iterable[str] | None = None,
    ) -> Batch:
        """`[length, batch_size, ...]` windows, drawn uniformly from all that exist.

        None joins the newest step to the oldest. One may end on an episode's last step, but runs
        past it only with `cross_episodes`.
        """
        batch_size, length = count("batch_size", batch_size), count("length", length)
        if len(self) < length:
            raise NotEnoughData(f"A window needs {length} steps, but {len(self)} are stored.")
        names = self._fields.select(fields)
        with rewound_on_error(self._rng):
            starts = self._rng.integers(len(self) - length + 1, size=batch_size)
            if not cross_episodes:
                starts = self._redraw_crossing(starts, length)
        return self._gather(self._slot(starts + np.arange(length)[:, None]), names)

    def _redraw_crossing(self, starts: np.ndarray, length: int) -> np.ndarray:
        windows = len(self) - length + 1
        for _ in range(8):  # rejection costs the same whatever the buffer's size
            crossing = self._ends(starts + np.arange(length - 1)[:, None]).any(0)
            if not crossing.any():
                return starts
            starts[crossing] = self._rng.integers(windows, size=crossing.sum())
        # Whole windows are rare, so list them.
        episode = np.concatenate([[0], self._ends(np.arange(len(self) - 1)).cumsum()])
        whole = np.flatnonzero(episode[:windows] == episode[length - 1 :])
        if not len(whole):
            raise NotEnoughData(
                f"No stored episode has {length} steps. Ask for shorter windows, "
                "or pass cross_episodes=True."
            )
        starts[crossing] = self._rng.choice(whole, crossing.sum())
        return starts

    def sample_n_step(self, batch_size: int, *, n: int, gamma: float) -> Batch:
        """Transitions that span up to `n` steps, for the target reward + discount * V(next_obs).

        "reward" is the discounted sum over k steps; "next_obs" and the flags are the last step's;
        "discount" is gamma ** k, or 0 after a termination. k < n at an end and at the newest row.
        """
        batch_size, n, gamma = (
            count("batch_size", batch_size),
            count("n", n),
            number("gamma", gamma),
        )
        self._require_items()
        names = self._fields.names
        if "reward" not in self._data or "next_obs" not in names or "discount" in names:
            raise ValueError(
                "sample_n_step needs the fields 'reward' and 'next_obs', and adds 'discount' "
                f"itself, but the buffer has {names}."
            )
        starts = self._rng.integers(len(self), size=batch_size)
        ahead = np.arange(min(n, len(self)))[:, None]
        steps = np.minimum(starts + ahead, len(self) - 1)
        stop = self._ends(steps) | (steps == len(self) - 1)
        stop[-1] = True
        k = stop.argmax(0) + 1

        batch = self._gather(self._slot(starts), names)
        batch |= self._gather(self._slot(starts + k - 1), ["next_obs", "terminated", "truncated"])
        (stored,) = as_floats(reward=self._gather(self._slot(steps), ["reward"])["reward"])
        rewards = widened(stored).movedim((0, 1), (-2, -1))
        used = upload(ahead < k, self.device)
        total = (
            torch.where(used, rewards, 0) * upload(gamma**ahead, self.device, rewards.dtype)
        ).sum(-2)
        batch["reward"] = total.movedim(-1, 0).to(stored.dtype)
        discount = upload(gamma**k, self.device, rewards.dtype)  # in bfloat16, 0.999 is 1
        batch["discount"] = torch.where(batch["terminated"].bool(), 0, discount)
        return batch

    def _slot(self, position: np.ndarray) -> np.ndarray:
        """Where the step is kept that is `position` steps newer than the oldest."""
        return (self._seen + position) % len(self)

    def _ends(self, position: np.ndarray) -> np.ndarray:
        flags = self._gather(self._slot(position), ["terminated", "truncated"])
        return (flags["terminated"].bool() | flags["truncated"].bool()).cpu().numpy()

    def _settings(self) -> dict[str, Any]:
        return {"capacity": self.capacity}


def _flags(ndim: int, terminated: Any, truncated: Any) -> Batch:
    given = {"terminated": terminated, "truncated": truncated}
    flags = {name: as_flags(name, value) for name, value in given.items()}
    for name, value in flags.items():
        if value.ndim != ndim:
            raise ShapeError(
                f"{name} has shape {list(value.shape)}, but must be one flag a step. "
                "Use one SequenceBuffer for each environment."
            )
    return flags

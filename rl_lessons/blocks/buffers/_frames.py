"""Images, with each frame stored once.

An image is cut into planes, one for each colour of each frame of a stack, and is stored as their
ids. A replay buffer's row holds the image's own id. Nothing is assumed about how images follow one
another, so episode ends, padding and eviction need no cases of their own.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from ._pool import BYTES_TO_REMEMBER, SLACK, Pool, check_ids

_VERSION = 1
_ID = 4  # bytes


class Frames:
    """For observations of `width` bytes: first `planes`, as (how many, bytes in each), then any."""

    def __init__(self, planes: Sequence[tuple[int, int]], width: int) -> None:
        self._counts, self._width = [count for count, _ in planes], width
        self._sizes = [size for _, size in planes]
        self._rest = width - sum(count * size for count, size in planes)
        self._planes = [Pool(size) for size in self._sizes]
        self._images = Pool(_ID * sum(self._counts) + self._rest)
        self._tidy_at = 0  # the bytes in use at which to look for what can be dropped

    @property
    def nbytes(self) -> int:
        return sum(pool.nbytes for pool in self._pools)

    @property
    def _pools(self) -> list[Pool]:
        return [*self._planes, self._images]

    def reserve(self, steps: int) -> None:
        """Room for one new plane a step. More is taken as it is needed."""
        try:
            for pool in self._planes:
                pool.reserve(steps + steps // 16)  # an episode has a frame more than it has steps
        except (MemoryError, ValueError) as error:
            raise ValueError(
                f"The frames of {steps:,} steps need {steps * sum(self._sizes) / 1e9:,.1f} GB or "
                "more, which this machine cannot give. Lower the capacity, or use smaller images, "
                "as uint8."
            ) from error

    def add(self, images: np.ndarray) -> np.ndarray:
        """An id for each of `[..., width]`, which is good until the next `tidy`."""
        rows = images.reshape(-1, self._width)
        parts, start = [], 0
        for pool, count, size in zip(self._planes, self._counts, self._sizes, strict=True):
            ids = pool.add(rows[:, start : start + count * size].reshape(-1, size))
            parts.append(ids.reshape(-1, count).view(np.uint8))
            start += count * size
        records = np.concatenate([*parts, rows[:, start:]], 1)
        return self._images.add(records).reshape(images.shape[:-1])

    def get(self, ids: np.ndarray) -> np.ndarray:
        """A copy of each image, `[..., width]`."""
        records = self._images.records.take(ids.ravel(), 0)
        parts = [
            pool.records.take(planes, 0).reshape(len(records), -1)
            for pool, planes in self._plane_ids(records)
        ]
        if self._rest:
            parts.append(records[:, -self._rest :])
        rows = parts[0] if len(parts) == 1 else np.concatenate(parts, 1)
        return rows.reshape(*ids.shape, self._width)

    def _plane_ids(self, records: np.ndarray) -> Iterator[tuple[Pool, np.ndarray]]:
        """Each pool, with a view of the ids that these images hold of its planes."""
        ids = records[:, : _ID * sum(self._counts)].view(np.int32)
        start = 0
        for pool, count in zip(self._planes, self._counts, strict=True):
            yield pool, ids[:, start : start + count]
            start += count

    def tidy(self, users: Iterable[Tensor]) -> None:
        """Call it after each write. `users` are all the ids still wanted, and are renumbered.

        That reads every id, so it waits until enough was added to be worth it.
        """
        if self._in_use() >= self._tidy_at:
            users = list(users)
            wanted = [ids.cpu() for ids in users]
            self._images.keep_only([ids.numpy() for ids in wanted])
            for ids, renumbered in zip(users, wanted, strict=True):
                if ids is not renumbered:  # it is on a GPU
                    ids.copy_(renumbered)
            for pool, planes in self._plane_ids(self._images.records):
                pool.keep_only([planes])
            self._images.reindex()
            whole = self._claimed() + sum(ids.nbytes for ids in wanted)
            self._tidy_at = self._in_use() + int(SLACK * whole)
        # Checksums get a thirtieth of the memory. With large planes that is enough for them all.
        remembered = max(256, self._claimed() // (32 * BYTES_TO_REMEMBER))
        for pool in self._planes:
            pool.remember(remembered)
        self._images.remember(remembered // 4)

    def expect_unused(self, images: int) -> None:
        """So many were let go at once, which brings the next tidying nearer."""
        self._tidy_at -= images * self._in_use() // max(self._images.size, 1)

    def _in_use(self) -> int:
        return sum(pool.records.nbytes for pool in self._pools)

    def _claimed(self) -> int:
        """About `nbytes`, but the same again after saving and loading."""
        return sum(max(pool.reserved, pool.size) * pool.records.shape[1] for pool in self._pools)

    def check(self, ids: np.ndarray) -> None:
        """Refuse ids from a damaged file, before they are used."""
        check_ids(ids, self._images.size)

    def state_dict(self) -> dict[str, Any]:
        pools = [pool.state_dict() for pool in self._pools]
        return {"version": _VERSION, "pools": pools, "tidy_at": self._tidy_at}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if state["version"] != _VERSION:
            raise ValueError(
                f"The frames have format version {state['version']!r}, and this release reads "
                f"version {_VERSION}. Upgrade rl_lessons."
            )
        for pool, saved in zip(self._pools, state["pools"], strict=True):
            pool.load_state_dict(saved)
        for pool, ids in self._plane_ids(self._images.records):
            check_ids(ids, pool.size)
        self._tidy_at = int(state["tidy_at"])

"""Records of bytes, each stored once and known by its id."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from zlib import crc32

import numpy as np
import torch

SLACK = 1 / 64
"""The share by which a pool grows, and the share of it that may be waiting to be dropped."""
BYTES_TO_REMEMBER = 128
"""About what an entry in a dict of integers costs."""


class Pool:
    """A record is looked up by its checksum among those seen lately, and then compared in full.

    So a collision, or a record that was forgotten, costs a second copy and never a wrong one.
    """

    def __init__(self, width: int, reserved: int = 0) -> None:
        self.reserved, self.size = reserved, 0
        self._data = np.empty((reserved, width), np.uint8)
        self._recent: dict[int, int] = {}  # checksum: id, with the least recently used first

    @property
    def records(self) -> np.ndarray:
        """`[size, width]`. It must not be kept, since the next change may move the memory."""
        return self._data[: self.size]

    @property
    def nbytes(self) -> int:
        integers = 2 * sys.getsizeof(2**31) * len(self._recent)
        return self._data.nbytes + sys.getsizeof(self._recent) + integers

    def reserve(self, size: int) -> None:
        """Room that is never given back. The system finds the memory only as it is written."""
        if size > len(self._data):
            data = np.empty((size, self._data.shape[1]), np.uint8)
            data[: self.size] = self.records
            self._data = data
        self.reserved = size

    def add(self, records: np.ndarray) -> np.ndarray:
        """The id of each of `[n, width]`."""
        ids = []
        for record in records:
            content = record.tobytes()
            at = self._recent.pop(checksum := crc32(content), None)
            if at is None or self._data[at].tobytes() != content:
                at = self.size
                if at == len(self._data):
                    self._resize(at)
                self._data[at] = record
                self.size += 1
            self._recent[checksum] = at
            ids.append(at)
        return np.array(ids, np.int32)

    def remember(self, n: int) -> None:
        """Forget the checksums of all but about the latest `n` records."""
        if len(self._recent) > n + n // 4:
            self._recent = dict(list(self._recent.items())[-n:])

    def reindex(self) -> None:
        """After records were changed in place."""
        self._index(self._recent.values())

    def _index(self, ids: Iterable[int]) -> None:
        self._recent = {crc32(self._data[at].data): at for at in ids}

    def keep_only(self, users: Sequence[np.ndarray]) -> None:
        """Drop each record whose id is in none of these arrays, which are renumbered in place.

        Records from the end fill the gaps. An id stays good until the last step, so that Ctrl-C
        loses nothing.
        """
        used = np.zeros(self.size, bool)
        for ids in users:
            used[ids] = True
        size = int(used.sum())
        gaps, last = np.flatnonzero(~used[:size]), size + np.flatnonzero(used[size:])
        self._data[gaps] = self._data[last]
        renumbered = np.where(used, np.arange(self.size, dtype=np.int32), -1)
        renumbered[last] = gaps
        for ids in users:
            ids[...] = renumbered[ids]
        recent = zip(self._recent, renumbered[list(self._recent.values())].tolist(), strict=True)
        self._recent = {checksum: at for checksum, at in recent if at >= 0}
        self.size = size
        if len(self._data) > max(self.reserved, size * (1 + 4 * SLACK)):
            self._resize(size)

    def _resize(self, size: int) -> None:
        # In place, so that the system can move the pages and need not hold two copies.
        rows = max(self.reserved, size + 1 + int(size * SLACK))
        self._data.resize((rows, self._data.shape[1]), refcheck=False)

    def state_dict(self) -> dict[str, Any]:
        recent = torch.tensor(list(self._recent.values()), dtype=torch.int32)
        return {"records": torch.from_numpy(self.records.copy()), "recent": recent}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        records, recent = state["records"].cpu().numpy(), state["recent"].cpu().numpy()
        if records.dtype != np.uint8 or records.shape[1:] != self._data.shape[1:]:
            raise ValueError(f"expected records of {self._data.shape[1]} bytes")
        check_ids(recent, len(records))
        if len(records) > len(self._data):
            self._data = np.empty(records.shape, np.uint8)
        self.size = len(records)
        self.records[:] = records
        self._index(recent.tolist())

    def __reduce__(self) -> tuple[Any, ...]:
        # Without the empty part, and into memory of its own, which alone can be resized.
        return Pool, (self._data.shape[1], self.reserved), self.state_dict()

    __setstate__ = load_state_dict


def check_ids(ids: np.ndarray, size: int) -> None:
    if ids.dtype != np.int32 or not ((ids >= 0) & (ids < size)).all():
        raise ValueError("an index points to no stored frame")

"""Whole rows of real transitions, from copies that each lose a step now and then."""

import operator
from collections import deque

import numpy as np
import torch

from ..blocks._nested import each, stacked
from ..blocks.buffers._fields import Batch

_LEAD = 64


class Backlog:
    """A queue of transitions for each of `[seeds, envs]` copies.

    A copy that resets less often runs ahead. Its lead is limited, so that its rows stay recent:
    past that they are dropped, and the row before the gap is marked as truncated.
    """

    def __init__(self, seeds: int, envs: int) -> None:
        self._shape = seeds, envs
        self._queues: list[deque[Batch]] = [deque() for _ in range(seeds * envs)]

    def __bool__(self) -> bool:
        return any(self._queues)

    def lacking(self) -> np.ndarray:
        """Which seeds cannot yet supply a row."""
        return np.array([not queue for queue in self._queues]).reshape(self._shape).max(1)

    def push(self, row: Batch, real: np.ndarray | None) -> None:
        columns = each(lambda field: list(field.flatten(0, 1).unbind()), row)
        for i in range(len(self._queues)) if real is None else np.flatnonzero(real):
            if len(queue := self._queues[i]) < _LEAD:
                queue.append(each(operator.itemgetter(i), columns))
            else:
                queue[-1]["truncated"] = queue[-1]["truncated"] | ~queue[-1]["terminated"]

    def pop(self) -> Batch:
        heads = [queue.popleft() for queue in self._queues]
        return stacked(lambda column: torch.stack(column).unflatten(0, self._shape), heads)

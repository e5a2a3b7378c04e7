"""Whole episodes from a collector: one from each of its copies."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ._copies import Outcome, WorldCopies
from ._wrappers import time_limit
from .collector import Collector

SHORTEST_CUT = 1000


class Step(NamedTuple):
    """Each field is `[seeds, envs, ...]`, and counts only where the copy is still `playing`."""

    playing: np.ndarray
    action: Any
    outcome: Outcome


def longest_episode(collector: Collector, otherwise: int = SHORTEST_CUT) -> int:
    """The environment's time limit, if it has one."""
    copies = collector._copies
    if isinstance(copies, WorldCopies):
        return copies.world.time_limit or otherwise
    return time_limit(copies.wrapped[0][0]) or otherwise


def play(
    collector: Collector, policy: Callable[[Any, np.ndarray], Any], going: np.ndarray, limit: int
) -> Iterator[Step]:
    """Until the episode of each copy that is `going` has ended, or has had `limit` steps.

    `policy` is given the observations, and which copies need an action.
    """
    going, lengths = going.copy(), np.zeros(going.shape, np.int64)

    def act(obs: Any) -> Any:
        return policy(obs, going)

    while going.any():
        chosen, outcome = collector._step(act, np.asarray(going.any(1)))
        playing = going & (True if outcome.real is None else outcome.real)
        lengths += playing
        ended = (outcome.terminated | outcome.truncated).numpy(force=True)
        going &= ~(playing & ended) & (lengths < limit)
        yield Step(playing, chosen["action"], outcome)

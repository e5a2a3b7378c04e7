"""Random actions that can be looked at before they are taken."""

import copy
from collections import deque
from typing import Any

from ..blocks._inputs import Seed, count, generator
from ._space_conversion import kinds

__all__ = ["RandomPolicy"]

_LONGEST_PEEK = 1_000_000


class RandomPolicy:
    """Draws actions as Gymnasium's `space` does, from a generator of its own.

    Peeking never changes which actions are taken.
    """

    def __init__(self, space: Any, *, seed: Seed = None) -> None:
        self._space = copy.deepcopy(space)
        _prepare(self._space)
        self._space.seed(int(generator(seed).integers(2**63)))
        self._plan: deque[Any] = deque()

    def __call__(self, obs: Any = None) -> Any:
        """Take the next action. The observation is ignored."""
        return self._plan.popleft() if self._plan else self._space.sample()

    def peek(self, n: int = 1) -> list[Any]:
        """Copies of the next `n` actions (at most a million), which stay in the plan."""
        if count("n", n, least=0) > _LONGEST_PEEK:
            raise ValueError(f"n must be at most {_LONGEST_PEEK:,}, got {n:,}.")
        self._plan.extend([self._space.sample() for _ in range(n - len(self._plan))])
        return copy.deepcopy(list(self._plan)[:n])


def _prepare(space: Any) -> None:
    if kinds(space) & {"Dict", "Tuple"}:
        for part in space.spaces.values() if "Dict" in kinds(space) else space.spaces:
            _prepare(part)
    elif hasattr(space, "bounded_below"):
        # A range too wide for float64 to hold cannot be drawn from, and means "no bound".
        usable = space.high.astype(float) / 2 - space.low.astype(float) / 2 < 8e307
        endless = space.bounded_below & space.bounded_above & ~usable
        space.bounded_below = space.bounded_below & ~endless
        space.bounded_above = space.bounded_above & ~endless
    elif not kinds(space) & {"Box", "Discrete", "MultiDiscrete", "MultiBinary"}:
        raise ValueError(
            "RandomPolicy takes a Box or Discrete space, such as env.action_space, a MultiDiscrete "
            f"or MultiBinary one, or a Dict or Tuple of them; not {type(space).__name__}."
        )

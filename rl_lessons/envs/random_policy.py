"""Random actions that can be looked at before they are taken."""

import copy
from collections import deque
from typing import Any

from ..blocks._inputs import Seed, count, generator

__all__ = ["RandomPolicy"]

_LONGEST_PEEK = 1_000_000


class RandomPolicy:
    """Draws actions as a Box or Discrete `space` does, from a generator of its own.

    Peeking never changes which actions are taken.
    """

    def __init__(self, space: Any, *, seed: Seed = None) -> None:
        # By name, so that gymnasium need not be imported and old gym's spaces work too.
        if not {"Box", "Discrete"} & {kind.__name__ for kind in type(space).__mro__}:
            raise ValueError(
                f"RandomPolicy takes a Box or Discrete space, such as env.action_space, "
                f"not {type(space).__name__}."
            )
        self._space = copy.deepcopy(space)
        if hasattr(space, "bounded_below"):
            # A range too wide for float64 to hold cannot be drawn from, and means "no bound".
            usable = space.high.astype(float) / 2 - space.low.astype(float) / 2 < 8e307
            endless = space.bounded_below & space.bounded_above & ~usable
            self._space.bounded_below = space.bounded_below & ~endless
            self._space.bounded_above = space.bounded_above & ~endless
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

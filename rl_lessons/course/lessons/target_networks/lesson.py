"""What the notebook calls `lesson`: target networks."""

from rl_lessons.agents.dqn import next_values, td_loss

from .compute import Casino
from .figures import chase, clock, luckiest, opening, values
from .questions import hunt, predict

__all__ = [
    "Casino", "chase", "clock", "hunt", "internals", "luckiest", "opening", "predict", "values",
]  # fmt: skip

# Private code that the lesson shows. Notebooks that students keep must not name it themselves.
internals = (next_values, td_loss)

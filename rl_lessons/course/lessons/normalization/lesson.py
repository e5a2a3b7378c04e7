"""What the notebook calls `lesson`: running normalization."""

from rl_lessons.blocks.normalization import RunningMeanStd

from .figures import drift, merging, opening, precision, reward_scale
from .questions import hunt, predict

__all__ = [
    "drift",
    "hunt",
    "internals",
    "merging",
    "opening",
    "precision",
    "predict",
    "reward_scale",
]

# Private code that the lesson shows. Notebooks that students keep must not name it themselves.
internals = (RunningMeanStd._update_from_moments,)

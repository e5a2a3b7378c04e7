"""What the notebook calls `lesson`: seeds and learning curves."""

from rl_lessons.experiments.verdicts import holm, rank_test

from .figures import coverage, every_seed, opening, smoothing, two_groups
from .questions import hunt, predict

__all__ = [
    "coverage",
    "every_seed",
    "holm",
    "hunt",
    "opening",
    "predict",
    "rank_test",
    "smoothing",
    "two_groups",
]

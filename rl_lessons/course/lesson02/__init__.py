"""Lesson 02: seeds and learning curves."""

from ...experiments.verdicts import holm, rank_test
from ._figures import coverage, every_seed, opening, smoothing, two_groups
from ._questions import hunt, predict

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

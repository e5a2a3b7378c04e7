"""Lesson 23: throughput."""

from ...experiments.timing import seconds_per_call, wait_for
from ._compute import PretendGpu, costs, operations
from ._figures import crossover, doubling, opening
from ._questions import hunt, predict

__all__ = [
    "PretendGpu",
    "costs",
    "crossover",
    "doubling",
    "hunt",
    "internals",
    "opening",
    "operations",
    "predict",
]

# Private code that the lesson shows. Notebooks that students keep must not name it themselves.
internals = (seconds_per_call, wait_for)

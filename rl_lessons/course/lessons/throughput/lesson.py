"""What the notebook calls `lesson`: throughput."""

from rl_lessons.experiments.timing import seconds_per_call, wait_for

from .compute import PretendGpu, costs, operations
from .figures import crossover, doubling, opening
from .questions import hunt, predict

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

"""What the notebooks call: `from rl_lessons import course`.

Each lesson's own pictures, widgets and questions are in `course.lessonNN`.
"""

from ..experiments.statistics import interval
from .kit.practice import exercise, mistake, source, yours
from .kit.progress import progress
from .kit.results import compare, curves
from .kit.throughput import bench, throughput

__all__ = [
    "bench",
    "compare",
    "curves",
    "exercise",
    "interval",
    "mistake",
    "progress",
    "source",
    "throughput",
    "yours",
]

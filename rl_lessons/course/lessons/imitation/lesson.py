"""What the notebook calls `lesson`: imitation."""

from .compute import drive, expert, road, with_errors
from .figures import drift, loop, opening, rounds, weather
from .questions import hunt, predict, predict_labels

__all__ = [
    "drift",
    "drive",
    "expert",
    "hunt",
    "loop",
    "opening",
    "predict",
    "predict_labels",
    "road",
    "rounds",
    "weather",
    "with_errors",
]

"""What the notebook calls `lesson`: mixed replay."""

from .figures import fallback, opening, stale_rewards, teachers
from .questions import hunt, predict, predict_teacher
from .world import MOVES, NEW, OLD, START, Warehouse, robot_log

__all__ = [
    "MOVES",
    "NEW",
    "OLD",
    "START",
    "Warehouse",
    "fallback",
    "hunt",
    "opening",
    "predict",
    "predict_teacher",
    "robot_log",
    "stale_rewards",
    "teachers",
]

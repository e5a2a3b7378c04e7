"""What the notebook calls `lesson`: offline RL."""

from .compute import TOWN, critic, deliveries, offline_q_learning, true_value
from .figures import constraint, coverage, on_both, opening, tether
from .pendulum import SETTINGS, controller, on_the_pendulum
from .questions import hunt, predict, predict_stitching

__all__ = [
    "SETTINGS",
    "TOWN",
    "constraint",
    "controller",
    "coverage",
    "critic",
    "deliveries",
    "hunt",
    "offline_q_learning",
    "on_both",
    "on_the_pendulum",
    "opening",
    "predict",
    "predict_stitching",
    "tether",
    "true_value",
]

"""What the notebook calls `lesson`: offline RL."""

from .compute import TOWN, critic, deliveries, offline_q_learning, true_value
from .figures import constraint, coverage, on_both, opening, tether
from .minari_folder import has_minari, temporary_minari_folder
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
    "has_minari",
    "hunt",
    "offline_q_learning",
    "on_both",
    "on_the_pendulum",
    "opening",
    "predict",
    "predict_stitching",
    "temporary_minari_folder",
    "tether",
    "true_value",
]

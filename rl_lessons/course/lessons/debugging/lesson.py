"""What the notebook calls `lesson`: debugging."""

from .cases import Case, suspects
from .compute import SETTINGS, Tightrope
from .figures import bench, dashboard, opening
from .questions import hunt, predict

__all__ = [
    "SETTINGS",
    "Case",
    "Tightrope",
    "bench",
    "dashboard",
    "hunt",
    "opening",
    "predict",
    "suspects",
]

"""What the notebook calls `lesson`: gradient routing."""

from . import one_loss as one_loss_sac
from .compute import example
from .figures import flattery, opening, routes
from .questions import hunt, predict, predict_returns

__all__ = [
    "example",
    "flattery",
    "hunt",
    "one_loss_sac",
    "opening",
    "predict",
    "predict_returns",
    "routes",
]

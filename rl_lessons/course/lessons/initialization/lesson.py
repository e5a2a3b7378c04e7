"""What the notebook calls `lesson`: initialization and gradient norms."""

from .compute import side_by_side
from .figures import directions, layers, opening, spike
from .questions import hunt, predict, predict_clip

__all__ = [
    "directions",
    "hunt",
    "layers",
    "opening",
    "predict",
    "predict_clip",
    "side_by_side",
    "spike",
]

"""What the notebook calls `lesson`: curiosity by random network distillation."""

from .compute import neighbours
from .figures import bonus_map, doorstep, opening
from .questions import hunt, predict

__all__ = ["bonus_map", "doorstep", "hunt", "neighbours", "opening", "predict"]

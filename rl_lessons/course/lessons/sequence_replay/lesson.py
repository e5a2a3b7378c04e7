"""What the notebook calls `lesson`: sequence replay."""

from .compute import Ice
from .figures import beliefs, coverage, opening, write_head
from .questions import hunt, predict

__all__ = ["Ice", "beliefs", "coverage", "hunt", "opening", "predict", "write_head"]

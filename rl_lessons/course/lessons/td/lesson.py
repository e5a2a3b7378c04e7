"""What the notebook calls `lesson`: TD and n-step returns."""

from .compute import episodes, settled
from .figures import opening, race, tables, targets
from .questions import hunt, predict

__all__ = ["episodes", "hunt", "opening", "predict", "race", "settled", "tables", "targets"]

"""What the notebook calls `lesson`: prioritized replay."""

from rl_lessons.blocks.buffers._sum_tree import SumTree

from .compute import Lottery
from .figures import descent, opening, tilt
from .questions import hunt, predict

__all__ = ["Lottery", "descent", "hunt", "internals", "opening", "predict", "tilt"]

# Private code that the lesson shows. Notebooks that students keep must not name it themselves.
internals = (SumTree.set,)

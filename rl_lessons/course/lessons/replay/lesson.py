"""What the notebook calls `lesson`: replay buffers."""

from rl_lessons.blocks.buffers.replay import ReplayBuffer

from .compute import features
from .figures import ages, correlation, opening, ring
from .questions import hunt, predict

__all__ = ["ages", "correlation", "features", "hunt", "internals", "opening", "predict", "ring"]

# Private code that the lesson shows. Notebooks that students keep must not name it themselves.
internals = (ReplayBuffer._slots,)

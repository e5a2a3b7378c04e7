"""What the notebook calls `lesson`: sequence replay."""

from rl_lessons.blocks.buffers.sequence import SequenceBuffer

from .compute import Ice
from .figures import beliefs, coverage, opening, write_head
from .questions import hunt, predict

__all__ = ["Ice", "beliefs", "coverage", "hunt", "internals", "opening", "predict", "write_head"]

# Private code that the lesson shows. Notebooks that students keep must not name it themselves.
internals = (SequenceBuffer._redraw_crossing,)

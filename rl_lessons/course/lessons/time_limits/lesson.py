"""What the notebook calls `lesson`: time limits."""

from rl_lessons.envs._vector import _Vector

from .figures import corridor, guesses, leak, opening
from .questions import hunt, predict

__all__ = ["corridor", "guesses", "hunt", "internals", "leak", "opening", "predict"]

# Private code that the lesson shows. Notebooks that students keep must not name it themselves.
internals = (_Vector.step,)

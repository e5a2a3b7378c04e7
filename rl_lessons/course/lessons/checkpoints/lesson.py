"""What the notebook calls `lesson`: checkpoints and runs."""

from rl_lessons._files import write_whole

from .compute import errors, forget
from .figures import crashes, opening, pieces
from .questions import hunt, predict
from .walker import Learner

__all__ = [
    "Learner",
    "crashes",
    "errors",
    "forget",
    "hunt",
    "internals",
    "opening",
    "pieces",
    "predict",
]

# Private code that the lesson shows. Notebooks that students keep must not name it themselves.
internals = (write_whole,)

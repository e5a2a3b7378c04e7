"""What the notebook calls `lesson`: imagination."""

from rl_lessons.agents.imagination import discount_weights, model_loss, train

from .figures import drift, horizon, opening, slopes
from .ledge import Ledge
from .questions import hunt, predict

__all__ = ["Ledge", "agent_internals", "drift", "horizon", "hunt", "opening", "predict", "slopes"]

# Private code that the lesson shows. Notebooks that students keep must not name it themselves.
agent_internals = (model_loss, discount_weights, train)

"""What the notebook calls `lesson`: log-space numerics."""

from .figures import divergence, epsilon, opening, shifted_logits, small_kl
from .questions import hunt, predict

__all__ = ["divergence", "epsilon", "hunt", "opening", "predict", "shifted_logits", "small_kl"]

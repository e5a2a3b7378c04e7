"""What the notebook calls `lesson`: contrastive learning."""

from .compute import camera
from .figures import embeddings, opening, similarities, spreading
from .questions import hunt, predict

__all__ = ["camera", "embeddings", "hunt", "opening", "predict", "similarities", "spreading"]

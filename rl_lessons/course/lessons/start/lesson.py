"""What the notebook calls `lesson`: agents, environments and seeds."""

from .course_map import course_map
from .figures import discounting, look_ahead, opening
from .questions import predict

__all__ = ["course_map", "discounting", "look_ahead", "opening", "predict"]

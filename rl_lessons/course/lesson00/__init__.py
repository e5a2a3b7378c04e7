"""Lesson 00: agents, environments and seeds."""

from ._figures import discounting, look_ahead, opening
from ._questions import predict

__all__ = ["discounting", "look_ahead", "opening", "predict"]

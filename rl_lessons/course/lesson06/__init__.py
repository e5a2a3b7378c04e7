"""Lesson 06: replay buffers."""

from ._compute import features
from ._figures import ages, correlation, opening, ring
from ._questions import predict

__all__ = ["ages", "correlation", "features", "opening", "predict", "ring"]

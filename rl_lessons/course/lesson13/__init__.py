"""Lesson 13: running normalization."""

from ._figures import drift, merging, opening, precision, reward_scale
from ._questions import predict

__all__ = ["drift", "merging", "opening", "precision", "predict", "reward_scale"]

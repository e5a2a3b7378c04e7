"""Lesson 15: squashed Gaussians."""

from ._compute import best_soft_value, soft_value
from ._figures import clipping, density, entropy, opening, saturation
from ._questions import predict

__all__ = [
    "best_soft_value",
    "clipping",
    "density",
    "entropy",
    "opening",
    "predict",
    "saturation",
    "soft_value",
]

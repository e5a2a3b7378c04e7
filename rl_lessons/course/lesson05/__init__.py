"""Lesson 05: GAE and lambda-returns."""

from ._figures import bias_and_variance, critics, identity, opening, weights
from ._questions import predict, predict_best_lambda

__all__ = [
    "bias_and_variance",
    "critics",
    "identity",
    "opening",
    "predict",
    "predict_best_lambda",
    "weights",
]

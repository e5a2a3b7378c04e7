"""Densities from their formulas, and moments by brute-force integration."""

import math
from typing import Any

import numpy as np

from ._arrays import float64

_Z = np.linspace(-10, 10, 20_001)
_Z_WEIGHTS = np.exp(-(_Z**2) / 2) / np.exp(-(_Z**2) / 2).sum()


def _outcomes(loc: float, scale: float) -> np.ndarray:
    return float(loc) + float(scale) * _Z


def _expectation(values: np.ndarray) -> float:
    # Not a dot product, which at this length wakes BLAS's threads and slows the sliders.
    return float((_Z_WEIGHTS * values).sum())


def _log_normal(x: Any, mean: Any, std: Any) -> np.ndarray:
    x, mean, std = map(float64, (x, mean, std))
    return -(((x - mean) / std) ** 2) / 2 - np.log(std * math.sqrt(2 * math.pi))


def logsumexp(x: Any, dim: int = -1) -> np.ndarray:
    """log(sum(exp(x))), a pair at a time."""
    return np.logaddexp.reduce(float64(x), axis=dim)


def softmax(x: Any, dim: int = -1) -> np.ndarray:
    """exp(x) over its sum."""
    return np.exp(float64(x) - np.expand_dims(logsumexp(x, dim), dim))


def gaussian_log_prob(x: Any, mean: Any, log_std: Any) -> np.ndarray:
    """The log-density of independent normals along the last axis."""
    return _log_normal(x, mean, np.exp(float64(log_std))).sum(-1)


def gaussian_kl(p_mean: Any, p_std: Any, q_mean: Any, q_std: Any) -> np.ndarray:
    """KL(p || q) for each pair of normals."""
    p_mean, p_std, q_mean, q_std = map(float64, (p_mean, p_std, q_mean, q_std))
    return np.log(q_std / p_std) + (p_std**2 + (p_mean - q_mean) ** 2) / (2 * q_std**2) - 0.5


def squashed_log_prob(pre_tanh: Any, loc: Any, scale: Any) -> np.ndarray:
    """The normal density over tanh's slope, 1 / cosh^2. Good for |pre_tanh| up to 700."""
    return _log_normal(pre_tanh, loc, scale) + 2 * np.log(np.cosh(float64(pre_tanh)))


def squashed_mean(loc: float, scale: float) -> float:
    """The mean of tanh(N(loc, scale))."""
    return _expectation(np.tanh(_outcomes(loc, scale)))


def squashed_entropy(loc: float, scale: float) -> float:
    """The differential entropy of tanh(N(loc, scale)), in nats."""
    return -_expectation(squashed_log_prob(_outcomes(loc, scale), loc, scale))


def clipped_log_prob(
    action: float, loc: float, scale: float, low: float = -1.0, high: float = 1.0
) -> float:
    """The log of the tail's mass at a bound, and the log-density between the bounds."""
    if not low <= action <= high:
        return -math.inf
    if low < action < high:
        return float(_log_normal(action, loc, scale))
    distance = high - loc if action == high else loc - low
    return math.log(math.erfc(distance / (scale * math.sqrt(2))) / 2)


def clipped_mean(loc: float, scale: float, low: float = -1.0, high: float = 1.0) -> float:
    """The mean of clip(N(loc, scale), low, high), to about 1e-7."""
    return _expectation(np.clip(_outcomes(loc, scale), float(low), float(high)))

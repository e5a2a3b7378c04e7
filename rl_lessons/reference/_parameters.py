"""Parameter updates and losses, one number at a time or in closed form."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._arrays import float64


def soft_update(*, target: Any, source: Any, tau: float) -> np.ndarray:
    """The new value of the target."""
    return (1 - tau) * float64(target) + tau * float64(source)


def grad_norm(grads: Iterable[Any], norm_type: float = 2.0) -> float:
    """The norm of all the arrays laid end to end."""
    flat = np.concatenate([float64(g).ravel() for g in grads])
    return float(np.linalg.norm(flat, norm_type))


def contrastive_loss(a: Any, b: Any, log_scale: float) -> float:
    """The two directions' mean cross-entropies, summed."""
    a, b = float64(a), float64(b)
    scale = min(math.exp(log_scale), 100)

    def score(u: np.ndarray, v: np.ndarray) -> float:
        return math.exp(scale * (u @ v) / (math.hypot(*u) * math.hypot(*v) or 1))

    return sum(
        -math.log(score(query, keys[i]) / sum(score(query, key) for key in keys)) / len(a)
        for queries, keys in ((a, b), (b, a))
        for i, query in enumerate(queries)
    )


def quadratic_meta_gradient(
    w: Any, hessian: Any, inner_optimum: Any, outer_optimum: Any, lr: float, steps: int = 1
) -> np.ndarray:
    """d outer / d w, after `steps` of gradient descent from `w` on a quadratic.

    The inner loss is (w - inner_optimum)' hessian (w - inner_optimum) / 2, and the outer loss
    is |w - outer_optimum|^2 / 2.
    """
    w, inner_optimum, outer_optimum = map(float64, (w, inner_optimum, outer_optimum))
    jacobian = np.linalg.matrix_power(np.eye(len(w)) - lr * float64(hessian), steps)
    adapted = inner_optimum + jacobian @ (w - inner_optimum)
    return jacobian.T @ (adapted - outer_optimum)

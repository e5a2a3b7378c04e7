"""Returns by their forward definitions: sums over the future, with no recurrence."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._arrays import float64


class _Stream:
    """One environment's rows."""

    def __init__(self, *columns: np.ndarray) -> None:
        self.reward, self.value, self.next_value, self.terminated, self.truncated, self.gamma = (
            columns
        )

    def horizon(self, t: int) -> int:
        """How many rows from t on belong to t's episode."""
        for end in range(t, len(self.reward)):
            if self.terminated[end] == 1 or self.truncated[end]:
                return end - t + 1
        return len(self.reward) - t

    def discount(self, t: int, k: int) -> float:
        """What a reward k steps after t is worth at t."""
        return float(np.prod(self.gamma[t : t + k] * (1 - self.terminated[t : t + k])))

    def n_step(self, t: int, n: int) -> float:
        n = min(n, self.horizon(t))
        total = sum(self.discount(t, k) * self.reward[t + k] for k in range(n))
        if self.terminated[t + n - 1] == 1:
            return float(total)
        return float(total + self.discount(t, n) * self.next_value[t + n - 1])


def _each_step(formula: Callable[[_Stream, int], float], rewards: Any, *rest: Any) -> np.ndarray:
    columns = np.broadcast_arrays(*(float64(x) for x in (rewards, *rest)))
    result = np.zeros(columns[0].shape)
    for t, *env in np.ndindex(result.shape):
        result[t, *env] = formula(_Stream(*(column[:, *env] for column in columns)), t)
    return result


def n_step_returns(
    rewards: Any, next_values: Any, *, terminated: Any, truncated: Any, gamma: Any, n: int
) -> np.ndarray:
    """n discounted rewards, or as many as the episode has left, then the value."""
    return _each_step(
        lambda stream, t: stream.n_step(t, n), rewards, 0, next_values, terminated, truncated, gamma
    )


def discounted_returns(
    rewards: Any, next_values: Any = None, *, terminated: Any, truncated: Any, gamma: Any
) -> np.ndarray:
    """The longest n-step return there is."""
    values = 0 if next_values is None else next_values
    return n_step_returns(
        rewards, values, terminated=terminated, truncated=truncated, gamma=gamma, n=len(rewards)
    )


def lambda_returns(
    rewards: Any, next_values: Any, *, terminated: Any, truncated: Any, gamma: Any, lam: float
) -> np.ndarray:
    """The n-step returns, weighted (1 - lam) lam^(n-1). The longest takes the weight left over."""

    def mixture(stream: _Stream, t: int) -> float:
        last = stream.horizon(t)
        shorter = sum((1 - lam) * lam ** (n - 1) * stream.n_step(t, n) for n in range(1, last))
        return shorter + lam ** (last - 1) * stream.n_step(t, last)

    return _each_step(mixture, rewards, 0, next_values, terminated, truncated, gamma)


def gae(
    rewards: Any,
    values: Any,
    next_values: Any,
    *,
    terminated: Any,
    truncated: Any,
    gamma: Any,
    lam: float,
) -> np.ndarray:
    """The episode's remaining TD errors, the k-th weighted by (gamma lam)^k."""

    def td_errors(stream: _Stream, t: int) -> float:
        return sum(
            lam**k * stream.discount(t, k) * (stream.n_step(t + k, 1) - stream.value[t + k])
            for k in range(stream.horizon(t))
        )

    return _each_step(td_errors, rewards, values, next_values, terminated, truncated, gamma)

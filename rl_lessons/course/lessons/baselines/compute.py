"""The toll bridge: a game with three possible episodes, so that every expectation is a short sum.

Staying at home pays 1. Crossing costs 1, and leads to two doors, one of which hides the prize.
A bonus is added to the last reward of every episode. Nothing is discounted.
"""

import functools
import math

import numpy as np
import torch
from torch import Tensor

PRIZE = 6.0
BONUS = 20.0
EVEN = np.array([0.5, 0.5])
OTHERS, BATCH, OWN = "the other episodes", "all steps in the batch", "its own episode"

# A row for each episode (home, the empty door, the prize) and a column for each step.
_ACTIONS = np.array([[0, 0], [1, 0], [1, 1]])
_MASK = np.array([[1, 0], [1, 1], [1, 1]])


def play(
    chances: Tensor, episodes: int, rng: torch.Generator, *, bonus: float = 0.0
) -> dict[str, Tensor]:
    """Episodes of the bridge, given the chances of crossing and of opening the prize's door.

    Each field is `[2, episodes]`. "mask" is False on the padding after staying at home.
    """
    action = torch.rand(2, episodes, generator=rng) < chances.detach()[:, None]
    crossed, won = action
    always = torch.ones_like(crossed)
    first = torch.where(crossed, -1.0, 1.0 + bonus)
    return {
        "action": action,
        "reward": torch.stack([first, crossed * (PRIZE * won + bonus)]),
        "terminated": torch.stack([~crossed, always]),
        "truncated": torch.zeros_like(action),
        "mask": torch.stack([always, crossed]),
    }


def own_episode_mean(returns: Tensor, ended: Tensor) -> Tensor:
    """For each step of a `[T, *batch]` rollout, the mean of `returns` over that step's episode."""
    episode = ended.long().cumsum(0) - ended.long()
    means = returns.scatter_reduce(0, episode, returns, "mean", include_self=False)
    return means.gather(0, episode)


def episode_probs(probs: np.ndarray) -> np.ndarray:
    """From `[..., 2]` chances of each action to `[..., 3]` of each episode."""
    p, q = np.moveaxis(probs, -1, 0)
    return np.stack([1 - p, p * (1 - q), p * q], -1)


def exact_gradient(probs: np.ndarray, prize: float = PRIZE) -> np.ndarray:
    """Of the expected return, with respect to the two logits."""
    p, q = probs
    return np.array([p * (1 - p) * (q * prize - 2), p * q * (1 - q) * prize])


def estimates(
    counts: np.ndarray, probs: np.ndarray, baseline: float | str, prize: float, bonus: float
) -> np.ndarray:
    """REINFORCE's `[..., 2]` gradient from batches with `[..., 3]` counts of each episode."""
    returns = (np.array([[1, 0], [-1, 0], [prize - 1, prize]]) + bonus) * _MASK
    n = counts.sum(-1, keepdims=True)
    if baseline == OTHERS:
        b = ((counts @ returns[:, 0])[..., None] - returns[:, 0]) / np.maximum(n - 1, 1)
    elif baseline == BATCH:
        b = ((counts @ returns.sum(1)) / (counts @ _MASK.sum(1)))[..., None]
    elif baseline == OWN:
        b = returns.sum(1) / _MASK.sum(1)
    else:
        b = np.array([float(baseline)])
    scores = (_ACTIONS - probs[..., None, :]) * _MASK
    return (counts[..., None] * scores * (returns - b[..., None])).sum(-2) / n


@functools.cache
def every_batch(n: int) -> tuple[np.ndarray, np.ndarray]:
    """The counts that `n` episodes of the coin-tossing policy can have, and the chance of each."""
    counts = np.array([(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)])
    ways = [float(math.comb(n, i) * math.comb(n - i, j)) for i, j, _ in counts.tolist()]
    return counts, np.array(ways) * (episode_probs(EVEN) ** counts).prod(1)


def all_estimates(
    n: int, baseline: float | str, prize: float = PRIZE, bonus: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Every estimate that the coin-tossing policy can make from `n` episodes, and its chance."""
    counts, weights = every_batch(n)
    return estimates(counts, EVEN, baseline, prize, bonus), weights


def rms_error(n: int, baseline: float) -> float:
    """The distance of an estimate from the exact gradient, with the bonus."""
    points, weights = all_estimates(1, baseline, bonus=BONUS)
    return math.sqrt(weights @ np.square(points - exact_gradient(EVEN)).sum(1) / n)


def paths(bonus: float, seed: int = 0) -> np.ndarray:
    """`[updates + 1, 32, 2]`: the chances of 32 learners that use no baseline."""
    rng, theta, seen = np.random.default_rng(seed), np.zeros((32, 2)), []
    for _ in range(101):
        seen.append(probs := 1 / (1 + np.exp(-theta)))
        counts = rng.multinomial(8, episode_probs(probs))
        theta = theta + 0.5 * estimates(counts, probs, 0.0, PRIZE, bonus)
    return np.array(seen)


def expected_return(probs: np.ndarray) -> np.ndarray:
    """Without the bonus."""
    return episode_probs(probs) @ np.array([1, -1, PRIZE - 1])

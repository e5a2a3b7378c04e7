"""The numbers behind lesson 02's pictures. A pool of scores stands for every possible seed."""

import functools
import math

import numpy as np

from rl_lessons.experiments.curves import trailing_mean

EPISODES = np.arange(300)
TRUE_RETURN = 50 + 100 / (1 + np.exp(-(EPISODES - 120) / 4))
"""The expected return of a made-up agent, which is half-way through its rise at episode 120."""


def luckiest_pair(scores: np.ndarray, tries: int = 20) -> np.ndarray:
    """`[2, 3]` seeds, the worse group first: the widest gap in `tries` pairs of groups of three."""
    pairs = np.arange(6 * min(tries, len(scores) // 6)).reshape(-1, 2, 3)
    means = scores[pairs].mean(2)
    best = np.ptp(means, axis=1).argmax()
    return pairs[best][means[best].argsort()]


def gaps(scores: np.ndarray, n: int) -> np.ndarray:
    """Differences between the means of two groups of `n`, in standard deviations of one seed."""
    a, b = np.random.default_rng(0).choice(scores, (2, 5000, n)).mean(2)
    return (b - a) / scores.std()


def large_gap_probability(n: int) -> float:
    """Of over one standard deviation either way, if scores are normal."""
    return math.erfc(math.sqrt(n) / 2)


def experiments(scores: np.ndarray, n: int) -> np.ndarray:
    """`[n, 1000]`: many experiments, each on `n` seeds of the pool."""
    return np.random.default_rng(0).choice(scores, (n, 1000))


def plain_bootstrap(scores: np.ndarray) -> np.ndarray:
    """The mean, low and high of `[n, ...]` scores, by the lesson's recipe with no repairs."""
    n = len(scores)
    means = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), size=4000) @ scores / n
    return np.array([scores.mean(0), *np.quantile(means, [0.025, 0.975], axis=0)])


def smoothed(values: np.ndarray, window: int, centred: bool) -> np.ndarray:
    """The mean over an odd `window`. It is NaN wherever the window does not fit."""
    means = trailing_mean(values, window)[window - 1 :]
    after = window // 2 if centred else 0
    return np.pad(means, (window - 1 - after, after), constant_values=np.nan)


@functools.cache
def noisy_runs() -> np.ndarray:
    """`[200, episodes]` returns of the made-up agent."""
    return TRUE_RETURN + 30 * np.random.default_rng(0).standard_normal((200, len(TRUE_RETURN)))


@functools.cache
def best_point(window: int) -> float:
    """The highest point of a smoothed curve, on average over those runs."""
    return float(np.mean([np.nanmax(smoothed(run, window, False)) for run in noisy_runs()]))


def onset(curve: np.ndarray) -> int:
    """The first episode at which a curve has made a tenth of the agent's rise."""
    return int((curve > 60).argmax())

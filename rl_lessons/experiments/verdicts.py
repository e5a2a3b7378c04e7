"""Exact significance tests, and Holm's correction for a table of them.

A p-value is the chance of a result at least this one-sided, either way, if the variants' names
mean nothing. It is found by counting, so it holds for scores of any shape, ties included.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from .statistics import Estimate, Interval

LEVEL = 0.05
"""The share of tables that may hold a verdict when nothing differs."""

_MOST_COUNTED = 128  # scores in a rank test. The work grows with their fourth power


def too_few_seeds(outcomes: int, comparisons: int) -> bool:
    """Whether even the two most one-sided of a test's outcomes are too likely for a verdict."""
    return 2 / outcomes > LEVEL / comparisons


def holm(p_values: Sequence[float]) -> list[bool]:
    """Which of k comparisons get a verdict, by Holm's (1979) rule.

    The smallest p-value must be within LEVEL / k, the next within LEVEL / (k - 1), and so on,
    until one fails.
    """
    clear = [False] * len(p_values)
    for passed, i in enumerate(np.argsort(p_values)):
        if p_values[i] > LEVEL / (len(p_values) - passed):
            break
        clear[i] = True
    return clear


def disagree(estimate: Estimate | Interval, even: float, clear: bool) -> bool:
    """Whether an interval holds `even` beside a verdict, or leaves it out beside none."""
    return not np.isnan(estimate.low) and (estimate.low <= even <= estimate.high) == clear


def notes(comparisons: int, doubtful: Sequence[str]) -> list[str]:
    """What to say under a table, where a verdict and the interval beside it seem to disagree."""
    if not doubtful:
        return []
    names = " and ".join(f'"{name}"' for name in doubtful)
    test = "an exact test" + f" that allows for all {comparisons} comparisons" * (comparisons > 1)
    return [
        f"The interval and the verdict seem to disagree for {names}. An interval is approximate, "
        f"and is for its own row alone. A verdict comes from {test}."
    ]


def rank_test(a: np.ndarray, b: np.ndarray) -> float:
    """Mann and Whitney's p-value, over all ways to deal the scores into groups of these sizes."""
    ordered = np.sort(np.concatenate([a, b]))

    def ranks(x: np.ndarray) -> np.ndarray:  # doubled, so that the mean rank of a tie is whole
        return ordered.searchsorted(x, "left") + ordered.searchsorted(x, "right")

    pooled, n = ranks(ordered), len(ordered)
    gap = abs(int(ranks(a).sum()) - len(a) * n)
    if gap == 0:
        return 1.0
    if n > _MOST_COUNTED:  # the sum is then close to normal, in steps that ties make larger
        step = np.gcd.reduce(np.diff(pooled))
        spread = math.sqrt(len(a) * len(b) / (n - 1) * pooled.var())
        return math.erfc(max(gap - step / 2, 0) / spread / math.sqrt(2))
    chances = _rank_sums(tuple(pooled.tolist()), len(a))
    return float(chances[abs(np.arange(len(chances)) - len(a) * n) >= gap].sum())


def sign_flip_test(differences: np.ndarray) -> float:
    """The p-value of paired differences' sum, over all ways to give each a plus or a minus."""
    if not differences.any():
        return 1.0
    # Whole numbers can be counted. Rounding takes no notice of signs, so the test stays exact.
    sizes = np.ceil(1000 * (abs(differences) / abs(differences).max())).astype(int)
    chances = np.ones(1)  # of each total of the sizes that get a plus
    for size in sizes:
        chances = (np.append(chances, np.zeros(size)) + np.append(np.zeros(size), chances)) / 2
    sums = 2 * np.arange(len(chances)) - sizes.sum()
    return float(chances[abs(sums) >= abs(sizes @ np.sign(differences))].sum())


@functools.lru_cache(maxsize=64)
def _rank_sums(ranks: tuple[int, ...], size: int) -> np.ndarray:
    """The chance of each sum, when `size` of these rising ranks are drawn without replacement."""
    ways = np.zeros((size + 1, sum(ranks[-size:]) + 1))  # [how many are drawn, their sum]
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank].copy()
    return ways[size] / ways[size].sum()

"""How sure a mean over seeds is."""

from typing import Any, NamedTuple

import numpy as np

from ..blocks._inputs import TensorLike
from ..blocks.interop import to_numpy

__all__ = ["Interval", "interval"]

_RESAMPLES = 4000


class Interval(NamedTuple):
    """A mean and its 95% interval, each shaped like one seed's score."""

    mean: Any
    low: Any
    high: Any


def interval(scores: TensorLike, *, seed: int = 0) -> Interval:
    """The mean over the first axis, which counts seeds, with a 95% percentile bootstrap interval.

    For two variants that share their seeds, pass the difference: what they share then cancels.
    """
    values = to_numpy(scores).astype(np.float64)
    if values.ndim == 0 or len(values) < 2:
        raise ValueError(f"An interval needs 2 or more seeds, got shape {list(values.shape)}.")
    if not np.isfinite(values).all():
        broken = np.flatnonzero(~np.isfinite(values.reshape(len(values), -1)).all(1))
        raise ValueError(f"Seeds {broken.tolist()} scored NaN or inf. Find out why they diverged.")
    n = len(values)
    shares = np.random.default_rng(seed).multinomial(n, np.full(n, 1 / n), size=_RESAMPLES) / n
    low, high = np.quantile(np.tensordot(shares, values, axes=1), [0.025, 0.975], axis=0)
    return Interval(values.mean(0), low, high)

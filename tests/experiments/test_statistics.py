import numpy as np
import pytest
from scipy import stats

from rl_lessons.experiments.statistics import interval


def test_it_matches_scipys_bootstrap_at_each_step():
    scores = np.random.default_rng(0).exponential(size=(32, 3))
    theirs = stats.bootstrap((scores,), np.mean, method="percentile", random_state=0)
    mean, *ours = interval(scores)
    np.testing.assert_allclose(mean, scores.mean(0))
    np.testing.assert_allclose(ours, theirs.confidence_interval, atol=0.03)


def test_one_seed_or_a_diverged_one_is_refused():
    with pytest.raises(ValueError, match="2 or more seeds"):
        interval([1.0])
    with pytest.raises(ValueError, match=r"Seeds \[1\]"):
        interval([1.0, np.nan, 2.0])

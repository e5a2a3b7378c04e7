"""Lesson 02's simulations against closed forms, and the figures that it quotes."""

import numpy as np
import pytest
import torch
from scipy import stats

import rl_lessons as rl
from rl_lessons import course
from rl_lessons.course import lesson02
from rl_lessons.course.lessons.seeds import compute
from tests.course.cells import suspect

NORMAL = stats.norm.ppf((np.arange(200) + 0.5) / 200, 150, 30)
WIDGET_ARGUMENTS = {"two_groups": lambda: (NORMAL,), "coverage": lambda: (NORMAL,)}


def test_the_luckiest_pair_has_the_widest_gap_and_the_worse_group_first():
    scores = np.array([1, 1, 1, 2, 2, 2, 9, 9, 9, 3, 3, 3, 0])
    assert compute.luckiest_pair(scores).tolist() == [[9, 10, 11], [6, 7, 8]]


@pytest.mark.parametrize(("n", "quoted"), [(3, 0.22), (8, 0.046), (16, 0.0047)])
def test_the_chance_of_a_large_gap(n, quoted):
    exact = compute.large_gap_probability(n)
    assert exact == pytest.approx(2 * stats.norm.sf(1, scale=(2 / n) ** 0.5))
    assert exact == pytest.approx(quoted, rel=0.02)
    assert np.mean(abs(compute.gaps(NORMAL, n)) > 1) == pytest.approx(exact, abs=0.02)


def test_three_seeds_give_their_range_which_holds_the_mean_three_times_in_four():
    assert compute.plain_bootstrap(np.array([120, 150, 180])) == pytest.approx((150, 120, 180))
    for n, expected in ((2, 0.5), (3, 0.75), (16, 0.92)):
        _, low, high = compute.plain_bootstrap(compute.experiments(NORMAL, n))
        assert np.mean((low <= 150) & (high >= 150)) == pytest.approx(expected, abs=0.035)


def test_the_figures_of_the_repairs_and_of_the_rank_test():
    assert stats.t.ppf(0.975, [9, 15]) == pytest.approx([2.26, 2.13], abs=0.005)
    assert 1 - 2 * stats.norm.sf(2.13) == pytest.approx(0.967, abs=0.0005)
    assert 0.8 ** np.array([5, 10, 16]) == pytest.approx([0.33, 0.11, 0.03], abs=0.005)
    assert lesson02.rank_test([4, 5, 6], [1, 2, 3]) == pytest.approx(0.1)
    assert lesson02.holm([0.001, 0.03, 0.04]) == [True, False, False]


def test_dropping_repeats_narrows_the_interval_by_about_a_quarter():
    picks = torch.randint(200, (2000, 200), generator=torch.Generator().manual_seed(0))
    low, high = course.mistake("bootstrap_interval", "repeats_dropped")(torch.tensor(NORMAL), picks)
    assert (high - low) / (2 * 1.96 * NORMAL.std() / 200**0.5) == pytest.approx(0.75, abs=0.06)


def test_only_the_centred_window_looks_ahead():
    values, nan = np.array([0.0, 0, 0, 9, 0]), np.nan
    np.testing.assert_allclose(compute.smoothed(values, 3, False), [nan, nan, 0, 3, 3])
    np.testing.assert_allclose(compute.smoothed(values, 3, True), [nan, 0, 3, 3, nan])
    np.testing.assert_allclose(compute.smoothed(values, 1, True), values)


def test_what_smoothing_does_to_the_take_off_and_the_peak():
    late, early = (compute.onset(compute.smoothed(compute.TRUE_RETURN, 101, c)) for c in (0, 1))
    assert (compute.onset(compute.TRUE_RETURN), late, early) == (112, 130, 80)
    assert compute.best_point(1) == pytest.approx(230, abs=3)
    assert compute.best_point(21) == pytest.approx(163, abs=1)
    assert compute.best_point(101) > 150


def test_the_suspect_is_too_sure_until_each_seed_is_one_score():
    rng, interval = np.random.default_rng(0), suspect("02", course=course)
    runs = rng.normal(size=(20, 16, 1)) + rng.normal(size=(20, 16, 20))
    pooled = [interval(returns) for returns in runs]
    by_seed = [interval(returns.mean(1, keepdims=True)) for returns in runs]
    assert sum(low <= 0 <= high for _, low, high in pooled) <= 13
    assert sum(low <= 0 <= high for _, low, high in by_seed) >= 16


# The exercises, for tests/checking: see tables.py there.


def interval_by_loop(scores, picks):
    means = torch.stack([sum(scores[i] for i in row) / len(row) for row in picks])
    return torch.quantile(means, 0.025), torch.quantile(means, 0.975)


def interval_in_numpy(scores, picks):
    low, high = np.percentile(np.asarray(scores)[np.asarray(picks)].mean(axis=1), [2.5, 97.5])
    return low, high


def interval_by_counts(scores, picks):
    counts = torch.nn.functional.one_hot(picks, len(scores)).sum(1).to(scores)
    return tuple((counts @ scores / len(scores)).quantile(scores.new_tensor([0.025, 0.975])))


def iqm_by_subtraction(scores):
    k = len(scores) // 4
    ends = scores.topk(k, 0).values.sum(0) + scores.topk(k, 0, largest=False).values.sum(0)
    return (scores.sum(0) - ends) / (len(scores) - 2 * k)


def iqm_by_peeling(scores):
    kept = scores.msort()
    for _ in range(len(scores) // 4):
        kept = kept[1:-1]
    return kept.mean(0)


def interval_inputs(draw):
    n = draw.int(2, 12)
    picks = draw.rng.integers(n, size=(draw.int(2, 60), n))
    return {"scores": draw.real(shape=(n,)), "picks": torch.from_numpy(picks)}


def iqm_inputs(draw):
    return {"scores": draw.real(shape=(draw.int(1, 20), *draw.shape[1:]))}


def plug_iqm(patch, answer):
    real = rl.iqm

    def plugged(scores):
        value = answer(torch.tensor(np.asarray(scores), dtype=torch.float64))
        return real(scores)._replace(value=value.numpy())

    patch.setattr(rl, "iqm", plugged)


RIGHT = {
    "bootstrap_interval": [interval_by_loop, interval_in_numpy, interval_by_counts],
    "iqm": [iqm_by_subtraction, iqm_by_peeling, lambda x: stats.trim_mean(np.asarray(x), 0.25)],
}
INPUTS = {"bootstrap_interval": interval_inputs, "iqm": iqm_inputs}
PLUGS = {"iqm": plug_iqm}
# The library draws its own resamples, as counts, so there is no place for an answer's picks.
TESTED_IN = {"bootstrap_interval": None, "iqm": "experiments.test_statistics"}

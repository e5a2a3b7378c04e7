"""Each widget's estimate against its exact answer, and the figures that the lessons quote."""

import numpy as np
import pytest
from pytest import approx

from rl_lessons import reference
from rl_lessons.course.lessons.gae import compute as gae
from rl_lessons.course.lessons.hot_plug import compute as meta
from rl_lessons.course.lessons.normalization import compute as scaling
from rl_lessons.course.lessons.replay import compute as replay
from rl_lessons.course.lessons.squashed_gaussians import compute as squashed
from rl_lessons.course.lessons.start import compute as start


def test_00_returns_average_to_values_and_episodes_fit_the_slider():
    returns, exact = start.corridor_returns(0.5, 1000)
    np.testing.assert_allclose(returns.mean(1), exact, atol=0.07)
    assert exact[:14] == approx(2, abs=0.02)
    assert max(len(start.episode(seed)[0]) for seed in range(10)) <= 61


def test_05_weights_and_the_opening():
    assert gae.mixture_weights(0.8, 12).sum() == approx(1)
    assert gae.mixture_weights(0.95, 12)[-1] > 0.5
    exact = gae.WORLD.values(0.99)[:-1]
    assert (gae.trained_critic("two flags") - exact).abs().max() < 1
    assert (exact - gae.trained_critic("one done flag"))[0] > 5


@pytest.mark.parametrize("ending", ["truncated", "terminated", "nothing"])
@pytest.mark.parametrize("implementation", gae.IMPLEMENTATIONS)
def test_05_the_identity_fails_only_for_a_mistake_at_a_time_limit(ending, implementation):
    _, summed, exact = gae.both_ways(0.8, ending, implementation, varying_gamma=True)
    assert np.allclose(summed, exact) == (implementation == "two flags" or ending != "truncated")


@pytest.mark.parametrize(
    ("error", "shared", "best"),
    [
        (0, False, 0),
        (0.5, False, 0.38),
        (1, False, 0.61),
        (3, False, 0.85),
        (1.5, True, 0),
        (2, True, 0.96),
    ],
)
def test_05_the_best_lambda(error, shared, best):
    grid = np.linspace(0, 1, 101)
    total = np.hypot(*gae.exact_errors(grid, error, shared))
    assert grid[total.argmin()] == approx(best)
    assert np.sqrt(np.mean(gae.sampled_errors(0.6, error, shared) ** 2)) == approx(
        total[60], rel=0.05
    )


@pytest.mark.parametrize(
    ("rho", "capacity", "replace", "worth"),
    [(0.99, 32, False, 1.1), (0.99, 4096, True, 13.0), (0, 32, True, 16.3), (0, 4096, True, 31.8)],
)
def test_06_what_a_batch_is_worth(rho, capacity, replace, worth):
    assert replay.exact_worth(rho, capacity, replace) == approx(worth, abs=0.06)
    assert replay.simulated_worth(rho, capacity, replace)[0] == approx(worth, rel=0.12)


def test_13_merging_and_precision():
    rows, merged = scaling.two_groups(6, 0.3)
    assert merged.var.item() == approx(rows.var())
    assert rows.var() == approx(1 + 0.3 * 0.7 * 36)
    near, far = 100 + scaling.noise(1000), 1e4 + scaling.noise(1000)
    assert scaling.raw_squares(near, 25, "float32")[1][-1] == approx(near.var(), abs=0.05)
    assert scaling.raw_squares(far, 25, "float32")[1][-1] != approx(far.var(), abs=0.5)
    assert scaling.raw_squares(100 * far, 25, "float64")[1][-1] == approx(1e4 * far.var())
    assert scaling.running(far, 25, made_up=1e-4)[1][-1] == approx(far.var() + 10, rel=1e-3)


def test_13_drift():
    x = 6 * (np.arange(2000) >= 1000) + scaling.noise(2000)
    mean, var = scaling.running(x, 25)
    exact = scaling.after_a_jump(6, 1000, np.array([2000]))[0]
    assert exact == approx(0.95, abs=0.01)
    assert exact == approx((6 - mean[-1]) / var[-1] ** 0.5, abs=0.03)


@pytest.mark.parametrize(("mean", "spread"), [(1, 19), (0, 5)])
def test_13_reward_scale(mean, spread):
    sums, returns = scaling.sums_and_returns(0.99, mean)
    assert round(scaling.exact_return_std(0.99, mean)) == spread
    assert [returns.std(), sums.std()] == approx(
        [scaling.exact_return_std(0.99, mean)] * 2, rel=0.1
    )


def test_15_density_and_entropy():
    action, exact, bare = squashed.densities(1, 1)
    assert np.trapezoid(exact, action) == approx(1, abs=1e-3)
    assert np.trapezoid(bare, action) < 0.5
    assert action[exact.argmax()] == approx(0.99, abs=0.006)
    entropies = {scale: reference.squashed_entropy(0, scale) for scale in (0.7, 0.9, 1.1, 5)}
    assert max(entropies, key=entropies.get) == 0.9
    assert -squashed.squashed_samples(0, 5)[1].mean() == approx(entropies[5], abs=0.15)
    at_bounds = abs(squashed.clipped_samples(0.8, 0.6)) == 1
    assert at_bounds.mean() == approx(squashed.lumps(0.8, 0.6).sum(), abs=0.015)


@pytest.mark.parametrize(("dtype", "cliff"), [("float16", 4.5), ("float32", 9), ("float64", 19)])
def test_15_where_floats_give_up(dtype, cliff):
    direct = squashed.log_slopes(np.array([cliff - 0.75, cliff + 0.5]), dtype, 0)["direct"][0]
    assert np.isfinite(direct).tolist() == [True, False]


def test_15_the_epsilon_and_the_best_policy():
    at_15 = squashed.log_slopes(np.array([15.0]), "float32", 1e-6)
    for name in ("stable", "exact"):
        assert np.ravel(at_15[name]) == approx([-28.6, -2], abs=0.02)
    assert np.ravel(at_15["direct"]) == approx([-13.8, 0], abs=0.02)
    a = np.linspace(-1, 1, 2001)
    unconstrained = 0.5 * np.log(np.trapezoid(np.exp(-((a - 0.5) ** 2) / 0.5), a))
    assert unconstrained - 0.02 < squashed.best_soft_value(0.5) < unconstrained


def test_20_meta_gradients():
    flat, overshoot = meta.meta_gradients(0.25, 1)[1], meta.meta_gradients(0.5, 1)[1]
    assert flat["autograd"] == approx(flat["exact"])
    assert flat["exact"][1] == 0 != flat["first order"][1]
    assert overshoot["exact"][1] * overshoot["first order"][1] < 0
    assert np.ptp(meta.learned_step_size(in_place=True)) == 0
    best = meta.outer_loss(np.linspace(0, 0.5, 501), 3).min()
    assert meta.learned_step_size(in_place=False)[-1] == approx(best, abs=0.01)


def test_20_finite_differences():
    exact, autograd = meta.step_size_slope(0.16, 3)
    assert autograd == approx(exact)
    assert meta.central_difference(0.16, 3, np.logspace(-8, -4, 5), "float64") == approx(
        exact, rel=1e-6
    )
    assert meta.central_difference(0.16, 3, np.array(1e-9), "float32") == 0

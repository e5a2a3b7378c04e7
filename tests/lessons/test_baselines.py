"""The bridge's exact sums against sampled episodes, and the figures that lesson 01 quotes."""

import math

import numpy as np
import pytest
import torch
from scipy import stats

import rl_lessons as rl
from rl_lessons import reference
from rl_lessons.blocks._inputs import as_floats, as_tensor
from rl_lessons.course import lesson01 as lesson
from rl_lessons.course.lessons.baselines import compute
from tests.checking.answers import in_float32
from tests.checking.plugs import function, method
from tests.course.cells import suspect
from tests.lessons.test_gae import lambda_returns_by_masks

EXACT = [0.25, 0.75]


def mean_estimate(*args, **keywords):
    points, weights = compute.all_estimates(*args, **keywords)
    assert weights.sum() == pytest.approx(1)
    return weights @ points


def played(episodes, chances=(0.5, 0.5), bonus=0.0):
    rng = torch.Generator().manual_seed(0)
    batch = lesson.play(torch.tensor(chances), episodes, rng, bonus=bonus)
    flags = {name: batch[name] for name in ("terminated", "truncated")}
    return batch, rl.discounted_returns(batch["reward"], **flags, gamma=1.0)


def test_the_exact_gradient_is_the_slope_of_the_expected_return():
    theta, steps = np.array([0.3, -1.0]), 1e-6 * np.eye(2)
    up, down = (compute.expected_return(1 / (1 + np.exp(-theta - s))) for s in (steps, -steps))
    exact = compute.exact_gradient(1 / (1 + np.exp(-theta)))
    np.testing.assert_allclose(exact, (up - down) / 2e-6, rtol=1e-6)


@pytest.mark.parametrize("baseline", [3.0, compute.OTHERS, compute.BATCH, compute.OWN])
def test_an_estimate_from_counts_is_the_estimate_from_the_steps(baseline):
    chances = np.array([0.6, 0.3])
    batch, returns = played(20, chances, bonus=20.0)
    (crossed, won), mask = batch["action"], batch["mask"]
    b = {
        compute.OTHERS: (returns[0].sum() - returns[0]) / 19,
        compute.BATCH: returns[mask].mean(),
        compute.OWN: lesson.own_episode_mean(returns, batch["terminated"]),
    }.get(baseline, baseline)
    scores = (batch["action"].numpy() - chances[:, None]) * mask.numpy()
    counts = np.array([(~crossed).sum(), (crossed & ~won).sum(), (crossed & won).sum()])
    assert counts.all()
    np.testing.assert_allclose(
        compute.estimates(counts, chances, baseline, 6.0, 20.0),
        (scores * (returns - b).numpy()).mean(1),
        atol=1e-5,
    )


def test_own_episode_mean_keeps_episodes_and_columns_apart():
    returns = torch.tensor([[1.0, 10], [3, 20], [8, 60]])
    ended = torch.tensor([[0, 1], [1, 0], [0, 0]]).bool()
    assert lesson.own_episode_mean(returns, ended).tolist() == [[2, 10], [2, 40], [8, 40]]


def test_a_constant_moves_the_error_and_not_the_mean():
    for b in (0, 22, 40):
        np.testing.assert_allclose(mean_estimate(8, b, bonus=20.0), EXACT)
        points, weights = compute.all_estimates(8, b, bonus=20.0)
        spread = weights @ np.square(points - EXACT).sum(1)
        assert compute.rms_error(8, b) == pytest.approx(spread**0.5)
    errors = [compute.rms_error(8, b) for b in range(41)]
    assert (np.argmin(errors), round(errors[0], 1), round(errors[22], 2)) == (22, 4.8, 0.48)
    assert 95 < (errors[0] / errors[22]) ** 2 < 100
    assert round(errors[0] / np.hypot(*EXACT)) == 6
    assert compute.rms_error(32, 0) > compute.rms_error(1, 22)


def test_what_each_estimated_baseline_does_to_the_mean():
    for n in (1, 2, 8, 32):
        np.testing.assert_allclose(mean_estimate(n, compute.OTHERS), EXACT)
        for prize in (0, 6, 12):
            np.testing.assert_allclose(mean_estimate(n, compute.OWN, prize), [-0.125, 0], atol=1e-9)
    np.testing.assert_allclose(mean_estimate(1, compute.BATCH), [-0.125, 0], atol=1e-9)
    assert round(mean_estimate(8, compute.BATCH)[1], 2) == 0.63
    assert round(mean_estimate(32, compute.BATCH)[1], 2) == 0.72


@pytest.mark.parametrize("seed", range(3))
def test_the_bonus_stops_many_learners(seed):
    plain, bonus = (compute.expected_return(compute.paths(b, seed)[-1]) > 4 for b in (0, 20))
    assert plain.all()
    assert bonus.mean() < 0.75


def test_about_a_third_of_the_opening_learners_stop_crossing():
    assert (compute.paths(20.0)[-1, :, 0] < 0.05).mean() == pytest.approx(1 / 3, abs=0.07)


def test_the_mean_return_and_the_mean_reward_of_a_step():
    batch, returns = played(20_000, bonus=20.0)
    assert returns[batch["mask"]].mean() == pytest.approx(22, abs=0.1)
    assert round(batch["reward"][batch["mask"]].mean().item()) == 14


def test_next_values_remove_the_shortfall():
    widget = lesson.rollout_returns()

    def gap():
        return float(widget._headline.get_text().split()[-1].rstrip("."))

    assert gap() < -1
    widget.move(bootstrap=True)
    assert abs(gap()) < 0.5


def test_the_suspect_has_no_gradient_until_its_column_is_flattened():
    batch, returns = played(1500)
    real, loss = batch["mask"], suspect("01")
    step, action, returns = real.nonzero()[:, 0], batch["action"][real].long(), returns[real]

    def gradient(weights):
        theta = torch.zeros(2, requires_grad=True)
        chances = torch.stack([1 - theta.sigmoid(), theta.sigmoid()], 1)[step]
        return -torch.autograd.grad(loss(chances, action, weights), theta)[0] / 1500

    assert gradient(returns).abs().max() < 1e-3
    np.testing.assert_allclose(gradient(returns[:, None]), EXACT, atol=0.1)


# The exercises, for tests/checking: see tables.py there.


@method(rl, "center_rewards")
def plug_center_rewards(answer, real, batch):
    real(batch)
    batch["reward"] = as_floats(r=batch["reward"])[0]
    if "mask" in batch:
        batch["mask"] = as_tensor("", batch["mask"])
    return answer(batch)


RIGHT = {
    "discounted_returns": [
        rl.discounted_returns,
        in_float32(rl.discounted_returns),
        reference.discounted_returns,
        lambda r, nv=None, **k: torch.stack(
            lambda_returns_by_masks(r, 0.0 * r if nv is None else nv, lam=1.0, **k)
        ),
    ],
    "standardize": [
        rl.standardize,
        in_float32(rl.standardize),
        lambda x, dim=None: np.nan_to_num(stats.zscore(np.asarray(x), dim)),
    ],
    "center_rewards": [
        rl.center_rewards,
        lambda b: (
            b
            | {
                "reward": (
                    b["reward"]
                    - (b["reward"] * (m := b.get("mask", b["reward"] < math.inf))).sum() / m.sum()
                )
                * m
            }
        ),
        lambda b: (
            b
            | {
                "reward": np.ma.array(
                    np.asarray(b["reward"]), mask=~np.asarray(b.get("mask", True))
                )
                .anom()
                .filled(0)
            }
        ),
    ],
}
INPUTS = {
    "discounted_returns": lambda d: d.rollout("values", "lam", d.pick("", "next_values")),
    "standardize": lambda d: d.logits() | {"x": d.real(d.pick(0, 0.3, 5)).round()},
}
PLUGS = {
    "discounted_returns": function("discounted_returns"),
    "standardize": function("standardize"),
    "center_rewards": plug_center_rewards,
}
TESTED_IN = {
    "discounted_returns": "blocks.test_returns",
    "standardize": "blocks.test_baselines",
    "center_rewards": "blocks.test_baselines",
}

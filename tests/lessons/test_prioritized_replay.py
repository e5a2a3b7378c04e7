"""Lesson 08's computations against the library, and the figures that it quotes from widgets."""

import functools

import numpy as np
import pytest
import torch
from torch.nn.functional import mse_loss

import rl_lessons as rl
from rl_lessons.course import lesson08
from rl_lessons.course.lessons.prioritized_replay import compute
from tests.course.cells import suspect


@pytest.mark.parametrize("wins", [5, 10, 50])
@pytest.mark.parametrize(("alpha", "beta"), [(0, 0), (1, 0), (0.6, 0.4), (1, 1)])
def test_the_weighted_pulls_balance_at_the_settled_value(wins, alpha, beta):
    value = float(compute.settled(wins / 100, alpha, beta))
    errors = np.where(np.arange(100) < wins, 100 / wins, 0) - value
    chances = rl.reference.priority_probabilities(abs(errors), alpha)
    assert (chances * chances**-beta) @ errors == pytest.approx(0, abs=1e-9)
    assert compute.winners_share(wins / 100, value, alpha) == pytest.approx(chances[:wins].sum())


def test_the_figures_quoted_from_the_lottery():
    assert compute.settled(0.1, 1, 0) == pytest.approx(2.5)
    assert compute.settled(0.1, 0.6, 0.4) == pytest.approx(1.66, abs=0.005)
    assert compute.settled(0.1, 1, -1) == pytest.approx(3.25, abs=0.005)
    assert compute.settled(0.1, 1, 1) == compute.settled(0.5, 1, 0) == pytest.approx(1)
    assert (np.diff([compute.settled(1 / k, 1, 0) for k in (2, 3, 5, 10, 20)]) > 0).all()


def test_the_way_down_ends_where_the_running_sums_do():
    leaves = [1, 2, 0, 4, 3, 2, 1, 3]
    for mass in np.arange(0, 16, 0.5):
        _, way = compute.way_down(leaves, mass)
        assert max(way) - 8 == np.searchsorted(np.cumsum(leaves), mass, side="right")


def test_uniform_draws_find_the_needles_at_the_exact_rate_and_surprise_far_sooner():
    uniform, prioritized = (compute.haystack(alpha)[1][:, -1].mean() for alpha in (0, 1))
    assert uniform == pytest.approx((1 - 0.1 / compute.ROWS) ** compute.UPDATES, abs=0.05)
    assert prioritized < 0.02


@pytest.mark.parametrize(("action", "pays", "mean"), [(0, [1.5], 1.5), (1, [0, 10], 1)])
def test_what_the_lottery_pays(action, pays, mean):
    collector = rl.Collector(lesson08.Lottery(), envs=200)
    steps = collector.collect(lambda obs: torch.full_like(obs, action), 50)
    assert steps["terminated"].all()
    assert steps["reward"].unique().tolist() == pays
    assert steps["reward"].mean() == pytest.approx(mean, abs=0.1)


@pytest.mark.parametrize(("reduction", "settles_at"), [("mean", 2.5), ("none", 1)])
def test_the_suspect_ignores_full_weights_until_it_keeps_each_rows_loss(reduction, settles_at):
    loss = suspect("08", mse_loss=functools.partial(mse_loss, reduction=reduction))
    value = torch.tensor(float(settles_at), requires_grad=True)
    wins = compute.winners_share(0.1, settles_at, 1)
    drawn = torch.where(torch.arange(100) < round(100 * wins), 10.0, 0.0)
    weight = 1 / (drawn - settles_at).abs()
    (slope,) = torch.autograd.grad(loss(value.expand(100), drawn, weight), value)
    assert slope.item() == pytest.approx(0, abs=1e-5)

"""Lesson 08's computations against the library, and the figures that it quotes from widgets."""

import bisect
import functools
import itertools
import math

import numpy as np
import pytest
import torch
from torch.nn.functional import mse_loss

import rl_lessons as rl
from rl_lessons import reference
from rl_lessons.blocks.buffers import prioritized
from rl_lessons.checking.records import floats
from rl_lessons.course import lesson08
from rl_lessons.course.lessons.prioritized_replay import compute
from tests.checking.answers import in_float32
from tests.checking.plugs import method
from tests.course.cells import suspect


@pytest.mark.parametrize("wins", [5, 10, 50])
@pytest.mark.parametrize(("alpha", "beta"), [(0, 0), (1, 0), (0.6, 0.4), (1, 1)])
def test_the_weighted_pulls_balance_at_the_settled_value(wins, alpha, beta):
    value = float(compute.fixed_point(wins / 100, alpha, beta))
    errors = np.where(np.arange(100) < wins, 100 / wins, 0) - value
    chances = rl.reference.priority_probabilities(abs(errors), alpha)
    assert (chances * chances**-beta) @ errors == pytest.approx(0, abs=1e-9)
    assert compute.winners_share(wins / 100, value, alpha) == pytest.approx(chances[:wins].sum())


def test_the_figures_quoted_from_the_lottery():
    assert compute.fixed_point(0.1, 1, 0) == pytest.approx(2.5)
    assert compute.fixed_point(0.1, 0.6, 0.4) == pytest.approx(1.66, abs=0.005)
    assert compute.fixed_point(0.1, 1, -1) == pytest.approx(3.25, abs=0.005)
    assert compute.fixed_point(0.1, 1, 1) == compute.fixed_point(0.5, 1, 0) == pytest.approx(1)
    assert (np.diff([compute.fixed_point(1 / k, 1, 0) for k in (2, 3, 5, 10, 20)]) > 0).all()


def test_the_way_down_ends_where_the_running_sums_do():
    leaves = [1, 2, 0, 4, 3, 2, 1, 3]
    for mass in np.arange(0, 16, 0.5):
        _, way = compute.descent_path(leaves, mass)
        assert max(way) - 8 == np.searchsorted(np.cumsum(leaves), mass, side="right")


def test_uniform_draws_find_the_needles_at_the_exact_rate_and_surprise_far_sooner():
    uniform, prioritized = (
        compute.replay_sparse_rewards(alpha)[1][:, -1].mean() for alpha in (0, 1)
    )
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


# The exercises, for tests/checking: see tables.py there.


def weights_in_log_space(priorities, index, alpha, beta):
    logits = torch.where(priorities > 0, alpha * priorities.log(), -math.inf)
    return logits.softmax(0), (beta * (logits[index].min() - logits[index])).exp()


def weights_as_in_the_paper(priorities, index, alpha, beta):
    chances = reference.priority_probabilities(priorities, alpha)
    weights = 1 / (len(chances) * chances[np.asarray(index)]) ** beta
    return chances, weights / max(weights)


class ByBisection:
    def __init__(self, size):
        self.weights = [0] * size

    def set(self, index, weight):
        self.weights[index] = weight

    def total(self):
        return math.fsum(self.weights)

    def find(self, mass):
        return bisect.bisect_right(list(itertools.accumulate(self.weights)), mass)


class ByRecursion:
    def __init__(self, size):
        self.half, self.sum = size // 2, 0
        self.parts = [ByRecursion(self.half) for _ in "lr"] if self.half else []

    def set(self, index, weight):
        if self.parts:
            self.parts[index // self.half].set(index % self.half, weight)
        self.sum = sum(part.sum for part in self.parts) if self.parts else weight

    def total(self):
        return self.sum

    def find(self, mass):
        if not self.parts:
            return 0
        left, other = self.parts
        return left.find(mass) if mass < left.sum else self.half + other.find(mass - left.sum)


class InFloat32(ByBisection):
    def find(self, mass):
        return (torch.tensor(self.weights).float().cumsum(0) <= mass).sum()


@method(rl.PrioritizedBuffer, "sample")
def plug_priority_weights(answer, real, self, n, beta=0.4):
    priorities = torch.tensor(self._tree.leaves[: len(self)]) ** (1 / (self.alpha or 1))
    chances, _ = answer(priorities, priorities.argmax()[None], self.alpha, beta)
    index = torch.tensor(self._rng.choice(len(self), n, p=chances.numpy()))
    return {
        "x": self._data["x"][index],
        "index": index,
        "weight": answer(priorities, index, self.alpha, beta)[1],
    }


def plug_sum_tree(patch, answer):
    tree = prioritized.SumTree

    def set_leaves(self, index, weights, real=tree.set):
        real(self, index, weights)
        for i, weight in zip(index.tolist(), weights.tolist(), strict=True):
            vars(self).setdefault("inner", answer(16)).set(i, weight)

    def find(self, fractions):
        return np.array(
            [self.inner.find(min(u, 1 - 1e-12) * self.total) for u in fractions[:2000]] * 5
        )[: len(fractions)]

    patch.setattr(tree, "set", set_leaves)
    patch.setattr(tree, "find", find)
    patch.setattr(tree, "total", property(lambda self: self.inner.total()))


RIGHT = {
    "priority_weights": [
        weights_in_log_space,
        in_float32(weights_in_log_space),
        weights_as_in_the_paper,
    ],
    "SumTree": [ByBisection, ByRecursion, InFloat32],
}
INPUTS = {
    "priority_weights": lambda d: {
        "priorities": torch.cat([d.real(shape=3).exp(), floats([d.fraction()])]),
        "index": torch.tensor(d.rng.integers(3, size=4)),
        "alpha": d.fraction(),
        "beta": d.fraction(),
    }
}
ALIKE = {
    "SumTree": [
        *(f"self.size, self.nodes = (size, [0.0] * ({n} * size))" for n in (3, 4)),
        "node = 0",  # whose weight is always 0, so the first step goes to node 1
    ]
}
PLUGS = {"priority_weights": plug_priority_weights, "SumTree": plug_sum_tree}
TESTED_IN = {
    "priority_weights": "blocks.buffers.test_prioritized",
    "SumTree": "blocks.buffers.test_prioritized",
}

"""Lesson 13's widgets against exact answers, and the figures that it quotes."""

import numpy as np
import pytest
import torch
from pytest import approx
from torch import nn

import rl_lessons as rl
from rl_lessons import reference
from rl_lessons.blocks._inputs import as_tensor
from rl_lessons.course import lesson13 as lesson
from rl_lessons.course.catalogue import find
from rl_lessons.course.lessons.normalization import compute
from tests.checking.answers import in_float32
from tests.checking.plugs import method
from tests.course.cells import suspect


def test_merging_and_precision():
    rows, merged = compute.two_groups(6, 0.3)
    assert merged.var.item() == approx(rows.var())
    assert rows.var() == approx(1 + 0.3 * 0.7 * 36)
    near, far = 100 + compute.noise(1000), 1e4 + compute.noise(1000)
    assert compute.raw_squares(near, 25, "float32")[1][-1] == approx(near.var(), abs=0.05)
    assert compute.raw_squares(far, 25, "float32")[1][-1] != approx(far.var(), abs=0.5)
    assert compute.raw_squares(100 * far, 25, "float64")[1][-1] == approx(1e4 * far.var())
    assert compute.running(far, 25, prior_count=1e-4)[1][-1] == approx(far.var() + 10, rel=1e-3)


def test_drift():
    x = 6 * (np.arange(2000) >= 1000) + compute.noise(2000)
    mean, var = compute.running(x, 25)
    exact = compute.after_a_jump(6, 1000, np.array([2000]))[0]
    assert exact == approx(0.95, abs=0.01)
    assert exact == approx((6 - mean[-1]) / var[-1] ** 0.5, abs=0.03)


@pytest.mark.parametrize(("mean", "spread"), [(1, 19), (0, 5)])
def test_reward_scale(mean, spread):
    sums, returns = compute.sums_and_returns(0.99, mean)
    assert round(compute.exact_return_std(0.99, mean)) == spread
    assert [returns.std(), sums.std()] == approx(
        [compute.exact_return_std(0.99, mean)] * 2, rel=0.1
    )


def as_a_normalizer(policy):
    def make(size):
        made = policy()
        made.linear = torch.nn.Identity()
        return made

    return make


def test_the_checker_names_the_suspects_mistake_as_the_answer_does():
    report = rl.check(
        "Normalizer", as_a_normalizer(suspect("13", my_merge=find("merge_moments").solution))
    )
    assert f"The checker calls this `{report.mistake}`" in lesson.hunt().markdown, report


# The exercises, for tests/checking: see tables.py there.


@in_float32
def chans_formula(ma, va, na, mb, vb, nb):
    n = na + nb
    return ma + (mb - ma) * nb / n, (na * va + nb * vb + (mb - ma) ** 2 * na * nb / n) / n, n


def about_the_joint_mean(ma, va, na, mb, vb, nb):
    mean = (na * ma + nb * mb) / (na + nb)
    return mean, (na * (va + (ma - mean) ** 2) + nb * (vb + (mb - mean) ** 2)) / (na + nb), na + nb


def by_averaging_in_numpy(ma, va, na, mb, vb, nb):
    means = np.stack([ma.astype(float), mb])
    mean = np.average(means, 0, [na, nb])
    return [mean, np.average([va, vb] + (means - mean) ** 2, 0, [na, nb]), float(na + nb)]


def by_the_library(rewards, done, gamma):
    forward = rl.RewardForwardFilter(gamma)
    return [forward.update(*step) for step in zip(rewards, done, strict=True)]


def by_the_row_before(rewards, done, gamma):
    out = rewards.float().clone()
    for t in range(1, len(out)):
        out[t] += gamma * out[t - 1] * ~done[t - 1]
    return out


class KeepsEveryRow:
    def __init__(self, shape):
        self.rows, self.mean, self.var = [], np.zeros(shape), np.ones(shape)

    def update(self, batch):
        assert np.isfinite(batch.tolist()).all()
        self.rows += batch.tolist()
        if self.rows:
            self.mean, self.var = np.mean(self.rows, 0), np.var(self.rows, 0)


class Welford:
    def __init__(self, shape):
        self.n, self.mean, self.squares = 0, torch.zeros(shape), torch.zeros(shape)

    @property
    def var(self):
        return self.squares / self.n if self.n else self.squares + 1

    def update(self, batch):
        if batch.isnan().any() or batch.isinf().any():
            raise FloatingPointError
        for row in batch.float():
            self.n, gap = self.n + 1, row - self.mean
            self.mean = self.mean + gap / self.n
            self.squares = self.squares + gap * (row - self.mean)


class Inherited(rl.RunningMeanStd):
    observe = rl.RunningMeanStd.update


class BySums(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.sums = nn.Parameter(torch.zeros(3, size, dtype=torch.float64), requires_grad=False)

    def observe(self, obs):
        self.sums += torch.stack([(obs**power).sum(0) for power in range(3)])

    def forward(self, obs):
        _, mean, square = self.sums / self.sums[0]
        return (obs - mean) * (square - mean**2 + 1e-8).rsqrt() if self.sums.any() else obs


class ByExtraState(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.seen = KeepsEveryRow(size)

    def observe(self, obs):
        self.seen.update(obs)

    def forward(self, obs):
        return (obs.numpy() - self.seen.mean) / np.sqrt(self.seen.var + 1e-8)

    def get_extra_state(self):
        return self.seen.rows

    def set_extra_state(self, rows):
        self.seen.update(np.array(rows))


@method(rl.RunningMeanStd, "_update_from_moments")
def plug_merge_moments(answer, real, self, mean, var, n):
    merged = answer(self.mean, self.var, self.count.item(), mean, var, n)
    self.mean, self.var, self.count = (torch.as_tensor(x, dtype=torch.float64) for x in merged)


@method(rl.RewardForwardFilter, "update")
def plug_forward_filter(answer, real, self, rewards, done=None):
    like, steps = real(self, rewards, done), vars(self).setdefault("steps", [])
    steps.append(
        (as_tensor("", rewards).to(like), as_tensor("", like * 0 if done is None else done).bool())
    )
    return answer(*map(torch.stack, zip(*steps, strict=True)), self.gamma)[-1]


@method(rl.RunningMeanStd, "update")
def plug_running_mean_std(answer, real, self, batch):
    inner = vars(self).setdefault("inner", answer(tuple(self.mean.shape)))
    inner.update(as_tensor("batch", batch))
    self.mean, self.var, self.count = (
        torch.as_tensor(x).double() for x in (inner.mean, inner.var, inner.count)
    )


def plug_normalizer(patch, answer):
    class Plugged(answer):
        def __init__(self, shape=()):
            super().__init__(shape)

        def update(self, batch):
            self.observe(as_tensor("batch", batch).detach().double())

        def normalize(self, x):
            return self(as_tensor("x", x))

    patch.setattr(rl, "RunningMeanStd", Plugged)


RIGHT = {
    "merge_moments": [chans_formula, about_the_joint_mean, by_averaging_in_numpy],
    "forward_filter": [reference.forward_filter, by_the_library, by_the_row_before],
    "RunningMeanStd": [rl.RunningMeanStd, KeepsEveryRow, Welford],
    "Normalizer": [Inherited, BySums, ByExtraState],
}
INPUTS = {
    "merge_moments": lambda d: {
        "mean_a": d.real(),
        "var_a": d.positive(),
        "count_a": d.int(0, 9),
        "mean_b": d.real(),
        "var_b": d.positive(),
        "count_b": d.int(1, 9),
    },
    "forward_filter": lambda d: {"rewards": d.real(), "done": d.flags(), "gamma": d.fraction()},
}
ALIKE = {
    "RunningMeanStd": [  # which differ only by rounding, in float32 at worst
        "self.mean = torch.zeros(shape)",
        "rows = batch.float()",
        "self.mean, self.var, self.count = merge_moments(*new, *own)",
    ],
    "Normalizer": [  # likewise
        "self.register_buffer('mean', torch.zeros(size))",
        "self.register_buffer('var', torch.ones(size))",
        "self.mean, self.var, _ = merge_moments(self.mean, self.var, self.count, *new)",
    ],
}
PLUGS = {
    "merge_moments": plug_merge_moments,
    "forward_filter": plug_forward_filter,
    "RunningMeanStd": plug_running_mean_std,
    "Normalizer": plug_normalizer,
}
TESTED_IN = {
    "merge_moments": "blocks.test_normalization",
    "forward_filter": "blocks.test_normalization",
    "RunningMeanStd": "blocks.test_normalization",
    "Normalizer": "blocks.test_normalization",
}

"""Lesson 04's computations against the library, and the figures that it quotes from widgets."""

import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons import reference
from rl_lessons.course import lesson04
from rl_lessons.course.lessons.td import compute
from tests.checking.answers import in_float32
from tests.checking.plugs import function
from tests.course.cells import suspect


def returns_of(walk, table, n):
    flags = {name: walk[name] for name in ("terminated", "truncated")}
    return rl.n_step_returns(walk["reward"], table[walk["next_state"]], **flags, gamma=1, n=n)


def test_the_episodes_follow_the_rules_of_the_world_and_last_100_steps():
    for walk in lesson04.episodes(range(3), 4):
        live = walk["state"] % 20 > 0
        state, move = walk["state"][live, None], (walk["next_state"] - walk["state"])[live, None]
        after, reward, ended = rl.RandomWalk().step(state.float(), state, move)
        assert after[:, 0].tolist() == walk["next_state"][live].tolist()
        assert reward.tolist() == walk["reward"][live].tolist()
        assert ended.tolist() == walk["terminated"][live].tolist()
        assert not walk["reward"][~live].any()
    lengths = [len(path) - 1 for path in compute.paths(0, 3000)]
    assert np.mean(lengths) == pytest.approx(100, abs=5)


@pytest.mark.parametrize("n", [1, 8, compute.WHOLE])
def test_the_race_is_the_plain_learner(n):
    table = torch.zeros(21)
    for walk in lesson04.episodes(range(1), 3):
        for cell, target in zip(walk["state"], returns_of(walk, table, n), strict=True):
            table[cell] += 0.2 * (target - table[cell])
    found = compute.learned(range(2), 3)[3][:, 0, compute.N_STEPS.index(n)]
    np.testing.assert_allclose(found[:, compute.STEP_SIZES.index(0.2)], table, atol=1e-5)


@pytest.mark.parametrize("n", [1, 8, compute.WHOLE])
def test_a_settled_table_equals_the_mean_of_its_targets(n):
    table, pull = lesson04.settled(range(1), 5, n)[0], torch.zeros(21)
    for walk in lesson04.episodes(range(1), 5):
        errors = returns_of(walk, table, n) - table[walk["state"]]
        pull.index_add_(0, walk["state"][:, 0], errors[:, 0])
    assert table.any()
    assert pull.abs().max() < 1e-4


def test_what_the_race_is_said_to_show():
    errors = {k: compute.rms_error(table).mean(0) for k, table in compute.learned().items()}
    best = errors[10].min(1)
    assert compute.rms_error(np.zeros(21)) == pytest.approx(0.55, abs=0.005)
    assert best[0] == pytest.approx(0.25, abs=0.02)
    assert best[-1] > 0.4
    assert compute.N_STEPS[best.argmin()] in (2, 4)
    assert (np.diff(errors[10].argmin(1)) <= 0).all()
    assert errors[100][-1].min() > 2 * errors[100][0].min()


def test_after_ten_episodes_td_has_learned_the_ends_and_hardly_the_middle():
    table = compute.learned()[10][:, :, 0, compute.STEP_SIZES.index(0.7)]
    assert abs(table[8:13]).mean() < 0.05
    assert abs(table[[1, 19]]).mean() > 0.8


def test_what_the_exact_targets_are_said_to_show():
    assert compute.bias_and_variance(15, compute.WHOLE, 0) == pytest.approx((0, 0.75))
    assert compute.bias_and_variance(15, 1, 0) == pytest.approx((-0.5, 0))
    for known in (0, 0.25, 0.5, 0.75, 1):
        bias, variance = np.array(
            [compute.bias_and_variance(15, n, known) for n in compute.N_STEPS]
        ).T
        assert (np.diff(bias**2 + variance) > -1e-12).all()
        if known == 0.5:
            assert compute.N_STEPS[(bias**2 + variance / 10).argmin()] == 32


def test_the_suspect_makes_the_mistake_that_the_answer_names_and_the_fix_cures_it():
    wrong = suspect("04")
    report = rl.check("n_step_returns", wrong)
    assert f"`{report.mistake}`" in lesson04.hunt().markdown

    def fixed(rewards, next_values, *, terminated, truncated, gamma, n):
        flags = {"terminated": terminated, "truncated": truncated}
        return wrong(rewards, gamma * next_values, **flags, gamma=gamma, n=n)

    assert rl.check("n_step_returns", fixed).passed


# The exercises, for tests/checking: see tables.py there.


RIGHT = {
    "n_step_returns": [rl.n_step_returns, in_float32(rl.n_step_returns), reference.n_step_returns]
}
INPUTS = {"n_step_returns": lambda d: d.rollout("values", "lam", n=d.int(1, 7))}
PLUGS = {"n_step_returns": function("n_step_returns")}
TESTED_IN = {"n_step_returns": "blocks.test_returns"}

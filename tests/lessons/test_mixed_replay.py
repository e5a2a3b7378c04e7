"""Lesson 10's exact answers against real buffers, and the numbers that its text quotes."""

import math
from fractions import Fraction

import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons.course import lesson10
from rl_lessons.course.lessons.mixed_replay import compute
from rl_lessons.course.lessons.mixed_replay.lesson import NEW, OLD
from rl_lessons.course.lessons.mixed_replay.world import best_values
from tests.checking.plugs import method
from tests.course.cells import suspect


def stored(**fields):
    buffer = rl.ReplayBuffer(None, seed=0)
    buffer.extend(**fields)
    return buffer


def earned(share, relabel=False, seed=0):
    return compute.route(compute.blend(share, relabel, seed)[2]).count(NEW)


def test_a_log_is_what_the_warehouse_would_have_given():
    log = {name: x.view(400, 50).T for name, x in lesson10.robot_log(NEW).items()}
    actions = iter(log["action"])
    played = rl.Collector(lesson10.Warehouse(NEW), envs=400).collect(
        lambda obs: next(actions)[None], 50
    )
    assert all(played[name][:, 0].equal(x) for name, x in log.items())
    assert played["truncated"][-1].all()


def test_bad_chargers_and_chances_are_refused():
    with pytest.raises(ValueError, match="charger"):
        lesson10.robot_log(51)
    with pytest.raises(ValueError, match="randomness"):
        lesson10.robot_log(OLD, randomness=2)


@pytest.mark.parametrize(("charger", "distance"), [(OLD, 5), (NEW, 9)])
def test_the_best_values_are_a_geometric_series(charger, distance):
    q = best_values(charger)
    assert q[lesson10.START].max() == pytest.approx(0.9 ** (distance - 1) / 0.1, abs=1e-4)
    assert compute.route(q).count(charger) == 51 - distance


def test_the_blended_reward_is_the_mean_of_real_batches():
    old, new = stored(**lesson10.robot_log(OLD)), stored(**lesson10.robot_log(NEW, seed=1))
    batches = [rl.sample_mixed(old, new, 20_000, p=0.01) for _ in range(20)]
    rewards = torch.cat([b["reward"][(b["obs"] == OLD) & (b["action"] == 3)] for b in batches])
    assert rewards.mean() == pytest.approx(compute.blend(0.01, False)[1][OLD, 3], abs=0.04)
    assert compute.visits(OLD)[OLD, 3] == pytest.approx(0.2, abs=0.03)
    assert compute.visits(NEW, None, 1)[OLD, 3] == pytest.approx(0.001, abs=0.0005)


def test_a_few_stale_rows_win_unless_they_are_relabelled():
    assert [earned(share) for share in (0, 0.005, 0.01, 0.05)] == [42, 42, 0, 0]
    assert {earned(share, relabel=True) for share in (0.001, 0.05, 0.5)} == {42}
    assert {earned(0.05, seed=seed) for seed in range(8)} == {0}


def test_the_worst_teacher_has_the_best_pupil():
    expert, middling, wanderer = (compute.returns(level) for level in (0.05, 0.4, 1))
    assert expert[0].min() > 40 > 2 > wanderer[0].max()
    assert expert[1].max() == middling[1].max() == 0
    assert wanderer[1].min() == 42
    assert not (lesson10.robot_log(OLD, randomness=0.05)["next_obs"] == NEW).any()


def test_replays_are_those_of_a_real_growing_buffer():
    old, new, drawn = stored(row=[-1]), rl.ReplayBuffer(None, seed=0), []
    for row in range(compute.UPDATES):
        new.add(row=row)
        drawn.append(rl.sample_mixed(old, new, 256, p=0.5)["row"].numpy())
    rows, batches = compute.second_rows(256, 0.5, True), np.array(drawn)
    assert ((batches >= 0).sum(1) == rows).all()
    counts = np.bincount(batches[batches >= 0], minlength=compute.UPDATES)
    by_hundreds = compute.replays(rows).reshape(10, -1).mean(1)
    assert counts.reshape(10, -1).mean(1) == pytest.approx(by_hundreds, abs=5)


def test_the_control_gets_old_rows_until_the_buffers_change_places():
    old, new, mix = stored(old=[1]), rl.ReplayBuffer(None, seed=0), suspect("10")
    spoiled = fixed = 0
    for _ in range(40):
        new.add(old=0)
        spoiled += mix(old, new, 0)["old"].all()
        fixed += rl.sample_mixed(new, old, 32, p=1)["old"].any()
    assert (spoiled, fixed) == (31, 0)


# The exercises, for tests/checking: see tables.py there.


@method(rl, "sample_mixed")
def plug_mixed_share(answer, real, first, second, size, *, p):
    n = answer(size, p, len(second))
    return {
        "x": torch.cat([own.sample(k)["x"] for own, k in ((first, n), (second, size - n)) if k])
    }


RIGHT = {
    "mixed_share": [
        lambda n, p, held: n if held + (k := int(p * n + 0.5)) < n else k,
        lambda n, p, held: (
            n - (rest := math.ceil((1 - Fraction(str(p))) * n - Fraction(1, 2))) * (held >= rest)
        ),
        lambda n, p, held: k if (k := sum(i + 0.5 <= p * n for i in range(n))) >= n - held else n,
    ]
}
INPUTS = {
    "mixed_share": lambda d: {"batch_size": d.int(1, 9), "p": d.fraction(), "held": d.int(0, 9)}
}
PLUGS = {"mixed_share": plug_mixed_share}
TESTED_IN = {"mixed_share": "blocks.buffers.test_replay"}

"""Lesson 23: what it counts and models, what its text reads off the widgets, and its bug hunt."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons import course
from rl_lessons.course import lesson23 as lesson
from rl_lessons.course.lessons.throughput import compute
from rl_lessons.course.lessons.throughput.compute import Cost
from rl_lessons.course.lessons.throughput.exercises import step_pucks
from tests.course.cells import suspect

WIDGET_ARGUMENTS = {"crossover": lambda: (Cost(1e-4, 2e-8),)}


def test_operations_are_counted_and_views_are_not():
    x = torch.ones(6, 2)
    assert lesson.operations(lambda: (x[:3] + 1).sum()) == (2, 7)
    assert lesson.operations(torch.max, x, dim=1) == (1, 12)
    assert lesson.operations(x.unbind) == (0, 0)


@pytest.mark.parametrize("two_episodes", [False, True])
def test_both_methods_reach_the_returns(two_episodes):
    rewards, discounts = compute.rollout(0.95, two_episodes)
    ends = discounts == 0
    exact = rl.discounted_returns(rewards, terminated=ends, truncated=ends, gamma=0.95)
    np.testing.assert_allclose(compute.after_passes(rewards, discounts, 6), exact)
    np.testing.assert_allclose(compute.after_turns(rewards, discounts, 63), exact)


def test_the_case_by_hand():
    rewards, discounts = np.arange(1.0, 5), np.full(4, 0.1)
    assert compute.after_passes(rewards, discounts, 1) == pytest.approx([1.2, 2.3, 3.4, 4])
    assert compute.after_passes(rewards, discounts, 2) == pytest.approx([1.234, 2.34, 3.4, 4])


def test_after_six_passes_the_loop_has_seven():
    widget = lesson.doubling()
    widget.move(passes=6)
    assert "7 by the loop, 64 by doubling" in widget._headline.get_text()


def test_costs_recover_a_known_line_and_invent_no_gpu(monkeypatch):
    monkeypatch.setattr(compute, "seconds_per_call", lambda work, device: work())
    monkeypatch.setattr(compute, "gpu", lambda: None)

    def prepare(n, device):
        return lambda: 1e-4 + n * 2e-8 if device.type == "cpu" else 3e-4 + n * 1e-10

    assert lesson.costs(prepare) == {"cpu": pytest.approx((1e-4, 2e-8), rel=1e-3)}
    monkeypatch.setattr(compute, "gpu", lambda: torch.device("cuda"))
    assert lesson.costs(prepare)["gpu"] == pytest.approx((3e-4, 1e-10), rel=1e-3)


def test_the_lines_cross_at_the_break_even_which_speed_hardly_moves():
    cpu, fast, faster = Cost(1, 0.01), Cost(3, 0.01 / 100), Cost(3, 0.01 / 1000)
    n = compute.break_even(cpu, fast)
    assert cpu.fixed + n * cpu.each == pytest.approx(fast.fixed + n * fast.each)
    assert compute.break_even(cpu, faster) == pytest.approx(n, rel=0.01)
    assert compute.break_even(cpu, Cost(3, 0.01)) == math.inf


@pytest.mark.parametrize("name", ["one_branch_for_all", "all_end_together"])
def test_with_one_puck_the_mistakes_are_right(name):
    for x, v in ((0.95, 0.1), (0.0, 0.0), (0.5, -0.1)):
        given = torch.tensor([[x, v]]), torch.tensor([1])
        torch.testing.assert_close(course.mistake("step_pucks", name)(*given), step_pucks(*given))


def test_the_suspect_blames_the_logging_until_it_waits_for_the_queue(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    clock.perf_counter = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(compute, "time", clock)
    profile, device = suspect("23", time=clock), lesson.PretendGpu()
    stages = {"step": lambda: clock.sleep(1), "update": lambda: device.run(3), "log": device.item}
    assert profile(stages, device) == {"step": 0.25, "update": 0, "log": 0.75}
    waiting = {name: lambda f=f: (f(), device.synchronize()) for name, f in stages.items()}
    assert profile(waiting, device) == {"step": 0.25, "update": 0.75, "log": 0}


# The exercises, for tests/checking: see tables.py there.


def one_at_a_time(state, action):
    rows, parked = [], []
    for (x, v), a in zip(state.reshape(-1, 2).tolist(), action.flatten().tolist(), strict=True):
        v = 0.9 * v + 0.02 * (a - 1)
        x += v
        if abs(x) > 1:
            x, v = x / abs(x), -v
        rows.append([x, v])
        parked.append(abs(x) < 0.1 and abs(v) < 0.03)
    return torch.tensor(rows).view(state.shape), torch.tensor(parked).view(action.shape)


def by_masks(state, action):
    state = state.clone()
    state[..., 1] = 0.9 * state[..., 1] + 0.02 * action - 0.02
    state[..., 0] += state[..., 1]
    state[..., 1][state[..., 0].abs() > 1] *= -1
    state[..., 0].clamp_(-1, 1)
    return state, (state.abs() < torch.tensor([0.1, 0.03])).all(-1)


def in_numpy(state, action):
    state, action = np.asarray(state), np.asarray(action)
    v = 0.9 * state[..., 1] + np.array([-0.02, 0, 0.02])[action]
    x = state[..., 0] + v
    x, v = x.clip(-1, 1), v * (1 - 2 * (abs(x) > 1))
    return np.stack([x, v], -1), np.logical_and(abs(x) < 0.1, abs(v) < 0.03)


def pucks(draw):
    state = torch.stack([draw.real(draw.pick(0.1, 1)).clamp(-1, 1), draw.real(0.05)], -1)
    return {"state": state, "action": torch.tensor(draw.rng.integers(3, size=draw.shape))}


RIGHT = {"step_pucks": [one_at_a_time, by_masks, in_numpy]}
INPUTS = {"step_pucks": pucks}
TESTED_IN = {"step_pucks": None}

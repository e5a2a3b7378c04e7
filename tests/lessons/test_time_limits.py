import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons.course.lessons.time_limits import compute
from tests.course.cells import cell, suspect

EXACT = rl.Corridor(20).values(0.95).numpy()[:-1]


@pytest.mark.parametrize(("limit", "settled"), [(50, 33.6), (200, 66.9), (1000, 91.0)])
def test_the_leak_is_what_averaging_real_targets_gives(limit, settled):
    rows = rl.Collector(rl.Treadmill(limit)).collect(lambda obs: 0 * obs, limit)
    rewards, goes_on = rows["reward"].numpy(), ~rows["truncated"].numpy()
    values = [0.0]
    for _ in range(1500):
        values.append((rewards + 0.99 * values[-1] * goes_on).mean(dtype=float))
    drawn = compute.treadmill_estimates(0, compute.effective_discount(0.99, limit), 1500)
    np.testing.assert_allclose(drawn, values, rtol=1e-4)
    assert round(drawn[-1], 1) == settled


def test_the_figures_quoted_from_the_treadmills_widgets():
    assert round(1 - compute.treadmill_estimates(0, 0.99, 300)[-1] / 100, 2) == 0.05
    assert round(1 - compute.treadmill_estimates(0, 0.9, 30)[-1] / 10, 2) == 0.04
    assert round(1 - 0.1 / (1 - compute.effective_discount(0.9, 50)), 2) == 0.15


@pytest.mark.parametrize("limit", [2, 4, 20])
def test_right_rows_give_the_exact_values_at_any_limit(limit):
    np.testing.assert_allclose(compute.corridor_values(limit, None), EXACT)


def test_what_the_text_says_of_each_fault():
    terminal, reset, extra = (compute.corridor_values(4, f) - EXACT for f in compute.FAULTS)
    assert terminal.max() < 1e-9
    assert terminal[0] < -EXACT[0] / 2
    assert (reset[10:19] > 0.5).all()
    assert (extra[10:] > 0.5).all()
    for fault in compute.FAULTS:
        np.testing.assert_allclose(compute.corridor_values(20, fault), EXACT)


class Old:
    """Pays 1 a step, and its clock runs out after `decisions` steps."""

    def __init__(self, decisions):
        self.decisions = decisions

    def reset(self):
        self.age = 0

    def step(self, action):
        self.age += 1
        done = self.age == self.decisions
        return 0, 1.0, done, {"TimeLimit.truncated": True} if done else {}


def test_the_suspect_fails_only_when_the_clocks_differ_and_the_answer_fixes_it():
    play = suspect("03")
    assert not play(Old(50), 50)[1].any()
    assert play(Old(25), 50)[1].tolist() == [False] * 24 + [True]
    source = cell("03", "def suspect")
    fixed = source.replace("age < limit", 'not info.get("TimeLimit.truncated", False)')
    fixed = fixed.replace("done, _ =", "done, info =")
    names = {"torch": torch}
    exec(fixed, names)
    assert not names["suspect"](Old(25), 50)[1].any()


# The exercises, for tests/checking: see tables.py there.


def by_multiplying(rewards, next_values, terminated, truncated, gamma):
    return rewards + gamma * next_values * ~terminated


def by_choosing(rewards, next_values, terminated, truncated, gamma):
    return torch.where(terminated, rewards, rewards + gamma * next_values)


def by_the_library(rewards, next_values, **rest):
    return rl.n_step_returns(rewards, next_values, n=1, **rest)


def by_a_loop(terminated, truncated):
    rows = [torch.ones_like(terminated[0])]
    rows += [~(terminated[t] | truncated[t]) for t in range(len(terminated) - 1)]
    return torch.stack(rows)


def by_rolling(terminated, truncated):
    extra = (terminated | truncated).roll(1, 0)
    extra[0] = False
    return ~extra


def in_numpy(terminated, truncated):
    ended = np.asarray(terminated) | np.asarray(truncated)
    return np.concatenate([np.ones_like(ended[:1]), ~ended[:-1]])


RIGHT = {
    "td_target": [by_multiplying, by_choosing, by_the_library],
    "real_rows": [by_a_loop, by_rolling, in_numpy],
}
INPUTS = {
    "td_target": lambda d: d.rollout("values", "lam"),
    "real_rows": lambda d: {"terminated": d.flags(), "truncated": d.flags()},
}
TESTED_IN = {"td_target": None, "real_rows": None}

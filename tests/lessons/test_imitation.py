"""Lesson 27's exact costs against sampled drives, and the figures that it quotes."""

import itertools
from collections import Counter

import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons.checking.records import floats
from rl_lessons.course import lesson27
from rl_lessons.course.lessons.imitation import compute, exercises
from tests.course.cells import cell, suspect

CLONE, EXPERT = floats(compute.ALWAYS_STRAIGHT), floats(compute.EXPERT)


def cost(policy, error_rate, horizon):
    erring = lesson27.with_errors(policy, error_rate)
    return float(exercises.expected_cost(erring, *lesson27.road(), start=3, horizon=horizon))


@pytest.mark.parametrize("policy", [CLONE, EXPERT])
def test_drives_cost_what_is_worked_out(policy):
    rng, erring = np.random.default_rng(0), lesson27.with_errors(policy, 0.2)
    drawn = [(lesson27.drive(erring, rng, 21)[0] != 3).sum().item() for _ in range(1500)]
    assert np.mean(drawn) == pytest.approx(cost(policy, 0.2, 20), rel=0.05)


def test_the_widgets_paths_follow_the_exact_state_distribution():
    lanes = compute.sample_paths(0.05, cars=5000)[-1]
    exact = compute.drifting(0.05)[98, 0]
    np.testing.assert_allclose(np.bincount(lanes) / 5000, exact, atol=0.025)


@pytest.mark.parametrize("error_rate", [0.001, 0.05])
def test_the_clone_is_under_the_bound_and_recovery_is_linear(error_rate):
    steps = np.arange(1, 1001)
    clone, recovering = (compute.drifting(error_rate) @ compute.COSTS).cumsum(0).T
    assert (clone <= error_rate * steps * (steps + 1) / 2 + 1e-12).all()
    np.testing.assert_allclose(recovering, error_rate * steps, rtol=0.03)
    assert clone[49] == pytest.approx(cost(CLONE, error_rate, 50))


def test_the_costs_that_are_quoted():
    assert cost(CLONE, 0.1, 2) == pytest.approx(0.285)
    assert [round(cost(CLONE, 0.001, t), 1) for t in (50, 100)] == [1.2, 4.8]
    assert round(cost(CLONE, 0.02, 100)) == 48
    for horizon in (10, 20, 50, 100, 200):
        assert 3.6 < cost(CLONE, 0.001, horizon) / cost(CLONE, 0.001, horizon // 2) < 4


def test_no_error_costs_the_expert_more_than_two_steps():
    transitions, costs = lesson27.road()
    to_go = [
        exercises.expected_cost(EXPERT.double(), transitions, costs, start=lane, horizon=50)
        for lane in range(7)
    ]
    by_action = transitions @ (costs + torch.tensor(to_go))
    extra = by_action - by_action.min(1, keepdim=True).values
    assert (extra[3].tolist(), extra.max()) == ([1, 0, 1], 2)


def test_the_clone_worked_by_hand():
    data = torch.tensor([[0, 0, 0, 2], [0, 0, 1, 1]])
    found = exercises.clone_policy(*data, n_states=3, n_actions=2)
    np.testing.assert_allclose(found, [[2 / 3, 1 / 3], [0.5, 0.5], [0, 1]])


def test_the_widgets_learner_is_the_exercises():
    visits, costs = compute.by_round(True, 0.02)
    for own, expected in zip(visits[1, :8], costs[1], strict=False):
        states = torch.arange(7).repeat_interleave(torch.tensor(own).long())
        policy = exercises.clone_policy(states, lesson27.expert(states), n_states=7, n_actions=3)
        assert cost(policy, 0.02, 100) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_what_the_rounds_and_the_weather_are_said_to_show(seed):
    def costs(*road):
        return [compute.by_round(own, *road, seed=seed)[1].mean(1) for own in (False, True)]

    cloning, dagger = costs(0.02)
    assert cloning == pytest.approx(48.2, abs=0.1)
    assert dagger[-1] < 3
    labelled = (compute.by_round(True, 0.02, seed=seed)[0][-1] > 0).mean(0)
    assert labelled[[0, 6]].max() < 0.7
    assert labelled[[2, 4]].min() > 0.9
    assert costs(0.005)[1][4] > dagger[4]
    cloning, dagger = costs(0.02, 0.05)
    assert dagger[-1] < cloning[-1] < dagger[-1] + 2
    np.testing.assert_allclose(*costs(0.02, 0.0, True))


def test_the_suspect_makes_the_mistake_that_the_answer_names_and_the_fix_cures_it():
    assert f"`{rl.check('dagger', suspect('27')).mistake}`" in lesson27.hunt().markdown
    fixed = cell("27", "def suspect").replace("(visited, actions)", "(visited, expert(visited))")
    exec(fixed, names := {"torch": torch})
    assert rl.check("dagger", names["suspect_dagger"]).passed


def test_a_loop_that_keeps_the_demonstration_but_no_earlier_round_is_named():
    def dagger(states, *, expert, fit, drive, rounds):
        policy = fit(states, expert(states))
        for _ in range(rounds):
            both = torch.cat([states, drive(policy)[0]])
            policy = fit(both, expert(both))
        return policy

    assert rl.check("dagger", dagger).mistake == "newest_round_only"


# The exercises, for tests/checking: see tables.py there.


def clone_by_counter(states, labels, *, n_states, n_actions):
    rows = []
    for state in range(n_states):
        own = Counter(labels[states == state].tolist() or labels.tolist())
        rows.append([own[action] / own.total() for action in range(n_actions)])
    return rows


def clone_by_one_hots(states, labels, *, n_states, n_actions):
    chosen = torch.eye(n_actions)[labels]
    counts = torch.eye(n_states)[states].T @ chosen
    visits = counts.sum(1, keepdim=True)
    return torch.where(visits > 0, counts / visits, chosen.mean(0))


def clone_with_numpy(states, labels, *, n_states, n_actions):
    counts = np.zeros((n_states, n_actions))
    np.add.at(counts, (np.asarray(states), np.asarray(labels)), 1)
    counts[~counts.any(1)] = counts.sum(0)
    return counts / counts.sum(1)[:, None]


def cost_backward(policy, transitions, costs, *, start, horizon):
    to_go = torch.zeros_like(costs)
    for _ in range(horizon):
        to_go = (policy * (transitions @ (costs + to_go))).sum(1)
    return to_go[start].item()


def cost_by_powers(policy, transitions, costs, *, start, horizon):
    moves = np.einsum("sa,sav->sv", policy, transitions)
    return sum(np.linalg.matrix_power(moves, t + 1)[start] for t in range(horizon)) @ costs.numpy()


def cost_with_loops(policy, transitions, costs, *, start, horizon):
    d, total = torch.eye(len(costs))[start], 0
    for _ in range(horizon):
        pairs = itertools.product(*map(range, policy.shape))
        d = sum(d[s] * policy[s, a] * transitions[s, a] for s, a in pairs)
        total += (d * costs).sum()
    return total


def dagger_relabelling(states, *, expert, fit, drive, rounds):
    for _ in range(rounds):
        states = torch.cat([drive(fit(states, expert(states)))[0], states])
    return fit(states, expert(states))


def dagger_with_lists(states, *, expert, fit, drive, rounds):
    seen, labels = [], []
    for _ in range(rounds + 1):
        seen += states.tolist()
        labels += [int(expert(state)) for state in states]
        policy = fit(torch.tensor(seen), torch.tensor(labels))
        states, _ = drive(policy)
    return policy


def dagger_recursively(states, *, rounds, **parts):
    policy = parts["fit"](states, parts["expert"](states))
    if not rounds:
        return policy
    more = torch.hstack([states, parts["drive"](policy)[0]])
    return dagger_recursively(more, rounds=rounds - 1, **parts)


def integers(d, high, size):
    return torch.tensor(d.rng.integers(high, size=size))


def random_labels(d):
    steps, n_states, n_actions = d.int(1, 12), d.int(1, 4), d.int(2, 4)
    data = {"states": integers(d, n_states, steps), "labels": integers(d, n_actions, steps)}
    return {**data, "n_states": n_states, "n_actions": n_actions}


def random_tables(d):
    states, actions = d.int(2, 4), d.int(1, 3)
    return {
        "policy": d.real(1, (states, actions)).softmax(-1),
        "transitions": d.real(1, (states, actions, states)).softmax(-1),
        "costs": d.real(shape=(states,)),
        "start": d.int(0, states - 1),
        "horizon": d.int(1, 6),
    }


RIGHT = {
    "clone_policy": [clone_by_counter, clone_by_one_hots, clone_with_numpy],
    "expected_cost": [cost_backward, cost_by_powers, cost_with_loops],
    "dagger": [dagger_relabelling, dagger_with_lists, dagger_recursively],
}
INPUTS = {
    "clone_policy": random_labels,
    "expected_cost": random_tables,
    "dagger": lambda d: {
        "states": integers(d, 5, d.int(1, 3)),
        "best": integers(d, 2, 5),
        "rounds": d.int(0, 4),
    },
}
TESTED_IN = dict.fromkeys(RIGHT)

"""Lesson 28's two learners against each other and the exact values, and the figures it quotes."""

import importlib.util

import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons.checking.records import floats
from rl_lessons.course import lesson28
from rl_lessons.course.lessons.offline import compute, exercises, pendulum
from tests.course.cells import cell, suspect

BEST, COURIERS = compute.steps_value(8), compute.steps_value(14)


def test_the_routes_are_worth_what_is_said():
    straight = compute.courier(compute.RIGHT, compute.RIGHT)
    policies = straight, compute.NORTH, compute.SOUTH, np.zeros(compute.STATES, int)
    values = [lesson28.true_value(policy) for policy in policies]
    assert values == pytest.approx([BEST, COURIERS, COURIERS, -20])
    assert (round(BEST, 1), round(COURIERS, 1)) == (-6.7, -10.2)


def test_a_clone_that_draws_its_actions_takes_both_detours_as_often_as_neither():
    counts = compute.counts_of(lesson28.deliveries(0.0, seed=0))
    start, junction = counts[[compute.START, compute.JUNCTION]]
    assert start[compute.UP] * junction[compute.DOWN] == (start * junction)[compute.RIGHT] > 0


def test_the_data_is_twenty_deliveries_of_fourteen_steps():
    rows = lesson28.deliveries(0.0, seed=0)
    assert rl.Dataset.from_transitions(lesson28.TOWN, **rows).returns.tolist() == [-14] * 20
    assert compute.counts_of(rows)[compute.START].tolist() == [12, 8, 0, 0]


@pytest.mark.parametrize(("randomness", "weight"), [(0.0, 0), (0.2, 2), (0.2, 5), (0.7, 50)])
def test_the_widgets_learner_is_the_one_that_takes_the_exercise(randomness, weight):
    _, believed, true = compute.learned(randomness, weight)
    for seed in range(2):
        data = lesson28.deliveries(randomness, seed)
        actions, value = lesson28.offline_q_learning(data, weight=weight, seed=seed)
        assert (value, lesson28.true_value(actions)) == pytest.approx((believed[seed], true[seed]))


@pytest.mark.parametrize("first", [0, 100, 200])
def test_what_coverage_and_the_constraint_are_said_to_show(first):
    def values(randomness, weight, error=1.0):
        return [x.mean() for x in compute.learned(randomness, weight, error, first)[1:]]

    believed, true = values(0.0, 0)
    assert believed > BEST + 3
    assert true == pytest.approx(-20)
    assert (compute.learned(0.4, 0, 1.0, first)[2] < -19).mean() > 0.5
    assert values(0.7, 0) == pytest.approx([BEST, BEST], abs=4)
    believed, true = values(0.0, 0, 0.1)
    assert believed == pytest.approx(BEST, abs=1)
    assert true < -19
    assert values(0.0, 0, 2.0)[0] > 0
    assert values(0.0, 5) == pytest.approx([BEST, BEST])
    assert values(0.0, 10) == pytest.approx([BEST, BEST])
    assert values(0.0, 200) == pytest.approx([COURIERS, COURIERS])
    assert values(0.7, 200)[1] < values(0.7, 5)[1] - 2


def test_the_coverage_that_is_quoted():
    assert round(compute.coverage(0.4), 2) == 0.86


def test_the_cases_worked_by_hand():
    def target(q, behaviour, weight):
        flags = dict.fromkeys(("terminated", "truncated"), torch.tensor([False]))
        rows = floats([-1]), floats([q]), floats([behaviour])
        return exercises.constrained_target(*rows, **flags, weight=weight, gamma=0.95).item()

    guessed = [target([-5, -5.8, -4.9, -3.6], [1, 0, 0, 0], weight) for weight in (0, 5)]
    assert guessed == pytest.approx([-4.42, -5.75])
    chosen = [(target([-6, -4, -3], [0.6, 0.4, 0], weight) + 1) / 0.95 for weight in (0, 4, 20)]
    assert chosen == pytest.approx([-3, -4, -6])
    batch = floats([-30, -10]), floats([[0.5], [0]]), floats([[1], [-0.2]])
    for loss in (exercises.td3_bc_loss, rl.agents.td3_bc.td3_bc_loss):
        assert loss(*batch, alpha=2.5).item() == pytest.approx(2.645)


def test_the_single_states_actor_rests_where_the_loss_has_no_gradient():
    for alpha in (0.5, 2.5):
        action = floats(compute.settled_action(alpha)).requires_grad_()
        actions, data = action.expand(7, 1), floats(compute.DATA_ACTIONS)[:, None]
        exercises.td3_bc_loss(lesson28.critic(actions), actions, data, alpha=alpha).backward()
        assert action.grad.item() == pytest.approx(0, abs=0.003)
    actions = np.array([compute.settled_action(alpha) for alpha in (0, 1, 2, 2.5, 3, 5)])
    true = compute.one_state(actions)[0]
    assert (actions[0], actions[-1], true.argmax()) == pytest.approx((-0.3, 1, 3))
    assert true[-1] < true[0]


def test_the_stored_experiment_has_the_form_of_a_fresh_one(monkeypatch):
    for _, settings in pendulum.LEARNERS.values():
        monkeypatch.setitem(settings, "steps", 2)
    monkeypatch.setattr(pendulum, "DATA", {"clumsy": 0.8})

    def form(results):
        return {name: {k: len(x) for k, x in own.items()} for name, own in results.items()}

    fresh, stored = (lesson28.on_the_pendulum(train=train) for train in (True, False))
    assert form(fresh["clumsy"]) == form(stored["clumsy"]) == form(stored["expert"])


def test_the_minari_cell_runs_without_the_extra(monkeypatch, capsys):
    names = {"rl": rl, "lesson": lesson28}
    names["in_pieces"] = [lesson28.deliveries(0.2, 0, cut_every=4)]
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *x: None if name == "minari" else find_spec(name, *x),
    )
    exec(cell("28", "data = rl.Dataset"), names)
    assert "pip install" in capsys.readouterr().out


def test_the_suspect_makes_the_mistake_that_the_answer_names_and_the_fix_cures_it():
    assert f"`{rl.check('td3_bc_loss', suspect('28')).mistake}`" in lesson28.hunt().markdown
    exec(cell("28", "def suspect").replace(".abs().mean()", ".abs().mean().detach()"), names := {})
    assert rl.check("td3_bc_loss", names["suspect_loss"]).passed


# The exercises, for tests/checking: see tables.py there.


def target_with_loops(rewards, next_q, next_behaviour, *, terminated, truncated, weight, gamma):
    targets = []
    for reward, q, shares, ended in zip(rewards, next_q, next_behaviour, terminated, strict=True):
        _, value = max((x + weight * share, x) for x, share in zip(q, shares, strict=True))
        targets.append(float(reward if ended else reward + gamma * value))
    return targets


def target_by_gather(rewards, next_q, next_behaviour, *, terminated, truncated, weight, gamma):
    chosen = (next_q - weight * (1 - next_behaviour)).argmax(-1, keepdim=True)
    return rewards + gamma * (1 - terminated.float()) * next_q.gather(1, chosen).squeeze(1)


def target_with_numpy(rewards, next_q, next_behaviour, *, terminated, truncated, weight, gamma):
    q = np.asarray(next_q)
    scores = q + weight * np.asarray(next_behaviour)
    values = q[scores == scores.max(1, keepdims=True)]
    return np.asarray(rewards) + gamma * values * ~np.asarray(terminated)


def loss_with_a_number(q, actions, data_actions, *, alpha):
    weight = alpha / q.abs().mean().item()
    return torch.nn.functional.mse_loss(actions, data_actions) - weight * q.mean()


def loss_by_rows(q, actions, data_actions, *, alpha):
    with torch.no_grad():
        scale = q.abs().sum() / len(q) + 1e-8
    return (((actions - data_actions) ** 2).mean(1) - alpha * q / scale).mean()


def random_rows(d):
    batch, actions = d.int(1, 5), d.int(2, 4)
    return {
        "rewards": d.real(shape=(batch,)),
        "next_q": d.real(shape=(batch, actions)),
        "next_behaviour": d.real(shape=(batch, actions)).softmax(1),
        "terminated": d.flags((batch,)),
        "truncated": d.flags((batch,)),
        "weight": 8 * d.fraction(),
        "gamma": d.fraction(),
    }


def random_batch(d):
    shape = d.int(1, 5), d.int(1, 3)
    actions = {name: d.real(shape=shape).tanh() for name in ("actions", "data_actions")}
    return {"q": d.real(shape=shape[:1]), **actions, "alpha": 5 * d.fraction()}


RIGHT = {
    "constrained_target": [target_with_loops, target_by_gather, target_with_numpy],
    "td3_bc_loss": [loss_with_a_number, loss_by_rows, rl.agents.td3_bc.td3_bc_loss],
}
INPUTS = {"constrained_target": random_rows, "td3_bc_loss": random_batch}
TESTED_IN = dict.fromkeys(RIGHT)

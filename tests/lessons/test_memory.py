"""Lesson 26's exact returns against enumeration and sampling, and the figures that it quotes."""

import itertools
import math

import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons.checking.records import floats
from rl_lessons.course import lesson26
from rl_lessons.course.lessons.memory import compute, exercises, figures
from tests.course.cells import cell, suspect


@pytest.mark.parametrize(("signs", "p"), [(1, 1.0), (3, 0.6), (5, 0.8)])
@pytest.mark.parametrize("stack", [1, 4, 5, 6, 7, 9, 13])
def test_the_best_return_is_that_of_the_best_turn_for_each_thing_seen(signs, p, stack):
    chances = {}
    for side, shown in itertools.product((-1, 1), itertools.product((-1, 1), repeat=signs)):
        seen = (*shown, 0, 0, 0, "junction")[-stack:]
        chance = math.prod(p if sign == side else 1 - p for sign in shown) / 2
        chances.setdefault(seen, {-1: 0, 1: 0})[side] += chance
    best = sum(max(own.values()) for own in chances.values())
    assert compute.best_return(signs, p, 3, stack) == pytest.approx(best)


def test_what_the_stacks_and_beliefs_are_said_to_be():
    found = [compute.best_return(5, 0.8, compute.BLANKS, stack) for stack in (4, 5, 6, 8, 9)]
    assert found == pytest.approx([0.5, 0.8, 0.8, 0.9, 0.94], abs=0.005)
    signs = floats([1, 1, -1])
    beliefs = [exercises.belief(signs[:n], reliability=0.8, prior=0.5) for n in (1, 2, 3)]
    assert beliefs == pytest.approx([0.8, 0.94, 0.8], abs=0.005)


@pytest.mark.parametrize(("keep", "opens"), [(0.0, True), (0.8, False), (0.9, True)])
def test_a_gates_exact_return_is_what_its_traces_earn(keep, opens):
    last = compute.gate_traces(keep, 4, opens, np.ones(40_000))[-1]
    assert (last > 0).mean() == pytest.approx(compute.gate_return(keep, 4, opens), abs=0.01)


def test_what_the_gates_and_burn_in_are_said_to_show():
    assert max(compute.gate_return(z, 8, False) for z in np.linspace(0, 1, 1001)) < 0.65
    assert (compute.gate_return(1.0, 32, True), compute.gate_return(1.0, 8, False)) == (1, 0.5)
    for keep, steps, share in itertools.product((0.8, 0.99), (0, 8, 16), (0, compute.STALE)):
        start = (1 - share) * compute.replayed(keep)[compute.FIRST_TRAINED - steps]
        assert compute.burn_in_error(keep, steps, share) == pytest.approx(start * keep**steps)


def test_the_maze_shows_its_sign_once_and_pays_for_following_it():
    parts = list(lesson26.rollouts(lesson26.Networks([0, 1]), 16, 3))
    obs, action, advantage, ends = (
        torch.cat([part[name] for part in parts])[:40, 16].unflatten(0, (4, 10))
        for name in ("obs", "action", "advantage", "terminated")
    )
    assert obs[..., 1].tolist() == [[1] + [0] * 9] * 4
    assert ends.tolist() == [[False] * 9 + [True]] * 4
    assert advantage[:, -1].equal(action[:, -1] * obs[:, 0, 0] / 2)
    assert not advantage[:, :-1].any()


def test_the_stored_runs_are_as_the_text_says_and_the_switch_repeats_them():
    recurrent, plain = figures.cartpole_results().values()
    assert recurrent.iqm > 400
    assert plain.iqm < 100
    for result in (recurrent, plain):
        assert (result.recipe["steps"], result.recipe["seeds"]) == (40_000, list(range(10)))
    exec(cell("26", "FULL").replace("False", "True").partition("run = ")[0], names := {})
    assert names["size"] == {"steps": 40_000, "seeds": 10}
    assert vars(rl.agents.recurrent_ppo.Config(**names["settings"])) == recurrent.recipe["settings"]


def test_the_suspect_makes_the_mistake_that_the_answer_names_and_the_fix_cures_it():
    assert f"`{rl.check('unroll', suspect('26')).mistake}`" in lesson26.hunt().markdown
    lines = cell("26", "def suspect").split("\n")
    lines.insert(5, lines.pop(3))
    exec("\n".join(lines), names := {"torch": torch})
    assert rl.check("unroll", names["suspect_unroll"]).passed


# The exercises, for tests/checking: see tables.py there.


def belief_step_by_step(signs, *, reliability, prior):
    for sign in signs:
        p = {1: reliability, -1: 1 - reliability, 0: 0.5}[int(sign)]
        prior = p * prior / (p * prior + (1 - p) * (1 - prior))
    return prior


def belief_from_odds(signs, *, reliability, prior):
    odds = prior / (1 - prior) * (reliability / (1 - reliability)) ** signs.sum()
    return odds / (1 + odds)


def belief_from_logits(signs, *, reliability, prior):
    weight, start = torch.tensor([reliability, prior]).logit()
    return (start + weight * signs.sum()).sigmoid()


def gated_in_place(inputs, keep, hidden):
    after = torch.empty_like(inputs)
    for t in range(len(inputs)):
        after[t] = hidden = torch.lerp(inputs[t], hidden, keep[t])
    return after


def gated_in_numpy(inputs, keep, hidden):
    rows = zip(np.asarray(inputs), np.asarray(keep), strict=True)
    states = itertools.accumulate(
        rows, lambda h, row: row[0] + row[1] * (h - row[0]), initial=np.asarray(hidden)
    )
    return np.array(list(states)[1:])


def gated_as_a_sum(inputs, keep, hidden):
    return [
        keep[: t + 1].prod(0) * hidden
        + sum(keep[s + 1 : t + 1].prod(0) * (1 - keep[s]) * inputs[s] for s in range(t + 1))
        for t in range(len(inputs))
    ]


def unroll_with_a_mask(cell, inputs, hidden, *, terminated, truncated):
    after, going = [], 1 - (terminated | truncated).float()
    for t in range(len(inputs)):
        after.append(cell(inputs[t], after[-1] * going[t - 1].unsqueeze(-1) if t else hidden))
    return torch.stack(after)


def unroll_with_a_copy(cell, inputs, hidden, *, terminated, truncated):
    after = torch.zeros(len(inputs), *hidden.shape)
    for t, x in enumerate(inputs):
        after[t] = hidden = cell(x, hidden)
        hidden = hidden.clone()
        hidden[terminated[t]] = hidden[truncated[t]] = 0
    return after


def unroll_by_recursion(cell, inputs, hidden, **flags):
    first, ended = cell(inputs[0], hidden), flags["terminated"][0] | flags["truncated"][0]
    if len(inputs) == 1:
        return first[None]
    rest = {name: x[1:] for name, x in flags.items()}
    later = unroll_by_recursion(cell, inputs[1:], first.masked_fill(ended[:, None], 0), **rest)
    return torch.cat([first[None], later])


def random_signs(d):
    reliability, prior = d.rng.uniform(0.05, 0.95, 2).tolist()
    signs = floats(d.rng.integers(-1, 2, d.int(1, 6)))
    return {"signs": signs, "reliability": reliability, "prior": prior}


def random_gates(d):
    shape = d.int(1, 5), d.int(1, 3)
    inputs, keep = d.real(shape=shape), d.real(shape=shape).sigmoid()
    return {"inputs": inputs, "keep": keep, "hidden": d.real(shape=shape[1:])}


def random_rollout(d):
    shape = d.int(1, 5), d.int(1, 3)
    return {
        "inputs": d.real(shape=(*shape, 2)),
        "hidden": d.real(shape=(shape[1], d.int(1, 3))),
        "terminated": d.flags(shape),
        "truncated": d.flags(shape),
    }


RIGHT = {
    "belief": [belief_step_by_step, belief_from_odds, belief_from_logits],
    "gated_memory": [gated_in_place, gated_in_numpy, gated_as_a_sum],
    "unroll": [unroll_with_a_mask, unroll_with_a_copy, unroll_by_recursion],
}
INPUTS = {"belief": random_signs, "gated_memory": random_gates, "unroll": random_rollout}
TESTED_IN = dict.fromkeys(RIGHT)

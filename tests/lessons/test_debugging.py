import functools
from pathlib import Path

import nbformat
import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons.course import lesson24 as lesson
from rl_lessons.course.catalogue import find
from rl_lessons.course.lessons.debugging import cases, compute
from rl_lessons.course.lessons.debugging.deck import DECK, dealt
from rl_lessons.envs.probes import PROBES
from tests.course.cells import suspect

NAMES = [card.name for card in DECK]
SEED_OF = {dealt(seed).name: seed for seed in range(8)}


@functools.cache
def short_run():
    return rl.train("ppo", lesson.Tightrope(), seeds=2, **{**lesson.SETTINGS, "steps": 1024})


WIDGET_ARGUMENTS = {"dashboard": lambda: (short_run(), short_run())}


def diagnosed(name):
    case = lesson.Case(SEED_OF[name])
    assert case.diagnose(name)
    return case


def on_the_bench(name, gamma=0.6, rollout=8):
    return np.ravel(
        [compute.fixed_point_values(p, name, gamma, rollout) for p in compute.VALUE_PROBES]
    )


@pytest.mark.parametrize("gamma", [0.2, 0.8])
@pytest.mark.parametrize(
    "name", [None, "trace_never_stops", "trace_without_gamma", "scan_runs_forward"]
)
def test_the_probes_are_blind_to_how_td_errors_are_summed(name, gamma):
    exact = np.ravel([PROBES[probe]().answers(gamma) for probe in compute.VALUE_PROBES])
    np.testing.assert_allclose(on_the_bench(name, gamma), exact, atol=1e-6)


@pytest.mark.parametrize("rollout", [2, 8, 32])
def test_the_bench_agrees_with_the_case_worked_by_hand(rollout):
    plus = 1 / (1 - 0.6 * (1 - 2 / rollout))
    got = on_the_bench("last_row_as_terminal", rollout=rollout)[4:]
    np.testing.assert_allclose(got, [0.6 * plus, plus], atol=1e-6)


def test_every_eight_seeds_deal_the_whole_deck_in_a_new_order():
    hands = [[dealt(seed).name for seed in range(start, start + 8)] for start in (0, 8, 8 * 10**30)]
    assert all(sorted(hand) == sorted(NAMES) for hand in hands)
    assert len(set(map(tuple, hands))) == 3


# What the first probe to fail learns. No two of these are within 0.4 of each other.
ON_A_PROBE = {
    "bootstrap_after_termination": ("value", [-2.5, 2.5]),
    "returns_not_advantages": ("value", None),
    "time_limit_as_terminal": ("time limit", [0.6, 1.0]),
    "reset_observation_value": ("time limit", [1.03, 1.72]),
    "loss_for_objective": ("policy", [1, 0]),
}
# The others pass the probes. Their KL, as a multiple of a healthy agent's, has its own range.
ON_THE_DASHBOARD = {
    "half_is_squared": (0.5, 2),
    "clip_without_minimum": (3, 15),
    "the_better_of_the_two": (30, np.inf),
}


def test_every_case_has_evidence_of_its_own():
    assert sorted([*ON_A_PROBE, *ON_THE_DASHBOARD]) == sorted(NAMES)


ADVICE = {
    "bootstrap_after_termination": "a bootstrap after termination",
    "returns_not_advantages": "how the critic's targets are made",
    "time_limit_as_terminal": "the bootstrap where an episode or a rollout is cut short",
    "reset_observation_value": "the observation it uses",
    "loss_for_objective": "its sign",
}


@pytest.mark.parametrize("name", ON_A_PROBE)
def test_a_case_that_a_probe_gives_away(name):
    probe, expected = ON_A_PROBE[name]
    report = rl.probe(lesson.Case(SEED_OF[name]), only=probe, steps=1600, seeds=2)
    result = report.results[0]
    assert not result.passed
    assert ADVICE[name] in report.advice
    assert ("after termination" in report.advice) == (name == "bootstrap_after_termination")
    if expected is None:
        assert result.got[1] > 5
    else:
        np.testing.assert_allclose(result.got, expected, atol=0.1)
    if expected and probe != "policy":
        np.testing.assert_allclose(
            compute.fixed_point_values(probe, name, 0.6, 8), expected, atol=0.01
        )


@pytest.mark.parametrize("name", ON_THE_DASHBOARD)
def test_a_case_that_the_dashboard_gives_away(name):
    got, healthy = cases._finished_readings(lesson.Case(SEED_OF[name])), cases._healthy()
    low, high = ON_THE_DASHBOARD[name]
    assert low < got["kl"] / healthy["kl"] < high
    assert (got["return"] < 0.8 * healthy["return"]) == (name == "the_better_of_the_two")
    if name == "half_is_squared":
        assert got["entropy"] < healthy["entropy"] - 0.05


@pytest.mark.parametrize("card", DECK, ids=NAMES)
def test_the_code_to_mend_runs_by_itself_and_makes_the_hidden_mistake(card):
    names = {}
    exec(diagnosed(card.name).source().markdown.strip("`").removeprefix("python"), names)
    assert rl.audit(card.block, names[card.block]).mistake == card.name


def test_nothing_that_a_case_says_before_its_diagnosis_depends_on_the_answer():
    for guess in NAMES:
        said = set()
        for seed in (seed for seed in range(8) if dealt(seed).name != guess):
            case = lesson.Case(seed)
            assert not case.diagnose(guess)
            parts = [case, case.diagnose(guess), case.diagnose(None), case.source()]
            for call, bad in ((case.diagnose, "gae"), (case.diagnose, [1]), (case.repair, "gae")):
                with pytest.raises((ValueError, TypeError), match=r"not a suspect|itself") as error:
                    call(bad)
                parts.append(error.value)
            said.add(repr([*parts, case.repair(rl.gae)]).replace(f"case {seed}", ""))
        assert len(said) == 1


@pytest.mark.parametrize("card", DECK, ids=NAMES)
def test_only_a_right_diagnosis_is_told_the_reason_for_the_symptoms(card):
    seed = SEED_OF[card.name]
    assert card.reason in lesson.Case(seed).diagnose(card.name).message
    assert card.reason not in lesson.Case((seed + 1) % 8).diagnose(card.name).message


def test_the_saved_case_names_no_answer():
    path = Path(__file__).parents[2] / "notebooks/24_debugging_capstone.ipynb"
    _, after = str(nbformat.read(path, 4).cells).split("case = lesson.Case(")
    section, _ = after.split("## Code that was not written")
    assert [name for name in NAMES if name in section] == []


@pytest.mark.parametrize("seed", [-1, 1.5, "3", None, True])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(ValueError, match="whole number"):
        lesson.Case(seed)


def test_the_dashboard_refuses_what_is_not_a_run():
    with pytest.raises(ValueError, match=r"run must be what rl\.train returns"):
        lesson.dashboard(lesson.Case(0), short_run())


def test_a_right_repair_passes_and_a_wrong_one_is_seen_in_training():
    case = diagnosed("time_limit_as_terminal")
    assert not case.repair(None).attempted
    assert "cannot run" in case.repair(lambda ratio, advantages, clip: ratio).message
    assert (report := case.repair(find("gae").solution)), report
    report = case.repair(find("gae").mistake("last_row_as_terminal").versions[0])
    assert (report.passed, report.mistake) == (False, "last_row_as_terminal")
    assert "Probes that fail: time limit" in report.message
    assert "Not normal" in report.message


def test_the_suspect_cannot_tell_the_observations_apart_until_the_shapes_match():
    loss, obs = suspect("24"), torch.tensor([[-1.0], [1.0]])
    assert loss(lambda x: x, obs, obs[:, 0]) > loss(lambda x: 0 * x, obs, obs[:, 0])
    assert loss(lambda x: x[:, 0], obs, obs[:, 0]) == 0


# The exercises, for tests/checking: see tables.py there.


def by_covariance(values, returns):
    v, g = values - values.mean(0), returns - returns.mean(0)
    explained = (2 * v * g - v * v).sum(0) / (g * g).sum(0)
    return explained.nan_to_num(0, 0, 0)


def in_numpy(values, returns):
    values, returns = np.asarray(values), np.asarray(returns)
    spread = returns.var(0)
    return (spread - (values - returns).var(0)) / np.where(spread == 0, np.inf, spread)


def seed_by_seed(values, returns):
    if values.ndim == 2:
        return torch.stack([seed_by_seed(v, g) for v, g in zip(values.T, returns.T, strict=True)])
    if returns.min() == returns.max():
        return torch.tensor(0.0)
    return 1 - ((returns - values).std() / returns.std()) ** 2


def drawn(d):
    shape = (d.int(2, 8), *d.shape[1:])
    return {"values": d.real(shape=shape), "returns": d.real(d.pick(0, 0.1, 2), shape)}


RIGHT = {"explained_variance": [by_covariance, in_numpy, seed_by_seed]}
INPUTS = {"explained_variance": drawn}
TESTED_IN = {"explained_variance": None}

"""Lesson 22: what it computes, what its text reads off the widgets, and its bug hunt."""

import copy

import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons.course import lesson22 as lesson
from rl_lessons.course.lessons.checkpoints import compute
from tests.course.cells import suspect


def error(lost):
    return compute.rms_error(compute.after(lost)).mean(-1)


def test_the_exact_values_solve_the_walk():
    values = torch.cat([torch.tensor([-1.0]), compute.EXACT_VALUES, torch.tensor([1.0])])
    torch.testing.assert_close(values[1:-1], (values[:-2] + values[2:]) / 2)


def test_forgetting_every_piece_gives_a_new_learner():
    learner = lesson.Learner(4, seed=3)
    learner.train(20)
    assert vars(learner).keys() == set(compute.PIECES)
    lesson.forget(learner, *compute.PIECES)
    assert torch.equal(lesson.errors(learner, 20), lesson.errors(lesson.Learner(4, seed=3), 20))


def test_an_unknown_piece_is_refused_and_nothing_is_forgotten():
    learner = lesson.Learner()
    learner.train(2)
    with pytest.raises(ValueError, match="no 'weights'"):
        lesson.forget(learner, "step", "weights")
    assert learner.step == 2


def test_lost_weights_come_back_and_a_lost_buffer_does_not():
    whole, values, replay = map(error, ("nothing", "values", "replay"))
    assert values[0] > 3 * whole[0]
    assert values[50] < 1.15 * whole[50]
    assert replay[0] == whole[0]
    assert replay[10] > 1.5 * whole[10]
    assert 1.7 < replay[-1] / whole[-1] < 2.3


def test_the_weights_alone_soon_double_the_error():
    weights_only = error("all but values")
    assert weights_only[:30].max() > 2 * weights_only[0]


def test_every_missing_piece_makes_it_another_run():
    last = compute.after("nothing")[-1]
    same = [lost for lost in compute.OMISSIONS if torch.equal(compute.after(lost)[-1], last)]
    assert same == ["nothing"]


def test_a_checkpoint_with_a_module_in_it_is_told_so():
    class Whole:
        def __init__(self, learner):
            self.state = copy.deepcopy(vars(learner))

        def restore(self, learner):
            vars(learner).update(copy.deepcopy(self.state))

    report = rl.check("Checkpoint", Whole)
    assert not report.passed
    assert "rl.save refuses" in str(report)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("interval", [20, 240])
def test_the_expected_time_is_the_mean_of_simulated_jobs(interval, in_place):
    hours = [compute.one_job(interval, 180, in_place, seed)[-1, 0] for seed in range(600)]
    margin = 4 * np.std(hours) / len(hours) ** 0.5
    assert compute.expected_hours(interval, 180, in_place) == pytest.approx(
        np.mean(hours), abs=margin
    )


def test_the_hours_in_the_text():
    def hours(interval, in_place=False):
        return round(compute.expected_hours(interval, 360, in_place), 1)

    assert (hours(40), hours(5), hours(5, in_place=True)) == (26.7, 33.9, 83.6)
    assert max(hours(20), hours(80)) < hours(40) + 1
    best = min(range(5, 480), key=lambda w: compute.expected_hours(w, 360, False))
    assert best == pytest.approx(38, abs=2)


def test_the_suspect_stops_at_900_and_the_fix_goes_on(tmp_path):
    for step in (300, 600, 900, 1200):
        (tmp_path / f"step_{step}.pt").touch()
    assert suspect("22")(tmp_path).name == "step_900.pt"
    (fix,) = (code for code in lesson.hunt().markdown.split("`") if code.startswith("max("))
    assert eval(fix, {"files": list(tmp_path.iterdir())}).name == "step_1200.pt"
    assert eval(fix, {"files": []}) is None  # on the first night


# The exercises, for tests/checking: see tables.py there.


class ByKind:
    def __init__(self, learner):
        self.state = {}
        for name, part in vars(learner).items():
            getter = getattr(part, "state_dict", None) or getattr(part, "get_state", None)
            self.state[name] = copy.deepcopy(getter() if getter else part)

    def restore(self, learner):
        for name, saved in copy.deepcopy(self.state).items():
            part = getattr(learner, name)
            if setter := getattr(part, "load_state_dict", None) or getattr(part, "set_state", None):
                setter(saved)
            else:
                setattr(learner, name, saved)


class ByHand:
    def __init__(self, learner):
        table = learner.values["table"]
        self.state = {
            "tables": [table.detach().clone(), learner.target["table"].detach().clone()],
            "moments": {name: x.clone() for name, x in learner.adam.state[table].items()},
            "rest": (learner.rng.get_state(), learner.position.tolist(), learner.replay.numpy()),
        }

    def restore(self, learner):
        table, (rng, position, replay) = learner.values["table"], self.state["rest"]
        table.data, learner.target["table"].data = (x.clone() for x in self.state["tables"])
        learner.adam.state[table] = {name: x.clone() for name, x in self.state["moments"].items()}
        learner.rng.set_state(rng)
        learner.position, learner.replay = torch.tensor(position), torch.tensor(replay)
        learner.step = len(replay)


class ByTrainingAgain:
    """Slow, and right: the seed and the number of steps decide everything."""

    def __init__(self, learner):
        self.state = {"seed": learner.rng.initial_seed(), "step": learner.step}

    def restore(self, learner):
        learner.rng.manual_seed(self.state["seed"])
        learner.train(self.state["step"])


RIGHT = {"Checkpoint": [ByKind, ByHand, ByTrainingAgain]}
ALIKE = {"Checkpoint": []}
TESTED_IN = {"Checkpoint": None}

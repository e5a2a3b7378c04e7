"""Each lesson's suspect makes the very mistake whose record its hint and answer show."""

import pytest
import torch

import rl_lessons as rl
from rl_lessons import course
from rl_lessons.course.catalogue import find
from rl_lessons.course.table import LESSONS
from tests.course.cells import suspect


def as_a_normalizer(policy):
    def make(size):
        made = policy()
        made.linear = torch.nn.Identity()
        return made

    return make


def as_a_buffer(buffer):
    return type(
        "Counted",
        (buffer,),
        {"__len__": lambda self: len(self.rows), "add": lambda self, x: buffer.add(self, x)},
    )


@pytest.mark.parametrize(
    ("number", "name", "adapt"),
    [
        ("05", "gae", lambda f: f),
        ("06", "ReplayBuffer", as_a_buffer),
        ("13", "Normalizer", as_a_normalizer),
        ("15", "squash", lambda f: f),
    ],
)
def test_the_checker_names_it_as_the_answer_does(number, name, adapt):
    report = rl.check(name, adapt(suspect(number, my_merge=find("merge_moments").solution)))
    answer = LESSONS[number].module().hunt().markdown
    assert f"The checker calls this `{report.mistake}`" in answer, report


def test_the_meta_gradient_of_lesson_20s_is_that_of_its_record():
    model, x = torch.nn.Linear(2, 1, bias=False), torch.arange(20.0).view(10, 2) / 20
    wrong = course.mistake("sgd_step", "start_detached")
    fast = wrong({"w": model.weight}, (model(x[:5]) - 1).square().mean(), 0.3)["w"]
    losses = suspect("20")(model, 0.3, x, torch.ones(10, 1)), (x[5:] @ fast.T - 1).square().mean()
    torch.testing.assert_close(*(torch.autograd.grad(loss, model.weight) for loss in losses))
    assert "`start_detached`" in LESSONS["20"].module().hunt().markdown

"""nbval passes a widget that throws at a slider's end, so every control is driven here."""

import itertools

import pytest
import torch

from rl_lessons.course.kit.explorer import Explorer, slider
from rl_lessons.course.table import CORE
from tests.course.widgets import WIDGETS, build, lesson_of, widgets_of
from tests.sweeps import sweep

pytestmark = pytest.mark.filterwarnings("error")

SWEPT = sweep(
    WIDGETS,
    sample=["00-look_ahead", "02-two_groups", "05-identity", "20-few_shot"],
    watches=[f"rl_lessons/{x}/" for x in ("course/kit", "drawing", "blocks", "reference", "envs")],
    lesson_of=lesson_of,
)


def settings(control):
    """All of a short list, and the ends of a long one."""
    options = control.options
    return options if control.kind != "slider" or len(options) < 9 else [options[0], options[-1]]


def drive(widget):
    """Each control through all its settings, then every corner that they make together."""
    start = widget.values
    for name, control in widget.controls.items():
        pictures = set()
        for value in settings(control):
            widget.move(**{name: value})
            pictures.add(widget.view.picture)
        assert len(pictures) > 1, f"{name} never changes the picture"
        widget.move(**start)
    ends = [(values[0], values[-1]) for values in map(settings, widget.controls.values())]
    for corner in itertools.product(*ends):
        widget.move(**dict(zip(widget.controls, corner, strict=True)))
        headline = widget._headline
        assert "nan" not in headline.get_text().split()
        assert headline.get_window_extent().x1 <= 1000, f"cut off: {headline.get_text()}"


@pytest.mark.parametrize("name", SWEPT)
def test_every_control_of_every_widget(name):
    widget = build(name)
    start, first = widget.values, widget.view.picture
    drive(widget)
    widget.move(**start)
    assert widget.view.picture == first, "earlier moves left something behind"


def test_each_core_lesson_has_three_widgets():
    assert all(len(widgets_of(lesson.label)) >= 3 for lesson in CORE)


@pytest.mark.parametrize(
    ("draw", "failure"),
    [
        (lambda ax, x: "the same", AssertionError),
        (lambda ax, x: str(1 / x), ZeroDivisionError),
        (lambda ax, x: str(torch.tensor(1.0).numpy() / x), RuntimeWarning),
    ],
)
def test_driving_catches_a_dead_a_throwing_and_a_warning_widget(draw, failure):
    widget = Explorer(draw, {}, controls={"x": slider("x", 0, 2, 1, 1)}, alt="A test.")
    with pytest.raises(failure):
        drive(widget)

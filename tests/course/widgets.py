"""Every lesson's widgets, under names such as "05-weights"."""

import inspect
import typing

from rl_lessons.course.kit.explorer import Explorer
from rl_lessons.course.table import LESSONS
from tests.course.cells import table_of

WIDGETS = {
    f"{label}-{name}": getattr(lesson, name)
    for label, lesson in ((label, lesson.module()) for label, lesson in LESSONS.items())
    for name in lesson.__all__
    if callable(getattr(lesson, name))
    and typing.get_type_hints(getattr(lesson, name)).get("return") is Explorer
}


def lesson_of(name):
    return name.partition("-")[0]


def widgets_of(label):
    return [name for name in WIDGETS if lesson_of(name) == label]


def build(name):
    """A widget that shows what a lesson trained gets a small stand-in from that lesson's tests."""
    if all(p.default is not p.empty for p in inspect.signature(WIDGETS[name]).parameters.values()):
        return WIDGETS[name]()
    label, _, widget = name.partition("-")
    return WIDGETS[name](*table_of(label, "WIDGET_ARGUMENTS")[widget]())

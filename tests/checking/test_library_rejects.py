"""The library's own tests would catch every known mistake, if the library made it.

Each mistake is put in the library's place, and some test must fail that passes with the
exercise's solution in that same place. So it is the mistake that fails, and not the plumbing.
"""

import functools
import importlib
import inspect
import itertools
import warnings

import pytest

from rl_lessons.blocks._fast.kernels import switched_off
from rl_lessons.course.catalogue import exercises
from tests.checking.tables import PLUGS, TESTED_IN, lesson_of
from tests.sweeps import sweep

EXERCISES = sweep(
    [name for name in exercises() if TESTED_IN[name]],
    sample=["softmax", "squash", "frozen"],  # one for each way of plugging in
    watches=[
        "rl_lessons/blocks/",
        "tests/checking/plugs.py",
        *(f"tests/{module.replace('.', '/')}.py" for module in TESTED_IN.values() if module),
    ],
    lesson_of=lesson_of,
)


class Failed(BaseException):
    """Gets past Hypothesis, which would spend seconds on making the failing example smaller."""


def calls(module):
    """Each of its tests that needs no fixture, with each set of its parameters."""
    for name, test in vars(importlib.import_module(f"tests.{module}")).items():
        if name.startswith("test_"):
            grids = []
            for names, rows in (mark.args for mark in getattr(test, "pytestmark", [])):
                one = isinstance(names, str)
                grids.append(
                    [{names: row} if one else dict(zip(names, row, strict=True)) for row in rows]
                )
            for parts in itertools.product(*grids):
                keywords = {key: value for part in parts for key, value in part.items()}
                if keywords.keys() == inspect.signature(test).parameters.keys():
                    yield test, keywords


def passes(call, name, answer):
    test, keywords = call

    def without_shrinking(inner, *args, **more):
        try:
            inner(*args, **more)
        except (Exception, pytest.fail.Exception) as error:
            raise Failed from error

    # The plugs go into the readable bodies, which a compiled shortcut would pass by.
    with (
        pytest.MonkeyPatch.context() as patch,
        warnings.catch_warnings(action="ignore"),
        switched_off(),
    ):
        PLUGS[name](patch, answer)
        if handle := getattr(test, "hypothesis", None):
            inner = handle.inner_test
            patch.setattr(
                handle,
                "inner_test",
                functools.wraps(inner)(lambda *a, **k: without_shrinking(inner, *a, **k)),
            )
        try:
            test(**keywords)
        except (Exception, Failed, pytest.fail.Exception):
            return False
    return True


@pytest.mark.parametrize("name", EXERCISES)
def test_every_mistake_is_rejected(name):
    exercise, tests, missed = exercises()[name], list(calls(TESTED_IN[name])), []
    is_fair = functools.cache(lambda i: passes(tests[i], name, exercise.solution))
    order = sorted(range(len(tests)), key=lambda i: hasattr(tests[i][0], "hypothesis"))
    for mistake in exercise.mistakes:
        catching = (
            i for i in order if not passes(tests[i], name, mistake.versions[0]) and is_fair(i)
        )
        if (found := next(catching, None)) is None:
            missed.append(mistake.name)
        else:
            order.insert(0, order.pop(order.index(found)))  # it may well catch the next one too
    assert missed == []

"""Parameters that say which lesson a test is about, and whether it runs by default."""

import pytest

from rl_lessons.course.table import LESSONS


def of_lesson(label, *values, id=None):
    """`python start.py lesson LABEL` runs the test with these values."""
    return pytest.param(*values, id=id, marks=pytest.mark.lesson(label))


EACH_LESSON = [of_lesson(label, label) for label in LESSONS]


def sweep(cases, *, sample, watches, lesson_of=None):
    """The cases in `sample` always run, and the others with --full.

    CI runs one of those if its lesson changed, or a file under one of the paths in `watches`.
    """
    assert sample
    assert set(sample) <= set(cases), "the sample names a case that does not exist"
    parameters = []
    for case in cases:
        marks = [] if case in sample else [pytest.mark.full(*watches)]
        marks += [pytest.mark.lesson(lesson_of(case))] if lesson_of else []
        parameters.append(pytest.param(case, marks=marks))
    return parameters


def sweep_lessons(*, sample, watches):
    return sweep(LESSONS, sample=sample, watches=watches, lesson_of=lambda label: label)

"""Every lesson's exercises, by name, in the order of the course."""

import dataclasses
import difflib
import functools

from ..checking.records import Exercise
from .table import LESSONS


@functools.cache
def exercises() -> dict[str, Exercise]:
    """Read on first use, so that a program that checks nothing does not pay for them."""
    return {
        exercise.name: dataclasses.replace(exercise, lesson=label, lesson_title=lesson.title)
        for label, lesson in LESSONS.items()
        for exercise in lesson.module("exercises").EXERCISES
    }


def find(name: str) -> Exercise:
    if not isinstance(name, str) or name not in exercises():
        near = difflib.get_close_matches(str(name).lower()[:60], exercises(), n=1)
        advice = f"Did you mean {near[0]!r}?" if near else "Pass its name, such as 'gae'."
        raise ValueError(
            f"There is no exercise called {name!r:.60}. {advice} "
            f"The names are: {', '.join(exercises())}."
        )
    return exercises()[name]

"""What a student has done, and what comes next."""

import os
from collections.abc import Collection, Iterable

from ...drawing.outputs import Page, folded
from ...experiments.tables import markdown_table
from ..catalogue import exercises
from ..passes import EDITIONS, passed
from ..table import CORE, LESSONS, START, Lesson


def progress() -> Page:
    """The exercises that have been passed in this folder, lesson by lesson, and the next one."""
    done, rows = passed(), []
    for lesson in LESSONS.values():
        names = _exercises_of(lesson)
        lists = (
            ", ".join(f"`{n}`" for n in names if (n in done) == which) for which in (True, False)
        )
        rows.append([_link(lesson), *lists])

    count = f"You have passed {len(done.keys() & exercises())} of {len(exercises())} exercises."
    first, in_core = _next(done, LESSONS.values()), _next(done, [START, *CORE])
    following = f"Next: {first}." if first else "That is all of them."
    if in_core and in_core != first:
        following += f" Next in the core five: {in_core}."
    listing = markdown_table(["lesson", "passed", "still to do"], rows)
    page = f"**{count}** {following}\n\n{folded('Lesson by lesson', listing)}"
    return Page(page, summary=f"{count} {following}")


def _link(lesson: Lesson) -> str:
    if (address := os.environ.get(EDITIONS)) is None:
        return lesson.link()
    address = address.replace("{}", lesson.file.removesuffix(".ipynb"))
    return f"[{lesson}]({address})" if address else str(lesson)


def _exercises_of(lesson: Lesson) -> list[str]:
    return [name for name, exercise in exercises().items() if exercise.lesson == lesson.label]


def _next(done: Collection[str], route: Iterable[Lesson]) -> str | None:
    waiting = ((n, lesson) for lesson in route for n in _exercises_of(lesson) if n not in done)
    return next((f"`{name}`, in {_link(lesson)}" for name, lesson in waiting), None)

"""The text of docs/mistakes.md, from the catalogue."""

import inspect

from rl_lessons.checking.records import Exercise
from rl_lessons.course.catalogue import exercises
from rl_lessons.course.table import LESSONS

_KINDS = {"wrong": "", "convention": "<br>(a convention)", "precision": "<br>(precision)"}


def _heading(exercise: Exercise) -> str:
    parameters = inspect.signature(exercise.solution).parameters.values()
    signature = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    lesson = f"Lesson {LESSONS[exercise.lesson].link('../notebooks/')}."
    return f"## {exercise.name}\n\n`{exercise.name}{signature}`\n\n{exercise.prompt} {lesson}\n"


def page() -> str:
    every = exercises().values()
    names = {mistake.name for exercise in every for mistake in exercise.mistakes}
    lines = [
        "# Exercises and known mistakes\n",
        "<!-- Made by tools/build.py from each lesson's exercises.py. Edit those. -->\n",
        f"[The checker](checker.md) has {len(every)} exercises, and knows {len(names)} "
        "mistakes by name.",
        "`rl_lessons.course.mistake(exercise, name)` gives a runnable version of each. A "
        "*convention*",
        "is one that some libraries choose on purpose. One of *precision* shows "
        "only at extremes.\n",
        " · ".join(f"[{e.name}](#{e.name.lower()})" for e in every) + "\n",
    ]
    for exercise in every:
        lines += [
            _heading(exercise),
            "| mistake | why it is wrong | in training | hint |",
            "|:--|:--|:--|:--|",
        ]
        for m in exercise.mistakes:
            cells = (
                f"`{m.name}`{_KINDS[m.kind]}",
                m.why,
                m.symptom[0].upper() + m.symptom[1:],
                m.hint,
            )
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)

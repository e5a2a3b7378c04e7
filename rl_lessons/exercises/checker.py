"""`rl.check`: the judge, speaking to a student."""

from .catalogue import find, lesson_name
from .judging import Judge, Verdict
from .progress import record_pass
from .records import Answer, Exercise
from .report import Report

__all__ = ["check"]


def check(name: str, function: Answer) -> Report:
    """Run a function or a class on the exercise's seeded cases, and compare what it does.

    A failure comes with the smallest input that shows it, and with the name of a known mistake
    if the answer behaves as that does. Beside the lessons, a pass is recorded as progress.
    """
    return checked(name, function)[0]


def checked(name: str, function: Answer) -> tuple[Report, Verdict]:
    exercise = find(name)
    require_callable(name, function)
    verdict = Judge(exercise, function).verdict()
    ours = str(getattr(function, "__module__", "")).startswith("rl_lessons.")
    if verdict.passed and not ours and (trouble := record_pass(name)):
        verdict.notes.append(trouble)
    message = "\n".join([verdict.message, *explanation(exercise, verdict)])
    named, why = (verdict.mistake.name, verdict.mistake.why) if verdict.mistake else (None, "")
    return Report(
        name, verdict.passed, message, named, verdict.smallest, verdict.attempted, why
    ), verdict


def require_callable(name: str, function: Answer) -> None:
    if not callable(function):
        raise TypeError(
            "Pass the function or class itself, without calling it, as "
            f"in rl.check({name!r}, {name})."
        )


def explanation(exercise: Exercise, verdict: Verdict) -> list[str]:
    lines = [f"Note: {note}" for note in verdict.notes]
    if verdict.mistake:
        lines += [f"In training: {verdict.mistake.symptom}", f"Hint: {verdict.mistake.hint}"]
        if verdict.others:
            lines.append(f"It makes other known mistakes too: {', '.join(verdict.others)}.")
        if edges := dict.fromkeys(edge for edge, _ in verdict.also if edge):
            lines.append(f"Apart from that, it fails on {', and on '.join(edges)}.")
        lines.append(f"Lesson: {lesson_name(exercise.lesson)}")
    return lines

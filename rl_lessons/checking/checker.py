"""A verdict on an answer, as a report for a student."""

from .judging import Verdict
from .records import Answer, Exercise
from .report import Report


def report_on(exercise: Exercise, verdict: Verdict) -> Report:
    message = "\n".join([verdict.message, *explanation(exercise, verdict)])
    named, why = (verdict.mistake.name, verdict.mistake.why) if verdict.mistake else (None, "")
    return Report(
        exercise.name, verdict.passed, message, named, verdict.smallest, verdict.attempted, why
    )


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
        lines.append(f"Lesson: {exercise.lesson} · {exercise.lesson_title}")
    return lines

"""Marking what a student's process reported, with the checker that the lessons use."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...checking.checker import explanation
from ...checking.judging import FORMS, Judge
from ...checking.outcomes import Outcome
from ...checking.records import Exercise
from ...checking.report import Report
from ...checking.trial import Form
from ..tasks import UNTOUCHED, Variant
from .inside import SWITCHED_OFF

LIBRARY = "calls_the_library"


@dataclass
class Mark:
    """`verdict` is a word or two for the lecturer, and `report` is for the student.

    An inherited mark has its report as `html`.
    """

    verdict: str
    report: dict[str, Any]
    mistakes: list[str] = field(default_factory=list)
    html: str = ""

    @property
    def passed(self) -> bool:
        return self.report["passed"]

    @classmethod
    def without_an_answer(cls, name: str, verdict: str, message: str) -> "Mark":
        return cls(verdict, dataclasses.asdict(Report(name, False, message)))


class _Recorded(Judge):
    def __init__(self, exercise: Exercise, found: Any) -> None:
        super().__init__(exercise, exercise.solution)
        self.found = {key: [_outcome(**one) for one in own] for key, own in found.items()}

    def _run(self, indices: Sequence[int], form: Form) -> dict[int, Outcome]:
        own = self.found.get(f"{FORMS.index(form)} {self.gradients}", [])
        if endless := [i for i, outcome in enumerate(own) if outcome.endless]:
            return {endless[0]: own[endless[0]]}
        return {
            i: own[i] if i < len(own) else Outcome(problem="It gave no result.", raised=True)
            for i in indices
        }


def _outcome(arrays: Any, problem: Any, printed: Any, lines_run: Any, **flags: Any) -> Outcome:
    """From a report that a student's code could have written."""
    numbers = {k: np.array(x, dtype=np.float64).reshape(shape) for k, (shape, x) in arrays.items()}
    problem, printed = (str(x)[:2000].encode(errors="replace").decode() for x in (problem, printed))
    given: dict[str, Any] = {name: bool(flag) for name, flag in flags.items()}
    return Outcome(numbers, problem, printed=printed, **given)


def mark(exercise: Exercise, variant: Variant, found: Any) -> Mark:
    name = exercise.name
    if found is None or isinstance(found, str):
        return Mark.without_an_answer(
            name, "stopped", found or "It gave no result within the limits."
        )
    if found == {}:
        message = f"After all the cells had run, there was no function called `{name}`."
        return Mark.without_an_answer(name, "not defined", message)
    try:
        judge = _Recorded(exercise, found)
        verdict = judge.verdict()
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError):
        return Mark.without_an_answer(name, "stopped", "Its results were overwritten.")

    known = verdict.mistake
    lines = [line for line in explanation(exercise, verdict) if not line.endswith(": ")]
    named, why = (known.name, known.why) if known else (None, "")
    message = "\n".join([verdict.message, *lines])
    report = Report(name, verdict.passed, message, named, verdict.smallest, verdict.attempted, why)
    mistakes = variant.planted if named == UNTOUCHED else [named] if named else []
    problems = " ".join(outcome.problem for own in judge.found.values() for outcome in own)
    signs = {
        "passed": verdict.passed,
        "not attempted": not verdict.attempted,
        "calls the library": SWITCHED_OFF in problems,
        "endless loop": any(own[-1].endless for own in judge.found.values() if own),
        "out of memory": "MemoryError" in problems or "can't allocate memory" in problems,
        "error": not verdict.ran,
        "wrong": True,
    }
    word = next(word for word, seen in signs.items() if seen)
    return Mark(
        word, dataclasses.asdict(report), [LIBRARY] if word == "calls the library" else mistakes
    )

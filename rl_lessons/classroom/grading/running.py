"""Running one submission, and collecting what its answers return."""

import inspect
import json
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...exercises.judging import Sheet
from ...exercises.records import Exercise
from .kernels import EXAMINER, Attempt, Limits

_ATTEMPTS, _LARGEST_ANSWER = 3, 50_000_000


@dataclass
class Sitting:
    """By problem, the answer's outcomes or why there are none. And what else went wrong."""

    answers: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def question(exercise: Exercise) -> dict[str, Any]:
    """All that a student's kernel is told of a problem."""
    parameters = inspect.signature(exercise.solution).parameters.values()
    return {
        "parameters": [inspect.Parameter(p.name, p.kind) for p in parameters],
        "cases": Sheet(exercise).cases,
        "differentiable": exercise.differentiable,
        "outputs": exercise.outputs,
    }


def sit(
    cells: list[tuple[int, str]], questions: dict[str, Any], limits: Limits, stop: threading.Event
) -> Sitting:
    """A cell that takes the kernel down is left out of the next attempt, so the rest count."""
    sitting, steps = Sitting(), [(f"Cell {number}", code) for number, code in cells]
    steps += [(name, f"{EXAMINER}.ask({name!r}, get_ipython().user_ns)") for name in questions]
    names, left = list(questions), limits.in_all
    for _ in range(_ATTEMPTS):
        with tempfile.TemporaryDirectory(prefix="grading", ignore_cleanup_errors=True) as folder:
            attempt = Attempt(Path(folder), steps, questions, limits, left, stop)
            for name in set(names) - sitting.answers.keys():
                with (
                    suppress(OSError, ValueError, RecursionError),
                    open(attempt.work / f"{name}.json") as file,
                ):
                    sitting.answers[name] = json.loads(file.read(_LARGEST_ANSWER))
        sitting.notes += [note for note in attempt.errors if note not in sitting.notes]
        if attempt.fatal is None:
            break
        index, why = attempt.fatal
        label, _ = steps.pop(index)
        if label in names:
            sitting.answers[label] = f"It {why}."
        sitting.notes.append(f"{label} {why}{'' if label in names else ', and was left out'}.")
        if (left := left - attempt.seconds) <= 0 or len(sitting.answers) == len(names):
            break
    return sitting

"""Running one submission, and collecting what its answers return."""

import inspect
import threading
from dataclasses import dataclass, field
from typing import Any

from ...checking.records import Exercise
from .processes import Attempt, Limits
from .sandbox import Sandbox

_ATTEMPTS = 3


@dataclass
class Execution:
    """By problem, the answer's outcomes or why there are none. And what else went wrong."""

    answers: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def problem_spec(exercise: Exercise) -> dict[str, Any]:
    """All that a student's process is told of a problem."""
    parameters = exercise.signature.parameters.values()
    return {
        "name": exercise.name,
        "parameters": [inspect.Parameter(p.name, p.kind) for p in parameters],
        "cases": exercise.ordered_cases,
        "differentiable": exercise.differentiable,
        "outputs": exercise.outputs,
    }


def execute(
    cells: list[tuple[int, str]], problems: dict[str, Any], sandbox: Sandbox, limits: Limits,
    stop: threading.Event,
) -> Execution:  # fmt: skip
    """A step that takes the process down is left out of the next attempt, so the rest count."""
    execution, left = Execution(), limits.in_all
    steps = {f"Cell {number}": code for number, code in cells} | problems
    for _ in range(_ATTEMPTS):
        attempt, labels = Attempt(list(steps.values()), sandbox, limits, left, stop), list(steps)
        for index, (label, result) in enumerate(zip(labels, attempt.results, strict=False)):
            if isinstance(result, list):  # an error's name and text
                seconds = limits.in_all if label in problems else limits.seconds
                slow = f"ran for over {seconds:g} s, and was stopped"
                why = slow if index in attempt.slow else _describe_error(result, limits)
                execution.notes.append(f"{label} {why}.")
                result = f"It {why}."
            if label in problems:
                execution.answers.setdefault(label, result)
        if not attempt.fatal:
            break
        del steps[label := labels[len(attempt.results)]]
        if label in problems:
            execution.answers[label] = f"It {attempt.fatal}."
        execution.notes.append(
            f"{label} {attempt.fatal}{'' if label in problems else ', and was left out'}."
        )
        if (left := left - attempt.seconds) <= 0 or len(execution.answers) == len(problems):
            break
    execution.notes = list(dict.fromkeys(execution.notes))
    return execution


def _describe_error(error: list[Any], limits: Limits) -> str:
    text = ": ".join(" ".join(str(part)[:200].split()) for part in error[:2])
    if "MemoryError" in text or "can't allocate memory" in text:
        return f"asked for over {limits.megabytes} MB of memory"
    return f"raised {text.encode(errors='replace').decode()}".rstrip(":. ")

"""Judging an answer by what it does, and naming its mistake."""

import inspect
from collections.abc import Sequence

import numpy as np

from .catalogue import find
from .records import Answer, Case, Exercise, Mistake
from .report import Report, evidence
from .trial import Outcome, run, split_arguments

__all__ = ["check"]


def check(name: str, function: Answer) -> Report:
    """Run `function` on the exercise's seeded cases, and compare values, then gradients.

    A failure comes with the smallest input that shows it. A mistake is named only if the answer
    behaves as that mistake does on every case that it runs on.
    """
    exercise = find(name)
    if not callable(function):
        raise TypeError(
            f"Pass the function itself, without calling it: rl.check({name!r}, {name})."
        )
    if problem := _signature_problem(exercise, function):
        return Report(name, passed=False, message=problem)
    cases = sorted(exercise.cases(np.random.default_rng(0)), key=lambda case: case.size)

    got = _run_all(exercise, function, cases, gradients=False)
    if not any(outcome.attempted for outcome in got):
        message = "Not attempted yet. Write your answer in the cell above, and run both again."
        return Report(name, passed=False, message=message, attempted=False)
    if (failure := _compare(exercise, cases, got, gradients=False)) is not None:
        return failure
    message = f"The values are right on all {len(cases)} cases"
    if not exercise.differentiable:
        return Report(name, passed=True, message=f"{message}.")

    got = _run_all(exercise, function, cases, gradients=True)
    if not exercise.needs_gradient and not any(outcome.has_gradient for outcome in got):
        message += ". The result carries no gradient, which this exercise does not need."
        return Report(name, passed=True, message=message)
    if (failure := _compare(exercise, cases, got, gradients=True)) is not None:
        return failure
    return Report(name, passed=True, message=f"{message}, and so are the gradients.")


def _run_all(
    exercise: Exercise, answer: Answer, cases: Sequence[Case], *, gradients: bool
) -> list[Outcome]:
    return [run(exercise, answer, case, gradients=gradients) for case in cases]


def _compare(
    exercise: Exercise, cases: Sequence[Case], got: Sequence[Outcome], *, gradients: bool
) -> Report | None:
    expected = _run_all(exercise, exercise.solution, cases, gradients=gradients)
    wrong = [i for i in range(len(cases)) if not got[i].agrees_with(expected[i])]
    if not wrong:
        return None
    first = wrong[0]
    message = f"Wrong on {len(wrong)} of {len(cases)} cases."
    if gradients and any(outcome.has_gradient for outcome in got):
        message = "The values are right, but the gradient is not."
    elif gradients:
        message = (
            "The values are right, but they carry no gradient, and this exercise needs one. "
            "Look for numpy, `.item()`, `.detach()` or `no_grad`."
        )
    mistake = _name_mistake(exercise, cases, got, wrong, gradients=gradients)
    if mistake:
        message += f"\n{mistake.why}\nIn training: {mistake.symptom}"
    note, table = evidence(cases[first], expected[first], got[first])
    return Report(
        exercise.name,
        passed=False,
        mistake=mistake.name if mistake else None,
        message="\n".join(filter(None, [message, note])),
        smallest="\n".join(filter(None, [exercise.setting, table])),
    )


def _name_mistake(
    exercise: Exercise,
    cases: Sequence[Case],
    got: Sequence[Outcome],
    wrong: Sequence[int],
    *,
    gradients: bool,
) -> Mistake | None:
    if got[wrong[0]].problem:
        return None
    # Likely refutations first. A case on which the answer crashed says nothing either way.
    order = [*wrong, *(i for i in range(len(cases)) if i not in wrong)]
    order = [i for i in order if not got[i].problem]
    for mistake in exercise.mistakes:
        for version in mistake.versions:
            outcomes = ((i, run(exercise, version, cases[i], gradients=gradients)) for i in order)
            if all(got[i].agrees_with(outcome) for i, outcome in outcomes):
                return mistake
    trap, *others = {None if got[i].problem else cases[i].trap for i in wrong}
    return exercise.mistake(trap) if trap and not others else None


def _signature_problem(exercise: Exercise, function: Answer) -> str:
    args, kwargs = split_arguments(exercise, {})
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError as error:
        wanted = inspect.signature(exercise.solution).parameters.values()
        bare = inspect.Signature([p.replace(annotation=p.empty) for p in wanted])
        return f"It cannot be called as {exercise.name}{bare}: {error}."
    except ValueError:  # some built-ins have no signature; calling them will tell
        pass
    return ""

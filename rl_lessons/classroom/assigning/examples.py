"""The examples under each problem of a sheet: code that a student runs to try their answer."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ...checking.outcomes import Outcome
from ...checking.records import Answer, Case, Exercise
from ...checking.running import split_arguments
from ..tasks import Task, Variant
from .variants import outcomes

_MOST_NUMBERS = 400


def examples(task: Task, variant: Variant, exercise: Exercise) -> str:
    """Enough small cases that each of these fails one.

    They are the lesson's own answer, the draft, and the draft with either of its mistakes mended.
    """
    planted = [variant.planted, *([name] for name in variant.planted)] if variant.planted else []
    wrong = [*filter(None, [task.textbook(), *(task.answer(variant, *some) for some in planted)])]
    chosen: list[tuple[str, set[Answer]]] = []
    for case in exercise.ordered_cases:
        (right,) = outcomes(exercise, exercise.solution, [case])
        if sum(x.size for x in right.results.values()) + case.size > _MOST_NUMBERS:
            continue
        code = _example(task, exercise, case, right)
        if _fails(code, task.name, exercise.solution):  # as it may, once its numbers are rounded
            continue
        failed = {answer for answer in wrong if _fails(code, task.name, answer)}
        if not wrong or not failed <= _failed_by(chosen):
            chosen.append((code, failed))
        if _failed_by(chosen) == set(wrong):
            break
    for example in chosen[-2::-1]:  # a later one may show all that an earlier one does
        rest = [other for other in chosen if other is not example]
        chosen = rest if example[1] <= _failed_by(rest) else chosen
    if not chosen:
        return "# No example is small enough to print here."
    return "\n\n# Another.\n".join(code for code, _ in chosen) + '\nprint("The example passes.")'


def _failed_by(chosen: Sequence[tuple[str, set[Answer]]]) -> set[Answer]:
    return {answer for _, failed in chosen for answer in failed}


def _fails(code: str, name: str, answer: Answer) -> bool:
    """By running the very text that is printed, with its rounded numbers and its tolerance."""
    try:
        exec(code, {"np": np, "torch": torch, name: answer})
    except Exception:
        return True
    return False


def _example(task: Task, exercise: Exercise, case: Case, right: Outcome) -> str:
    leaves = [name for name in task.differentiable if name in case.inputs and case.smooth]
    lines = [
        f"{name} = {_as_code(x)}{'.requires_grad_()' * (name in leaves)}"
        for name, x in case.inputs.items()
    ]
    args, keywords = split_arguments(exercise, {name: name for name in case.inputs})
    call = f"{task.name}({', '.join([*args, *(f'{name}={name}' for name in keywords)])})"
    results = right.results
    if task.outputs:
        results = {"got_" + re.sub(r"\W+", "_", k).strip("_"): x for k, x in results.items()}
    lines.append(f"\n{', '.join(results) if task.outputs else 'result'} = {call}")
    for name, expected in results.items():
        lines += _comparison(f"torch.as_tensor({name}).detach()", expected, case.scale)
    if leaves:
        # The checker's own sum. With weights, less can cancel.
        lines.append(f"\nflat = torch.cat([part.flatten() for part in [{', '.join(results)}]])")
        lines.append("total = (flat * (torch.arange(len(flat)) % 5 + 1)).sum()")
        lines.append(
            f"gradients = torch.autograd.grad(total, [{', '.join(leaves)}], materialize_grads=True)"
        )
    for i, name in enumerate(leaves):
        expected = [x for label, x in right.arrays.items() if label.endswith(f" / d {name}")][-1]
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        lines += _comparison(f"gradients[{i}]  # with respect to {name}", expected, scale)
    return "\n".join(lines)


def _comparison(got: str, expected: np.ndarray, scale: float) -> list[str]:
    whole = ((expected == expected.round()) & (abs(expected) < 1e6)).all()  # such as indices
    return [
        f"got = {got}",
        f"expected = {_numbers(expected.astype(int if whole else float).tolist(), 6)}",
        "assert got.shape == np.shape(expected), got.shape",
        f"np.testing.assert_allclose(got, expected, rtol=1e-4, atol={2e-5 * scale:.2g})",
    ]


def _as_code(x: Any) -> str:
    if not isinstance(x, torch.Tensor):
        return _numbers(x, 10) if isinstance(x, float) else repr(x)
    kind = "" if x.dtype in (torch.bool, torch.int64) and x.numel() else f", dtype={x.dtype}"
    return f"torch.tensor({_numbers(x.tolist(), 10)}{kind})"


def _numbers(x: Sequence[Any] | float, digits: int) -> str:
    if isinstance(x, Sequence):
        return f"[{', '.join(_numbers(item, digits) for item in x)}]"
    if not isinstance(x, float | np.floating):
        return repr(x)
    return repr(float(f"{x:.{digits}g}")) if math.isfinite(x) else f'float("{x}")'

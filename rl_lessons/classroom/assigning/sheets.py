"""One student's notebook for one lesson, in nbgrader's format. No solution is ever put in it."""

import inspect
import math
import re
from collections.abc import Sequence
from typing import Any

import nbformat
import numpy as np
import torch
from nbformat import v4
from nbgrader.preprocessors import CheckCellMetadata, ComputeChecksums, LockCells

from ...exercises.catalogue import lesson_name
from ...exercises.judging import Sheet
from ...exercises.records import Case, Exercise
from ...exercises.trial import split_arguments
from ...experiments.tables import literal
from ..assignment import Assignment, Student
from ..tasks import Task, Variant
from .variants import outcomes

IMPORTS = "import math\n\nimport numpy as np\nimport torch\nfrom torch import Tensor"
_RULES = """\
These problems are yours alone: each has its own twist and its own numbers, so the lesson's answer \
and anyone else's will not pass. Each is marked right or wrong, on more cases than you see here.

- Keep each function's name and arguments. You may add cells and helpers.
- Use Python, numpy and torch. `rl_lessons` is switched off during marking, so an answer that \
calls it earns nothing.
- Marking runs all your cells from the top, under time and memory limits, so take out any long \
experiment. Saved outputs do not count.
- Hand in this file, and leave this cell in it."""
EXAMPLE = "# One example of your version. Passing it does not mean that your answer is right."
_STUB = "raise NotImplementedError  # replace this line with your answer"


def sheet(assignment: Assignment, student: Student, lesson: str) -> nbformat.NotebookNode:
    ticket = student.tickets[lesson]
    title = f"# Assignment: {lesson_name(lesson)}"
    owner = f"For **{literal(student.name)}** ({literal(student.id)}). Sheet `{ticket}`."
    cells = [v4.new_markdown_cell(f"{title}\n\n{owner}\n\n{_RULES}"), v4.new_code_cell(IMPORTS)]
    for number, task in enumerate(assignment.tasks_of(lesson), 1):
        cells += problem_cells(
            number, task, student.variants[task.name], assignment.cases[task.name]
        )
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"  # so that making it again gives the same file
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    notebook = v4.new_notebook(cells=cells, metadata={"kernelspec": kernel, "sheet": ticket})
    for step in (LockCells(), ComputeChecksums(), CheckCellMetadata()):
        notebook, _ = step.preprocess(notebook, {})
    return notebook


def _marked(grade_id: str, *, solution: bool = False, **more: Any) -> dict[str, Any]:
    roles = {"solution": solution, "locked": not solution, "grade": "points" in more, "task": False}
    return {"nbgrader": {"schema_version": 3, "grade_id": grade_id, **roles, **more}}


def problem_cells(number: int, task: Task, variant: Variant, cases: list[Case]) -> list[Any]:
    exercise = task.exercise(variant, cases)
    worth = f"{task.points:g} point{'s' * (task.points != 1)}"
    text = [f"## Problem {number}: `{task.name}` ({worth})", task.prompt]
    text.append(
        task.says(variant) if task.kind == "own" else f"**Your version.** {task.says(variant)}"
    )
    if task.differentiable:
        names = "`, `".join(task.differentiable)
        text.append(f"Unlike the marking, the example below leaves out the gradient in `{names}`.")
    if task.kind == "repair":
        text.append(
            "This draft was written for your version, but it has **two mistakes**. Mend it."
        )
        code = str(task.source(variant, *variant.planted)).rstrip()
    else:
        code = f"{_heading(task, exercise)}\n    {_STUB}"
    return [
        v4.new_markdown_cell(
            "\n\n".join(filter(None, text)), metadata=_marked(f"{task.name}-task")
        ),
        v4.new_code_cell(code, metadata=_marked(task.name, solution=True)),
        v4.new_code_cell(
            _example(task, variant, exercise),
            metadata=_marked(f"{task.name}-example", points=task.points),
        ),
    ]


def _heading(task: Task, exercise: Exercise) -> str:
    parameters = inspect.signature(exercise.solution).parameters.values()
    return (
        f"def {task.name}{inspect.Signature([p.replace(annotation=p.empty) for p in parameters])}:"
    )


def _example(task: Task, variant: Variant, exercise: Exercise) -> str:
    """The smallest case that shows the twist. It is one of many, and points at no mistake."""
    cases = [case for case in Sheet(exercise).cases if not case.edge]
    textbook = task.textbook()
    for case in cases:
        (right,) = outcomes(exercise, exercise.solution, [case])
        results = {k: x for k, x in right.arrays.items() if not k.startswith("d ")}
        plain = outcomes(exercise, textbook, [case])[0] if textbook else None
        if plain is None or not plain.agrees_with(right, case):
            break
    if sum(x.size for x in results.values()) + case.size > 400:
        return "# No example is small enough to print here."
    args, keywords = split_arguments(exercise, {name: name for name in case.inputs})
    call = f"{task.name}({', '.join([*args, *(f'{name}={name}' for name in keywords)])})"
    lines = [EXAMPLE]
    lines += [f"{name} = {_spelled(x)}" for name, x in case.inputs.items()]
    names = [re.sub(r"\W+", "_", label).strip("_") for label in results]
    names = [f"got_{name}" for name in names] if task.outputs else ["result"]
    lines.append(f"\n{', '.join(names)} = {call}")
    for name, (label, expected) in zip(names * len(results), results.items(), strict=False):
        lines.append(f"got = torch.as_tensor({name if task.outputs else label}).detach()")
        whole = ((expected == expected.round()) & (abs(expected) < 1e6)).all()  # such as indices
        lines.append(f"expected = {_numbers(expected.astype(int if whole else float).tolist(), 6)}")
        lines.append(
            f"np.testing.assert_allclose(got, expected, rtol=1e-4, atol={2e-5 * case.scale:g})"
        )
    return "\n".join([*lines, 'print("The example passes.")'])


def _spelled(x: Any) -> str:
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

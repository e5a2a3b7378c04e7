"""One student's notebook for one lesson, in nbgrader's format. No solution is ever put in it."""

from typing import Any

import nbformat
from nbformat import v4
from nbgrader.preprocessors import ComputeChecksums, LockCells

from ...checking.records import Case
from ...course.table import LESSONS
from ...experiments.tables import escape_markdown
from ..assignment import Assignment, Student
from ..tasks import Task, Variant
from .examples import examples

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
    title = f"# Assignment: {LESSONS[lesson]}"
    name, id_ = escape_markdown(student.name), escape_markdown(student.id)
    owner = f"For **{name}** ({id_}). Sheet `{ticket}`."
    cells = [v4.new_markdown_cell(f"{title}\n\n{owner}\n\n{_RULES}"), v4.new_code_cell(IMPORTS)]
    for number, task in enumerate(assignment.tasks_of(lesson), 1):
        cells += problem_cells(
            number, task, student.variants[task.name], assignment.cases[task.name]
        )
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"  # so that making it again gives the same file
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    notebook = v4.new_notebook(cells=cells, metadata={"kernelspec": kernel, "sheet": ticket})
    for step in (LockCells(), ComputeChecksums()):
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
        task.twist_text(variant)
        if task.kind == "own"
        else f"**Your version.** {task.twist_text(variant)}"
    )
    if task.differentiable:
        names = "`, `".join(task.differentiable)
        text.append(f"The gradient with respect to `{names}` is marked too.")
    if task.kind == "repair":
        text.append(
            "This draft was written for your version, but it has **two mistakes**. Mend it."
        )
        code = str(task.source(variant, *variant.planted)).rstrip()
    else:
        code = f"def {task.name}{exercise.signature}:\n    {_STUB}"
    return [
        v4.new_markdown_cell(
            "\n\n".join(filter(None, text)), metadata=_marked(f"{task.name}-task")
        ),
        v4.new_code_cell(code, metadata=_marked(task.name, solution=True)),
        v4.new_code_cell(
            f"{EXAMPLE}\n{examples(task, variant, exercise)}",
            metadata=_marked(f"{task.name}-example", points=task.points),
        ),
    ]

"""Exercises in a notebook: the task, the student's answer, and the library's source."""

import functools
import inspect
import re
import textwrap
from typing import Any

import numpy as np
import torch

from ...checking.records import Answer
from ...checking.running import AS_GIVEN
from ...drawing.outputs import Page, folded
from ...experiments._libraries import known_as
from ..catalogue import find
from ..checks import checked


def _code(thing: Any) -> str:
    thing = thing.fget if isinstance(thing, property) else thing
    code = re.sub(r"  # type: ignore\S*", "", textwrap.dedent(inspect.getsource(thing)))
    return f"```python\n{code}```"


def source(*things: Any) -> Page:
    """The source of live functions, methods or classes, so that it can never be out of date."""
    names = ", ".join(getattr(thing, "__qualname__", "a property") for thing in things)
    return Page("\n\n".join(map(_code, things)), summary=f"The source of {names}")


def exercise(name: str) -> Page:
    """The task, with its hints and its solution folded."""
    task = find(name)
    hints = [folded(f"Hint {number}", f"> {hint}") for number, hint in enumerate(task.hints, 1)]
    parts = [f"**Exercise: `{name}`.** {task.prompt}\n", *hints]
    return Page("\n".join([*parts, folded("A solution", _code(task.solution))]), task.prompt)


def mistake(name: str, mistake_name: str) -> Answer:
    """A runnable answer to the exercise `name` that makes this known mistake."""
    return known_as(find(name).mistake(mistake_name).versions[0], "mistake", name, mistake_name)


def hint_and_answer(hint: str, answer: str) -> Page:
    """What is folded under a suspect."""

    def quoted(text: str) -> str:
        return "\n".join(f"> {line}" if line else ">" for line in text.split("\n"))

    parts = folded("A hint", quoted(hint)), folded("The answer", quoted(answer))
    return Page("\n".join(parts), summary="A hint, and the answer")


def bug_hunt(name: str, mistake_name: str, fix: str) -> Page:
    """The folded hint and answer under a suspect that makes this known mistake."""
    known = find(name).mistake(mistake_name)
    record = f"The checker calls this `{known.name}`. {known.why} In training: {known.symptom}"
    return hint_and_answer(known.hint, f"{fix}\n\n{record}")


def yours(name: str, function: Answer) -> Answer:
    """`function` if it passes its check, and otherwise the library's solution. It prints which."""
    verdict = checked(name, function)
    if not verdict.passed:
        why = "does not pass yet" if verdict.attempted else "is not written yet"
        print(f"Your {name} {why}, so the cells below use the library's solution.")
        return known_as(find(name).solution, "solution", name)
    print(f"The cells below use your {name}.")
    if inspect.isclass(function):
        return function
    # An answer that works only on numpy arrays, or only in float32, is given those.
    given: Any = (lambda x: x) if verdict.form == AS_GIVEN else verdict.form

    @functools.wraps(function)
    def with_tensors(*args: Any, **kwargs: Any) -> Any:
        return _as_tensors(function(*map(given, args), **{k: given(x) for k, x in kwargs.items()}))

    return known_as(with_tensors, "yours", name, function)


def _as_tensors(result: Any) -> Any:
    """The checker accepts arrays and lists, where the lessons' learners expect tensors."""
    if isinstance(result, tuple):
        return tuple(map(_as_tensors, result))
    if isinstance(result, list):
        return torch.stack([torch.as_tensor(item) for item in result])
    return torch.from_numpy(result.copy()) if isinstance(result, np.ndarray) else result

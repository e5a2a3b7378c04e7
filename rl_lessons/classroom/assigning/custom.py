"""A lecturer's exercise, from one Python file."""

import inspect
import keyword
import numbers
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..._files import decoded
from ...checking.records import Case
from ...course.table import find_lesson
from ..tasks import Task, executed

_LARGEST, _MOST_CASES = 1_000_000, 1000


def read_custom_exercise(path: Path, rng: np.random.Generator) -> tuple[Task, list[Case]]:
    if path.stat().st_size > _LARGEST:
        raise ValueError(f"{path} is over the limit of 1 MB for an exercise.")
    code = decoded(path.read_bytes())
    try:
        names = executed(code)
        if missing := [k for k in ("LESSON", "TASK", "solution", "cases") if k not in names]:
            raise ValueError(f"it must define {', '.join(missing)}. See docs/teaching.md")
        task = _task(names.get("NAME", path.stem), code, names)
        return task, _cases(task, names, rng)
    except Exception as error:
        frames = [
            f for f in traceback.extract_tb(error.__traceback__) if f.filename == "<exercise>"
        ]
        where = f", line {frames[-1].lineno}: {type(error).__name__}" if frames else ""
        raise ValueError(f"{path}{where}: {error}") from error


def _task(name: Any, code: str, names: Mapping[str, Any]) -> Task:
    lesson, ranges = find_lesson(names["LESSON"]).label, names.get("NUMBERS", {})
    points, parameters = names.get("POINTS", 1), inspect.signature(names["solution"]).parameters
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()) or keyword.iskeyword(
        name
    ):
        raise ValueError(f"{name!r} cannot name a function. Rename the file, or set NAME in it.")
    if not (isinstance(points, numbers.Real) and 0 < float(points) <= 1000):
        raise ValueError("POINTS must be a number above 0, and at most 1000.")
    for number, ends in ranges.items():
        pair = isinstance(ends, tuple | list) and len(ends) == 2
        if not (pair and all(type(x) in (int, float) for x in ends) and ends[0] < ends[1]):
            raise ValueError(f"NUMBERS[{number!r}] must be a pair (low, high).")
        if number not in parameters or parameters[number].kind != inspect.Parameter.KEYWORD_ONLY:
            raise ValueError(f"solution must take {number} after a *, as in (x, *, {number}).")
        if f"${number}" not in names["TASK"]:
            raise ValueError(f"TASK must tell students their number: write ${number} in it.")
    twist = {
        "says": inspect.cleandoc(names["TASK"]),
        "numbers": {k: list(v) for k, v in ranges.items()},
    }
    mistakes = {
        key.removeprefix("mistake_"): {"why": inspect.getdoc(x) or "", "symptom": "", "hint": ""}
        for key, x in names.items()
        if key.startswith("mistake_") and callable(x)
    }
    lists = (
        [x] if isinstance(x := names.get(k, ()), str) else list(x) for k in ("OUTPUTS", "GRADIENTS")
    )
    return Task(name, lesson, "own", "", code, [twist], mistakes, float(points), *lists)


def _cases(task: Task, names: Mapping[str, Any], rng: np.random.Generator) -> list[Case]:
    cases: list[Case] = []
    for given in names["cases"](rng):
        if not isinstance(given, Mapping) or len(cases) == _MOST_CASES:
            raise ValueError(
                f"cases(rng) must give up to {_MOST_CASES} dicts of arguments by name."
            )
        inspect.signature(names["solution"]).bind(**given, **task.twists[0]["numbers"])
        cases.append(Case({name: _argument(name, x) for name, x in given.items()}))
    if not cases:
        raise ValueError("cases(rng) gave no case.")
    return cases


def _argument(name: str, x: Any) -> Any:
    if x is None or isinstance(x, bool | int | float | str | np.generic):
        return x.item() if isinstance(x, np.generic) else x
    try:
        tensor = x.detach() if isinstance(x, torch.Tensor) else torch.from_numpy(np.array(x))
    except (TypeError, ValueError):
        raise ValueError(f"the argument {name} must be a number, text or an array.") from None
    return tensor.double() if tensor.is_floating_point() else tensor.clone()

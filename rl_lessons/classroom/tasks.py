"""A graded problem as an assignment keeps it, and one student's variant of it.

Both are plain data that holds its own code, so an assignment is graded by the checks that it was
made with, whatever a later release does to the problems.
"""

import dataclasses
import functools
import inspect
import math
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from string import Template
from types import ModuleType
from typing import Any, Literal

import numpy as np
import torch

from ..checking.records import Answer, Case, Exercise, Mistake
from ..course.kit.problems import Edits, Problem
from ..course.table import LESSONS

NO_TWIST, UNTOUCHED = "twist_left_out", "draft_not_mended"


@dataclass(frozen=True)
class Variant:
    twist: int
    numbers: dict[str, float]
    planted: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Task:
    """`twists` and `mistakes` are the fields of those records. For a lecturer's "own" task, `code`
    is their file, whose functions take the numbers as keywords."""

    name: str
    lesson: str
    kind: Literal["write", "repair", "own"]
    prompt: str
    code: str
    twists: list[dict[str, Any]]
    mistakes: dict[str, dict[str, Any]]
    points: float = 1
    outputs: list[str] = field(default_factory=list)
    differentiable: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, problem: Problem) -> "Task":
        record = problem.exercise
        mistakes: dict[str, dict[str, Any]] = {}
        for name, edits in problem.mistakes.items():
            known = record.mistake(name)
            mistakes[name] = {"edits": dict(edits), "why": known.why, "symptom": known.symptom}
            mistakes[name] |= {"hint": known.hint, "kind": known.kind, "erratic": known.erratic}
        # A comment could explain the very line that a draft has wrong.
        code = re.sub(r"(?m)^ *#.*\n|  # .*", "", inspect.getsource(record.solution))
        twists = [dataclasses.asdict(twist) for twist in problem.twists]
        return cls(
            record.name, record.lesson, "repair" if problem.repair else "write", record.prompt,
            code, twists, mistakes, 1, list(record.outputs),
            list(record.differentiable) if record.needs_gradient else [],
        )  # fmt: skip

    def twist_text(self, variant: Variant) -> str:
        """The part of the task that is this student's own."""
        return _filled(self.twists[variant.twist]["says"], variant.numbers)

    def source(self, variant: Variant, *mistakes: str) -> str | None:
        """The variant's solution with these mistakes made, unless their edits do not fit it."""
        edits = self.twists[variant.twist]["edits"]
        code = edited(self.code, {old: _filled(new, variant.numbers) for old, new in edits.items()})
        for name in mistakes:
            code = code and edited(code, self.mistakes[name]["edits"])
        return code

    def answer(self, variant: Variant, *mistakes: str) -> Answer | None:
        if self.kind == "own":
            name = f"mistake_{mistakes[0]}" if mistakes else "solution"
            return _bound(executed(self.code)[name], variant.numbers)
        code = self.source(variant, *mistakes)
        return executed(code)[self.name] if code else None

    def textbook(self) -> Answer | None:
        return None if self.kind == "own" else executed(self.code)[self.name]

    def exercise(self, variant: Variant, cases: list[Case]) -> Exercise:
        """For the checker: the variant's solution, and each mistake as made in that variant."""
        mistakes = []
        if textbook := self.textbook():
            why = "This solves the lesson's exercise, and not the version that you were set."
            hint = "Read what the task says under “Your version”."
            mistakes.append(Mistake(NO_TWIST, why, "", (textbook,), hint))
        for name, stored in self.mistakes.items():
            if version := self.answer(variant, name):
                words = {key: x for key, x in stored.items() if key != "edits"}
                mistakes.append(Mistake(name, versions=(version,), **words))
        if variant.planted and (draft := self.answer(variant, *variant.planted)):
            why = " ".join(f"`{name}`: {self.mistakes[name]['why']}" for name in variant.planted)
            mistakes.append(Mistake(UNTOUCHED, why, "", (draft,), "Both mistakes are still in it."))
        solution = self.answer(variant)
        assert solution is not None
        return Exercise(
            self.name, self.prompt, solution, lambda rng: cases, (), tuple(mistakes),
            tuple(self.differentiable), bool(self.differentiable), tuple(self.outputs),
            lesson=self.lesson, lesson_title=LESSONS[self.lesson].title,
        )  # fmt: skip


def edited(code: str, edits: Edits) -> str | None:
    for old, new in edits.items():
        if code.count(old) != 1:
            return None
        code = code.replace(old, new)
    return code


def _filled(text: str, numbers: Mapping[str, float]) -> str:
    """Safely, since other dollar signs are mathematics."""
    return Template(text).safe_substitute(numbers)


@functools.lru_cache(256)
def executed(code: str) -> dict[str, Any]:
    """Ours or the lecturer's, and never a student's. It has what a sheet's first cell imports."""
    module = sys.modules["<exercise>"] = ModuleType("<exercise>")  # where dataclasses look
    vars(module).update(math=math, np=np, torch=torch, Tensor=torch.Tensor)
    exec(compile(code, "<exercise>", "exec"), vars(module))
    return vars(module)


def _bound(function: Answer, numbers: Mapping[str, float]) -> Answer:
    """With the student's numbers filled in, and gone from its signature."""
    signature = inspect.signature(function)
    bound: Any = functools.partial(
        function, **{name: x for name, x in numbers.items() if name in signature.parameters}
    )
    left = [p for name, p in signature.parameters.items() if name not in numbers]
    bound.__signature__ = signature.replace(parameters=left)
    return bound

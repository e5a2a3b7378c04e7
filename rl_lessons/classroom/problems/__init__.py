"""The graded problems. Module `lessonNN` has that lesson's `PROBLEMS`."""

import importlib

from ._records import Problem


def of_lesson(number: str) -> tuple[Problem, ...]:
    return importlib.import_module(f".lesson{number}", __package__).PROBLEMS

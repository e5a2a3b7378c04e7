"""What a graded problem is made of: an exercise, and edits to the text of its solution."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from ...checking.records import Exercise

Edits: TypeAlias = Mapping[str, str]
"""Each key occurs exactly once in the code, and is replaced by its value."""


@dataclass(frozen=True)
class Twist:
    """A change to the task, which the library's answer does not make.

    `$name`, in `says` and in the edits, stands for a number drawn from `numbers[name]`: a whole
    number if both ends are ints, and otherwise one with three decimals.
    """

    says: str
    edits: Edits
    numbers: Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Problem:
    """The exercise's solution must be a plain function that needs only math, np, torch and Tensor.

    `mistakes` makes some of the exercise's known mistakes, by name, as edits to the twisted code.
    They name a student's mistake, and with `repair` two of them are planted in a draft to mend.
    """

    exercise: Exercise
    twists: tuple[Twist, ...]
    mistakes: Mapping[str, Edits]
    repair: bool = False

"""What an exercise is made of."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch

Answer: TypeAlias = Callable[..., Any]


class SideEffect(Exception):
    """Raised by an exercise's `call` when the answer changed something that it must not."""


@dataclass(frozen=True)
class Case:
    """One input, by argument name.

    `trap` names a mistake of precision. Rounding error cannot be matched digit for digit, so an
    answer that fails on such cases and on no others is given that name.
    """

    inputs: dict[str, Any]
    trap: str | None = None

    @property
    def size(self) -> int:
        return sum(x.numel() for x in self.inputs.values() if isinstance(x, torch.Tensor))


@dataclass(frozen=True)
class Mistake:
    """A way to get an exercise wrong. `versions` are runnable answers that make it."""

    name: str
    why: str
    symptom: str
    versions: tuple[Answer, ...]


@dataclass(frozen=True)
class Exercise:
    """One exercise. `cases` yields simple inputs first, since the first failure is the one shown.

    Gradients are checked with respect to the inputs in `differentiable`. An answer that carries
    none fails only if `needs_gradient`. `outputs` names the parts of a tuple. `call`, if given,
    turns a case's inputs into a call of the answer, for arguments that are not plain data, and
    `setting` tells the student how.
    """

    name: str
    prompt: str
    solution: Answer
    cases: Callable[[np.random.Generator], Iterable[Case]]
    hints: tuple[str, ...]
    mistakes: tuple[Mistake, ...]
    differentiable: tuple[str, ...] = ()
    needs_gradient: bool = False
    outputs: tuple[str, ...] = ()
    call: Callable[..., Any] | None = None
    setting: str = ""

    def mistake(self, name: str) -> Mistake:
        for mistake in self.mistakes:
            if mistake.name == name:
                return mistake
        known = ", ".join(mistake.name for mistake in self.mistakes)
        raise ValueError(f"{self.name} has no known mistake {name!r}. Choose from: {known}.")


def floats(values: Any) -> torch.Tensor:
    """Cases are float64, so that a difference from the solution is never the checker's rounding."""
    return torch.tensor(np.asarray(values), dtype=torch.float64)

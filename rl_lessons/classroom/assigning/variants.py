"""Drawing each student's variant from the secret, so that no two have the same right answers."""

import dataclasses
import functools
import hmac
import itertools
from collections.abc import Callable, Iterable

import numpy as np

from ...checking.outcomes import Outcome
from ...checking.records import Answer, Case, Exercise
from ...checking.running import AS_GIVEN, EXACT, InputFormat, run
from ..tasks import Task, Variant

_TRIES = 300
_Results = Callable[[int], Outcome]


def derived_rng(secret: bytes, *purpose: str) -> np.random.Generator:
    digest = hmac.digest(secret, repr(purpose).encode(), "sha256")
    return np.random.default_rng(int.from_bytes(digest))


def outcomes(
    exercise: Exercise, answer: Answer, cases: Iterable[Case], form: InputFormat = AS_GIVEN
) -> list[Outcome]:
    gradients = exercise.needs_gradient
    return [run(exercise, answer, x, form=form, gradients=gradients and x.smooth) for x in cases]


class VariantSampler:
    """Variants are told apart by what they compute on the cases that will grade them."""

    def __init__(self, task: Task, cases: list[Case]) -> None:
        self.task, self.cases = task, cases
        self._taken: dict[tuple[int, ...], list[tuple[float, np.ndarray]]] = {}
        self._drawn: set[str] = set()
        self._varies = any(twist["numbers"] for twist in task.twists)

    def keep(self, variant: Variant) -> None:
        """Note one that an earlier run drew."""
        self._add_if_distinct(self._values(self.task.exercise(variant, self.cases), variant))

    def sample(self, rng: np.random.Generator) -> Variant:
        for _ in range(_TRIES):
            twist = int(rng.integers(len(self.task.twists)))
            ranges = self.task.twists[twist]["numbers"]
            variant = Variant(twist, {name: _number(rng, *ends) for name, ends in ranges.items()})
            if self._varies and repr(variant) in self._drawn:
                continue
            self._drawn.add(repr(variant))
            exercise = self.task.exercise(variant, self.cases)
            right = self._lazy_outcomes(exercise, exercise.solution, EXACT)
            values = self._values(exercise, variant)
            textbook = self.task.textbook()
            if textbook and not self._fails(exercise, textbook, right):
                continue
            if self._add_if_distinct(values) or not self._varies:
                planted = (
                    self._plant(exercise, variant, right, rng) if self.task.kind == "repair" else []
                )
                return Variant(twist, variant.numbers, planted)
        raise ValueError(
            f"{self.task.name} has no more versions whose answers differ from those drawn so far. "
            "Split the class into two assignments or, in an exercise of your own, widen NUMBERS "
            "and add cases whose results depend on them."
        )

    def _values(self, exercise: Exercise, variant: Variant) -> list[Outcome]:
        """Gradients take most of the time, so only the first variant shows that they can be had."""
        if self._taken:
            exercise = dataclasses.replace(exercise, needs_gradient=False)
        right = outcomes(exercise, exercise.solution, self.cases, EXACT)
        for number, outcome in enumerate(right, 1):
            if outcome.problem:
                raise ValueError(
                    f"The solution of {self.task.name} fails on case {number}, with the numbers "
                    f"{variant.numbers}. {outcome.problem}"
                )
        return right

    def _add_if_distinct(self, right: list[Outcome]) -> bool:
        """Whether it is new, with three times the checker's tolerance to spare."""
        parts = [
            (x.ravel(), case.scale)
            for own, case in zip(right, self.cases, strict=True)
            for x in own.results.values()
        ]
        values = np.concatenate([x / scale for x, scale in parts])
        taken = self._taken.setdefault(tuple(len(x) for x, _ in parts), [])
        # Values that are close have sums that are close, which rules out most of a class cheaply.
        finite = values[np.isfinite(values)]
        total, slack = float(finite.sum()), float((6e-5 + 3e-4 * abs(finite)).sum())
        near = (other for its_total, other in taken if abs(its_total - total) <= slack)
        if any(np.allclose(x, values, rtol=3e-4, atol=6e-5, equal_nan=True) for x in near):
            return False
        taken.append((total, values))
        return True

    def _lazy_outcomes(
        self, exercise: Exercise, answer: Answer, form: InputFormat = AS_GIVEN
    ) -> _Results:
        """The outcome of a case by its index. Two answers mostly differ on one of the first."""
        return functools.cache(lambda i: outcomes(exercise, answer, [self.cases[i]], form)[0])

    def _fails(self, exercise: Exercise, answer: Answer, right: _Results) -> bool:
        return any(
            not outcomes(exercise, answer, [case])[0].agrees_with(right(i), case)
            for i, case in enumerate(self.cases)
        )

    def _plant(
        self, exercise: Exercise, variant: Variant, right: _Results, rng: np.random.Generator
    ) -> list[str]:
        """Two mistakes that both show, and that do not hide each other."""
        pairs = list(itertools.combinations(self.task.mistakes, 2))
        for pair in rng.permutation(pairs).tolist():
            drafts = [self.task.answer(variant, *some) for some in (pair, pair[:1], pair[1:])]
            both, *singles = drafts
            if both is None or None in singles:
                continue
            if all(draft and self._fails(exercise, draft, right) for draft in drafts):
                wrong = outcomes(exercise, both, self.cases)
                distinct = all(
                    draft and self._fails(exercise, draft, wrong.__getitem__) for draft in singles
                )
                if distinct and not any(outcome.problem for outcome in wrong):
                    return pair
        raise ValueError(f"No two of {self.task.name}'s mistakes can be planted in {variant}.")


def _number(rng: np.random.Generator, low: float, high: float) -> float:
    if isinstance(low, int) and isinstance(high, int):
        return int(rng.integers(low, high + 1))
    # A round number could tie with one in a case, where rounding would then choose the branch.
    draws = [round(x, 3) for x in rng.uniform(low, high, 8).tolist()]
    return next((x for x in draws if x != round(x, 2)), draws[0])

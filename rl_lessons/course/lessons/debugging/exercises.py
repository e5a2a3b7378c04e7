"""An exercise on the numbers that are watched during training."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, Exercise, Mistake, floats


def explained_variance(values: Tensor, returns: Tensor) -> Tensor:
    spread = returns.var(0)
    unexplained = (returns - values).var(0)
    return torch.where(spread > 0, 1 - unexplained / spread, 0.0)


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(values: Any, returns: Any, edge: str = "") -> Case:
        return Case({"values": floats(values), "returns": floats(returns)}, edge=edge)

    for values in ([0, 4], [1, 3], [2, 2], [5, 9], [4, 0]):
        yield case(values, [0, 4])
    yield case([1, 2, 4], [0, 2, 7])
    yield case([0, 0.01], [0, 0.04])
    for values in ([1, 3], [2, 2]):
        yield case(values, [2, 2], "returns that are all the same")
    for shape in ((9,), (3, 2), (12, 4)):
        returns = rng.normal(3, 2, shape).round(1)
        yield case(returns + rng.normal(1, 1, shape).round(1), returns)


def _one_minus(unexplained: Tensor, spread: Tensor) -> Tensor:
    return torch.where(spread > 0, 1 - unexplained / spread, 0.0)


EXERCISES = (
    Exercise(
        name="explained_variance",
        prompt="Return 1 - Var(returns - values) / Var(returns). Both are `[N]`, or `[N, S]` for S "
        "seeds, each of which gets its own result; N is at least 2. Where the returns are all the "
        "same there is nothing to explain: give 0.",
        solution=explained_variance,
        cases=_cases,
        hints=(
            "`x.var(0)` takes the variance along the first axis.",
            "`torch.where` can replace the result wherever the denominator is 0.",
        ),
        mistakes=(
            Mistake(
                "divided_by_the_values",
                "The denominator is the variance of the values, where it needs the returns'.",
                "a new critic, whose values hardly vary, gets a hugely negative score.",
                (
                    lambda values, returns: explained_variance(returns, values),
                    lambda values, returns: _one_minus(
                        (returns - values).var(0), values.var(0) * (returns.var(0) > 0)
                    ),
                ),
                hint="Which of the two is being explained?",
            ),
            Mistake(
                "squared_error_for_variance",
                "This is R², which uses the mean squared error. Unlike the explained variance, it "
                "counts a constant offset against the critic.",
                "it reads lower than other libraries' gauge of the same name.",
                (lambda v, g: _one_minus((g - v).square().mean(0), g.var(0, correction=0)),),
                hint="Add 5 to every value. Should the variance of the errors change?",
                kind="convention",
            ),
            Mistake(
                "stds_for_variances",
                "The ratio is of standard deviations.",
                "a good critic looks mediocre: 0.9 reads as 0.68.",
                (lambda v, g: _one_minus((g - v).std(0), g.std(0)),),
                hint="If every error is halved, what happens to their variance?",
            ),
            Mistake(
                "constant_returns_give_nan",
                "With returns that are all the same, it divides by 0.",
                "the gauge shows NaN or -inf until the first reward, and looks like a divergence.",
                (lambda v, g: 1 - (g - v).var(0) / g.var(0),),
                hint="What are the returns in a maze whose exit has not been found yet?",
                kind="convention",
            ),
        ),
    ),
)

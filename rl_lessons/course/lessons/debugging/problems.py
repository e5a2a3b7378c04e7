"""A graded problem on a gauge that is watched during training."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, Mistake, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist

_RECORD = find("explained_variance")


def explained_variance(values: Tensor, returns: Tensor) -> Tensor:
    def variance(x: Tensor) -> Tensor:
        return (x - x.mean(0)).square().mean(0)

    spread = variance(returns)
    errors = returns - values
    unexplained = variance(errors)
    return torch.where(spread > 0, 1 - unexplained / spread, 0.0)


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    """Returns that are all the same are 0, whose weighted variance no rounding can lift."""
    yield Case({"values": floats([3, 2, 1]), "returns": floats([0, 2, 7])})
    for shape in ((6,), (4, 2), (9, 5)):
        returns = rng.normal(3, 2, shape).round(2)
        values = returns + rng.normal(0.5, 2, shape).round(2)
        yield Case({"values": floats(values), "returns": floats(returns)})
    flat = {"values": floats([[1, 1], [3, 2], [2, 5]]), "returns": floats([[0, 0], [0, 3], [0, 4]])}
    yield Case(flat, edge="a seed whose returns are all the same")


_ERRORS = "    errors = returns - values\n"

PROBLEMS = (
    Problem(
        replace(
            _RECORD,
            solution=explained_variance,
            cases=_cases,
            mistakes=(
                *_RECORD.mistakes,
                Mistake(
                    "share_left_unexplained",
                    "This is the share of the variance that is left, and not the share explained.",
                    "the gauge falls toward 0 as the critic gets better.",
                    (),
                    hint="What should a perfect critic score?",
                ),
            ),
        ),
        repair=True,
        twists=(
            Twist(
                "Recent rows count for more. Row i, counted from 0, has a weight in proportion to "
                "`$decay ** (N - 1 - i)`, and the weights add up to 1. Each variance is the "
                "weighted mean of the squared distances from the weighted mean.",
                {
                    "        return (x - x.mean(0)).square().mean(0)\n": "        weights = "
                    "$decay ** torch.arange(len(x), dtype=x.dtype).flip(0)\n"
                    "        weights = weights / weights.sum()\n"
                    "        return weights @ (x - weights @ x).square()\n"
                },
                {"decay": (0.2, 0.9)},
            ),
            Twist(
                "One wild error must not rule the gauge. Before their variance is taken, the "
                "errors `returns - values` are clamped to `±$limit * s`, where s is the population "
                "standard deviation of that seed's returns.",
                {
                    _ERRORS: _ERRORS + "    limit = $limit * returns.std(0, correction=0)\n"
                    "    errors = errors.clamp(-limit, limit)\n"
                },
                {"limit": (0.4, 1.5)},
            ),
            Twist(
                "Hope is the worse fault. Before their variance is taken, those errors "
                "`returns - values` that are below 0 are multiplied by $kappa.",
                {
                    _ERRORS: _ERRORS
                    + "    errors = torch.where(errors < 0, $kappa * errors, errors)\n"
                },
                {"kappa": (1.2, 3.0)},
            ),
        ),
        mistakes={
            "divided_by_the_values": {"variance(returns)": "variance(values)"},
            "squared_error_for_variance": {"variance(errors)": "errors.square().mean(0)"},
            "stds_for_variances": {"unexplained / spread": "(unexplained / spread).sqrt()"},
            "constant_returns_give_nan": {"torch.where(spread > 0, ": "", ", 0.0)": ""},
            "share_left_unexplained": {"1 - unexplained": "unexplained"},
        },
    ),
)

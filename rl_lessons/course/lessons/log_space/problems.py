"""Graded problems on sums and densities in log space."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from torch import Tensor

from rl_lessons.checking.records import Case, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist


def gaussian_log_prob(x: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    gap = x - mean
    z = gap / log_std.exp()
    penalty = 0.5 * z**2
    terms = -penalty - log_std - 0.5 * math.log(2 * math.pi)
    return terms.sum(-1)


def _sum_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _SUM.cases(rng)
    # Results near 0 change most, for their size, with a twist's number.
    rows = [[0, -5, -5, -5], [-1, -1, -6, -7], [1, -4, -5, -6], [-1, -6, -6, -6]]
    yield Case({"x": floats(rows)})


def _density_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _DENSITY.cases(rng)
    x, mean = rng.normal(size=(2, 12, 2)).round(1)
    yield Case({"x": floats(x), "mean": floats(mean), "log_std": floats([-1.5, -0.5])})


_SUM, _DENSITY = find("logsumexp"), find("gaussian_log_prob")
_LARGEST = "    largest = "
_SHIFT = "torch.where(largest.isfinite(), largest, 0.0)"
_CONSTANT = " - 0.5 * math.log(2 * math.pi)"

PROBLEMS = (
    Problem(
        replace(_SUM, cases=_sum_cases, prompt=f"{_SUM.prompt} The result has no axis `dim`."),
        twists=(
            Twist(
                "Make it a mellow maximum. Return $heat times the log of the mean, in place of "
                "the sum, of `exp(x / $heat)`. That mean is over the entries that are not masked, "
                "so a masked one is not counted.",
                {
                    _LARGEST: "    x = x / $heat\n"
                    "    count = x.isfinite().to(x.dtype).sum(dim).clamp(min=1)\n" + _LARGEST,
                    "return (": "return -$heat * count.log() + $heat * (",
                },
                {"heat": (0.2, 0.9)},
            ),
            Twist(
                "Runners-up count for less. Put the entries along `dim` in falling order. The "
                "first one's `exp` enters the sum in full, the second's times $decay, the third's "
                "times `$decay ** 2`, and so on. Equal entries take one place each.",
                {
                    _LARGEST: "    x = x.sort(dim, descending=True).values\n"
                    "    x = x + (torch.ones_like(x).cumsum(dim) - 1) * math.log($decay)\n"
                    + _LARGEST
                },
                {"decay": (0.1, 0.9)},
            ),
            Twist(
                "No action is ruled out unless it is masked. An entry that is more than $gap below "
                "the largest along `dim` is first raised to exactly $gap below it. A masked entry "
                "stays masked.",
                {
                    _LARGEST: "    raised = x.maximum(x.amax(dim, keepdim=True) - $gap)\n"
                    "    x = torch.where(x.isfinite(), raised, x)\n" + _LARGEST
                },
                {"gap": (0.5, 1.5)},
            ),
        ),
        mistakes={
            "all_masked_gives_nan": {_SHIFT: "largest"},
            "exp_overflows": {_SHIFT: "torch.zeros_like(largest)"},
            "one_shift_for_all_rows": {_SHIFT: "largest.max()"},
            "shift_not_added_back": {"(shift + (x": "((x"},
        },
    ),
    Problem(
        replace(
            _DENSITY,
            solution=gaussian_log_prob,
            cases=_density_cases,
            prompt="Return the log-density of `x` under a Gaussian with independent dimensions: "
            "one term for each dimension, summed over the last axis. `mean` is shaped like `x`. "
            "`log_std`, the log of the standard deviation, is either shaped like `x` too, or is "
            "one row that the whole batch shares.",
        ),
        repair=True,
        twists=(
            Twist(
                "The tails are heavier. In a dimension where `x` is `z` standard deviations from "
                "the mean, with `abs(z)` above $limit, the part of the term that is quadratic in "
                "`z` is replaced by `-$limit * (abs(z) - $limit / 2)`. The other parts stay.",
                {
                    "    terms = ": "    linear = $limit * (z.abs() - $limit / 2)\n"
                    "    penalty = torch.where(z.abs() > $limit, linear, penalty)\n"
                    "    terms = "
                },
                {"limit": (0.5, 1.5)},
            ),
            Twist(
                "A model should not escape its errors by calling them noise. Before the sum, each "
                "dimension's whole term is multiplied by its standard deviation to the power "
                "$beta. No gradient flows through that factor.",
                {
                    "    return ": "    terms = terms * ($beta * log_std.detach()).exp()\n"
                    "    return "
                },
                {"beta": (0.2, 1.0)},
            ),
            Twist(
                "Neighbouring joints move together, so the dimensions are no longer independent. "
                "Each one after the first has its mean moved up by $rho times `x - mean` of the "
                "dimension before it, with `mean` as it was given. The stds stay as they are.",
                {
                    "    z = ": "    gap = torch.cat([gap[..., :1], "
                    "gap[..., 1:] - $rho * gap[..., :-1]], -1)\n    z = "
                },
                {"rho": (0.1, 0.9)},
            ),
        ),
        mistakes={
            "half_is_squared": {"0.5 * z**2": "(0.5 * z) ** 2"},
            "constant_dropped": {_CONSTANT: ""},
            "constant_counted_once": {_CONSTANT: "", "terms.sum(-1)": "terms.sum(-1)" + _CONSTANT},
            "log_std_term_missing": {"-penalty - log_std": "-penalty"},
            "std_for_variance": {"/ log_std.exp()": "/ log_std.exp().sqrt()"},
            "dimensions_averaged": {"terms.sum(-1)": "terms.mean(-1)"},
        },
    ),
)

"""Graded problems on summing up the scores of many seeds."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist


def bootstrap_interval(scores: Tensor, picks: Tensor) -> tuple[Tensor, Tensor]:
    drawn = scores[picks]
    weights = torch.ones_like(drawn)
    results = (weights * drawn).sum(1) / weights.sum(1)
    return results.quantile(0.025), results.quantile(0.975)


def iqm(scores: Tensor) -> Tensor:
    scores = scores.sort(0).values
    quarter = len(scores) // 4
    kept = scores[quarter : len(scores) - quarter]
    return kept.mean(0)


def _interval_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from find("bootstrap_interval").cases(rng)
    # Means near 0 change most, for their size, with a twist's number.
    for scores in ([-9, 4, 3], [-4, 9, 30], [-7, 5, 1]):
        yield Case({"scores": floats(scores), "picks": torch.tensor([[0, 0, 1], [1, 0, 1]])})


def _iqm_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from find("iqm").cases(rng)
    yield Case({"scores": floats([-5, 0, 5.5, 0, 0, -9, 9, 0, 4, -4])})
    yield Case({"scores": floats(rng.normal(0, 4, (10, 12)).round(1))})


_ONES = "torch.ones_like(drawn)"
_COPIES = "(picks[:, :, None] == picks[:, None]).to(drawn.dtype).sum(2)"
_MEAN = "    return kept.mean(0)\n"

PROBLEMS = (
    Problem(
        replace(
            find("bootstrap_interval"),
            solution=bootstrap_interval,
            cases=_interval_cases,
            prompt="`scores` is `[n]`, one for each seed. Each row of `picks`, `[resamples, n]`, "
            "holds the indices of one resample, whose result is the mean of those n scores. Return "
            "`(low, high)`, the ends of the central 95% of the results, with quantiles as "
            "`torch.quantile` gives them by default.",
        ),
        twists=(
            Twist(
                "Forgive one bad run. A resample's result is a weighted mean, in which its lowest "
                "score has the weight $weight and the others have 1. If that score is there more "
                "than once, only one copy gets the smaller weight.",
                {_ONES: _ONES + ".scatter(1, drawn.argmin(1, keepdim=True), $weight)"},
                {"weight": (0.1, 0.9)},
            ),
            Twist(
                "Repeats count for less. A resample's result is a weighted mean over the different "
                "seeds in it, in which a seed that was picked `k` times has the weight "
                "`k ** $power` in all, and not `k`.",
                {_ONES: _COPIES + " ** ($power - 1)"},
                {"power": (0.1, 0.9)},
            ),
            Twist(
                "Be wary of erratic methods. A resample's result is its mean minus $kappa times "
                "the population standard deviation of its own n scores, repeats included.",
                {
                    "    return ": "    squares = weights * (drawn - results[:, None]) ** 2\n"
                    "    results = results - $kappa * (squares.sum(1) / weights.sum(1)).sqrt()\n"
                    "    return "
                },
                {"kappa": (0.2, 1.2)},
            ),
        ),
        mistakes={
            "spread_of_the_scores": {"    return ": "    results = scores\n    return "},
            "mean_across_resamples": {"    drawn = ": "    picks = picks.T\n    drawn = "},
            "five_percent_at_each_end": {"(0.025)": "(0.05)", "(0.975)": "(0.95)"},
            "repeats_dropped": {_ONES: f"(1 / {_COPIES})"},
        },
    ),
    Problem(
        replace(find("iqm"), solution=iqm, cases=_iqm_cases),
        repair=True,
        twists=(
            Twist(
                "Failures are not forgotten. The lowest quarter stays in after all, in a weighted "
                "mean: each of its scores has the weight $weight, and each middle score has 1. The "
                "highest quarter is still left out.",
                {
                    _MEAN: "    total = kept.sum(0) + $weight * scores[:quarter].sum(0)\n"
                    "    return total / (len(kept) + $weight * quarter)\n"
                },
                {"weight": (0.1, 0.9)},
            ),
            Twist(
                "Lean toward the worse seeds. Take a weighted mean of the scores that are kept, in "
                "which the lowest has the weight 1, and each has $decay times the weight of the "
                "one before it in rising order.",
                {
                    _MEAN: "    weights = $decay ** torch.arange(len(kept), dtype=kept.dtype)\n"
                    "    return weights @ kept / weights.sum()\n"
                },
                {"decay": (0.1, 0.9)},
            ),
            Twist(
                "Rein in what is left. Each score that is kept is clamped to within $limit of the "
                "mean of the kept scores. Return the mean of the clamped scores.",
                {
                    _MEAN: "    centre = kept.mean(0)\n"
                    "    return centre + (kept - centre).clamp(-$limit, $limit).mean(0)\n"
                },
                {"limit": (0.5, 1.5)},
            ),
        ),
        mistakes={
            "not_sorted": {"    scores = scores.sort(0).values\n": ""},
            "sorted_along_the_curve": {"sort(0)": "sort()"},
            "only_the_worst_dropped": {" : len(scores) - quarter]": ":]"},
            "empty_slice": {" : len(scores) - quarter]": ":-quarter]"},
            "more_dropped_from_the_top": {"len(scores) - quarter]": "3 * len(scores) // 4]"},
        },
    ),
)

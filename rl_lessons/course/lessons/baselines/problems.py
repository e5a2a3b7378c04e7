"""Graded problems on discounted returns and on standardizing."""

from dataclasses import replace

import torch
from torch import Tensor

from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist


def standardize(x: Tensor, dim: int | None = None) -> Tensor:
    dims = tuple(range(x.ndim)) if dim is None else dim
    baseline = x.mean(dims, keepdim=True)
    centred = x - baseline
    count = x.numel() // baseline.numel()
    moment = centred.square().sum(dims, keepdim=True) / count
    spread = moment.sqrt()
    constant = x.amax(dims, keepdim=True) == x.amin(dims, keepdim=True)
    return torch.where(constant, 0.0, centred / spread)


_STEP = "        later = rewards[t] + gamma * torch.where(terminated[t], 0.0, later)\n"
_FOLLOWS = "        follows = torch.where(terminated[t], 0.0, later)\n"
_USUALLY = (
    "A step's return is usually `r + gamma * F`. Here `r` is its reward, and `F` is what follows "
    "it: the next step's return, the value that stands in for that, or 0 after a termination."
)

PROBLEMS = (
    Problem(
        find("discounted_returns"),
        twists=(
            Twist(
                f"{_USUALLY} But a step whose own reward is negative takes longer, and its return "
                "is `r + gamma ** $duration * F`.",
                {
                    _STEP: _FOLLOWS
                    + "        slow, usual = gamma**$duration * follows, gamma * follows\n"
                    "        later = rewards[t] + torch.where(rewards[t] < 0, slow, usual)\n"
                },
                {"duration": (1.5, 2.5)},
            ),
            Twist(
                f"{_USUALLY} But your agent may always walk away, at a cost of $cost. So on every "
                "step, an `F` below -$cost counts as -$cost.",
                {
                    _STEP: _FOLLOWS
                    + "        later = rewards[t] + gamma * follows.clamp(min=-$cost)\n"
                },
                {"cost": (0.1, 0.9)},
            ),
            Twist(
                f"{_USUALLY} But your agent also cares for its best moment. On every step, the "
                "return lies the share $share of the way from that sum to the larger of `r` and "
                "`gamma * F`.",
                {
                    _STEP: _FOLLOWS + "        best = torch.maximum(rewards[t], gamma * follows)\n"
                    "        later = (rewards[t] + gamma * follows).lerp(best, $share)\n"
                },
                {"share": (0.1, 0.9)},
            ),
        ),
        mistakes={
            "time_limit_as_terminal": {
                "where(terminated[t],": "where(terminated[t] | truncated[t],"
            },
            "trace_crosses_time_limit": {
                "        later = torch.where(truncated[t], next_values[t], later)\n": ""
            },
            "bootstrap_after_termination": {
                "where(terminated[t], 0.0,": "where(terminated[t], next_values[t],"
            },
            "truncation_overrides_termination": {
                "where(terminated[t],": "where(terminated[t] & ~truncated[t],"
            },
            "never_bootstraps": {"if next_values is None:": "if True:"},
        },
    ),
    Problem(
        replace(
            find("standardize"),
            solution=standardize,
            prompt="Subtract a baseline from `x`, and divide by a spread. Both are worked out over "
            "`dim`, or over everything if that is None. The baseline is the mean, and the spread "
            "is the square root of the mean squared distance from the baseline. It must be right "
            "even for numbers as small as 1e-9. Where the numbers are all equal, return zeros.",
        ),
        repair=True,
        twists=(
            Twist(
                "Outliers matter less to the spread. In place of the square and the square root, "
                "raise each absolute distance to the power $power, and their mean to the power "
                "1 / $power.",
                {
                    "centred.square()": "centred.abs().pow($power)",
                    "moment.sqrt()": "moment.pow(1 / $power)",
                },
                {"power": (0.5, 1.5)},
            ),
            Twist(
                "Good luck matters less to the spread. The squared distance of a number above the "
                "baseline is multiplied by $kappa before the mean is taken. That mean still "
                "divides by how many numbers there are.",
                {
                    "    moment = centred.square()": "    squares = centred.square()\n"
                    "    moment = torch.where(centred > 0, $kappa * squares, squares)"
                },
                {"kappa": (0.1, 0.9)},
            ),
            Twist(
                "The baseline is more demanding. It lies the share $share of the way from the mean "
                "to the largest of the numbers, and the spread is measured from there too.",
                {
                    "    centred = x": "    baseline = baseline.lerp(x.amax(dims, keepdim=True), "
                    "$share)\n    centred = x"
                },
                {"share": (0.1, 0.9)},
            ),
        ),
        mistakes={
            "sample_std": {"/ count": "/ (count - 1)"},
            "epsilon_in_the_std": {"/ spread": "/ (spread + 1e-8)"},
            "constant_gives_nan": {
                "    constant = x.amax(dims, keepdim=True) == x.amin(dims, keepdim=True)\n": "",
                "torch.where(constant, 0.0, centred / spread)": "centred / spread",
            },
            "divided_by_variance": {"    spread = moment.sqrt()\n": "", "moment = ": "spread = "},
            "dim_ignored": {" if dim is None else dim": ""},
        },
    ),
)

"""Graded problems on the rows at an episode's end."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, Mistake, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Edits, Problem, Twist


def real_row_losses(errors: Tensor, terminated: Tensor, truncated: Tensor) -> Tensor:
    ended = terminated | truncated
    real = torch.ones_like(ended)
    real[1:] = ~ended[:-1]
    weights = real.to(errors.dtype)
    return weights * errors.square() / weights.sum()


def _target_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Without the extreme rewards, at which a twist would test rounding and nothing else."""
    return (case for case in _TARGET.cases(rng) if not case.edge)


def _row_cases(rng: np.random.Generator) -> Iterator[Case]:
    for case in _ROWS.cases(rng):
        errors = rng.choice([-4, -3, -2, 2, 3, 4], tuple(case.inputs["truncated"].shape))
        yield Case({"errors": floats(errors), **case.inputs})


def _first(line: str) -> Edits:
    return {"-> Tensor:\n": f"-> Tensor:\n    {line}\n"}


_TARGET, _ROWS = find("td_target"), find("real_rows")
_SUM = "rewards + gamma * torch.where(terminated, 0.0, next_values)\n"
_RETURN = "    return "
_REAL = "torch.ones_like(ended)\n    real[1:] = ~ended[:-1]"
_ALL_COUNTED = Mistake(
    "extra_rows_in_the_count",
    "The sum is divided by the number of all the rows, and not by the weight of the real ones.",
    "the loss, and so the step, is smaller when episodes are short.",
    (),
    hint="With every error equal to 1, what should your result add up to?",
)

PROBLEMS = (
    Problem(
        replace(
            _TARGET,
            cases=_target_cases,
            prompt=f"{_TARGET.prompt} Nothing follows a terminated step, even then.",
        ),
        twists=(
            Twist(
                "The critic works on a squashed scale, on which a real value `x` is written as "
                "`sign(x) * ((1 + abs(x)) ** $power - 1)`. `next_values` are on that scale, and "
                "`rewards` are real. Form the target in real units, and return it squashed.",
                {
                    _RETURN + _SUM: "    size = (1 + next_values.abs()) ** (1 / $power) - 1\n"
                    "    next_values = next_values.sign() * size\n"
                    f"    target = {_SUM}"
                    "    return target.sign() * ((1 + target.abs()) ** $power - 1)\n"
                },
                {"power": (0.3, 0.9)},
            ),
            Twist(
                "Some time limits are real. On a step that is truncated and not terminated, there "
                "is the chance $chance that the state it reached is worth -1, and not "
                "`next_values[t]`. Return the expected target.",
                {
                    _RETURN: "    doubted = (1 - $chance) * next_values - $chance\n"
                    "    next_values = torch.where(truncated, doubted, next_values)\n" + _RETURN
                },
                {"chance": (0.1, 0.9)},
            ),
            Twist(
                "Within an episode, values should change slowly. On a step with neither flag set, "
                "the target is clamped to within $limit of `next_values[t]`. A step with either "
                "flag keeps its usual target.",
                {
                    _RETURN + _SUM: f"    target = {_SUM}"
                    "    near = target.clamp(next_values - $limit, next_values + $limit)\n"
                    "    return torch.where(terminated | truncated, target, near)\n"
                },
                {"limit": (0.2, 1.2)},
            ),
        ),
        mistakes={
            "time_limit_as_terminal": _first("terminated = terminated | truncated"),
            "bootstrap_after_termination": {
                "torch.where(terminated, 0.0, next_values)": "next_values"
            },
            "truncation_overrides_termination": _first("terminated = terminated & ~truncated"),
            "reward_masked_too": _first("rewards = torch.where(terminated, 0.0, rewards)"),
            "bootstrap_not_discounted": _first("gamma = 1.0"),
        },
    ),
    Problem(
        replace(
            _ROWS,
            name="real_row_losses",
            solution=real_row_losses,
            cases=_row_cases,
            mistakes=(*_ROWS.mistakes, _ALL_COUNTED),
            prompt="The TD `errors` and the boolean flags are `[T]`, or `[T, B]` for B "
            "environments side by side. They come from a vector environment in next-step mode, "
            "starting just after `reset`. So the row after one with either flag only resets that "
            "environment, and is not a real transition. Such rows have the weight 0, "
            "and real rows have 1. Return each entry's part of the loss, "
            "shaped like `errors`: its weight times its squared error, divided by the sum of all "
            "the weights in the tensor.",
        ),
        repair=True,
        twists=(
            Twist(
                "Early steps matter most. An episode's first real row has the weight 1, and each "
                "of its later rows has $decay times the weight of the row before.",
                {
                    _RETURN: "    for t in range(1, len(weights)):\n"
                    "        weights[t] *= torch.where(real[t - 1], $decay * weights[t - 1], 1.0)\n"
                    + _RETURN
                },
                {"decay": (0.2, 0.9)},
            ),
            Twist(
                "The critic is least sure where the clock runs out. A real row that is truncated "
                "and not terminated has the weight $weight.",
                {
                    _RETURN: "    cut_off = truncated & ~terminated\n"
                    "    weights = torch.where(cut_off, $weight * weights, weights)\n" + _RETURN
                },
                {"weight": (0.1, 0.9)},
            ),
            Twist(
                "Errors that persist should cost more. Before a real row's error is squared, add "
                "$carry times the error, as given, of the step before it in the same episode. An "
                "episode's first real row has no such step.",
                {
                    _RETURN: "    before = torch.zeros_like(errors)\n"
                    "    before[1:] = (weights * errors)[:-1]\n"
                    "    errors = errors + $carry * before\n" + _RETURN
                },
                {"carry": (0.1, 0.9)},
            ),
        ),
        mistakes={
            "last_step_dropped": {_REAL: "~ended"},
            "extra_row_after_time_limit": {"terminated | truncated": "terminated"},
            "extra_row_after_termination": {"terminated | truncated": "truncated"},
            "last_flag_wraps_round": {_REAL: "~ended.roll(1, 0)"},
            "extra_rows_in_the_count": {"weights.sum()": "weights.numel()"},
        },
    ),
)

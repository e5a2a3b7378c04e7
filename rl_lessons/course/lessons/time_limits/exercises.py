"""Exercises on the rows at an episode's end."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake
from rl_lessons.course.kit.rollouts import ROLLOUT, boundary_mistakes, rollout_cases


def td_target(
    rewards: Tensor, next_values: Tensor, *, terminated: Tensor, truncated: Tensor, gamma: float
) -> Tensor:
    # `truncated` plays no part: a state is worth the same whether or not we go on watching.
    return rewards + gamma * torch.where(terminated, 0.0, next_values)


def real_rows(terminated: Tensor, truncated: Tensor) -> Tensor:
    ended = terminated | truncated
    real = torch.ones_like(ended)
    real[1:] = ~ended[:-1]
    return real


def _flag_cases(rng: np.random.Generator) -> Iterator[Case]:
    """0 goes on, 1 terminated, 2 truncated, 3 both. The row after an end has neither flag."""
    short = [[0], [0, 0], *([0, end, 0, 0] for end in (1, 2, 3)), [1, 0], [2, 0], [0, 0, 2]]
    drawn = (rng.choice(4, shape, p=[0.55, 0.2, 0.2, 0.05]) for shape in ((3, 2), (12,), (9, 4)))
    for ends in map(torch.tensor, itertools.chain(short, drawn)):
        for t in range(1, len(ends)):
            ends[t] *= ends[t - 1] == 0
        yield Case({"terminated": ends % 2 == 1, "truncated": ends >= 2})


def _from_ends(real: Callable[[Tensor], Tensor]) -> Answer:
    return lambda terminated, truncated: real(terminated | truncated)


_AT_AN_END = (
    "time_limit_as_terminal",
    "bootstrap_after_termination",
    "truncation_overrides_termination",
    "last_row_as_terminal",
    "flags_off_by_one",
)


EXERCISES = (
    Exercise(
        name="td_target",
        prompt=f"Return the one-step TD target of every step, shaped like `rewards`. {ROLLOUT} "
        "Both flags can be set on the same step.",
        solution=td_target,
        cases=lambda rng: rollout_cases(rng, "values", "lam"),
        differentiable=("rewards", "next_values"),
        hints=(
            "No row needs any other, so there is no loop.",
            "`torch.where(flag, 0.0, x)` is 0 where the flag is set. Do you need both flags?",
        ),
        mistakes=(
            *(mistake for mistake in boundary_mistakes(td_target) if mistake.name in _AT_AN_END),
            Mistake(
                "reward_masked_too",
                "A terminated step's whole target is 0, but its reward was really paid.",
                "a prize or a penalty on an episode's last step is never learned.",
                (
                    lambda *series, terminated, **rest: torch.where(
                        terminated, 0.0, td_target(*series, terminated=terminated, **rest)
                    ),
                ),
                hint="The step that ends the task pays 1. What is its target?",
            ),
            Mistake(
                "bootstrap_not_discounted",
                "The next state's value is added in full, though it lies a step ahead.",
                "in a task with no end, values grow for ever.",
                (lambda *series, gamma, **ends: td_target(*series, gamma=1.0, **ends),),
                hint="Call it twice, with different values of gamma.",
            ),
        ),
    ),
    Exercise(
        name="real_rows",
        prompt="The boolean flags, `[T]` or `[T, B]` for B environments side by side, come from a "
        "vector environment in next-step mode, starting just after `reset`. Return a boolean "
        "tensor of the same shape that is true for the rows that are real transitions.",
        solution=real_rows,
        cases=_flag_cases,
        hints=(
            "An extra row's own flags are both false. Which row gives it away?",
            "Row 0 is always real. Fill in `real[1:]` from the flags' `[:-1]`.",
        ),
        mistakes=(
            Mistake(
                "last_step_dropped",
                "It drops the row that carries the flag. That step is real; the next one is not.",
                "the agent never sees an episode end, nor the reward for ending it.",
                (_from_ends(lambda ended: ~ended),),
                hint="In the printed rows, is the flag on the extra row?",
            ),
            Mistake(
                "extra_row_after_time_limit",
                "Only a termination is followed by a dropped row, but either flag causes a reset.",
                "states where the clock runs out seem to lead back to the start, for no reward.",
                (lambda terminated, truncated: real_rows(terminated, terminated),),
                hint="Which kinds of end make the environment reset?",
            ),
            Mistake(
                "extra_row_after_termination",
                "Only a truncation is followed by a dropped row, but either flag causes a reset.",
                "updates are spent on final states, and on actions that were never carried out.",
                (lambda terminated, truncated: real_rows(truncated, truncated),),
                hint="Which kinds of end make the environment reset?",
            ),
            Mistake(
                "last_flag_wraps_round",
                "`roll` carries the last row's flag round to row 0, which is always real.",
                "now and then a good row is lost, which is hard to notice.",
                (_from_ends(lambda ended: ~ended.roll(1, 0)),),
                hint="Try a rollout whose very last row ends an episode.",
            ),
        ),
    ),
)

"""The lesson's exercises: solutions, cases and known mistakes."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake
from rl_lessons.course.kit.rollouts import ROLLOUT, boundary_mistakes, rollout_cases


def n_step_returns(
    rewards: Tensor,
    next_values: Tensor,
    *,
    terminated: Tensor,
    truncated: Tensor,
    gamma: float,
    n: int,
) -> Tensor:
    one_step = rewards + gamma * torch.where(terminated, 0.0, next_values)
    stop = terminated | truncated
    stop[-1] = True
    returns = one_step
    for _ in range(n - 1):  # each pass looks one step further
        returns = torch.where(stop, one_step, rewards + gamma * returns.roll(-1, 0))
    return returns


def _n_step_cases(rng: np.random.Generator) -> Iterator[Case]:
    for case, turn in zip(rollout_cases(rng, "values", "lam"), itertools.cycle((2, 3, 1, 5))):
        steps = len(case.inputs["rewards"])
        for n in {1: (turn,), 2: (2,), 3: (1, 2, 3)}.get(steps, (turn,) if steps < 20 else (12,)):
            yield dataclasses.replace(case, inputs=case.inputs | {"n": n})


def _a_step_too_near(rewards: Tensor, next_values: Tensor, *, gamma: float, **rest: Any) -> Tensor:
    gamma = max(gamma, 1e-12)  # at 0, gamma ** 0 is still 1
    return n_step_returns(rewards, next_values / gamma, gamma=gamma, **rest)


def _bootstrap_times(factor: Callable[[float, int], float]) -> Answer:
    """The right rewards, and the right state's value, discounted by factor(gamma, n)."""

    def wrong(
        rewards: Tensor, next_values: Tensor, *, gamma: float, n: int, **ends: Tensor
    ) -> Tensor:
        earned = n_step_returns(rewards, 0 * next_values, **ends, gamma=gamma, n=n)
        return earned + factor(gamma, n) * n_step_returns(
            0 * rewards, next_values, **ends, gamma=1, n=n
        )

    return wrong


EXERCISES = (
    Exercise(
        name="n_step_returns",
        prompt="Return, for every step, `n` discounted rewards plus the discounted value of the "
        f"state that they lead to. Near an end there are fewer. {ROLLOUT}",
        solution=n_step_returns,
        cases=_n_step_cases,
        differentiable=("rewards", "next_values"),
        hints=(
            "Start with the one-step return of every row.",
            "A row's two-step return is its reward plus gamma times which other "
            "row's one-step return?",
        ),
        mistakes=(
            *boundary_mistakes(n_step_returns),
            Mistake(
                "one_step_too_many",
                "It sums n + 1 rewards before it bootstraps.",
                "targets are a little noisier than was asked for, and n = 1 is not TD.",
                (lambda *series, n, **rest: n_step_returns(*series, n=n + 1, **rest),),
                hint="With n = 1, how many rewards should there be?",
            ),
            Mistake(
                "bootstrap_discounted_once",
                "The value is discounted by gamma, however many steps away it is.",
                "values are too high, and more so as n grows.",
                (_bootstrap_times(lambda gamma, n: gamma),),
                hint="How many steps away is the state whose value you add?",
            ),
            Mistake(
                "bootstrap_a_step_too_near",
                "The value gets the last reward's discount, but it comes one step "
                "after that reward.",
                "values are too high, and at n = 1 nothing is discounted at all.",
                (_a_step_too_near,),
                hint="Write out the case n = 1.",
            ),
            Mistake(
                "full_discount_near_an_end",
                "The value is discounted by gamma ** n even where fewer than n steps were taken.",
                "states just before a cut-off are undervalued.",
                (_bootstrap_times(lambda gamma, n: gamma**n),),
                hint="Look at the last row, with n = 3.",
            ),
        ),
    ),
)

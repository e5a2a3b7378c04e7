"""The lesson's exercises: solutions, cases and known mistakes."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, Exercise, Mistake, floats


def episode_return(rewards: Tensor, gamma: float) -> Tensor:
    discounts = gamma ** torch.arange(len(rewards))
    return (discounts * rewards).sum()


def _episode_cases(rng: np.random.Generator) -> Iterator[Case]:
    for length, gamma in itertools.product((1, 2, 3), (0.5, 1.0, 0.0)):
        yield Case({"rewards": floats([4, 8, 32][:length]), "gamma": gamma})
    for length in (7, 40):
        yield Case({"rewards": floats(rng.normal(size=length)), "gamma": 0.9})


EXERCISES = (
    Exercise(
        name="episode_return",
        prompt=r"Return $r_0 + \gamma r_1 + \gamma^2 r_2 + \dots$ for the rewards of one episode, "
        "given as a tensor `[T]`.",
        solution=episode_return,
        cases=_episode_cases,
        hints=(
            "The first reward counts in full.",
            "`torch.arange(len(rewards))` gives the exponents. A plain loop is fine too.",
        ),
        mistakes=(
            Mistake(
                "first_reward_discounted",
                "The exponents start at 1, but the first reward has not had to wait.",
                "every value is too small by a factor of gamma, which is easy to miss at 0.99.",
                (lambda rewards, gamma: gamma * episode_return(rewards, gamma),),
                hint="Try an episode with one reward.",
            ),
            Mistake(
                "discount_runs_backward",
                "The last reward counts in full and the first is discounted most.",
                "the agent prefers late rewards to early ones.",
                (lambda rewards, gamma: episode_return(rewards.flip(0), gamma),),
                hint="Try the rewards 1 and 0, and then 0 and 1. Which should be worth more?",
            ),
            Mistake(
                "no_discount",
                "`gamma` has no effect.",
                "nothing makes the agent hurry.",
                (lambda rewards, gamma: rewards.sum(),),
                hint="Call it twice, with different values of gamma.",
            ),
        ),
    ),
)

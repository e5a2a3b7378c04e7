"""A graded problem on the return of one episode."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from torch import Tensor

from rl_lessons.checking.records import Case, Mistake, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist


def episode_return(rewards: Tensor, gamma: float) -> Tensor:
    total, weight = rewards.new_zeros(()), 1.0
    for reward in rewards:
        total = total + weight * reward
        weight = weight * gamma
    return total


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    for rewards in ([4], [-2, 8], [0, 8], [1, -2, 4, -8, 16], [0, 0, 0, 0, 1]):
        for gamma in (0.5, 1.0, 0.0):
            yield Case({"rewards": floats(rewards), "gamma": gamma})
    for length, gamma in ((4, 0.3), (7, 0.9), (9, 0.7), (30, 0.9)):
        yield Case({"rewards": floats(rng.normal(size=length).round(1)), "gamma": gamma})


_RECORD = find("episode_return")
_NEXT = "        weight = weight * gamma\n"
_LAST_DROPPED = Mistake(
    "last_reward_dropped",
    "The sum stops one reward early.",
    "a prize on an episode's last step is never counted.",
    (),
    hint="Try an episode with one reward.",
)

PROBLEMS = (
    Problem(
        replace(
            _RECORD,
            solution=episode_return,
            cases=_cases,
            mistakes=(*_RECORD.mistakes, _LAST_DROPPED),
        ),
        twists=(
            Twist(
                "The far future never fades out. Wherever a reward's weight, its power of `gamma`, "
                "would be below $least, its weight is $least.",
                {_NEXT: "        weight = max(weight * gamma, $least)\n"},
                {"least": (0.1, 0.9)},
            ),
            Twist(
                "A setback makes the future less sure. Each reward's weight is also multiplied by "
                "$kappa once for every negative reward that came before it. A reward of 0 is not "
                "negative.",
                {_NEXT: "        weight = weight * gamma * ($kappa if reward < 0 else 1)\n"},
                {"kappa": (0.1, 0.9)},
            ),
            Twist(
                "Patience grows. The first reward has the weight 1, and each later one has the "
                "weight of the one before times a discount. For the second reward that discount is "
                "`gamma`. For each reward after it, the discount first moves the share $share of "
                "the way from its last value to 1.",
                {_NEXT: _NEXT + "        gamma = gamma + $share * (1 - gamma)\n"},
                {"share": (0.05, 0.75)},
            ),
        ),
        mistakes={
            "first_reward_discounted": {"new_zeros(()), 1.0": "new_zeros(()), gamma"},
            "discount_runs_backward": {"in rewards:": "in rewards.flip(0):"},
            "no_discount": {"-> Tensor:\n": "-> Tensor:\n    gamma = 1.0\n"},
            "last_reward_dropped": {"in rewards:": "in rewards[:-1]:"},
        },
    ),
)

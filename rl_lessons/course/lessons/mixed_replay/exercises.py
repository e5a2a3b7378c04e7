"""The lesson's exercises: solutions, cases and known mistakes."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake


def mixed_share(batch_size: int, p: float, held: int) -> int:
    share = math.floor(p * batch_size + 0.5)
    return share if held >= batch_size - share else batch_size


def _share_cases(rng: np.random.Generator) -> Iterator[Case]:
    for batch_size, p in (
        (4, 0.75),
        (4, 0.4),
        (4, 0.3),
        (5, 0.5),
        (1, 0.5),
        (4, 0.0),
        (4, 1.0),
        (100, 0.29),
    ):
        rest = batch_size - math.floor(p * batch_size + 0.5)
        for held in dict.fromkeys([1000, rest, max(rest - 1, 0), 0]):
            yield Case({"batch_size": batch_size, "p": p, "held": held})


def _sharing(share: Callable[[float], int]) -> Answer:
    return lambda size, p, held: n if held >= size - (n := share(p * size)) else size


EXERCISES = (
    Exercise(
        name="mixed_share",
        prompt="A batch takes the share `p` of its rows from one buffer, rounded to the nearest "
        "row with halves going up, and the rest from a second, which holds `held`. Return how many "
        "come from the first: all of them, while the second holds less than its part.",
        solution=mixed_share,
        cases=_share_cases,
        hints=(
            "Print `0.29 * 100`, and `round(2.5)`.",
            "Compare `held` with the second buffer's part, not with the batch.",
        ),
        mistakes=(
            Mistake(
                "share_rounded_down",
                "`int` cuts the fraction off, and 0.29 * 100 is 28.999999999999996.",
                "the first buffer gets a row less than was asked for, or none at all of "
                "a small share.",
                (_sharing(int),),
                hint="Print `p * batch_size` to every digit.",
            ),
            Mistake(
                "halves_to_even",
                "Python's `round` sends a half to the even neighbour.",
                "nothing that you would notice.",
                (_sharing(round),),
                hint="Try half of 5, and half of 7.",
                kind="convention",
            ),
            Mistake(
                "no_fallback",
                "The second buffer gets its part however little it holds.",
                "its first few rows are repeated through every early batch, or sampling fails.",
                (lambda size, p, held: mixed_share(size, p, size),),
                hint="What happens on the very first update?",
            ),
            Mistake(
                "fallback_one_row_late",
                "The second buffer is still passed over when it holds exactly its part.",
                "mixing starts a step late, or never if that buffer has no room for more.",
                (lambda size, p, held: mixed_share(size, p, held - 1),),
                hint="The second buffer owes one row, and holds one. Is that enough?",
            ),
        ),
    ),
)

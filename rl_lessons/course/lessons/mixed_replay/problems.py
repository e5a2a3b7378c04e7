"""A graded problem on sharing batches between two buffers."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, Mistake
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist


def mixed_shares(batch_size: int, p: float, held: Tensor) -> Tensor:
    counts = []
    for rows in held.tolist():
        wanted = p * batch_size
        first = math.floor(wanted + 0.5)
        if rows < batch_size - first:
            first = batch_size
        counts.append(first)
    return torch.tensor(counts)


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    """A twist's number only ever meets numbers that share no factor with 10. So no product is
    exactly whole or a half, where the order of the arithmetic would decide the rounding."""

    def case(batch_size: int, p: float, *held: int) -> Case:
        return Case({"batch_size": batch_size, "p": p, "held": torch.tensor(held)})

    yield case(33, 0.39, 0, 19, 23, 41, 97)
    for batch_size, p, held in ((5, 0.5, 3), (7, 0.5, 3), (4, 0.75, 1), (100, 0.29, 71)):
        yield case(batch_size, p, held)
    yield from (case(9, p, 0, 7, 9, 13) for p in (0.0, 1.0))
    for batch_size, p in ((257, 0.73), (1103, 0.07), (1103, 0.91), (1999, 0.47)):
        tens = np.sort(rng.integers(batch_size // 3, size=10))
        yield case(
            batch_size, p, *sorted([*(10 * tens + 3).tolist(), 99, 1009, 40 * batch_size + 1])
        )


_RECORD = find("mixed_share")
_WAITS = Mistake(
    "waits_for_a_whole_batch",
    "The second buffer is passed over until it holds a whole batch. It only needs its own part.",
    "mixing starts late, or never if that buffer is smaller than a batch.",
    (),
    hint="How many rows must the second buffer give?",
)

PROBLEMS = (
    Problem(
        replace(
            _RECORD,
            name="mixed_shares",
            solution=mixed_shares,
            cases=_cases,
            mistakes=(*_RECORD.mistakes, _WAITS),
            prompt="A batch takes the share `p` of its rows from one buffer, rounded to the "
            "nearest row with halves going up. The rest is the part of a second buffer. While that "
            "holds less than its part, the whole batch comes from the first. `held`, `[T]`, says "
            "how many rows the second holds at each of T batches in turn. Return a tensor `[T]` of "
            "how many rows come from the first. Work in Python's floats or in float64.",
        ),
        repair=True,
        twists=(
            Twist(
                "Wean the agent off the first buffer. After each batch that took at least one row "
                "from the second, `p` is multiplied by $decay for all later batches.",
                {
                    "        counts.append(first)\n": "        counts.append(first)\n"
                    "        if first < batch_size:\n"
                    "            p = $decay * p\n"
                },
                {"decay": (0.3, 0.95)},
            ),
            Twist(
                "Start mixing sooner. While the second buffer holds less than its part, it is not "
                "passed over. It gives $share times as many rows as it holds, rounded down, and "
                "the first buffer gives the rest.",
                {"first = batch_size\n": "first = batch_size - math.floor($share * rows)\n"},
                {"share": (0.15, 0.95)},
            ),
            Twist(
                "The more new data there is, the less old is needed. For a batch at which the "
                "second buffer holds `h` rows, with `h` above `batch_size`, use "
                "`p * (batch_size / h) ** $power` in place of `p`.",
                {
                    "p * batch_size\n": "p * batch_size\n"
                    "        if rows > batch_size:\n"
                    "            wanted *= (batch_size / rows) ** $power\n"
                },
                {"power": (0.1, 0.9)},
            ),
        ),
        mistakes={
            "share_rounded_down": {"math.floor(wanted + 0.5)": "int(wanted)"},
            "halves_to_even": {"math.floor(wanted + 0.5)": "round(wanted)"},
            "no_fallback": {
                "        if rows < batch_size - first:\n            first = batch_size\n": ""
            },
            "fallback_one_row_late": {"rows < batch_size": "rows <= batch_size"},
            "waits_for_a_whole_batch": {"batch_size - first:": "batch_size:"},
        },
    ),
)

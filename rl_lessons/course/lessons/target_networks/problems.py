"""A graded problem on moving a target network."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, Mistake, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist


def soft_updates(target: Tensor, sources: Tensor, is_buffer: Tensor, tau: float) -> Tensor:
    path = []
    for source in sources:
        step = tau * (source - target)
        target = torch.where(is_buffer, source, target + step)
        path.append(target)
    return torch.stack(path)


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    kinds = ([0], [0, 0, 1], [1, 0, 0, 1, 0])
    for tau, updates, flags in itertools.product((0.25, 0.005, 1.0, 0.0), (1, 2, 6), kinds):
        target, *sources = rng.normal(0, 3, (1 + updates, len(flags))).round(1)
        tensors = {"target": floats(target), "sources": floats(sources)}
        yield Case({**tensors, "is_buffer": torch.tensor(flags).bool(), "tau": tau})


_RECORD = find("soft_update")
_STEP = "        step = tau * (source - target)\n"
_NOTED_EARLY = Mistake(
    "one_update_behind",
    "Each row is the target as it was before that update, and not after it.",
    "the target lags by one more update than was meant.",
    (),
    hint="With one update and `tau = 1`, what should the only row be?",
)

PROBLEMS = (
    Problem(
        replace(
            _RECORD,
            name="soft_updates",
            solution=soft_updates,
            cases=_cases,
            helpers={},
            setting="",
            mistakes=(*_RECORD.mistakes, _NOTED_EARLY),
            prompt="`target`, `[N]`, holds all the numbers of a target network. Row k of "
            "`sources`, `[K, N]`, holds those of the online network at the k-th of K soft updates "
            "in a row. In each update, every parameter of the target takes a step: the share `tau` "
            "of the way to its twin in that row. Where the boolean `is_buffer`, `[N]`, is true, "
            "the number is no parameter but a statistic, such as BatchNorm's, and is copied as it "
            "is. Return the target after each update, `[K, N]`, and leave the inputs unchanged.",
        ),
        repair=True,
        twists=(
            Twist(
                "The target has a speed limit. Take the steps of all the parameters in one update "
                "as a vector, without the buffers. If its Euclidean length is above $limit, it is "
                "scaled down to that length.",
                {
                    _STEP: _STEP + "        length = step[~is_buffer].norm()\n"
                    "        if length > $limit:\n"
                    "            step = step * $limit / length\n"
                },
                {"limit": (0.2, 1.0)},
            ),
            Twist(
                "The target has momentum. A parameter's step is the usual one plus $momentum times "
                "the whole step that it took in the update before. The first update has none "
                "before it.",
                {
                    "    path = []\n": "    path, step = [], torch.zeros_like(target)\n",
                    _STEP: "        step = tau * (source - target) + $momentum * step\n",
                },
                {"momentum": (0.1, 0.9)},
            ),
            Twist(
                "A new target catches up quickly. Update number k, counted from 1, uses the larger "
                "of `tau` and `$start / k` as its share.",
                {
                    _STEP: "        share = max(tau, $start / (len(path) + 1))\n"
                    "        step = share * (source - target)\n"
                },
                {"start": (0.2, 0.95)},
            ),
        ),
        mistakes={
            "tau_swapped": {"target + step": "source - step"},
            "target_never_moves": {
                "        target = torch": "        moved = torch",
                "append(target)": "append(moved)",
            },
            "buffers_left_stale": {"is_buffer, source,": "is_buffer, target,"},
            "buffers_blended": {"torch.where(is_buffer, source, target + step)": "target + step"},
            "one_update_behind": {
                "        path.append(target)\n": "",
                "        target = torch": "        path.append(target)\n        target = torch",
            },
        },
    ),
)

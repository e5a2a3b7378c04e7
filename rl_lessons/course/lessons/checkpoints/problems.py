"""A graded problem on going on from a checkpoint as if nothing had happened."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, Mistake, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist

_RECORD = find("Checkpoint")


def resume_run(saved: Tensor, step: int, draws: Tensor, more: int) -> tuple[Tensor, int]:
    weights = saved[0]
    target = saved[1]
    momentum = saved[2]
    for i in range(more):
        t = step + i
        grad = weights - (draws[t] + target / 2)
        momentum = 0.9 * momentum + grad
        weights = weights - momentum / (2 + t)
        target = target + 0.25 * (weights - target)
    return torch.stack([weights, target, momentum]), step + more


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    saved, draws = floats([[1], [-1], [2]]), floats([[1], [0], [-2], [3]])
    yield Case({"saved": saved, "step": 2, "draws": draws, "more": 2})
    for size, step, more in ((2, 0, 3), (2, 4, 0), (3, 5, 1), (3, 4, 6)):
        saved = floats(rng.normal(0, 2, (3, size)).round(1))
        draws = floats(rng.normal(0, 2, (step + more + 1, size)).round(1))
        yield Case({"saved": saved, "step": step, "draws": draws, "more": more})


_MOMENTUM = "        momentum = 0.9 * momentum + grad\n"

PROBLEMS = (
    Problem(
        replace(
            _RECORD,
            name="resume_run",
            solution=resume_run,
            cases=_cases,
            outputs=("saved", "step"),
            setting="",
            prompt="A run has taken `step` steps. The three rows of `saved`, `[3, D]`, are its "
            "weights, its target and its momentum. `draws` holds the whole run's random numbers, "
            "a row for each step. Step t of the run, counted from 0, does this, in order:\n\n"
            "1. The gradient is `weights - (draws[t] + target / 2)`.\n"
            "2. The momentum is multiplied by 0.9, and gains the gradient.\n"
            "3. The weights lose `momentum / (2 + t)`.\n"
            "4. The target moves a quarter of the way to the weights.\n\n"
            "Take `more` steps (perhaps none), exactly as a run that had never stopped would. "
            "Return the next checkpoint: the new `saved`, and the new `step`.",
            mistakes=(
                *(
                    replace(known, why="The momentum starts again from 0.")
                    if known.name == "optimizer_left_out"
                    else known
                    for known in _RECORD.mistakes
                ),
                Mistake(
                    "steps_of_this_sitting_saved",
                    "The new checkpoint counts only the steps since the resume.",
                    "the first resume is right, and the job never gets past its second.",
                    (),
                    hint="Resume twice, and compare with one run of the whole length.",
                ),
            ),
        ),
        repair=True,
        twists=(
            Twist(
                "The target keeps a schedule. On a step whose t is a multiple of 3, as 0 is, it "
                "moves a fraction $tau of the way to the weights, and not a quarter.",
                {"0.25 * (": "($tau if t % 3 == 0 else 0.25) * ("},
                {"tau": (0.3, 1.0)},
            ),
            Twist(
                "Once it has gained the gradient, each entry of the momentum is clamped to "
                "±$limit. The clamped momentum is the one that is used and kept.",
                {_MOMENTUM: _MOMENTUM + "        momentum = momentum.clamp(-$limit, $limit)\n"},
                {"limit": (1.0, 3.0)},
            ),
            Twist(
                "The gradient looks ahead. In its formula, `weights` is replaced by "
                "`weights - $ahead * momentum`, with the momentum from before this step.",
                {"grad = weights -": "grad = weights - $ahead * momentum -"},
                {"ahead": (0.05, 0.8)},
            ),
        ),
        mistakes={
            "optimizer_left_out": {"saved[2]": "torch.zeros_like(weights)"},
            "target_not_restored": {"saved[1]": "weights.clone()"},
            "generator_starts_again": {"draws[t]": "draws[i]"},
            "clock_starts_again": {"(2 + t)": "(2 + i)"},
            "steps_of_this_sitting_saved": {"step + more": "more"},
        },
    ),
)

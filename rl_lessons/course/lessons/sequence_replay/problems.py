"""Graded problems on which windows and paths a buffer hands out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, Mistake
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist


def window_weights(ends: Tensor, oldest: int, length: int) -> Tensor:
    size = len(ends)
    weights = torch.zeros(size, dtype=torch.float64)
    for age in range(size - length + 1):
        slots = (oldest + age + torch.arange(length)) % size
        if not ends[slots[:-1]].any():
            weights[slots[0]] = 1.0
    return weights


def path_start_chances(steps: int, length: int) -> Tensor:
    weights = torch.zeros(steps, dtype=torch.float64)
    if steps < length:
        return weights
    last = steps - length
    for ticket in range(steps + 1):
        weights[min(ticket, last)] += 1
    return weights / weights.sum()


def _window_cases(rng: np.random.Generator) -> Iterator[Case]:
    rings = ([0], [0, 1, 0], [1, 1, 0], [0, 0, 0, 1], [0, 1, 0, 0, 0, 1, 0], rng.random(14) < 0.2)
    for ends in map(torch.tensor, rings):
        for oldest, length in ((0, 2), (1, 2), (2, 1), (2, 3), (6, 2)):
            if oldest < len(ends):
                yield Case({"ends": ends.bool(), "oldest": oldest, "length": length})


def _path_cases(rng: np.random.Generator) -> Iterator[Case]:
    drawn = [(int(steps), int(rng.integers(2, steps))) for steps in rng.integers(5, 20, 4)]
    fixed = [(4, 2), (3, 2), (3, 1), (2, 2), (1, 2), (2, 5), (1, 1), (10, 9), (10, 5), (10, 1)]
    for steps, length in fixed + drawn:
        yield Case({"steps": steps, "length": length}, scale=0.1)


_PATH = find("path_start")
_ADD = "        weights[min(ticket, last)] += 1\n"
_PATH_MISTAKES = (
    Mistake(
        "exact_fit_refused",
        "An episode that is exactly as long as the path is refused, though it has one start.",
        "if every episode lasts as long as a path, nothing can be drawn.",
        (),
        hint="How many paths of 2 steps are there in 2 steps?",
    ),
    Mistake(
        "chances_do_not_add_up",
        "The weights are divided by the number of steps, and not by their own sum.",
        "a sampler refuses the chances, or weights that are made from them are off.",
        (),
        hint="Add up your result.",
    ),
)

PROBLEMS = (
    Problem(
        replace(
            find("window_starts"),
            name="window_weights",
            solution=window_weights,
            cases=_window_cases,
            prompt="A full ring holds consecutive steps, and its oldest is in the slot `oldest`. "
            "The boolean `ends`, `[capacity]`, marks the slots whose step was the last of an "
            "episode. A window is `length` stored steps that followed each other in one episode. "
            "Return a float tensor with a sampling weight for each slot: 1 if a window starts "
            "there, and 0 if none does. Do not scale the weights to add up to 1.",
        ),
        twists=(
            Twist(
                "Favour recent windows. In place of 1, a window has the weight `$decay ** k`, "
                "where `k` is how many steps in the whole ring are newer than its last step.",
                {"= 1.0": "= $decay ** (size - length - age)"},
                {"decay": (0.2, 0.95)},
            ),
            Twist(
                "Favour endings. A window whose last step ends an episode keeps the weight 1, and "
                "every other window has the weight $weight.",
                {"= 1.0": "= 1.0 if ends[slots[-1]] else $weight"},
                {"weight": (0.1, 0.9)},
            ),
            Twist(
                "Long episodes should not crowd out short ones. In place of 1, a window has the "
                "weight `m ** -$power`, where `m` is how many windows of its episode the ring "
                "holds, itself included. An episode counts even if its start has been "
                "overwritten, or its end is still to come.",
                {
                    "    return weights\n": "    flags = ends.roll(-oldest).long()\n"
                    "    episode = (flags.cumsum(0) - flags).roll(oldest)\n"
                    "    counts = episode.bincount(weights)[episode]\n"
                    "    return weights * counts.clamp(min=1) ** -$power\n"
                },
                {"power": (0.2, 1.0)},
            ),
        ),
        mistakes={
            "crosses_the_write_head": {"range(size - length + 1)": "range(size)"},
            "newest_never_drawn": {"range(size - length + 1)": "range(size - length)"},
            "crosses_episodes": {"not ends[slots[:-1]].any()": "True"},
            "last_step_never_drawn": {"slots[:-1]": "slots"},
        },
    ),
    Problem(
        replace(
            _PATH,
            name="path_start_chances",
            solution=path_start_chances,
            cases=_path_cases,
            mistakes=(*_PATH.mistakes, *_PATH_MISTAKES),
            prompt="A path of `length` steps is drawn from an episode of `steps`, with the ends "
            "balanced. There is a ticket of weight 1 for each whole number from 0 to `steps` "
            "inclusive, and one is drawn in proportion to its weight. The path starts at the step "
            "of that number, counted from 0, or at the last start that fits if it would otherwise "
            "run past the episode's end. Return a tensor `[steps]` with each step's chance of "
            "being the start. If no start fits, return zeros.",
        ),
        repair=True,
        twists=(
            Twist(
                "The first step is seldom seen too. So there are `length - 1` more tickets, each "
                "of weight $weight, for paths that would begin before the episode does. Those "
                "start at step 0.",
                {_ADD: _ADD + "    weights[0] += $weight * (length - 1)\n"},
                {"weight": (0.2, 1.0)},
            ),
            Twist(
                "Favour late steps. In place of 1, ticket number `k` has the weight "
                "`(k + 1) ** $power`.",
                {"+= 1\n": "+= (ticket + 1) ** $power\n"},
                {"power": (0.2, 1.2)},
            ),
            Twist(
                "Balance the ends only in part. A path that would run past the end moves to the "
                "last start that fits with the chance $share. Otherwise its start is drawn evenly "
                "from all that fit, the last one included.",
                {
                    _ADD: "        if ticket <= last:\n"
                    "            weights[ticket] += 1\n"
                    "        else:\n"
                    "            weights[last] += $share\n"
                    "            weights[: last + 1] += (1 - $share) / (last + 1)\n"
                },
                {"share": (0.1, 0.9)},
            ),
        ),
        mistakes={
            "ends_not_balanced": {
                "steps + 1):\n        weights[min(ticket, last)]": "last + 1):\n"
                "        weights[ticket]"
            },
            "one_ticket_short": {"range(steps + 1)": "range(steps)"},
            "short_episode_used": {
                "    if steps < length:\n        return weights\n": "",
                "last = steps - length": "last = max(steps - length, 0)",
            },
            "exact_fit_refused": {"steps < length": "steps <= length"},
            "chances_do_not_add_up": {"/ weights.sum()": "/ steps"},
        },
    ),
)

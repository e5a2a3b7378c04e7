"""The lesson's exercises: solutions, cases and known mistakes."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake


def window_starts(ends: Tensor, oldest: int, length: int) -> Tensor:
    allowed = torch.zeros_like(ends)
    for age in range(len(ends) - length + 1):
        slots = (oldest + age + torch.arange(length)) % len(ends)
        allowed[slots[0]] = ~ends[slots[:-1]].any()
    return allowed


def path_start(steps: int, length: int, u: float) -> int:
    if steps < length:
        return -1
    return min(int(u * (steps + 1)), steps - length)


def _window_cases(rng: np.random.Generator) -> Iterator[Case]:
    for ends in (
        [0],
        [1],
        [0, 0],
        [0, 0, 0],
        [0, 1, 0],
        [1, 1, 0],
        [0, 0, 0, 1],
        [0, 1, 0, 0, 0, 1, 0],
    ):
        for oldest, length in itertools.product(range(min(len(ends), 3)), (2, 1, 3)):
            yield Case({"ends": torch.tensor(ends).bool(), "oldest": oldest, "length": length})


def _windows(*, short_by: int = 0, unchecked: int = 1) -> Answer:
    """With the newest windows left out, or an end on all but the last `unchecked` steps refused."""

    def wrong(ends: Tensor, oldest: int, length: int) -> Tensor:
        allowed = torch.zeros_like(ends)
        for age in range(min(len(ends) - length + 1 - short_by, len(ends))):
            slots = (oldest + age + torch.arange(length)) % len(ends)
            allowed[slots[0]] = ~ends[slots[: max(length - unchecked, 0)]].any()
        return allowed

    return wrong


def _path_cases(rng: np.random.Generator) -> Iterator[Case]:
    for steps, length in ((3, 1), (3, 2), (2, 2), (1, 2), (2, 5), (1, 1), (10, 5), (10, 1)):
        for ticket, within in itertools.product(range(steps + 1), (0.1, 0.9)):
            yield Case(
                {"steps": steps, "length": length, "u": round((ticket + within) / (steps + 1), 3)}
            )


def _if_long_enough(start: Callable[[int, int, float], int]) -> Answer:
    return lambda steps, length, u: -1 if steps < length else start(steps, length, u)


EXERCISES = (
    Exercise(
        name="window_starts",
        prompt="A full ring holds consecutive steps, and its oldest is in the slot `oldest`. The "
        "boolean `ends` marks the slots whose step ended an episode. Return, for "
        "each slot, whether "
        "a window of `length` consecutive steps of one episode can start there.",
        solution=window_starts,
        cases=_window_cases,
        hints=(
            "Count positions from the oldest step, and turn one into a slot with `%`.",
            "On which of a window's steps is an end harmless?",
        ),
        mistakes=(
            Mistake(
                "crosses_the_write_head",
                "A window may run from the newest step on into the oldest, which are not "
                "neighbours in time.",
                "a few sequences jump across the agent's whole history, and no flag "
                "marks the jump.",
                (
                    _windows(short_by=-(10**6)),
                    lambda ends, oldest, length: window_starts(ends, 0, length),
                ),
                hint="Two slots that are side by side in the ring can be far apart in time. Which?",
            ),
            Mistake(
                "newest_never_drawn",
                "The last possible window is left out.",
                "the newest step is not learned from until another arrives.",
                (_windows(short_by=1),),
                hint="How many windows of 3 are there in 3 steps?",
            ),
            Mistake(
                "crosses_episodes",
                "`ends` has no effect, so a window may join two episodes.",
                "a model learns that falling over teleports the agent.",
                (_windows(unchecked=10**6),),
                hint="One of the arguments has no effect on your result.",
            ),
            Mistake(
                "last_step_never_drawn",
                "A window that ends on an episode's last step is refused, though "
                "it crosses nothing.",
                "the agent never sees a termination, or a final reward.",
                (_windows(unchecked=0),),
                hint="Which window shows the agent how an episode ends?",
            ),
        ),
    ),
    Exercise(
        name="path_start",
        prompt="Return where a path of `length` steps starts, in an episode of `steps`, with the "
        "ends balanced. Let `u`, which is uniform on [0, 1), pick a whole number evenly from 0 to "
        "`steps` inclusive. If the path would then run past the episode's end, return the last "
        "start that fits. If none fits, return -1.",
        solution=path_start,
        cases=_path_cases,
        hints=(
            "How many numbers are there from 0 to `steps` inclusive?",
            "`min` moves a start back.",
        ),
        mistakes=(
            Mistake(
                "ends_not_balanced",
                "Every window is equally likely, but only one of them holds the last step.",
                "terminations are seen `length` times less often than other steps.",
                (_if_long_enough(lambda steps, length, u: int(u * (steps - length + 1))),),
                hint="How many windows hold a middle step, and how many the last?",
                kind="convention",
            ),
            Mistake(
                "one_ticket_short",
                "The start is drawn from 0 to `steps` - 1.",
                "the last window is a little rarer than intended.",
                (_if_long_enough(lambda steps, length, u: min(int(u * steps), steps - length)),),
                hint="Count the starts that `u` can pick, before any is moved.",
            ),
            Mistake(
                "short_episode_used",
                "An episode that is shorter than the path gets a start all the same.",
                "paths come out short or misaligned, and actions meet the wrong observations.",
                (
                    lambda steps, length, u: max(path_start(steps, length, u), 0),
                    lambda steps, length, u: min(int(u * (steps + 1)), steps - length),
                ),
                hint="Try a path that is longer than its episode.",
            ),
        ),
    ),
)

"""What the exercises on `[T, B]` rollouts share: cases, and the mistakes at an episode's end."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...checking.records import Answer, Case, Mistake, floats

ROLLOUT = (
    "All tensors are `[T]`, or `[T, B]` for B environments side by side, each with its own "
    "boolean flags. `next_values[t]` is the "
    "value of the state that step `t` really reached, before any reset."
)


def _case(rewards: Any, values: Any, after: Any, ends: Any, gamma: float, lam: float) -> Case:
    """ends: 0 goes on, 1 terminated, 2 truncated, 3 both. Within an episode, values chain up."""
    ends, values, next_values = torch.tensor(np.asarray(ends)), floats(values), floats(after)
    next_values[:-1] = torch.where(ends[:-1] == 0, values[1:], next_values[:-1])
    series = {"rewards": floats(rewards), "values": values, "next_values": next_values}
    flags = {"terminated": ends % 2 == 1, "truncated": ends >= 2}
    return Case({**series, **flags, "gamma": gamma, "lam": lam})


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    for length in (1, 2):
        for ends in sorted(itertools.product(range(4), repeat=length), key=sum):
            yield _case([1, 2][:length], [2, 4][:length], [8, 16][:length], ends, 0.5, 0.25)
    for ends in ((0, 0, 0), (0, 1, 0), (0, 2, 0), (1, 0, 2), (2, 2, 1)):
        yield _case([1, 2, 3], [2, 4, 8], [8, 16, 32], ends, 0.5, 0.25)

    def drawn(
        shape: tuple[int, ...], gamma: float, lam: float, scale: float = 1, ends: float = 0.3
    ) -> Case:
        flags = rng.choice(4, size=shape, p=[1 - ends, 0.4 * ends, 0.4 * ends, 0.2 * ends])
        rewards, values, after = scale * rng.normal(size=(3, *shape)).round(1)
        return _case(rewards, values, after, flags, gamma, lam)

    for gamma, lam in ((0.9, 0.8), (1.0, 1.0), (0.9, 0.0), (0.0, 0.5), (0.99, 0.95)):
        yield from (drawn(shape, gamma, lam) for shape in ((6, 1), (2, 3), (9, 4)))
    yield drawn((1, 2), 0.9, 0.8)
    # Values only: the gradient of an answer with three nested loops would take many seconds.
    yield dataclasses.replace(drawn((70,), 0.99, 0.99, ends=0), scale=4, smooth=False)
    for scale in (1e9, 1e-9):
        edge = f"rewards of about {scale:g}"
        yield dataclasses.replace(drawn((5,), 0.9, 0.8, scale), edge=edge, scale=scale)
    whole = _case([1, 2], [0.5, 0.5], [0.5, 0.5], (0, 0), 0.5, 0.5)
    yield Case(
        whole.inputs | {"rewards": torch.tensor([1, 2])},
        smooth=False,
        advice="it goes wrong on integer rewards, as `zeros_like(rewards)` does. "
        "Convert them first.",
    )


def rollout_cases(rng: np.random.Generator, *without: str) -> Iterator[Case]:
    """Every pair of ends on the first and last rows, and then longer and wider rollouts."""
    for case in _cases(rng):
        inputs = {name: x for name, x in case.inputs.items() if name not in without}
        yield dataclasses.replace(case, inputs=inputs)


def _with_flags(right: Answer, change: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]) -> Answer:
    def wrong(*series: Tensor, terminated: Tensor, truncated: Tensor, **rest: float) -> Tensor:
        terminated, truncated = change(terminated, truncated)
        return right(*series, terminated=terminated, truncated=truncated, **rest)

    return wrong


def last_row(flags: Tensor) -> Tensor:
    return torch.cat([torch.zeros_like(flags[1:]), torch.ones_like(flags[:1])])


def _a_row_early(last: Callable[[Tensor], Tensor], end: Tensor, cut: Tensor) -> Any:
    return [torch.cat([flags[1:], last(flags)[None]]) for flags in (end, cut)]


# Code that reads the next row's flag must make one up for the last row.
_LAST_FLAGS: tuple[Callable[[Tensor], Tensor], ...] = (
    lambda flags: flags[-1] & False,
    lambda flags: flags[-1] | True,
    lambda flags: flags[-1],
    lambda flags: flags[0],  # as `roll` does
)


def boundary_mistakes(right: Answer) -> tuple[Mistake, ...]:
    return (
        Mistake(
            "time_limit_as_terminal",
            "A truncated step gets no bootstrap. The clock ran out, but the state it reached is "
            "still worth `next_values[t]`.",
            "values settle too low, and most of all in states that are often cut off.",
            (_with_flags(right, lambda end, cut: (end | cut, cut)),),
            hint="Try a single truncated step. Is the state that it reached worth nothing?",
        ),
        Mistake(
            "trace_crosses_time_limit",
            "After a truncated step the next row is another episode, and yours keeps adding it in.",
            "actions before a time limit get credit for the luck of the next episode.",
            (_with_flags(right, lambda end, cut: (end, cut & False)),),
            hint="After a truncated row, whose rewards does the next row hold?",
        ),
        Mistake(
            "bootstrap_after_termination",
            "A terminated step still adds `next_values[t]`, but nothing follows a termination.",
            "ending an episode seems to cost nothing, and values drift upward.",
            (
                _with_flags(right, lambda end, cut: (end & False, end | cut)),
                _with_flags(right, lambda end, cut: (end & False, cut)),
            ),
            hint="What can still be earned once the task is over?",
        ),
        Mistake(
            "truncation_overrides_termination",
            "When both flags are set, yours bootstraps. The task is over, whatever the clock says.",
            "only episodes that end on their very last allowed step are scored wrongly.",
            (
                _with_flags(right, lambda end, cut: (end & ~cut, cut)),
                _with_flags(right, lambda end, cut: (end & ~cut & ~last_row(end), cut)),
            ),
            hint="Both flags can be set on one step. Which of them says more?",
        ),
        Mistake(
            "episode_ends_ignored",
            "Neither flag has any effect: the rollout is treated as one long episode.",
            "the agent cannot tell that falling over is bad.",
            (_with_flags(right, lambda end, cut: (end & False, cut & False)),),
            hint="Where in your loop could the result for one episode stop depending on the next?",
        ),
        Mistake(
            "last_row_as_terminal",
            "The last row gets no bootstrap. The rollout stops there; the episode does not.",
            "values are too low, and more so with short rollouts.",
            (
                _with_flags(right, lambda end, cut: (end | last_row(end), cut)),
                _with_flags(right, lambda end, cut: (end | (last_row(end) & ~cut), cut)),
            ),
            hint="Look at what your loop starts from, and at why the data stops there.",
        ),
        Mistake(
            "flags_off_by_one",
            "Row t uses the flags of row t + 1, as if a flag marked an episode's first step. "
            "Here it sits on the last.",
            "an episode's last reward is credited to nothing before it.",
            tuple(_with_flags(right, functools.partial(_a_row_early, x)) for x in _LAST_FLAGS),
            hint="Which step does a flag on row t describe: the one into that row, or the "
            "one out of it?",
        ),
        Mistake(
            "scan_runs_forward",
            "The loop runs from the first row to the last, so each step collects its past.",
            "actions are credited with rewards that came before them.",
            (
                lambda *series, terminated, truncated, **rest: right(
                    *(x.flip(0) for x in series),
                    terminated=terminated.flip(0),
                    truncated=truncated.flip(0),
                    **rest,
                ).flip(0),
            ),
            hint="Which row can be worked out without knowing any other?",
        ),
    )

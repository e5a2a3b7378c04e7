"""An exercise on turning one environment's `if`s into arithmetic on many."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, floats


def step_pucks(state: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
    x, v = state.unbind(-1)
    v = 0.9 * v + 0.02 * (action - 1)
    x = x + v
    hit = x.abs() > 1
    x, v = torch.where(hit, x.sign(), x), torch.where(hit, -v, v)
    parked = (x.abs() < 0.1) & (v.abs() < 0.03)
    return torch.stack([x, v], -1), parked


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(state: object, action: object, edge: str = "") -> Case:
        return Case({"state": floats(state), "action": torch.tensor(action)}, edge=edge)

    yield case([[0.5, 0.0], [0.95, 0.1], [0.05, 0.01]], [0, 2, 1])
    yield case([[-0.95, -0.1], [-0.5, 0.0], [0.1, -0.1]], [1, 1, 0])
    yield case([[0.15, 0.0], [0.0, 0.05], [-0.05, 0.0]], [1, 1, 0])
    for shape, edge in (((40,), ""), ((3, 5), "a batch with two axes, [seeds, envs]")):
        x = rng.choice([-0.9, 0, 0.9], shape) + rng.uniform(-0.1, 0.1, shape)
        yield case(np.stack([x, rng.normal(0, 0.06, shape)], -1), rng.integers(3, size=shape), edge)


def _with(
    *,
    hits: Callable[[Tensor], Tensor] = lambda x: x.abs() > 1,
    old_speed: bool = False,
    clamp_first: bool = False,
) -> Answer:
    def step(state: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        x, old = state.unbind(-1)
        v = 0.9 * old + 0.02 * (action - 1)
        x = x + (old if old_speed else v)
        hit = hits(x.clamp(-1, 1) if clamp_first else x)
        x, v = x.clamp(-1, 1) if clamp_first else x.where(~hit, x.sign()), v.where(~hit, -v)
        return torch.stack([x, v], -1), (x.abs() < 0.1) & (v.abs() < 0.03)

    return step


def _clamped_and_all_turned(state: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
    moved, _ = _with(hits=lambda x: torch.zeros_like(x, dtype=torch.bool))(state, action)
    x, v = moved.unbind(-1)
    if (x.abs() > 1).any():
        x, v = x.clamp(-1, 1), -v
    return torch.stack([x, v], -1), (x.abs() < 0.1) & (v.abs() < 0.03)


def _clamped_and_turned_on_the_right(state: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
    state, parked = _with(hits=lambda x: x > 1)(state, action)
    x, v = state.unbind(-1)
    return torch.stack([x.clamp(-1, 1), v], -1), parked


def _one_flag(spread: bool) -> Answer:
    def step(state: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        state, parked = step_pucks(state, action)
        return state, parked.any().expand_as(parked) if spread else parked.any()

    return step


def _stacked_first(state: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
    state, parked = step_pucks(state, action)
    return state.movedim(-1, 0), parked


EXERCISES = (
    Exercise(
        name="step_pucks",
        prompt="Step many pucks at once. `state` is `[..., 2]`, holding x and v, and `action` is "
        "`[...]`. For each puck, v becomes 0.9 v + 0.02 (action - 1), and is then added to x. If "
        "|x| > 1, x goes back to that wall and v changes its sign. It is then parked if |x| < 0.1 "
        "and |v| < 0.03. Return the new state, and which pucks are parked.",
        solution=step_pucks,
        cases=_cases,
        outputs=("state", "parked"),
        hints=(
            "`state.unbind(-1)` takes the last axis apart, and `torch.stack([x, v], -1)` joins it.",
            "`torch.where(condition, a, b)` is an `if` for each element, and `&` is its `and`.",
        ),
        mistakes=(
            Mistake(
                "one_branch_for_all",
                "An `if` on `.any()` decides once for the whole batch, so one puck at the wall "
                "makes them all bounce.",
                "it learns with one environment, and worse with every one that is added.",
                (_clamped_and_all_turned, _with(hits=lambda x: (x.abs() > 1).any().expand_as(x))),
                hint="Step a puck alone, and then beside one that hits the wall.",
            ),
            Mistake(
                "bounce_never_happens",
                "The test for the wall is false when it should be true: it asks about `.all()` "
                "the pucks, or it comes after x was clamped.",
                "the walls let pucks through or hold them fast, and the agent learns other rules.",
                (_with(hits=lambda x: (x.abs() > 1).all().expand_as(x)), _with(clamp_first=True)),
                hint="Print your test for the wall, for a puck that should hit it.",
            ),
            Mistake(
                "one_wall_only",
                "Only the wall at +1 is tested for.",
                "pucks escape to the left, and the observations leave their bounds.",
                (_with(hits=lambda x: x > 1), _clamped_and_turned_on_the_right),
                hint="Which way was the puck that went wrong moving?",
            ),
            Mistake(
                "all_end_together",
                "One flag stands for the whole batch, so all episodes end when any puck parks.",
                "very short episodes with fine returns, from an agent that has learned nothing.",
                (_one_flag(spread=True), _one_flag(spread=False)),
                hint="How many pucks are parked, and how many flags are true?",
            ),
            Mistake(
                "moved_by_the_old_speed",
                "x moves by the v of before the push. The lines ran in order, and the second used "
                "what the first had changed.",
                "actions take effect a step late, and the policy does worse in the original.",
                (_with(old_speed=True),),
                hint="Does a puck at rest move in the step in which it is pushed?",
            ),
            Mistake(
                "stacked_on_the_first_axis",
                "`torch.stack` makes a new first axis unless it is told otherwise.",
                "a shape error, except with two environments, whose numbers are silently mixed.",
                (_stacked_first,),
                hint="Compare the shapes of the state that came in and the one that goes out.",
            ),
        ),
    ),
)

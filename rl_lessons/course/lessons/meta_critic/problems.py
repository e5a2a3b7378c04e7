"""Graded problems on TD3's target, and on judging a learned loss by its step."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist


def smoothed_next_value(
    peaks: Tensor, heights: Tensor, action: Tensor, noise: Tensor, limit: float
) -> Tensor:
    nudge = noise.clamp(-limit, limit)
    nearby = action + nudge
    nearby = nearby.clamp(-1, 1)
    values = heights - (nearby - peaks) ** 2
    return values.amin(0)


def _value_cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(peaks: object, heights: object, action: object, noise: object, limit: float) -> Case:
        given = {"peaks": peaks, "heights": heights, "action": action, "noise": noise}
        return Case({name: floats(x) for name, x in given.items()} | {"limit": limit})

    yield case([[0, 0.5], [-0.5, 1]], [[1, 4], [3, 3]], [0.9, -0.8], [0.7, -0.6], 0.5)
    yield case([[1, -1], [0, 0]], [[2, 1], [4, 4]], [-0.8, 0.5], [0.9, -0.9], 0.6)
    for size, limit in ((5, 0.2), (12, 0.8)):
        peaks, heights = rng.uniform(-1, 1, (2, size)), rng.normal(1, 1, (2, size))
        action, noise = rng.uniform(-1, 1, size), rng.normal(0, 0.7, size)
        yield case(peaks.round(1), heights.round(1), action.round(1), noise.round(1), limit)


def trial_step_loss(
    w: Tensor, push: Tensor, x: Tensor, y: Tensor, unseen_x: Tensor, unseen_y: Tensor, lr: float
) -> Tensor:
    def judge(weights: Tensor) -> Tensor:
        errors = unseen_x @ weights - unseen_y
        return errors.square().mean() / 2

    usual = x.T @ (x @ w - y) / len(y)
    extra = push * w
    old = w - lr * usual
    new = old - lr * extra
    return torch.tanh(judge(new) - judge(old))


def _meta_cases(rng: np.random.Generator) -> Iterator[Case]:
    by_hand = {"w": [1, -1], "push": [1, 0.5], "x": [[1, 0], [1, 1]], "y": [2, -2]}
    by_hand |= {"unseen_x": [[1, 1], [0, 1]], "unseen_y": [-2, 1]}
    yield Case({name: floats(x) for name, x in by_hand.items()} | {"lr": 0.5})
    for rows, size, lr in ((2, 2, 0.8), (3, 2, 0.5), (4, 3, 0.6), (3, 4, 0.4), (5, 3, 0.7)) * 2:
        shapes = {"w": (size,), "push": (size,), "x": (rows, size), "y": (rows,)}
        shapes |= {"unseen_x": (rows + 1, size), "unseen_y": (rows + 1,)}
        drawn = {k: floats(rng.uniform(-1.5, 1.5, shape).round(1)) for k, shape in shapes.items()}
        yield Case(drawn | {"lr": lr})


_NUDGE = "    nudge = noise.clamp(-limit, limit)\n"
_BOUND = "    nearby = nearby.clamp(-1, 1)\n"
_EXTRA = "    extra = push * w\n"

PROBLEMS = (
    Problem(
        replace(
            find("td3_next_value"),
            name="smoothed_next_value",
            solution=smoothed_next_value,
            cases=_value_cases,
            call=None,
            setting="",
            prompt="`action` and `noise` are `[B]`: the slow actor's choice in B next states, and "
            "a draw for each. `peaks` and `heights` are `[2, B]`, and slow critic i values the "
            "actions a at `heights[i] - (a - peaks[i])**2`. Clip the noise to ±`limit`, which is "
            "below 1, add it to the action, and clamp the sum to ±1. Return the lower of the two "
            "critics' values of that action, for each state.",
        ),
        twists=(
            Twist(
                "The minimum is soft. Return a weighted sum of each state's two values q, with the "
                "weights `softmax(-q / $temperature)` over the two critics.",
                {
                    "    return values": "    weights = torch.softmax(-values / $temperature, 0)\n"
                    "    return (weights * values).sum(0, True)"
                },
                {"temperature": (0.4, 2.0)},
            ),
            Twist(
                "There is less noise near the bounds. Each state's noise is clipped to "
                "`±limit * (1 - $shrink * abs(action))`, and not to ±`limit`.",
                {_NUDGE: "    limit = limit * (1 - $shrink * action.abs())\n" + _NUDGE},
                {"shrink": (0.1, 0.8)},
            ),
            Twist(
                "The action bounces. If the sum passes a bound by d, the action ends up "
                "`$bounce * d` inside that bound, and not on it.",
                {
                    _BOUND: "    over = nearby - nearby.clip(-1, 1)\n"
                    + _BOUND
                    + "    nearby = nearby - $bounce * over\n"
                },
                {"bounce": (0.1, 1.0)},
            ),
        ),
        mistakes={
            "one_critic": {
                "(nearby - peaks) ** 2": "(nearby - peaks) ** 2\n    values = values[:1]"
            },
            "critics_averaged": {"values.amin(0)": "values.mean(0)"},
            "higher_critic": {"values.amin(0)": "values.amax(0)"},
            "noise_not_clipped": {"noise.clamp(-limit, limit)": "noise"},
            "action_out_of_bounds": {_BOUND: ""},
        },
    ),
    Problem(
        replace(
            find("meta_loss"),
            name="trial_step_loss",
            solution=trial_step_loss,
            cases=_meta_cases,
            call=None,
            setting="",
            prompt="The weights `w` and the learned `push` are `[D]`. The usual loss L is half the "
            "mean square of the errors `x @ w - y`, and the auxiliary loss A is "
            "`sum(push * w**2) / 2`. Try two gradient steps of size `lr`, each from `w`: one on L, "
            "and one on L + A. The judge is L with `unseen_x` and `unseen_y` for its data. Return "
            "the meta-loss: tanh of how much higher the judge's loss is after the step on L + A "
            "than after the step on L.",
        ),
        repair=True,
        twists=(
            Twist(
                "A looks ahead. Its gradient is that at the point a fraction $ahead of the way "
                "along the step on L, and not that at `w`. Both steps still start from `w`.",
                {"push * w\n": "push * (w - $ahead * lr * usual)\n"},
                {"ahead": (0.1, 1.0)},
            ),
            Twist(
                "A may not shout. Before the step uses it, A's gradient g is divided by "
                "`sqrt(1 + $damp * sum(g**2))`. The result's gradient flows through this too.",
                {
                    _EXTRA: _EXTRA
                    + "    extra = extra / (1 + $damp * extra.square().sum()).sqrt()\n"
                },
                {"damp": (0.2, 2.0)},
            ),
            Twist(
                "The judge forgives guesses that are too low. In its mean, the square of an error "
                "that is below 0 is multiplied by $kappa. The steps still use the plain L.",
                {"errors.square()": "(torch.where(errors < 0, $kappa, 1.0) * errors.square())"},
                {"kappa": (0.05, 0.9)},
            ),
        ),
        mistakes={
            "first_order": {"lr * extra": "lr * extra.detach()"},
            "sign_flipped": {"judge(new) - judge(old)": "judge(old) - judge(new)"},
            "nothing_subtracted": {" - judge(old)": ""},
            "compared_with_no_step": {"judge(old)": "judge(w)"},
            "auxiliary_alone": {"new = old -": "new = w -"},
            "no_tanh": {"return torch.tanh(": "return ", "))\n": ")\n"},
        },
    ),
)

"""The lesson's exercises: solutions, cases and known mistakes."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, Exercise, Mistake, floats


def clipped_objective(ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    held = ratio.clamp(1 - clip, 1 + clip)
    return torch.minimum(ratio * advantages, held * advantages)


def _clip_cases(rng: np.random.Generator) -> Iterator[Case]:
    for ratio, advantage in itertools.product((1.5, 0.5, 1.1, 0.9, 1.0), (2, -2)):
        yield Case({"ratio": floats([ratio]), "advantages": floats([advantage]), "clip": 0.2})
    for clip in (0.1, 0.5):
        ratios, advantages = (
            rng.uniform(0, 3, (3, 4)).round(2) + 0.005,
            rng.normal(size=(3, 4)).round(1),
        )
        yield Case({"ratio": floats(ratios), "advantages": floats(advantages), "clip": clip})
    yield Case(
        {"ratio": floats([1e6, 1e-6, 1e6]), "advantages": floats([-1, 1, 1]), "clip": 0.2},
        edge="extreme ratios",
    )


EXERCISES = (
    Exercise(
        name="clipped_objective",
        prompt="Return PPO's objective, element by element: the worse of `ratio * advantages` and "
        "the same with the ratio held within `clip` of 1. Its gradient in `ratio` is checked too.",
        solution=clipped_objective,
        cases=_clip_cases,
        differentiable=("ratio",),
        needs_gradient=True,
        hints=(
            "`torch.minimum` compares element by element.",
            "Try it by hand with a negative advantage.",
        ),
        mistakes=(
            Mistake(
                "no_gradient",
                "The result has been cut off from the ratio, by numpy, `.item()`, `.detach()` or a "
                "new `torch.tensor`.",
                "the logged loss looks right, and the policy never changes.",
                (
                    lambda ratio, advantages, clip: clipped_objective(
                        ratio.detach(), advantages, clip
                    ),
                ),
                hint="Print the `grad_fn` of what you return.",
            ),
            Mistake(
                "clip_without_minimum",
                "The ratio is always clipped, even where that flatters the policy.",
                "a step that went far the wrong way gets no gradient to bring it back.",
                (lambda ratio, advantages, clip: ratio.clamp(1 - clip, 1 + clip) * advantages,),
                hint="A bad action has become twice as likely. Should the objective care?",
            ),
            Mistake(
                "clipped_around_zero",
                "The ratio is held within `clip` of 0. An unchanged policy has a ratio of 1.",
                "good actions get no gradient, and bad ones are pushed down without limit.",
                (lambda r, a, clip: torch.minimum(r * a, r.clamp(-clip, clip) * a),),
                hint="With a ratio of 1, should the clip do anything?",
            ),
            Mistake(
                "minimum_of_the_ratios",
                "The minimum is taken before the advantage is multiplied in. A negative one "
                "reverses the order.",
                "bad actions are pushed down without limit, and the policy collapses.",
                (lambda ratio, advantages, clip: ratio.clamp(max=1 + clip) * advantages,),
                hint="Work through both signs of the advantage.",
            ),
            Mistake(
                "the_better_of_the_two",
                "It takes the maximum, which belongs with a loss that has been negated.",
                "the clip rewards going far, where it should prevent it.",
                (lambda ratio, advantages, clip: -clipped_objective(ratio, -advantages, clip),),
                hint="Is this a quantity to raise, or to lower?",
            ),
            Mistake(
                "loss_for_objective",
                "The sign is that of a loss.",
                "if the caller negates it too, the agent learns to do as badly as it can.",
                (lambda *a: -clipped_objective(*a),),
                hint="With a ratio of 1, what should the result be?",
                kind="convention",
            ),
        ),
    ),
)

"""The lesson's exercises: solutions, cases and known mistakes."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, floats


def contrastive_loss(a: Tensor, b: Tensor, log_scale: Tensor, *, reduction: str = "sum") -> Tensor:
    scale = log_scale.clamp(max=math.log(100)).exp()
    logits = scale * normalize(a) @ normalize(b).T
    match = torch.arange(len(a))
    total = cross_entropy(logits, match) + cross_entropy(logits.T, match)
    return total if reduction == "sum" else total / 2


def _contrastive_cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(a: Any, b: Any, log_scale: float, reduction: str = "", **options: Any) -> Case:
        inputs = {"a": floats(a), "b": floats(b), "log_scale": floats(log_scale)}
        return Case(inputs | ({"reduction": reduction} if reduction else {}), **options)

    yield case(np.eye(2), np.eye(2), 0)
    skew = [[3, 0], [1, 1]], [[1, 2], [0, -2]]
    yield from (case(*skew, log_scale) for log_scale in (1, -1))
    yield from (case(*skew, 1, reduction) for reduction in ("mean", "sum"))
    for shape, log_scale in (((1, 2), 1), ((3, 2), 2.5), ((4, 5), 4.5)):
        a, b = rng.normal(size=(2, *shape)).round(1)
        yield case(a, b, log_scale)
    yield case(*skew, 6, edge="a scale above the cap")
    yield case([[0, 0], [1, 1]], skew[1], 1, edge="a row of zeros", smooth=False)
    single = {name: x.float() for name, x in case(*skew, 89).inputs.items()}
    yield Case(single, edge="a scale above the cap", smooth=False)
    yield Case(
        single,
        advice="at log_scale 89 in float32, exp overflows and the gradient is NaN. Cap before exp.",
    )


def _contrasting(
    unit: Callable[[Tensor], Tensor] = normalize,
    scale: Callable[[Tensor], Tensor] = lambda s: s.clamp(max=math.log(100)).exp(),
    back: Callable[[Tensor], Tensor] = torch.t,
) -> Answer:
    def wrong(a: Tensor, b: Tensor, log_scale: Tensor, *, reduction: str = "sum") -> Tensor:
        logits, match = scale(log_scale) * unit(a) @ unit(b).T, torch.arange(len(a))
        total = cross_entropy(logits, match) + cross_entropy(back(logits), match)
        return total if reduction == "sum" else total / 2

    return wrong


def _reduction_passed_on(
    a: Tensor, b: Tensor, log_scale: Tensor, *, reduction: str = "sum"
) -> Tensor:
    return contrastive_loss(a, b, log_scale) * (len(a) if reduction == "sum" else 1)


EXERCISES = (
    Exercise(
        name="contrastive_loss",
        prompt="Row i of `a` belongs with row i of `b`, both `[N, D]`. The logits "
        "are their cosines "
        "times min(exp(`log_scale`), 100), and a row of zeros has cosine 0. Return the mean "
        "cross-entropy of picking the right row of `b`, plus that of picking the right row of `a`. "
        'With `reduction="mean"`, average the two. The gradient is checked, in all three.',
        solution=contrastive_loss,
        cases=_contrastive_cases,
        differentiable=("a", "b", "log_scale"),
        needs_gradient=True,
        hints=(
            "`torch.nn.functional` has `normalize` and `cross_entropy`.",
            "The right answers are on the diagonal.",
        ),
        mistakes=(
            Mistake(
                "directions_averaged",
                "The two directions are always averaged.",
                "the term counts half as much as intended beside other losses.",
                (
                    lambda a, b, s, *, reduction="sum": contrastive_loss(a, b, s, reduction="mean"),
                    lambda a, b, s, *, reduction="sum": (
                        contrastive_loss(a, b, s, reduction=reduction) / 2
                    ),
                ),
                hint="Compare your result with the expected one, as a ratio.",
                kind="convention",
            ),
            Mistake(
                "summed_over_the_batch",
                "`reduction` is handed to `cross_entropy`, where it combines the rows. Here it "
                "combines the two directions, and each of those is always a mean.",
                "the term's weight beside other losses grows with the batch size.",
                (_reduction_passed_on,),
                hint="Divide your result by the expected one, and count the rows.",
            ),
            Mistake(
                "one_direction_twice",
                "Both terms pick a row of `b`. The second needs the transpose.",
                "one encoder is pushed to tell its inputs apart much less than the other.",
                (_contrasting(back=lambda logits: logits),),
                hint="Swap `a` and `b`. Should the result change?",
            ),
            Mistake(
                "dot_products_for_cosines",
                "The rows are not scaled to length 1.",
                "the loss falls because the features grow, and not because they match.",
                (_contrasting(unit=lambda x: x),),
                hint="Double `a`. Should the result change?",
            ),
            Mistake(
                "scale_not_capped",
                "exp(log_scale) is used however large it is.",
                "a learned scale grows without end, and in the end overflows.",
                (_contrasting(scale=torch.exp),),
                hint="Try two large values of `log_scale`. Should they differ?",
            ),
            Mistake(
                "zero_row_gives_nan",
                "A row of zeros is divided by its length.",
                "one sample whose ReLUs are all off turns the whole batch to NaN.",
                (_contrasting(unit=lambda x: x / x.norm(dim=1, keepdim=True)),),
                hint="What is the length of the first row?",
            ),
        ),
    ),
)

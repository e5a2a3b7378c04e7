"""Exercises on a bonus for what is unfamiliar."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, floats


def rnd_error(predicted: Tensor, target: Tensor) -> Tensor:
    return (predicted - target).square().mean(-1)


def scale_bonus(errors: Tensor, gamma: float) -> Tensor:
    sums, running = [], torch.zeros_like(errors[0])
    for row in errors:
        running = gamma * running + row
        sums.append(running)
    std = torch.stack(sums).std(correction=0)
    return errors / std if std > 0 else errors


def _error_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield Case(
        {"predicted": floats([[0, 0], [1, 2]]), "target": floats([[3, -1], [1, 2]])}, smooth=False
    )
    for shape in ((3, 2), (2, 5), (2, 3, 4)):
        predicted, target = rng.normal(size=(2, *shape)).round(1)
        yield Case({"predicted": floats(predicted), "target": floats(target)})
    yield Case({"predicted": floats([[1], [4]]), "target": floats([[3], [1]])}, edge="one feature")


def _scale_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield Case({"errors": floats([[4], [2], [8]]), "gamma": 0.5})
    yield Case({"errors": floats([[4, 1], [2, 0]]), "gamma": 0.5})
    for shape, gamma, size in (((4, 3), 0.9, 1), ((3, 2), 0.0, 5), ((5, 2), 1.0, 0.1)):
        yield Case({"errors": floats(size * rng.uniform(size=shape).round(2)), "gamma": gamma})
    yield Case({"errors": floats([[1, 5]]), "gamma": 0.9}, edge="a single step")
    for level in (0, 2):
        flat = floats([[level, level], [level / 2, level / 2]])
        yield Case({"errors": flat, "gamma": 0.5}, edge="sums that are all the same")


def _sums(errors: Tensor, gamma: float) -> Tensor:
    sums = errors.clone()
    for t in range(1, len(sums)):
        sums[t] += gamma * sums[t - 1]
    return sums


def _scaling(
    sums: Callable[[Tensor, float], Tensor] = _sums,
    spread: Callable[[Tensor], Tensor] = lambda x: x.std(correction=0),
) -> Answer:
    def wrong(errors: Tensor, gamma: float) -> Tensor:
        size = spread(sums(errors, gamma))
        return errors / size if size > 0 else errors

    return wrong


def _unguarded(errors: Tensor, gamma: float) -> Tensor:
    return errors / _sums(errors, gamma).std(correction=0)


def _scaled_sums(errors: Tensor, gamma: float) -> Tensor:
    sums = _sums(errors, gamma)
    std = sums.std(correction=0)
    return sums / std if std > 0 else errors


EXERCISES = (
    Exercise(
        name="rnd_error",
        prompt="`predicted` and `target` are the two networks' outputs, `[..., F]`. Return the "
        "mean squared difference over the F features, one number for each observation: `[...]`. "
        "It is also the predictor's loss, so its gradient in `predicted` is checked too.",
        solution=rnd_error,
        cases=_error_cases,
        differentiable=("predicted",),
        needs_gradient=True,
        hints=(
            "Which axis should disappear, and which must stay?",
            "`mean(-1)` averages over the last axis alone.",
        ),
        mistakes=(
            Mistake(
                "one_error_for_the_batch",
                "The mean is taken over the observations too, as `mse_loss` does by default.",
                "the predictor's loss falls as it should, and every step gets the same bonus, so "
                "the agent explores no better than without one.",
                (
                    lambda p, t: rnd_error(p, t).mean().expand(p.shape[:-1]),
                    lambda p, t: rnd_error(p, t).mean(),
                ),
                hint="One observation is predicted perfectly, and one is not. Can you tell which?",
            ),
            Mistake(
                "squared_after_averaging",
                "The differences are averaged before they are squared, so they can cancel.",
                "some observations look familiar the first time that they are seen.",
                (lambda p, t: (p - t).mean(-1).square(),),
                hint="One feature is too high by 1, and one too low by 1. Is that no error?",
            ),
            Mistake(
                "features_summed",
                "The squares are summed over the features, and not averaged.",
                "nothing once the bonus is scaled. Unscaled, it grows with the network's width.",
                (lambda p, t: (p - t).square().sum(-1),),
                hint="Compare your result with the expected one, as a ratio.",
                kind="convention",
            ),
            Mistake(
                "error_has_no_gradient",
                "The error is detached. That suits the bonus, but not the predictor's loss.",
                "the predictor never learns, so no place ever becomes familiar.",
                (lambda p, t: rnd_error(p, t).detach(),),
                hint="Print the `grad_fn` of what you return.",
            ),
        ),
    ),
    Exercise(
        name="scale_bonus",
        prompt=r"`errors` is `[T, B]`: T steps of B environments. For each environment, form "
        r"$R_t = \gamma R_{t-1} + e_t$ from 0, with no resets. Return `errors` divided by one "
        "number: the population standard deviation of all T × B sums. If that is 0, return them "
        "as they are.",
        solution=scale_bonus,
        cases=_scale_cases,
        hints=(
            "Keep one running sum of shape `[B]`, and record it after every row.",
            "`std(correction=0)` is the population standard deviation of a whole tensor.",
        ),
        mistakes=(
            Mistake(
                "one_sum_for_all_environments",
                "The sum runs from one environment into the next, where each needs its own.",
                "the bonus changes its size when you change the number of environments.",
                (
                    _scaling(lambda e, gamma: _sums(e.flatten(), gamma)),
                    _scaling(lambda e, gamma: _sums(e.T, gamma)),
                ),
                hint="Whose error was added to the sum just before this one?",
            ),
            Mistake(
                "scaled_by_the_errors",
                "It divides by the spread of the errors, and not of their discounted sums.",
                "the bonus's values are many times too large, and swamp the reward's.",
                (_scaling(lambda e, gamma: e),),
                hint="Should the result depend on `gamma`?",
            ),
            Mistake(
                "sums_paid_as_the_bonus",
                "It returns the scaled sums. They only measure the scale: the errors are paid.",
                "one new observation goes on paying for many steps, wherever the agent goes next.",
                (_scaled_sums,),
                hint="If a step's error is 0, what should its bonus be?",
            ),
            Mistake(
                "no_spread_gives_nan",
                "Sums that are all the same have no spread, and it divides by that 0.",
                "a batch whose sums are all equal turns the weights to NaN.",
                (_unguarded,),
                hint="Try errors that are all 0.",
            ),
            Mistake(
                "bonus_centred",
                "The mean is subtracted too, so familiar steps are punished.",
                "if the bonus stops at an episode's end, a bored agent ends its episodes early.",
                (lambda e, gamma: (bonus := scale_bonus(e, gamma)) - bonus.mean(),),
                hint="Can a squared error be negative? Can your result?",
            ),
            Mistake(
                "divided_by_the_variance",
                "It divides by the variance, with no square root.",
                "the smaller the errors are, the larger the bonus.",
                (_scaling(spread=lambda x: x.var(correction=0)),),
                hint="Multiply every error by 10. Should the result change?",
            ),
            Mistake(
                "sample_std_of_the_sums",
                "The standard deviation divides by one less than the count, as torch's does.",
                "nothing that shows, with more than a few steps.",
                (_scaling(spread=torch.std),),
                hint="Look at the ratio to the expected result, on a small case and a large one.",
                kind="convention",
            ),
        ),
    ),
)

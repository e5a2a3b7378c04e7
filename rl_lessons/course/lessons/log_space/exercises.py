"""The lesson's exercises: solutions, cases and known mistakes."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, floats


def logsumexp(x: Tensor, dim: int = -1) -> Tensor:
    largest = x.amax(dim, keepdim=True).detach()
    shift = torch.where(largest.isfinite(), largest, 0.0)
    return (shift + (x - shift).exp().sum(dim, keepdim=True).log()).squeeze(dim)


def softmax(x: Tensor, dim: int = -1) -> Tensor:
    weights = (x - x.amax(dim, keepdim=True).detach()).exp()
    return weights / weights.sum(dim, keepdim=True)


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    for x in (
        [2],
        [0, 1],
        [1, 1, -2],
        rng.normal(size=(2, 3)).round(1),
        rng.normal(size=(2, 1, 3)).round(1),
    ):
        yield Case({"x": floats(x)})
    for dim, shape in itertools.product((0, 1, -1), ((2, 3), (3, 2, 2))):
        yield Case({"x": floats(rng.normal(size=shape).round(1)), "dim": dim})
    for x in ([1000, 999], [-1000, -1001], [1000, -1000]):
        yield Case({"x": floats(x)}, edge="large numbers", strains=True)
    rows = floats([[1000, 999], [0, 1]])
    yield Case({"x": rows}, edge="rows of very different sizes", strains=True)
    yield Case(
        {"x": rows.T.contiguous(), "dim": 0}, edge="rows of very different sizes", strains=True
    )
    yield Case({"x": floats([1, -math.inf, 2])}, edge="a masked entry", smooth=False)


def _logsumexp_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _cases(rng)
    for x in ([-math.inf] * 2, [[-math.inf] * 2, [0, 1]]):
        yield Case({"x": floats(x)}, edge="a row with every entry masked", smooth=False)
    yield Case(
        {"x": floats([math.inf, 0])}, smooth=False, advice="a row that holds +inf should give +inf."
    )


def _shifted_by(shift: Callable[[Tensor, int], Tensor], *, log: bool, back: bool = True) -> Answer:
    def wrong(x: Tensor, dim: int = -1) -> Tensor:
        by = shift(x.detach(), dim)
        total = (x - by).exp().sum(dim, keepdim=True)
        return (total.log() + back * by).squeeze(dim) if log else (x - by).exp() / total

    return wrong


def _row_max(x: Tensor, dim: int) -> Tensor:
    return x.amax(dim, keepdim=True)


def _overflows(log: bool) -> tuple[Mistake, ...]:
    return (
        Mistake(
            "exp_overflows",
            "`exp` is applied to the numbers as they come. It overflows past 88 in float32, and "
            "past 709 in float64.",
            "all is well until the policy grows confident, and then the loss is NaN.",
            (_shifted_by(lambda x, dim: x.new_zeros(()), log=log),),
            hint="What happens to the result if the same number is added to every entry?",
            kind="precision",
        ),
        Mistake(
            "one_shift_for_all_rows",
            "Every row is shifted by the largest entry of the whole tensor, so a row of "
            "small ones underflows.",
            "one extreme state turns the rest of its batch to NaN.",
            (_shifted_by(lambda x, dim: x.max(), log=log),),
            hint="Should one row's result depend on another row?",
        ),
    )


_DIM = (
    "along `dim`. It must be right for numbers in the thousands, and for -inf, which masks an entry"
)


def gaussian_log_prob(x: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    z = (x - mean) / log_std.exp()
    return (-0.5 * z**2 - log_std - 0.5 * math.log(2 * math.pi)).sum(-1)


def gaussian_kl(p_mean: Tensor, p_std: Tensor, q_mean: Tensor, q_std: Tensor) -> Tensor:
    ratio, z = p_std / q_std, (p_mean - q_mean) / q_std
    return 0.5 * (ratio**2 - 1 + z**2) - ratio.log()


def _log_prob_cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(x: Any, mean: Any, log_std: Any, edge: str = "") -> Case:
        return Case(
            {"x": floats(x), "mean": floats(mean), "log_std": floats(log_std)},
            edge=edge,
            strains=bool(edge),
        )

    yield case([2], [0], [0])
    yield case([1], [3], [0.5])
    yield case([1, 2], [0, 4], [-1, 1])
    for shape in ((1, 2), (3, 1), (2, 3), (3, 2, 4)):
        yield case(*rng.normal(size=(3, *shape)).round(1))
    x, mean = rng.normal(size=(2, 3, 2)).round(1)
    yield case(x, mean, [0.5, -1])  # one std for the whole batch
    yield case([50], [0], [0], edge="a point far out in the tail")
    yield case([2**-20], [0], [-14], edge="a tiny std")
    yield case([3000], [0], [9], edge="a large std")


def _log_density(
    formula: Callable[[Tensor, Tensor], Tensor],
    reduce: Callable[[Tensor], Tensor] = lambda x: x.sum(-1),
) -> Answer:
    """reduce(formula(x - mean, log_std) - the constant)."""
    return lambda x, mean, log_std: reduce(formula(x - mean, log_std) - 0.5 * math.log(2 * math.pi))


def _right(gap: Tensor, log_std: Tensor) -> Tensor:
    return -0.5 * (gap / log_std.exp()) ** 2 - log_std


def _kl_cases(rng: np.random.Generator) -> Iterator[Case]:
    names = ("p_mean", "p_std", "q_mean", "q_std")
    for values in ((1, 2, 0, 1), (0, 1, 0, 1), (0, 1, 3, 2), (1, 0.5, 1, 4)):
        yield Case({name: floats([x]) for name, x in zip(names, values, strict=True)})
    for shape in ((3,), (2, 3)):
        means, stds = (
            rng.normal(size=(2, *shape)).round(1),
            rng.uniform(0.4, 3, (2, *shape)).round(1),
        )
        yield Case(
            dict(zip(names, map(floats, (means[0], stds[0], means[1], stds[1])), strict=True))
        )
    small = {name: floats([x]) for name, x in zip(names, (0, 1e-6, 1e-6, 2e-6), strict=True)}
    yield Case(small, edge="two small stds", strains=True)
    tiny = {name: floats([x]).float() for name, x in zip(names, (0, 1e-25, 0, 1), strict=True)}
    yield Case(tiny, edge="a std of 1e-25 in float32", strains=True, smooth=False)


EXERCISES = (
    Exercise(
        name="logsumexp",
        prompt=f"Return the log of the sum of `exp(x)` {_DIM}. If all are masked, the "
        "answer is -inf.",
        solution=logsumexp,
        cases=_logsumexp_cases,
        differentiable=("x",),
        hints=("Take each row's largest entry out of the sum.", "What is `-inf - (-inf)`?"),
        mistakes=(
            Mistake(
                "all_masked_gives_nan",
                "If every entry is -inf, so is the largest, and their difference is NaN.",
                "a padded step with no legal action poisons its whole batch.",
                (_shifted_by(_row_max, log=True),),
                hint="Follow a row of only -inf through each of your steps.",
            ),
            *_overflows(log=True),
            Mistake(
                "shift_not_added_back",
                "The largest entry is taken out, and never put back.",
                "log-probabilities are wrong by an amount that differs from state to state.",
                (_shifted_by(_row_max, log=True, back=False),),
                hint="Try a row with one entry.",
            ),
        ),
    ),
    Exercise(
        name="softmax",
        prompt=f"Return `exp(x)`, scaled to sum to 1 {_DIM}. The gradient is checked too.",
        solution=softmax,
        cases=_cases,
        differentiable=("x",),
        needs_gradient=True,
        hints=(
            "Subtracting one number from a whole row changes nothing. Which is the safest?",
            "`keepdim=True` keeps the axis that you summed.",
        ),
        mistakes=(
            *_overflows(log=False),
            Mistake(
                "normalized_over_the_batch",
                "The sum runs over the whole tensor, or over the wrong axis.",
                "a state's action probabilities depend on the other states in its batch.",
                (
                    lambda x, dim=-1: softmax(x.flatten()).view_as(x),
                    lambda x, dim=-1: softmax(x, 0),
                    lambda x, dim=-1: softmax(x),
                ),
                hint="Add up each row of your result.",
            ),
        ),
    ),
    Exercise(
        name="gaussian_log_prob",
        prompt="Return the log-density of `x` under a Gaussian with independent dimensions, summed "
        "over the last axis. `log_std` is either shaped like `x`, or one row that the whole batch "
        "shares. The gradient is checked too.",
        solution=gaussian_log_prob,
        cases=_log_prob_cases,
        differentiable=("x", "mean", "log_std"),
        needs_gradient=True,
        hints=(
            "Take the log of the density on paper. It has three terms.",
            "Work it out for each entry, and sum last.",
        ),
        mistakes=(
            Mistake(
                "half_is_squared",
                "The half is inside the square, which makes it a quarter.",
                "the policy gradient is halved, and the std drifts unless advantages average to 0.",
                (_log_density(lambda gap, s: -((0.5 * gap / s.exp()) ** 2) - s),),
                hint="At 2 standard deviations, how far below its peak should the log-density be?",
            ),
            Mistake(
                "constant_dropped",
                "The term in log(2 pi) is missing.",
                "nothing in a ratio or a gradient, but every entropy reads 0.92 too "
                "low a dimension.",
                (_log_density(lambda gap, s: _right(gap, s) + 0.5 * math.log(2 * math.pi)),),
                hint="What is the density of N(0, 1) at 0?",
                kind="convention",
            ),
            Mistake(
                "constant_counted_once",
                "The term in log(2 pi) is outside the sum, but every dimension has one.",
                "nothing in a ratio or a gradient, but every entropy reads 0.92 too low for each "
                "dimension after the first.",
                (lambda x, mean, s: _right(x - mean, s).sum(-1) - 0.5 * math.log(2 * math.pi),),
                hint="Two dimensions that are exactly alike should give twice the result of one.",
            ),
            Mistake(
                "log_std_term_missing",
                "A wider Gaussian is lower, and this one is not: the term -log_std is missing.",
                "making the std larger raises every log-probability, so its gradient is wrong.",
                (_log_density(lambda gap, s: _right(gap, s) + s),),
                hint="Should the density at the mean depend on the std?",
            ),
            Mistake(
                "std_for_variance",
                "The squared distance is divided by the std, where it needs the variance.",
                "all is well at std 1, where training starts, and drifts wrong from there.",
                (
                    _log_density(lambda gap, s: -0.5 * gap**2 / s.exp() - s),
                    lambda x, mean, s: gaussian_log_prob(x, mean, s / 2),
                ),
                hint="Check the units of what is in the exponent.",
            ),
            Mistake(
                "dimensions_averaged",
                "The dimensions are averaged. Independent densities multiply, so their logs add.",
                "PPO's ratio is too close to 1, so its clip never acts.",
                (_log_density(_right, lambda x: x.mean(-1)),),
                hint="Try two dimensions that are exactly alike, and compare with one.",
            ),
            Mistake(
                "dimensions_not_summed",
                "There is a result for each dimension, and not one for the whole action.",
                "each dimension is clipped by itself, or the shape broadcasts "
                "against the advantages.",
                (_log_density(_right, lambda x: x),),
                hint="How many log-probabilities should one action have?",
                kind="convention",
            ),
            Mistake(
                "density_underflows",
                "The density is computed first and its log taken after. Far out, the density is 0.",
                "one action that the policy has left behind makes the loss infinite.",
                (_log_density(lambda gap, s: _right(gap, s).exp().log()),),
                hint="Is there an `exp` in your formula that a `log` then undoes?",
                kind="precision",
            ),
        ),
    ),
    Exercise(
        name="gaussian_kl",
        prompt="Return KL(p ‖ q) for two Gaussians, element by element. It must be right for a "
        "`p_std` as small as 1e-25 in float32. The gradient is checked too.",
        solution=gaussian_kl,
        cases=_kl_cases,
        differentiable=("p_mean", "p_std", "q_mean", "q_std"),
        needs_gradient=True,
        hints=(
            "It is the mean of log p - log q under p, and 0 when they are the same.",
            "Take a log before you square, where you can.",
        ),
        mistakes=(
            Mistake(
                "kl_reversed",
                "This is KL(q ‖ p). The two are not the same.",
                "a penalty on the KL charges too little for narrowing the policy, and too much "
                "for widening it.",
                (lambda pm, ps, qm, qs: gaussian_kl(qm, qs, pm, ps),),
                hint="Whose std should the gap between the means be measured in?",
            ),
            Mistake(
                "stds_taken_as_variances",
                "The stds stand where the formula has variances.",
                "a limit on the KL is the wrong size wherever the std is not 1.",
                (lambda pm, ps, qm, qs: gaussian_kl(pm, ps.sqrt(), qm, qs.sqrt()),),
                hint="Change the units of all four inputs. Should the result change?",
            ),
            Mistake(
                "kl_not_zero_at_equality",
                "The constant -1/2 is missing.",
                "early stopping on KL fires at once, on every update.",
                (lambda *a: gaussian_kl(*a) + 0.5,),
                hint="Try two Gaussians that are the same.",
            ),
            Mistake(
                "squared_std_underflows",
                "The std is squared before its log is taken, and the square of a tiny one is 0.",
                "when a std collapses, the KL is infinite and the gradient NaN.",
                (
                    lambda pm, ps, qm, qs: (
                        0.5 * ((ps / qs) ** 2 + ((pm - qm) / qs) ** 2 - 1 - ((ps / qs) ** 2).log())
                    ),
                ),
                hint="What is the smallest number that a float32 can hold?",
                kind="precision",
            ),
        ),
    ),
)

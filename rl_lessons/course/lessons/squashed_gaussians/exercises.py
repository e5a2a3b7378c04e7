"""Exercises on bounded Gaussians."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Normal
from torch.nn.functional import softplus
from torch.special import log_ndtr

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, floats


def squashed_log_prob(pre_tanh: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
    log_slope = 2 * (math.log(2) - pre_tanh - softplus(-2 * pre_tanh))
    return Normal(loc, scale).log_prob(pre_tanh) - log_slope


def clipped_log_prob(action: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
    z = (action - loc) / scale
    log_prob = Normal(loc, scale).log_prob(action)
    log_prob = torch.where(action <= -1, log_ndtr(z), log_prob)
    return torch.where(action >= 1, log_ndtr(-z), log_prob)


def squash(pre_tanh: Tensor, loc: Tensor, scale: Tensor, bound: float) -> tuple[Tensor, Tensor]:
    action = bound * torch.tanh(pre_tanh)
    return action, squashed_log_prob(pre_tanh, loc, scale) - math.log(bound)


def _case(first: str, x: Any, loc: Any, scale: Any, edge: str = "") -> Case:
    return Case(
        {first: floats(x), "loc": floats(loc), "scale": floats(scale)},
        edge=edge,
        strains=bool(edge),
    )


def _squashed_cases(rng: np.random.Generator) -> Iterator[Case]:
    for u, loc, scale in ((1, 0, 1), (0, 0, 2), (-2, 1, 0.5), (0.5, 0.5, 0.01)):
        yield _case("pre_tanh", [u], [loc], [scale])
    for u in (10, -10, 25, -25, 40):
        yield _case("pre_tanh", [u], [u - 1], [1], edge="a saturated tanh")
    for shape in ((3,), (4, 2), (2, 3, 5)):
        u, loc = rng.uniform(-2, 2, size=(2, *shape)).round(1)
        yield _case("pre_tanh", u, loc, rng.uniform(0.3, 2, size=shape).round(1))


def _squash_cases(rng: np.random.Generator) -> Iterator[Case]:
    for case, bound in zip(_squashed_cases(rng), itertools.cycle((2.0, 1.0, 0.5, 30.0))):
        yield dataclasses.replace(case, inputs=case.inputs | {"bound": bound})


def _rescaled_by(log_factor: Callable[[float], float]) -> Answer:
    return lambda u, loc, scale, bound: (
        bound * u.tanh(),
        squashed_log_prob(u, loc, scale) - log_factor(bound),
    )


def _clipped_cases(rng: np.random.Generator) -> Iterator[Case]:
    for (loc, scale), action in itertools.product(((0, 1), (2, 1), (-0.5, 2)), (0.5, 1, -1)):
        yield _case("action", [action], [loc], [scale])
    for action in (0.99999, -0.99999):
        yield _case("action", [action], [0], [1])
    for action, loc in ((1, -4), (-1, 4)):
        yield _case("action", [action], [loc], [0.125], edge="a bound far out in the tail")
    for shape in ((5,), (4, 3)):
        actions, locs = rng.normal(0, 1.5, size=shape).clip(-1, 1), rng.uniform(-1, 1, size=shape)
        yield _case("action", actions.round(1), locs.round(1), rng.uniform(1, 2, shape).round(1))


def _log_slope(u: Tensor) -> Tensor:
    return 2 * (math.log(2) - u - softplus(-2 * u))


def _correcting_by(log_slope: Callable[[Tensor], Tensor | float]) -> Answer:
    return lambda u, loc, scale: Normal(loc, scale).log_prob(u) - log_slope(u)


def _with_epsilon(epsilon: float) -> tuple[Answer, Answer]:
    return (
        _correcting_by(lambda u: torch.log(1 - u.tanh() ** 2 + epsilon)),
        _correcting_by(lambda u: torch.log((1 - u.tanh() ** 2).clamp(min=epsilon))),
    )


def _fit_epsilon(case: Case, result: np.ndarray) -> Iterator[tuple[Answer, list[str]]]:
    """Where tanh rounds to 1, the epsilon is all that is left of its slope."""
    u, loc, scale = (case.inputs[name] for name in ("pre_tanh", "loc", "scale"))
    if u.tolist() == [40] and result.shape == u.shape:
        epsilon = (Normal(loc, scale).log_prob(u) - result[0]).exp().item()
        if 1e-20 < epsilon < 2e-3:
            yield from ((answer, ["epsilon_in_the_log"]) for answer in _with_epsilon(epsilon))


def _with_point_masses(low: Callable[[Tensor], Tensor], high: Callable[[Tensor], Tensor]) -> Answer:
    def wrong(action: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
        z, inside = (action - loc) / scale, Normal(loc, scale).log_prob(action)
        return torch.where(action <= -1, low(z), torch.where(action >= 1, high(z), inside))

    return wrong


def _cdf(z: Tensor) -> Tensor:
    return (1 + torch.erf(z / math.sqrt(2))) / 2


def _one_point_mass(bound: int) -> Answer:
    return lambda a, loc, scale: torch.where(
        a == bound, clipped_log_prob(a, loc, scale), Normal(loc, scale).log_prob(a)
    )


EXERCISES = (
    Exercise(
        name="squashed_log_prob",
        prompt="Return the log-density of the action `tanh(pre_tanh)`, where `pre_tanh` was drawn "
        "from N(`loc`, `scale`). The three tensors have one shape, and so has the result. Value "
        "and gradient must both be right when `pre_tanh` is as large as 40.",
        solution=squashed_log_prob,
        cases=_squashed_cases,
        fit=_fit_epsilon,
        differentiable=("pre_tanh", "loc", "scale"),
        needs_gradient=True,
        hints=(
            "`torch.distributions.Normal(loc, scale).log_prob` gives the Gaussian part.",
            "Never compute `tanh`. Write the log of its slope with `torch.nn.functional.softplus`.",
        ),
        mistakes=(
            Mistake(
                "no_jacobian",
                "This is the density of `pre_tanh`. tanh packs its probability into less room.",
                "the entropy bonus inflates the scale, and actions pile up at the bounds.",
                (_correcting_by(lambda u: 0.0),),
                hint="Does your density integrate to 1 over the actions?",
            ),
            Mistake(
                "jacobian_sign",
                "The log-slope is added. A smaller slope means a higher density, so subtract it.",
                "the entropy bonus pushes actions toward the bounds.",
                (
                    _correcting_by(lambda u: -_log_slope(u)),
                    _correcting_by(lambda u: -torch.log(1 - u.tanh() ** 2)),
                ),
                hint="Where tanh is flat, should actions be more crowded, or less?",
            ),
            Mistake(
                "epsilon_in_the_log",
                "An epsilon keeps the log finite, but also flat: once the slope is below it, the "
                "value is wrong and the gradient is gone.",
                "a policy that has saturated gets no push back toward the middle.",
                _with_epsilon(1e-6),
                hint="Print your result at 10, 20 and 40. Should it stop changing?",
                kind="precision",
            ),
            Mistake(
                "saturated_tanh",
                "Right for small inputs, but not once tanh rounds to 1, when 1 - tanh^2 is lost.",
                "all is well until one action saturates, and then the loss is inf or NaN.",
                (_correcting_by(lambda u: torch.log(1 - u.tanh() ** 2)),),
                hint="Print `tanh(25.0)`, to every digit.",
                kind="precision",
            ),
            Mistake(
                "gaussian_at_the_action",
                "The Gaussian is evaluated at tanh(pre_tanh), but it is `pre_tanh` that it drew.",
                "a confident policy near a bound finds its own actions improbable.",
                (lambda u, loc, scale: Normal(loc, scale).log_prob(u.tanh()) - _log_slope(u),),
                hint="Which number did the Gaussian draw?",
            ),
            Mistake(
                "summed_over_actions",
                "The last axis has been summed. Here the result is element by element.",
                "the caller sums again, this time over the batch.",
                (lambda u, loc, scale: squashed_log_prob(u, loc, scale).sum(-1),),
                hint="Compare your result's shape with the input's.",
                kind="convention",
            ),
            Mistake(
                "jacobian_detached",
                "No gradient flows through the log-slope.",
                "the logged entropy is right, yet the policy learns as if there were no Jacobian.",
                (_correcting_by(lambda u: _log_slope(u.detach())),),
                hint="Your result has two terms. Which of them does `backward` reach?",
            ),
        ),
    ),
    Exercise(
        name="clipped_log_prob",
        prompt="`action` is a draw from N(`loc`, `scale`), clipped to [-1, 1]. Return its "
        "log-density between the bounds, and the log of its probability on one. The three tensors "
        "have one shape, which may be any, and so has the result. Its value, and its gradient in "
        "`loc` and `scale`, must be right even 40 standard deviations out.",
        solution=clipped_log_prob,
        cases=_clipped_cases,
        differentiable=("loc", "scale"),
        needs_gradient=True,
        hints=(
            "Which draws end up at exactly 1? Their probability is one tail of the Gaussian.",
            "`torch.special.log_ndtr(z)` is log Φ(z), and the upper tail is Φ(-z).",
        ),
        mistakes=(
            Mistake(
                "density_at_the_bound",
                "A clipped action is scored as though the Gaussian had drawn it exactly there.",
                "the policy gradient is biased, and can have the wrong sign past a bound.",
                (lambda action, loc, scale: Normal(loc, scale).log_prob(action),),
                hint="How many different draws end up at exactly 1?",
            ),
            Mistake(
                "wrong_tail",
                "A bound is given the mass on its inner side, not the mass beyond it.",
                "a rewarded action at that bound pushes loc away from it.",
                (
                    _with_point_masses(lambda z: log_ndtr(-z), log_ndtr),
                    _with_point_masses(log_ndtr, log_ndtr),
                    _with_point_masses(lambda z: log_ndtr(-z), lambda z: log_ndtr(-z)),
                ),
                hint="With loc far beyond a bound, how likely is that bound?",
            ),
            Mistake(
                "one_bound_only",
                "One bound has its lump, and the other is scored by the density.",
                "the policy drifts to one side in a symmetric task.",
                (_one_point_mass(1), _one_point_mass(-1)),
                hint="Flip the signs of both action and loc. Should anything change?",
            ),
            Mistake(
                "tail_underflow",
                "Far in the tail the probability is lost to rounding before its log is taken.",
                "an action that the policy has left behind gives an infinite loss, or no gradient.",
                (_with_point_masses(lambda z: _cdf(z).log(), lambda z: (1 - _cdf(z)).log()),),
                hint="Is there a number in your formula that is too small for a float, before its "
                "log is taken?",
                kind="precision",
            ),
        ),
    ),
    Exercise(
        name="squash",
        prompt="Return `(action, log_prob)` for the action `bound * tanh(pre_tanh)`, where "
        "`pre_tanh` was drawn from N(`loc`, `scale`). Both are shaped like the three tensors. "
        "Their gradients are checked too.",
        solution=squash,
        cases=_squash_cases,
        outputs=("action", "log_prob"),
        differentiable=("pre_tanh", "loc", "scale"),
        needs_gradient=True,
        hints=(
            "Start from `rl.squashed_log_prob`.",
            "Stretching an action is a change of variables too.",
        ),
        mistakes=(
            Mistake(
                "scale_left_out",
                "Multiplying by `bound` spreads the same probability over more room, and the "
                "density has not been divided by it.",
                "nothing, with a fixed price on entropy. With a target entropy, the policy "
                "is too noisy.",
                (_rescaled_by(lambda bound: 0),),
                hint="The action changes its scale twice. How many of those does your "
                "density know about?",
                kind="convention",
            ),
            Mistake(
                "scale_multiplies",
                "The log of `bound` is added. A wider range has a lower density, so subtract it.",
                "entropy reads lower as the range of actions grows.",
                (_rescaled_by(lambda bound: -math.log(bound)),),
                hint="Should a wider range of actions make each of them more likely?",
            ),
            Mistake(
                "width_for_radius",
                "It divides by the width, 2 * bound. But tanh's range is 2 wide already.",
                "entropy reads log 2 too high for each action dimension.",
                (_rescaled_by(lambda bound: math.log(2 * bound)),),
                hint="Try a bound of 1, which should change nothing.",
            ),
        ),
    ),
)

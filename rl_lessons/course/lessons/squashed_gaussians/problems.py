"""Graded problems on bounded Gaussians."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, Mistake, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist

_CLIPPED = find("clipped_log_prob")


def squashed_log_prob(pre_tanh: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
    u = pre_tanh
    log_slope = 2 * (math.log(2) - u - torch.nn.functional.softplus(-2 * u))
    log_prob = torch.distributions.Normal(loc, scale).log_prob(pre_tanh) - log_slope
    return log_prob


def clipped_log_prob(action: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
    z = (action - loc) / scale
    log_prob = -0.5 * z**2 - scale.log() - 0.5 * math.log(2 * math.pi)
    log_prob = torch.where(action <= -1, torch.special.log_ndtr(z), log_prob)
    log_prob = torch.where(action >= 1, torch.special.log_ndtr(-z), log_prob)
    return log_prob


def _clipped_cases(rng: np.random.Generator) -> Iterator[Case]:
    """No action but 0 lies inside the widest dead zone, where it could not have been played."""
    actions = [-1, 0, 0.8, 1]
    for shape in ((4,), (2, 4), (2, 2, 4)):
        action = np.broadcast_to(actions, shape) * rng.choice([-1, 1], (*shape[:-1], 1)) + 0.0
        loc, scale = rng.uniform(-1.2, 1.2, shape).round(1), rng.uniform(0.6, 1.8, shape).round(1)
        yield Case({"action": floats(action), "loc": floats(loc), "scale": floats(scale)})
    near = {"action": [0.999, -0.999, 1, -1, 0], "loc": [0.5] * 5, "scale": [2] * 5}
    yield Case({name: floats(x) for name, x in near.items()})


_RETURN = "    return log_prob"
_LOW = "    log_prob = torch.where(action <= -1, torch.special.log_ndtr(z), log_prob)\n"
_HIGH = "    log_prob = torch.where(action >= 1, torch.special.log_ndtr(-z), log_prob)\n"

PROBLEMS = (
    Problem(
        replace(
            find("squashed_log_prob"),
            solution=squashed_log_prob,
            prompt="Return the log-density of the action `tanh(pre_tanh)`, where `pre_tanh` was "
            "drawn from a Gaussian with mean `loc` and standard deviation `scale`. The three "
            "tensors have one shape, and so has the result. Value and gradient must both be right "
            "for any `pre_tanh` from -40 to 40.",
        ),
        twists=(
            Twist(
                "The bounds are soft: the action is `tanh(pre_tanh) + $leak * pre_tanh`.",
                {
                    "    log_prob =": "    log_slope = (log_slope.exp() + $leak).log()\n"
                    "    log_prob ="
                },
                {"leak": (0.05, 0.8)},
            ),
            Twist(
                "The motor is stronger forwards. Where `pre_tanh` is above 0, the action is "
                "`$top * tanh(pre_tanh / $top)`. Elsewhere it is still `tanh(pre_tanh)`.",
                {"u = pre_tanh": "u = torch.where(pre_tanh > 0, pre_tanh / $top, pre_tanh)"},
                {"top": (1.2, 3.0)},
            ),
            Twist(
                "The policy explores. For each entry, with probability $eps, it ignores the "
                "Gaussian and draws the action uniformly between -1 and 1. Return the log-density "
                "of this whole policy at the action `tanh(pre_tanh)`.",
                {
                    _RETURN: "    uniform = torch.full_like(log_prob, math.log($eps / 2))\n"
                    "    log_prob = torch.logaddexp(log_prob + math.log(1 - $eps), uniform)\n"
                    + _RETURN
                },
                {"eps": (0.05, 0.8)},
            ),
        ),
        mistakes={
            "no_jacobian": {") - log_slope": ")"},
            "jacobian_sign": {") - log_slope": ") + log_slope"},
            "gaussian_at_the_action": {"log_prob(pre_tanh)": "log_prob(pre_tanh.tanh())"},
            "summed_over_actions": {_RETURN: _RETURN + ".sum(-1)"},
            "jacobian_detached": {") - log_slope": ") - log_slope.detach()"},
        },
    ),
    Problem(
        replace(
            _CLIPPED,
            solution=clipped_log_prob,
            cases=_clipped_cases,
            prompt="`action` is a draw from a Gaussian with mean `loc` and standard deviation "
            "`scale`, clipped to [-1, 1]. Return its log-density if it is between the bounds, and "
            "the log of its probability if it is on one. The three tensors have one shape, and so "
            "has the result. Each entry is an action of its own.",
            mistakes=(
                *_CLIPPED.mistakes,
                Mistake(
                    "scale_term_missing",
                    "A wider Gaussian is lower, and this one is not: -log(scale) is missing.",
                    "making the scale larger raises the density of every action.",
                    (),
                    hint="Should the density at the mean depend on the scale?",
                ),
                find("gaussian_log_prob").mistake("half_is_squared"),
            ),
        ),
        repair=True,
        twists=(
            Twist(
                "The motor has a dead zone: a draw within $width of 0 is played as exactly 0. For "
                "an `action` of 0, return the log of its probability. You are never given another "
                "action inside the zone.",
                {
                    _RETURN: "    above, below = ($width - loc) / scale, (-$width - loc) / scale\n"
                    "    dead = torch.special.ndtr(above) - torch.special.ndtr(below)\n"
                    "    return torch.where(action == 0, dead.log(), log_prob)"
                },
                {"width": (0.05, 0.75)},
            ),
            Twist(
                "A draw beyond either bound is kept, and clipped, only with probability $keep. "
                "Otherwise it is thrown away and drawn again, by the same rule, until one is kept. "
                "Score the action that comes of this.",
                {
                    _RETURN: "    inside = torch.special.ndtr((1 - loc) / scale)\n"
                    "    inside = inside - torch.special.ndtr((-1 - loc) / scale)\n"
                    "    log_prob = torch.where(action.abs() < 1, log_prob, "
                    "log_prob + math.log($keep))\n"
                    "    return log_prob - (inside + $keep * (1 - inside)).log()"
                },
                {"keep": (0.1, 0.9)},
            ),
            Twist(
                "A wire is loose. With probability $flip, the clipped draw changes its sign before "
                "it is played. `action` is what was played, and you do not know whether it did.",
                {
                    "    z =": "    action = torch.stack([action, -action])\n    z =",
                    _RETURN: "    straight, flipped = log_prob.exp()\n"
                    "    return ((1 - $flip) * straight + $flip * flipped).log()",
                },
                {"flip": (0.05, 0.75)},
            ),
        ),
        mistakes={
            "wrong_tail": {"log_ndtr(-z)": "log_ndtr(z)"},
            "one_bound_only": {_LOW: ""},
            "density_at_the_bound": {_LOW + _HIGH: ""},
            "scale_term_missing": {" - scale.log()": ""},
            "half_is_squared": {"-0.5 * z**2": "-((0.5 * z) ** 2)"},
        },
    ),
)

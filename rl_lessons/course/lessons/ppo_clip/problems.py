"""A graded problem on PPO's clipped objective."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rl_lessons.checking.records import Case, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    """A round ratio can sit on a twist's corner, where the gradient could be either side's. So
    gradients are compared only at a ratio of 1, and at ratios that are not round."""
    for ratio, advantage in itertools.product((3.0, 1.5, 0.5, 1.1, 0.9, 1.0), (2, -2)):
        inputs = {"ratio": floats([ratio]), "advantages": floats([advantage]), "clip": 0.2}
        yield Case(inputs, smooth=ratio == 1)
    for clip, shape in ((0.2, (6,)), (0.1, (4, 6)), (0.5, (4, 6))):
        ratios, advantages = rng.uniform(0, 3, shape), rng.normal(size=shape).round(1)
        yield Case({"ratio": floats(ratios), "advantages": floats(advantages), "clip": clip})
    inputs = {"ratio": floats([1e6, 1e-6, 1e6, 1e-6]), "advantages": floats([-1, 1, 1, -1])}
    yield Case({**inputs, "clip": 0.2}, edge="extreme ratios")


_HELD = "    held = ratio.clamp(1 - clip, 1 + clip)\n"
_WORSE = "torch.minimum(ratio * advantages, held * advantages)"

PROBLEMS = (
    Problem(
        replace(
            find("clipped_objective"),
            cases=_cases,
            prompt="Return PPO's objective, element by element: the lower of `ratio * advantages` "
            "and `held * advantages`, where `held` is the ratio clamped to within `clip` of 1.",
        ),
        twists=(
            Twist(
                "Clip a second time, so that one bad sample cannot take over. Where the advantage "
                "is negative, the objective is never below $limit times the advantage. Elsewhere "
                "nothing changes.",
                {
                    f"    return {_WORSE}\n": f"    usual = {_WORSE}\n"
                    "    bounded = torch.maximum(usual, $limit * advantages)\n"
                    "    return torch.where(advantages < 0, bounded, usual)\n"
                },
                {"limit": (1.3, 2.3)},
            ),
            Twist(
                "Roll the ratio back. Outside the band, `held` does not stay at the nearer edge. "
                "It starts from that edge and moves the opposite way to the ratio, by $slope times "
                "the ratio's distance from the edge, without limit. The gradient follows it.",
                {_HELD: _HELD + "    held = held - $slope * (ratio - held)\n"},
                {"slope": (0.1, 0.9)},
            ),
            Twist(
                "Strong evidence earns more room. For each element, the upper edge of the band is "
                "`1 + clip * (1 + $kappa * abs(advantage))`. The lower edge stays at `1 - clip`.",
                {
                    _HELD: "    upper = 1 + clip * (1 + $kappa * advantages.abs())\n"
                    "    held = ratio.clamp(min=1 - clip).minimum(upper)\n"
                },
                {"kappa": (0.5, 2.0)},
            ),
        ),
        mistakes={
            "no_gradient": {"-> Tensor:\n": "-> Tensor:\n    ratio = ratio.detach()\n"},
            "clip_without_minimum": {_WORSE: "held * advantages"},
            "clipped_around_zero": {"(1 - clip, 1 + clip)": "(-clip, clip)"},
            "minimum_of_the_ratios": {_WORSE: "torch.minimum(ratio, held) * advantages"},
            "the_better_of_the_two": {"torch.minimum(ratio *": "torch.maximum(ratio *"},
            "loss_for_objective": {"    return ": "    return -"},
        },
    ),
)

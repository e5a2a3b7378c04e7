"""Graded problems on a bonus for what is unfamiliar."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rl_lessons.checking.records import Case, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist


def _scale_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Only zeros have no spread, since rounding could give any other equal sums a little."""
    yield Case({"errors": floats([[4], [0.5], [2]]), "gamma": 0.5})
    yield Case({"errors": floats([[4, 0.5], [1, 3]]), "gamma": 0.9})
    for steps in (2, 5):  # one surprise, whose spread depends most on how it is carried
        yield Case({"errors": floats([[4, 0]] + [[0, 0]] * (steps - 1)), "gamma": 1.0})
    for shape, gamma in (((4, 3), 0.9), ((3, 2), 0.0), ((6, 2), 1.0)):
        errors = rng.uniform(0, 4, shape).round(2)
        errors[-1] = np.linspace(0.25, 3.5, shape[1])
        yield Case({"errors": floats(errors), "gamma": gamma})
    yield Case({"errors": floats([[0, 0], [0, 0]]), "gamma": 0.5}, edge="errors that are all 0")


_SQUARES = "    return (predicted - target).square()"
_GAP = "    gap = predicted - target\n"
_LOOP = "    for row in errors:\n"

PROBLEMS = (
    Problem(
        find("rnd_error"),
        twists=(
            Twist(
                "One wild feature must not rule the bonus. A difference d whose size is above "
                "$delta counts as `$delta * (2 * abs(d) - $delta)` in place of its square.",
                {
                    _SQUARES: _GAP + "    far = $delta * (2 * gap.abs() - $delta)\n"
                    "    return torch.where(gap.abs() > $delta, far, gap**2)"
                },
                {"delta": (0.3, 1.5)},
            ),
            Twist(
                "Attend to the worst features. In place of the mean, take a weighted sum of an "
                "observation's F squares, with the weights `softmax($beta * squares)` over its "
                "features. The gradient flows through the weights too.",
                {
                    _SQUARES: _GAP + "    weights = torch.softmax($beta * gap**2, -1)\n"
                    "    return (gap.shape[-1] * weights * gap**2)"
                },
                {"beta": (0.1, 1.0)},
            ),
            Twist(
                "Forgive an offset that all the features share. Before they are squared, each of "
                "an observation's F differences has $share times their mean taken away. The "
                "gradient flows through that mean too.",
                {
                    _SQUARES: _GAP + "    return (gap - $share * gap.sum(-1, True) / "
                    "gap.shape[-1]).square()"
                },
                {"share": (0.1, 0.9)},
            ),
        ),
        mistakes={
            "one_error_for_the_batch": {".mean(-1)": ".mean()"},
            "squared_after_averaging": {".square().mean(-1)": ".mean(-1).square()"},
            "features_summed": {".mean(-1)": ".sum(-1)"},
            "error_has_no_gradient": {".mean(-1)": ".mean(-1).detach()"},
        },
    ),
    Problem(
        replace(find("scale_bonus"), cases=_scale_cases),
        repair=True,
        twists=(
            Twist(
                "An error above $cap enters the sums as $cap. The errors that are divided and "
                "returned are not capped.",
                {_LOOP: "    for row in errors.clamp(max=$cap):\n"},
                {"cap": (1.0, 3.0)},
            ),
            Twist(
                "Forget faster as things grow familiar. On a step whose error is strictly below "
                "that environment's error of the step before, use `$kappa * gamma` in place of γ.",
                {
                    _LOOP: "    last = errors[0]\n" + _LOOP + "        running = "
                    "torch.where(row < last, $kappa * running, running)\n        last = row\n"
                },
                {"kappa": (0.05, 0.9)},
            ),
            Twist(
                "The environments share their past. In the recurrence, each one's previous sum is "
                "first moved a fraction $share of the way to the mean of all B previous sums. Sums "
                "that have already been recorded do not change.",
                {
                    _LOOP: _LOOP
                    + "        running = running + $share * (running.mean() - running)\n"
                },
                {"share": (0.03, 0.75)},
            ),
        ),
        mistakes={
            "scaled_by_the_errors": {"sums.append(running)": "sums.append(row)"},
            "sums_paid_as_the_bonus": {"return errors /": "return torch.stack(sums) /"},
            "no_spread_gives_nan": {" if std > 0 else errors": ""},
            "bonus_centred": {"return errors /": "return (errors - errors.mean()) /"},
            "divided_by_the_variance": {").std(": ").var("},
            "sample_std_of_the_sums": {"(correction=0)": "()"},
        },
    ),
)

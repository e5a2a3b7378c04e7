"""A graded problem on turning one environment's `if`s into arithmetic on many."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from rl_lessons.checking.records import Case, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist

_RECORD = find("step_pucks")


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    """With too many digits for any twist's number to land a puck exactly on a threshold."""
    state = [[0.9317, 0.4129], [-0.9913, -0.3571], [-0.5231, 0.4513], [0.0513, 0.0107]]
    yield Case({"state": floats(state), "action": torch.tensor([0, 1, 0, 1])})
    for shape, speed in (((20,), 0.04), ((12,), 0.4), ((3, 5), 0.2)):
        x = rng.choice([-0.87, 0, 0.87], shape) + rng.uniform(-0.13, 0.13, shape)
        drawn = np.stack([x, rng.normal(0, speed, shape)], -1).round(8)
        yield Case({"state": floats(drawn), "action": torch.tensor(rng.integers(3, size=shape))})


_HIT = "    hit = x.abs() > 1\n"

PROBLEMS = (
    Problem(
        replace(
            _RECORD,
            cases=_cases,
            prompt="Step many pucks at once. `state` is `[..., 2]`, holding x and v, and `action` "
            "is `[...]`, holding 0, 1 or 2. For each puck, v becomes `0.9 * v + 0.02 * "
            "(action - 1)`, and the new v is added to x. If |x| > 1, x goes back to that wall and "
            "v changes its sign. The puck is then parked if |x| < 0.1 and |v| < 0.03. Return the "
            "new state, `[..., 2]`, and a boolean for each puck, `[...]`: whether it is parked.",
        ),
        repair=True,
        twists=(
            Twist(
                "The left half is rough. A puck whose x is below 0 at the start of the step has "
                "$keep in place of the 0.9.",
                {"0.9 * v": "torch.where(x < 0, $keep, 0.9) * v"},
                {"keep": (0.05, 0.8)},
            ),
            Twist(
                "The walls spring back. A puck that has passed a wall by d ends up `$spring * d` "
                "inside it, and not on it. Its v changes its sign as before.",
                {"x.sign(), x)": "x.sign() - $spring * (x - x.sign()), x)"},
                {"spring": (0.1, 1.0)},
            ),
            Twist(
                "Pucks can brake. If `action - 1` has the opposite sign to the v that a puck "
                "starts the step with (their product is below 0), it has $brake in place of the "
                "0.02, even if that turns it round.",
                {"0.02 * (": "torch.where((action - 1) * v < 0, $brake, 0.02) * ("},
                {"brake": (0.03, 0.7)},
            ),
        ),
        mistakes={
            "one_branch_for_all": {_HIT: "    hit = (x.abs() > 1).any()\n"},
            "bounce_never_happens": {_HIT: "    x = x.clamp(-1, 1)\n" + _HIT},
            "one_wall_only": {"x.abs() > 1": "x > 1"},
            "all_end_together": {", parked\n": ", parked.any()\n"},
            "moved_by_the_old_speed": {"x = x + v": "x = x + state[..., 1]"},
            "stacked_on_the_first_axis": {"[x, v], -1)": "[x, v])"},
        },
    ),
)

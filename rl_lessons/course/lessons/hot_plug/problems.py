"""A graded problem on differentiating through gradient descent."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from torch import Tensor

from rl_lessons.checking.records import Case, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist

_ADAPT = find("adapt")


def adapt_regression(start: Tensor, lr: Tensor, x: Tensor, y: Tensor, steps: int) -> Tensor:
    fast = start
    for _ in range(steps):
        errors = x @ fast - y
        grad = x.T @ errors / len(y)
        fast = fast - lr * grad
    return fast


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    for rows, size, steps, lr in ((2, 2, 2, 0.5), (3, 2, 1, 0.4), (4, 3, 0, 0.2), (5, 4, 4, 0.6)):
        start, y = floats(rng.normal(size=size).round(1)), floats(rng.normal(0, 3, rows).round(1))
        x = floats(rng.uniform(-1.5, 1.5, (rows, size)).round(1))
        yield Case({"start": start, "lr": floats(lr), "x": x, "y": y, "steps": steps})
    x, y = floats([[1, 0], [1, 1], [-1, 1]]), floats([2, -1, 0.5])
    yield Case({"start": floats([-1, 2]), "lr": floats(0.5), "x": x, "y": y, "steps": 3})


_GRAD = "        grad = x.T @ errors / len(y)\n"

PROBLEMS = (
    Problem(
        replace(
            _ADAPT,
            name="adapt_regression",
            solution=adapt_regression,
            cases=_cases,
            call=None,
            setting="",
            differentiable=("start", "lr"),
            prompt="The inner loss of weights w is half the mean square of the errors `x @ w - y`, "
            "where `x` is `[N, D]` and `y` is `[N]`. From the weights `start`, `[D]`, take `steps` "
            "steps of gradient descent (perhaps none), of size `lr`. Return the last weights. "
            "Their gradient must be the exact one, through every step.",
            mistakes=(*_ADAPT.mistakes, find("sgd_step").mistake("gradient_ascent")),
        ),
        repair=True,
        twists=(
            Twist(
                "The steps have momentum. A velocity starts at 0. At each step it is multiplied by "
                "$beta and then gains the gradient, and the step uses it in the gradient's place.",
                {
                    "    fast = start\n": "    fast, velocity = start, torch.zeros_like(start)\n",
                    _GRAD: _GRAD + "        velocity = $beta * velocity + grad\n"
                    "        grad = velocity\n",
                },
                {"beta": (0.1, 0.9)},
            ),
            Twist(
                "The weights are kept near where they began. The inner loss gains "
                "`$pull / 2 * sum((w - start)**2)`, and the result's gradient flows through this "
                "`start` too.",
                {_GRAD: _GRAD + "        grad = grad + $pull * (fast - start)\n"},
                {"pull": (0.2, 1.2)},
            ),
            Twist(
                "The inner loss resists outliers. It is the mean, over the errors e, of "
                "`$delta**2 * (sqrt(1 + (e / $delta)**2) - 1)`, with no further half.",
                {_GRAD: "        errors = errors / (1 + (errors / $delta) ** 2).sqrt()\n" + _GRAD},
                {"delta": (0.5, 2.0)},
            ),
        ),
        mistakes={
            "first_order": {"* grad\n": "* grad.detach()\n"},
            "start_detached": {"fast = fast -": "fast = fast.data -"},
            "step_size_detached": {" lr * ": " float(lr) * "},
            "stale_gradient": {"x @ fast": "x @ start"},
            "always_from_the_start": {"x @ fast": "x @ start", "fast = fast -": "fast = start -"},
            "gradient_ascent": {"- lr *": "+ lr *"},
        },
    ),
)

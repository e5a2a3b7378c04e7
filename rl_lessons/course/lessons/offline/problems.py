"""Graded problems on the constrained target, and on TD3+BC's loss."""

from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist

_RETURN = "    return rewards"
_LOSS = "    return -alpha"

PROBLEMS = (
    Problem(
        find("constrained_target"),
        repair=True,
        twists=(
            Twist(
                "Distrust rare actions. Once the next action is chosen, its value is lowered by "
                "$fine times one minus its share in the data, before it is discounted.",
                {
                    _RETURN: "    shares = next_behaviour[torch.arange(len(chosen)), chosen]\n"
                    "    next_values = next_values - $fine * (1 - shares)\n" + _RETURN
                },
                {"fine": (0.5, 3.0)},
            ),
            Twist(
                "Hedge toward the data. The next state's value is $share times the behaviour "
                "policy's mean of `next_q`, plus one minus that number times the chosen action's.",
                {
                    _RETURN: "    usual = (next_behaviour * next_q).sum(1)\n"
                    "    next_values = $share * usual + (1 - $share) * next_values\n" + _RETURN
                },
                {"share": (0.1, 0.8)},
            ),
            Twist(
                "Be a pessimist. Once the next action is chosen, its value is multiplied by $times "
                "if it is negative, before it is discounted.",
                {
                    _RETURN: "    next_values = torch.minimum(next_values, $times * next_values)\n"
                    + _RETURN
                },
                {"times": (1.1, 2.0)},
            ),
        ),
        mistakes={
            "unconstrained_max": {"(next_q + weight * next_behaviour)": "next_q"},
            "cut_counts_as_the_end": {"where(terminated,": "where(terminated | truncated,"},
            "no_discount": {"gamma * ": ""},
        },
    ),
    Problem(
        find("td3_bc_loss"),
        twists=(
            Twist(
                "Guard the scale. Add $guard to it before dividing.",
                {_LOSS: "    scale = scale + $guard\n" + _LOSS},
                {"guard": (0.5, 5.0)},
            ),
            Twist(
                "Scale only in part. Raise the scale to the power $power before dividing.",
                {_LOSS: "    scale = scale**$power\n" + _LOSS},
                {"power": (0.2, 0.9)},
            ),
            Twist(
                "Save energy. The loss also gains $price times the mean of all the squares of the "
                "actor's actions.",
                {_LOSS: "    distance = distance + $price * actions.square().mean()\n" + _LOSS},
                {"price": (0.3, 2.0)},
            ),
        ),
        mistakes={
            "scale_not_detached": {".detach()": ""},
            "values_not_scaled": {" / scale": ""},
            "value_minimized": {"-alpha": "alpha"},
        },
    ),
)

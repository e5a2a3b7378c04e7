"""A graded problem on n-step returns."""

from dataclasses import replace

from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist

_RECORD = find("n_step_returns")
_FURTHER = "        returns = torch.where(stop, one_step, rewards + gamma * returns.roll(-1, 0))\n"
_LATER = "        later = returns.roll(-1, 0)\n"
_USING_LATER = "        returns = torch.where(stop, one_step, rewards + gamma * later)\n"
_USUALLY = (
    "Where a row's episode goes on in the next row, its k-step return for k above 1 is usually its "
    "reward plus `gamma` times `later`, the next row's (k - 1)-step return."
)

PROBLEMS = (
    Problem(
        replace(
            _RECORD,
            prompt=f"{_RECORD.prompt} A sum ends with a step that has either flag, or with the "
            "last row. Nothing follows a terminated step, even if it is also truncated.",
        ),
        repair=True,
        twists=(
            Twist(
                "Use every horizon up to `n`. Return the weighted mean of a row's k-step returns "
                "for k from 1 to `n`, with the weights `$decay ** (k - 1)`. Near an end several of "
                "them are the same, and each still counts.",
                {
                    "    returns = one_step\n": "    returns, horizons = one_step, [one_step]\n",
                    "    return returns\n": "        horizons.append(returns)\n"
                    "    weights = [$decay**k for k in range(len(horizons))]\n"
                    "    return sum(w * x for w, x in zip(weights, horizons)) / sum(weights)\n",
                },
                {"decay": (0.2, 0.9)},
            ),
            Twist(
                f"{_USUALLY} But an exploring step can spoil a return. So at every such k, `later` "
                "is first raised to at least `next_values[t] - $slack`, where t is the row itself.",
                {
                    _FURTHER: _LATER
                    + "        later = torch.maximum(later, next_values - $slack)\n"
                    + _USING_LATER
                },
                {"slack": (0.1, 0.9)},
            ),
            Twist(
                f"{_USUALLY} But look less far past a loss. At every such k, a row t whose own "
                "reward is negative uses, in place of `later`, the point that lies the share "
                "$share of the way from `next_values[t]` to `later`.",
                {
                    _FURTHER: _LATER
                    + "        nearer = next_values + $share * (later - next_values)\n"
                    "        later = torch.where(rewards < 0, nearer, later)\n" + _USING_LATER
                },
                {"share": (0.1, 0.9)},
            ),
        ),
        mistakes={
            "time_limit_as_terminal": {"where(terminated,": "where(terminated | truncated,"},
            "trace_crosses_time_limit": {
                "stop = terminated | truncated": "stop = terminated.clone()"
            },
            "bootstrap_after_termination": {
                "torch.where(terminated, 0.0, next_values)": "next_values"
            },
            "truncation_overrides_termination": {
                "where(terminated,": "where(terminated & ~truncated,"
            },
            "one_step_too_many": {"range(n - 1)": "range(n)"},
            "bootstrap_a_step_too_near": {"one_step = rewards + gamma * ": "one_step = rewards + "},
        },
    ),
)

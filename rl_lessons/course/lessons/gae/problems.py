"""Graded problems on λ-returns and GAE."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rl_lessons.checking.records import Case, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist
from rl_lessons.course.kit.rollouts import ROLLOUT

_MIX = "        future = (1 - lam) * next_values[t] + lam * later\n"
_TERMINATION = "Nothing follows a terminated step, even if it is also truncated."
_START = "    advantages = []\n"
_LOOP = "    for t in reversed(range(len(rewards))):\n"


def _without_ties(rng: np.random.Generator) -> Iterator[Case]:
    """Sums of round rewards can equal a value, and there the gradient depends on the last digit."""
    for case in find("lambda_returns").cases(rng):
        if (rewards := case.inputs["rewards"]).numel() > 3:
            noise = floats(rng.uniform(-0.04, 0.04, rewards.shape))
            case = replace(case, inputs=case.inputs | {"rewards": rewards + case.scale * noise})
        yield case


PROBLEMS = (
    Problem(
        replace(
            find("lambda_returns"),
            cases=_without_ties,
            prompt=f"Return the λ-return of every step, shaped like `rewards`. {ROLLOUT} It is "
            "`G[t] = rewards[t] + gamma * ((1 - lam) * next_values[t] + lam * G[t + 1])`, where "
            "we call `G[t + 1]` the next return. After a truncated step, and after the last row, "
            f"`next_values[t]` stands in for the next return. {_TERMINATION}",
        ),
        twists=(
            Twist(
                "Trust bad news less. On a step whose next return is below `next_values[t]`, use "
                "`$kappa * lam` in place of `lam`, in both of the weights.",
                {
                    _MIX: "        mix = torch.where(later < next_values[t], $kappa, 1.0) * lam\n"
                    "        future = (1 - mix) * next_values[t] + mix * later\n"
                },
                {"kappa": (0.1, 0.9)},
            ),
            Twist(
                "Keep the next return near the critic. Before it is mixed with `next_values[t]`, "
                "it is clamped to within $limit of that value.",
                {
                    _MIX: "        later = next_values[t] + (later - next_values[t])"
                    ".clamp(-$limit, $limit)\n" + _MIX
                },
                {"limit": (0.5, 1.5)},
            ),
            Twist(
                "Follow a loss less far. On a step whose own reward is negative, use "
                "`$kappa * lam` in place of `lam`, in both of the weights.",
                {
                    _MIX: "        mix = torch.where(rewards[t] < 0, $kappa, 1.0) * lam\n"
                    "        future = (1 - mix) * next_values[t] + mix * later\n"
                },
                {"kappa": (0.1, 0.9)},
            ),
        ),
        mistakes={
            "time_limit_as_terminal": {
                "where(terminated[t],": "where(terminated[t] | truncated[t],"
            },
            "trace_crosses_time_limit": {
                "        later = torch.where(truncated[t], next_values[t], later)\n": ""
            },
            "bootstrap_after_termination": {
                "where(terminated[t], 0.0,": "where(terminated[t], next_values[t],"
            },
            "truncation_overrides_termination": {
                "where(terminated[t],": "where(terminated[t] & ~truncated[t],"
            },
            "lost_tail_weight": {
                "later = next_values[-1]": "later = torch.zeros_like(next_values[-1])",
                "truncated[t], next_values[t], later": "truncated[t], 0.0, later",
            },
            "lambda_swapped": {"    returns = []\n": "    returns, lam = [], 1 - lam\n"},
        },
    ),
    Problem(
        replace(
            find("gae"),
            prompt=f"Return the advantage of every step, shaped like `rewards`. {ROLLOUT} It is "
            "the step's TD error, plus `gamma * lam` times the next step's advantage if that is "
            "in the same episode. A truncated step's TD error, and the last row's, bootstraps as "
            f"any other does. {_TERMINATION}",
        ),
        repair=True,
        twists=(
            Twist(
                "Each TD error is clamped to ±$limit before it enters the sum.",
                {_START: "    delta = delta.clamp(-$limit, $limit)\n" + _START},
                {"limit": (0.8, 2.0)},
            ),
            Twist(
                "A negative TD error counts $kappa times as much as a positive one, in every sum.",
                {_START: "    delta = torch.where(delta < 0, $kappa * delta, delta)\n" + _START},
                {"kappa": (0.1, 0.9)},
            ),
            Twist(
                "A row clamps the next row's advantage to ±$limit before it discounts and adds it.",
                {_LOOP: _LOOP + "        later = later.clamp(-$limit, $limit)\n"},
                {"limit": (0.8, 2.0)},
            ),
        ),
        mistakes={
            "time_limit_as_terminal": {
                "where(terminated, 0.0": "where(terminated | truncated, 0.0"
            },
            "bootstrap_after_termination": {
                "torch.where(terminated, 0.0, next_values)": "next_values"
            },
            "truncation_overrides_termination": {
                "where(terminated, 0.0": "where(terminated & ~truncated, 0.0"
            },
            "trace_crosses_time_limit": {"terminated[t] | truncated[t]": "terminated[t]"},
            "trace_crosses_termination": {"terminated[t] | truncated[t]": "truncated[t]"},
            "trace_never_stops": {
                "        later = torch.where(terminated[t] | truncated[t], 0.0, later)\n": ""
            },
            "reset_observation_value": {
                "0.0, next_values)": "0.0, torch.cat([values[1:], next_values[-1:]]))"
            },
            "trace_without_gamma": {"gamma * lam * later": "lam * later"},
            "trace_without_lambda": {"gamma * lam * later": "gamma * later"},
            "returns_not_advantages": {
                "advantages.append(later)": "advantages.append(later + values[t])"
            },
        },
    ),
)

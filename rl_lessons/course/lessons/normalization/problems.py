"""Graded problems on running statistics."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, Mistake, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist

_MERGE, _FILTER = find("merge_moments"), find("forward_filter")


def _merge_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Without those in which rounding would decide whether the data has moved."""
    for case in _MERGE.cases(rng):
        given = case.inputs
        ratio = (given["mean_b"] - given["mean_a"]) ** 2 / (given["var_a"] + given["var_b"])
        if ((ratio - 1).abs() > 1e-3).all():
            yield case


def filter_rewards(rewards: Tensor, done: Tensor, gamma: float) -> tuple[Tensor, Tensor]:
    rows, running = [], torch.zeros_like(rewards[0])
    for t in range(len(rewards)):
        running = gamma * running + rewards[t]
        rows.append(running)
        running = torch.where(done[t], 0.0, running)
    sums = torch.stack(rows)
    return sums, sums.std(correction=0)


def _filter_cases(rng: np.random.Generator) -> Iterator[Case]:
    done = torch.tensor([False, False, True, False])
    yield Case({"rewards": floats([4, -1, 3, 0.5]), "done": done, "gamma": 0.5})
    for shape, gamma in (((8,), 0.9), ((5, 3), 1.0), ((9, 4), 0.8)):
        rewards = floats(rng.normal(0, 2, shape).round(1))
        done = torch.tensor(rng.random(shape) < 0.3)
        yield Case({"rewards": rewards, "done": done, "gamma": gamma})


_GAP = "    gap = mean_b - mean_a\n"
_RECORD = "        rows.append(running)\n"
_RESET = "        running = torch.where(done[t], 0.0, running)\n"
_LOOP = "    for t in range(len(rewards)):\n"

PROBLEMS = (
    Problem(
        replace(_MERGE, cases=_merge_cases),
        twists=(
            Twist(
                "Never stop adapting. If group b's share of the rows is below $floor, merge the "
                "means and variances as if its share were $floor, and group a had the rest. The "
                "count is still `count_a + count_b`.",
                {_GAP: "    share_b = max(share_b, $floor)\n    share_a = 1 - share_b\n" + _GAP},
                {"floor": (0.1, 0.9)},
            ),
            Twist(
                "Resist outliers. Unless `count_a` is 0, merge as if each entry of `mean_b` had "
                "been clamped to within `$limit * sqrt(var_a)` of `mean_a`. This applies to the "
                "merged mean and variance alike, and `var_b` stays as it is.",
                {
                    _GAP: _GAP + "    if count_a > 0:\n"
                    "        gap = gap.clamp(-$limit * var_a.sqrt(), $limit * var_a.sqrt())\n"
                },
                {"limit": (0.5, 2.0)},
            ),
            Twist(
                "Forget when the data moves. In each entry where `(mean_b - mean_a)**2` is above "
                "`var_a + var_b`, merge the means and variances as if group a had "
                "`$keep * count_a` rows. The count is still the one number `count_a + count_b`.",
                {
                    _GAP: _GAP + "    kept = share_a * torch.ones_like(gap)\n"
                    "    kept = torch.where(gap * gap > var_a + var_b, $keep * kept, kept)\n"
                    "    share_a, share_b = kept / (kept + share_b), share_b / (kept + share_b)\n"
                },
                {"keep": (0.05, 0.9)},
            ),
        ),
        mistakes={
            "gap_term_missing": {" + share_a * share_b * gap**2": ""},
            "gap_term_misweighted": {"share_a * share_b * gap**2": "share_b * gap**2"},
            "gap_not_squared": {"gap**2": "gap"},
            "counts_ignored": {"count_a / count, count_b / count": "0.5, 0.5"},
            "sum_of_squares_returned": {"return mean, var,": "return mean, var * count,"},
            "sample_variance": {"return mean, var,": "return mean, var * count / (count - 1),"},
        },
    ),
    Problem(
        replace(
            _FILTER,
            name="filter_rewards",
            solution=filter_rewards,
            cases=_filter_cases,
            outputs=("sums", "spread"),
            prompt="`rewards` and the boolean `done` are `[T]`, or `[T, B]` for B environments. "
            "Each environment's sum starts at 0. At step t it is multiplied by `gamma`, gains "
            "`rewards[t]`, and is recorded. Then, if `done[t]`, it is reset to 0. Return "
            "`(sums, spread)`: the records, shaped like `rewards`, and one number, the population "
            "standard deviation of them all.",
            mistakes=(
                *_FILTER.mistakes,
                Mistake(
                    "new_reward_discounted",
                    "The discount is applied to the new reward as well as to the old sum.",
                    "the scale is too small, most of all with a low discount.",
                    (),
                    hint="What should the very first sum be?",
                ),
                find("scale_bonus").mistake("sample_std_of_the_sums"),
            ),
        ),
        repair=True,
        twists=(
            Twist(
                "Once it has gained the reward, the sum is clamped to ±$limit. The clamped sum is "
                "the one that is recorded and carried on.",
                {"rewards[t]\n": "rewards[t]\n        running = running.clamp(-$limit, $limit)\n"},
                {"limit": (1.5, 3.5)},
            ),
            Twist(
                "On a step whose reward has the opposite sign to the sum carried in (their product "
                "is below 0), that sum is multiplied by `$kappa * gamma` in place of `gamma`.",
                {
                    "        running = gamma *": "        turned = running * rewards[t] < 0\n"
                    "        running = torch.where(turned, $kappa * running, running)\n"
                    "        running = gamma *"
                },
                {"kappa": (0.1, 0.9)},
            ),
            Twist(
                "Large sums fade faster. A sum R that is carried into a step is multiplied by "
                "`gamma / (1 + $drag * abs(R))` in place of `gamma`.",
                {
                    "        running = gamma *": "        running = running / "
                    "(1 + $drag * running.abs())\n        running = gamma *"
                },
                {"drag": (0.1, 1.0)},
            ),
        ),
        mistakes={
            "carried_across_episodes": {_RESET: ""},
            "reset_a_step_early": {_RESET: "", _LOOP: _LOOP + _RESET},
            "reset_before_recording": {_RECORD + _RESET: _RESET + _RECORD},
            "new_reward_discounted": {
                "gamma * running + rewards[t]": "gamma * (running + rewards[t])"
            },
            "sample_std_of_the_sums": {"std(correction=0)": "std()"},
        },
    ),
)

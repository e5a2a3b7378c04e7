"""Graded problems on rolling a model forward, and on scoring what it predicts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, Mistake, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist

_DREAM = find("dream")


def ledge_dream(start: Tensor, goal: Tensor, horizon: int) -> tuple[Tensor, Tensor, Tensor]:
    state, states, rewards, ends = start, [], [], []
    for _ in range(horizon):
        action = torch.tanh(goal - state)
        reached = state + action / 2
        states.append(reached)
        rewards.append(reached - action**2)
        ends.append(torch.sigmoid(reached - 1))
        state = reached
    return torch.stack(states), torch.stack(rewards), torch.stack(ends)


def _dream_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield Case({"start": floats([0]), "goal": floats(1), "horizon": 3})
    for size, horizon in ((2, 1), (3, 2), (4, 6)):
        start = floats(rng.normal(size=size).round(1))
        yield Case({"start": start, "goal": floats(1.5), "horizon": horizon})


_MIX = "        future = (1 - lam) * next_values[t] + lam * later\n"
_REMIX = "        future = (1 - mix) * next_values[t] + mix * later\n"
_LOOP = "    for _ in range(horizon):\n"
_NEXT = "        state = reached\n"

PROBLEMS = (
    Problem(
        replace(
            find("dream_returns"),
            prompt="Return the λ-return `G` of every step of a dream. `rewards`, `next_values` "
            "and `ends` are `[H, ...]`, and so is `G`. `ends[t]` is the *chance* that step t ends "
            "the episode. `G[t]` is `rewards[t]`, plus a future that is discounted by `gamma` and "
            "by the chance of going on. That future mixes `next_values[t]`, with weight "
            "`1 - lam`, and the next return `G[t + 1]`, with weight `lam`. For the last row, "
            "`next_values[-1]` stands in for the next return. Nothing is detached.",
        ),
        twists=(
            Twist(
                "The model is trusted less as the dream goes on. Row t, counted from 0, uses "
                "`lam * $trust**t` in place of `lam`, in both of the weights.",
                {_MIX: "        mix = lam * $trust**t\n" + _REMIX},
                {"trust": (0.1, 0.9)},
            ),
            Twist(
                "The model is trusted less near the edge. Row t uses "
                "`lam * (1 - $doubt * ends[t])` in place of `lam`, in both of the weights.",
                {_MIX: "        mix = lam * (1 - $doubt * ends[t])\n" + _REMIX},
                {"doubt": (0.2, 1.0)},
            ),
            Twist(
                "A dream may not stray far from the critic. In row t's mixture, the next return g "
                "is replaced by `v + $limit * tanh((g - v) / $limit)`, with `v = next_values[t]`.",
                {
                    _MIX: "        gap = $limit * torch.tanh((later - next_values[t]) / $limit)\n"
                    "        later = next_values[t] + gap\n" + _MIX
                },
                {"limit": (0.5, 2.0)},
            ),
        ),
        mistakes={
            "ends_detached": {"(1 - ends[t])": "(1 - ends[t].detach())"},
            "ends_rounded": {"(1 - ends[t])": "(ends[t] <= 0.5)"},
            "ends_ignored": {" * (1 - ends[t])": ""},
            "chance_of_going_on": {"(1 - ends[t])": "ends[t]"},
            "last_reward_lost": {"= rewards[t] +": "= (1 - ends[t]) * rewards[t] +"},
            "nothing_past_the_horizon": {"[], next_values[-1]": "[], 0 * next_values[-1]"},
            "critic_detached": {
                "    returns, later =": "    next_values = next_values.detach()\n"
                "    returns, later ="
            },
        },
    ),
    Problem(
        replace(
            _DREAM,
            name="ledge_dream",
            solution=ledge_dream,
            cases=_dream_cases,
            call=None,
            setting="",
            prompt="Dream `horizon` steps along a ledge, from each of the positions `start`, "
            "`[B]`. In a state s, the policy's action is `a = tanh(goal - s)`. The model then "
            "reaches `s' = s + a / 2`, pays `s' - a**2`, and ends the episode with the chance "
            "`sigmoid(s' - 1)`. The dream goes on from s', whatever that chance. Return the "
            "states reached, the rewards and the chances, each `[horizon, B]`, with gradients "
            "that follow every route through the dream.",
            mistakes=(
                *_DREAM.mistakes,
                Mistake(
                    "risk_of_the_state_left",
                    "The chance of ending is that of the state which the step left.",
                    "a step toward the edge looks safe, and a step back from it looks risky.",
                    (),
                    hint="Should the first chance depend on the first action?",
                ),
            ),
        ),
        repair=True,
        twists=(
            Twist(
                "The walker slides. Its move, `s' - s`, is `a / 2` plus $slide times its move of "
                "the step before. The move before the first step is 0.",
                {
                    _LOOP: "    move = torch.zeros_like(start)\n" + _LOOP,
                    "        reached = state + action / 2\n": "        move = $slide * move + "
                    "action / 2\n        reached = state + move\n",
                },
                {"slide": (0.1, 0.9)},
            ),
            Twist(
                "The policy brakes. Its action is `tanh(goal - s - $brake * p)`, where p is its "
                "action of the step before, and is 0 at the first step.",
                {
                    _LOOP: "    action = torch.zeros_like(start)\n" + _LOOP,
                    "goal - state": "goal - state - $brake * action",
                },
                {"brake": (0.2, 1.2)},
            ),
            Twist(
                "Risk pulls the dream home. After a step whose chance of ending is e, the dream "
                "goes on from `s' + $pull * e * (start - s')`. That step's three results are still "
                "those of s'.",
                {
                    _NEXT: "        reached = reached + $pull * ends[-1] * (start - reached)\n"
                    + _NEXT
                },
                {"pull": (0.1, 1.0)},
            ),
        ),
        mistakes={
            "states_before_the_step": {"states.append(reached)": "states.append(state)"},
            "action_never_updated": {"goal - state": "goal - start"},
            "cut_between_steps": {_NEXT: "        state = reached.detach()\n"},
            "policy_input_detached": {"goal - state": "goal - state.detach()"},
            "risk_of_the_state_left": {"sigmoid(reached": "sigmoid(state"},
        },
    ),
)

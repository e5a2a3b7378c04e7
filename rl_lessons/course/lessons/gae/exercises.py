"""Exercises on λ-returns and GAE."""

from typing import Any

import torch
from torch import Tensor

from rl_lessons.checking.records import Answer, Exercise, Mistake
from rl_lessons.course.kit.rollouts import ROLLOUT, boundary_mistakes, last_row, rollout_cases


def lambda_returns(
    rewards: Tensor,
    next_values: Tensor,
    *,
    terminated: Tensor,
    truncated: Tensor,
    gamma: float,
    lam: float,
) -> Tensor:
    returns = []
    later = next_values[-1]  # past the last row, the critic is all we have
    for t in reversed(range(len(rewards))):
        later = torch.where(truncated[t], next_values[t], later)
        future = (1 - lam) * next_values[t] + lam * later
        later = rewards[t] + gamma * torch.where(terminated[t], 0.0, future)
        returns.append(later)
    return torch.stack(returns[::-1])


def gae(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    *,
    terminated: Tensor,
    truncated: Tensor,
    gamma: float,
    lam: float,
) -> Tensor:
    delta = rewards + gamma * torch.where(terminated, 0.0, next_values) - values
    advantages = []
    later = torch.zeros_like(delta[0])
    for t in reversed(range(len(rewards))):
        later = torch.where(terminated[t] | truncated[t], 0.0, later)
        later = delta[t] + gamma * lam * later
        advantages.append(later)
    return torch.stack(advantages[::-1])


def _lost_tail_weight(*, at_time_limits: bool, at_last_row: bool) -> Answer:
    def wrong(rewards: Tensor, next_values: Tensor, **rest: Any) -> Tensor:
        last = last_row(rest["truncated"])
        lost = torch.where(rest["truncated"], at_time_limits, last & at_last_row)
        shrunk = torch.where(lost, (1 - rest["lam"]) * next_values, next_values)
        return lambda_returns(rewards, shrunk, **rest)

    return wrong


def _td_errors(*series: Tensor, **rest: Any) -> Tensor:
    return gae(*series, **{**rest, "lam": 0.0})


def _trace_without(*ignored: str) -> Answer:
    """The right TD errors, summed as if the arguments named in `ignored` did not exist."""

    def wrong(*series: Tensor, **rest: Any) -> Tensor:
        delta, never = _td_errors(*series, **rest), rest["truncated"] & False
        neutral = {"gamma": 1.0, "terminated": never, "truncated": never}
        return gae(delta, 0 * delta, 0 * delta, **rest | {name: neutral[name] for name in ignored})

    return wrong


EXERCISES = (
    Exercise(
        name="lambda_returns",
        prompt=f"Return the λ-return of every step, shaped like `rewards`. {ROLLOUT} Stay in "
        "torch: Dreamer differentiates through this function, so the gradient is checked too.",
        solution=lambda_returns,
        cases=lambda rng: rollout_cases(rng, "values"),
        differentiable=("rewards", "next_values"),
        needs_gradient=True,
        hints=(
            "Loop from the last row to the first, carrying the return of the row after.",
            "After a time limit, and after the last row, there is no next return to carry. "
            "What is the best stand-in that you have?",
            "`torch.where(flag[t], a, b)` chooses for each environment, where `if` cannot.",
        ),
        mistakes=(
            *boundary_mistakes(lambda_returns),
            Mistake(
                "lost_tail_weight",
                "Where the data stops, the value gets only the weight 1 - lam, and the other lam "
                "goes to nothing. The weights must sum to 1.",
                "values are too low near cut-offs, and more so as lam grows.",
                (
                    _lost_tail_weight(at_time_limits=True, at_last_row=True),
                    _lost_tail_weight(at_time_limits=False, at_last_row=True),
                    _lost_tail_weight(at_time_limits=True, at_last_row=False),
                ),
                hint="On the last row, add up the weights of everything that you mix.",
            ),
            Mistake(
                "lambda_swapped",
                "`lam` and `1 - lam` have changed places. At lam = 0 the result should be the "
                "one-step target.",
                "lam = 0.95 learns as slowly as one-step TD.",
                (lambda *a, lam, **rest: lambda_returns(*a, lam=1 - lam, **rest),),
                hint="Work out by hand what lam = 0 should give.",
            ),
            Mistake(
                "values_off_by_one",
                "Row t bootstraps from `next_values[t + 1]`, but that array is already shifted.",
                "the critic learns a blurred copy of the values, one step early.",
                (lambda r, v, **rest: lambda_returns(r, torch.cat([v[1:], v[-1:]]), **rest),),
                hint="Which state does `next_values[t]` belong to already?",
            ),
        ),
    ),
    Exercise(
        name="gae",
        prompt=f"Return the advantage of every step, shaped like `rewards`. {ROLLOUT}",
        solution=gae,
        cases=rollout_cases,
        differentiable=("rewards", "values", "next_values"),
        hints=(
            "The TD errors need no loop. Only one of the two flags appears in them.",
            "Then loop backward. Both flags stop the sum from reaching into the next row.",
        ),
        mistakes=(
            *boundary_mistakes(gae),
            Mistake(
                "reset_observation_value",
                "Row t bootstraps from `values[t + 1]`. After a time limit that is the next "
                "episode's first state, not the state that was reached.",
                "states near a time limit take on the value of the start.",
                (lambda r, v, nv, **rest: gae(r, v, torch.cat([v[1:], nv[-1:]]), **rest),),
                hint="When is the next row's state not the one that this step reached?",
            ),
            Mistake(
                "trace_never_stops",
                "The TD errors are right, but their sum runs on through both kinds of end.",
                "an episode's last actions get credit for the next episode's luck.",
                (_trace_without("terminated", "truncated"),),
                hint="The flags have two jobs. One is in the TD error. What is the other?",
            ),
            Mistake(
                "trace_crosses_termination",
                "The TD errors are right, but their sum runs on past a termination.",
                "an episode's last actions get credit for the next episode's luck.",
                (_trace_without("terminated"),),
                hint="Which kinds of end make the next row a different episode?",
            ),
            Mistake(
                "trace_without_gamma",
                "Later TD errors decay by lam, where they should decay by gamma * lam.",
                "it acts like a larger lam, which hardly shows at gamma = 0.99.",
                (_trace_without("gamma"),),
                hint="A surprise one step later is one step further in the future.",
            ),
            Mistake(
                "trace_without_lambda",
                "`lam` has no effect: this is the plain return minus the value.",
                "advantages are noisy, and tuning lam changes nothing.",
                (lambda *a, lam, **rest: gae(*a, lam=1.0, **rest),),
                hint="Call it twice, with different values of lam.",
            ),
            Mistake(
                "td_errors_only",
                "These are the TD errors. None of the later ones is added.",
                "credit travels back one step an update, whatever lam is.",
                (_td_errors,),
                hint="Should a surprise on the second row change the first row's result?",
            ),
            Mistake(
                "returns_not_advantages",
                "This is the λ-return. The advantage is what is left once `values` is subtracted.",
                "every action looks good, so the policy learns slowly and noisily.",
                (lambda r, v, nv, **rest: gae(r, v, nv, **rest) + v,),
                hint="What should the result be when the critic is exactly right?",
            ),
        ),
    ),
)

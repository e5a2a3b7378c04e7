"""Exercises on returns and advantages."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..records import Answer, Case, Exercise, Mistake, floats


def episode_return(rewards: Tensor, gamma: float) -> Tensor:
    discounts = gamma ** torch.arange(len(rewards))
    return (discounts * rewards).sum()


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


def _episode_cases(rng: np.random.Generator) -> Iterator[Case]:
    for length, gamma in itertools.product((1, 2, 3), (0.5, 1.0, 0.0)):
        yield Case({"rewards": floats([4, 8, 32][:length]), "gamma": gamma})
    for length in (7, 40):
        yield Case({"rewards": floats(rng.normal(size=length)), "gamma": 0.9})


def _gae_cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(rewards: Any, values: Any, after: Any, ends: Any, gamma: float, lam: float) -> Case:
        # ends: 0 goes on, 1 terminated, 2 truncated, 3 both. Within an episode values chain up.
        ends, values = torch.tensor(np.asarray(ends)), floats(values)
        next_values = floats(after)
        next_values[:-1] = torch.where(ends[:-1] == 0, values[1:], next_values[:-1])
        series = {"rewards": floats(rewards), "values": values, "next_values": next_values}
        flags = {"terminated": ends % 2 == 1, "truncated": ends >= 2}
        return Case({**series, **flags, "gamma": gamma, "lam": lam})

    for length in (1, 2):
        for ends in sorted(itertools.product(range(4), repeat=length), key=sum):
            yield case([1, 2][:length], [2, 4][:length], [8, 16][:length], ends, 0.5, 0.25)
    for ends in ((0, 0, 0), (0, 1, 0), (0, 2, 0), (1, 0, 2), (2, 2, 1)):
        yield case([1, 2, 3], [2, 4, 8], [8, 16, 32], ends, 0.5, 0.25)
    for gamma, lam in ((0.9, 0.8), (1.0, 1.0), (0.9, 0.0), (0.0, 0.5), (0.99, 0.95)):
        for shape in ((6, 1), (2, 3), (9, 4)):
            flags = rng.choice(4, size=shape, p=[0.7, 0.12, 0.12, 0.06])
            rewards, values, after = rng.normal(size=(3, *shape)).round(1)
            yield case(rewards, values, after, flags, gamma, lam)


def _lambda_cases(rng: np.random.Generator) -> Iterator[Case]:
    for case in _gae_cases(rng):
        yield Case({name: x for name, x in case.inputs.items() if name != "values"})


def _with_flags(right: Answer, change: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]) -> Answer:
    def wrong(*series: Tensor, terminated: Tensor, truncated: Tensor, **rest: float) -> Tensor:
        terminated, truncated = change(terminated, truncated)
        return right(*series, terminated=terminated, truncated=truncated, **rest)

    return wrong


def _last_row(flags: Tensor) -> Tensor:
    return torch.cat([torch.zeros_like(flags[1:]), torch.ones_like(flags[:1])])


def _a_row_early(flags: Tensor) -> Tensor:
    return torch.cat([flags[1:], torch.zeros_like(flags[:1])])


def _boundary_mistakes(right: Answer) -> tuple[Mistake, ...]:
    return (
        Mistake(
            "time_limit_as_terminal",
            "A truncated step gets no bootstrap. The clock ran out, but the state it reached is "
            "still worth `next_values[t]`.",
            "values settle too low, and most of all in states that are often cut off.",
            (_with_flags(right, lambda end, cut: (end | cut, cut)),),
        ),
        Mistake(
            "trace_crosses_time_limit",
            "After a truncated step the next row is another episode, and yours keeps adding it in.",
            "actions before a time limit get credit for the luck of the next episode.",
            (_with_flags(right, lambda end, cut: (end, cut & False)),),
        ),
        Mistake(
            "bootstrap_after_termination",
            "A terminated step still adds `next_values[t]`, but nothing follows a termination.",
            "ending an episode seems to cost nothing, and values drift upward.",
            (
                _with_flags(right, lambda end, cut: (end & False, end | cut)),
                _with_flags(right, lambda end, cut: (end & False, cut)),
            ),
        ),
        Mistake(
            "truncation_overrides_termination",
            "When both flags are set, yours bootstraps. The task is over, whatever the clock says.",
            "only episodes that end on their very last allowed step are scored wrongly.",
            (_with_flags(right, lambda end, cut: (end & ~cut, cut)),),
        ),
        Mistake(
            "episode_ends_ignored",
            "Neither flag has any effect: the rollout is treated as one long episode.",
            "the agent cannot tell that falling over is bad.",
            (_with_flags(right, lambda end, cut: (end & False, cut & False)),),
        ),
        Mistake(
            "last_row_as_terminal",
            "The last row gets no bootstrap. The rollout stops there; the episode does not.",
            "values are too low, and more so with short rollouts.",
            (_with_flags(right, lambda end, cut: (end | _last_row(end), cut)),),
        ),
        Mistake(
            "flags_off_by_one",
            "Row t uses the flags of row t + 1. Here a flag sits on an episode's last step.",
            "an episode's last reward is credited to nothing before it.",
            (_with_flags(right, lambda end, cut: (_a_row_early(end), _a_row_early(cut))),),
        ),
        Mistake(
            "scan_runs_forward",
            "The loop runs from the first row to the last, so each step collects its past.",
            "actions are credited with rewards that came before them.",
            (
                lambda *series, terminated, truncated, **rest: right(
                    *(x.flip(0) for x in series),
                    terminated=terminated.flip(0),
                    truncated=truncated.flip(0),
                    **rest,
                ).flip(0),
            ),
        ),
    )


def _lost_tail_weight(*, at_time_limits: bool, at_last_row: bool) -> Answer:
    def wrong(rewards: Tensor, next_values: Tensor, **rest: Any) -> Tensor:
        last = _last_row(rest["truncated"])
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


_ROLLOUT = (
    "All tensors are `[T]`, or `[T, B]` for B environments side by side, each with its own "
    "boolean flags. `next_values[t]` is the "
    "value of the state that step `t` really reached, before any reset."
)

EXERCISES = (
    Exercise(
        name="episode_return",
        prompt=r"Return $r_0 + \gamma r_1 + \gamma^2 r_2 + \dots$ for the rewards of one episode, "
        "given as a tensor `[T]`.",
        solution=episode_return,
        cases=_episode_cases,
        hints=(
            "The first reward counts in full.",
            "`torch.arange(len(rewards))` gives the exponents. A plain loop is fine too.",
        ),
        mistakes=(
            Mistake(
                "first_reward_discounted",
                "The exponents start at 1, but the first reward has not had to wait.",
                "every value is too small by a factor of gamma, which is easy to miss at 0.99.",
                (lambda rewards, gamma: gamma * episode_return(rewards, gamma),),
            ),
            Mistake(
                "discount_runs_backward",
                "The last reward counts in full and the first is discounted most.",
                "the agent prefers late rewards to early ones.",
                (lambda rewards, gamma: episode_return(rewards.flip(0), gamma),),
            ),
            Mistake(
                "no_discount",
                "`gamma` has no effect.",
                "nothing makes the agent hurry.",
                (lambda rewards, gamma: rewards.sum(),),
            ),
        ),
    ),
    Exercise(
        name="lambda_returns",
        prompt=f"Return the λ-return of every step, shaped like `rewards`. {_ROLLOUT} Stay in "
        "torch: Dreamer differentiates through this function, so the gradient is checked too.",
        solution=lambda_returns,
        cases=_lambda_cases,
        differentiable=("rewards", "next_values"),
        needs_gradient=True,
        hints=(
            "Loop from the last row to the first, carrying the return of the row after.",
            "After a time limit, and after the last row, there is no next return to carry. "
            "What is the best stand-in that you have?",
            "`torch.where(flag[t], a, b)` chooses for each environment, where `if` cannot.",
        ),
        mistakes=(
            *_boundary_mistakes(lambda_returns),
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
            ),
            Mistake(
                "lambda_swapped",
                "`lam` and `1 - lam` have changed places. At lam = 0 the result should be the "
                "one-step target.",
                "lam = 0.95 learns as slowly as one-step TD.",
                (lambda *a, lam, **rest: lambda_returns(*a, lam=1 - lam, **rest),),
            ),
            Mistake(
                "values_off_by_one",
                "Row t bootstraps from `next_values[t + 1]`, but that array is already shifted.",
                "the critic learns a blurred copy of the values, one step early.",
                (lambda r, v, **rest: lambda_returns(r, torch.cat([v[1:], v[-1:]]), **rest),),
            ),
        ),
    ),
    Exercise(
        name="gae",
        prompt=f"Return the advantage of every step, shaped like `rewards`. {_ROLLOUT}",
        solution=gae,
        cases=_gae_cases,
        differentiable=("rewards", "values", "next_values"),
        hints=(
            "The TD errors need no loop. Only one of the two flags appears in them.",
            "Then loop backward. Both flags stop the sum from reaching into the next row.",
        ),
        mistakes=(
            *_boundary_mistakes(gae),
            Mistake(
                "reset_observation_value",
                "Row t bootstraps from `values[t + 1]`. After a time limit that is the next "
                "episode's first state, not the state that was reached.",
                "states near a time limit take on the value of the start.",
                (lambda r, v, nv, **rest: gae(r, v, torch.cat([v[1:], nv[-1:]]), **rest),),
            ),
            Mistake(
                "trace_never_stops",
                "The TD errors are right, but their sum runs on through both kinds of end.",
                "an episode's last actions get credit for the next episode's luck.",
                (_trace_without("terminated", "truncated"),),
            ),
            Mistake(
                "trace_crosses_termination",
                "The TD errors are right, but their sum runs on past a termination.",
                "an episode's last actions get credit for the next episode's luck.",
                (_trace_without("terminated"),),
            ),
            Mistake(
                "trace_without_gamma",
                "Later TD errors decay by lam, where they should decay by gamma * lam.",
                "it acts like a larger lam, which hardly shows at gamma = 0.99.",
                (_trace_without("gamma"),),
            ),
            Mistake(
                "trace_without_lambda",
                "`lam` has no effect: this is the plain return minus the value.",
                "advantages are noisy, and tuning lam changes nothing.",
                (lambda *a, lam, **rest: gae(*a, lam=1.0, **rest),),
            ),
            Mistake(
                "td_errors_only",
                "These are the TD errors. None of the later ones is added.",
                "credit travels back one step an update, whatever lam is.",
                (_td_errors,),
            ),
            Mistake(
                "returns_not_advantages",
                "This is the λ-return. The advantage is what is left once `values` is subtracted.",
                "every action looks good, so the policy learns slowly and noisily.",
                (lambda r, v, nv, **rest: gae(r, v, nv, **rest) + v,),
            ),
        ),
    ),
)

"""Exercises on rolling a model forward, and on scoring what it predicts."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, floats

Triple: TypeAlias = tuple[Tensor, Tensor, Tensor]
Model: TypeAlias = Callable[[Tensor, Tensor], Triple]
Policy: TypeAlias = Callable[[Tensor], Tensor]


def dream(model: Model, policy: Policy, start: Tensor, horizon: int) -> Triple:
    state, states, rewards, ends = start, [], [], []
    for _ in range(horizon):
        state, reward, end = model(state, policy(state))
        states.append(state)
        rewards.append(reward)
        ends.append(end)
    return torch.stack(states), torch.stack(rewards), torch.stack(ends)


def dream_returns(
    rewards: Tensor, next_values: Tensor, ends: Tensor, gamma: float, lam: float
) -> Tensor:
    returns, later = [], next_values[-1]  # past the horizon, the critic is all we have
    for t in reversed(range(len(rewards))):
        future = (1 - lam) * next_values[t] + lam * later
        later = rewards[t] + gamma * (1 - ends[t]) * future
        returns.append(later)
    return torch.stack(returns[::-1])


def _call_dream(answer: Answer, start: Tensor, goal: Tensor, horizon: int) -> Any:
    def model(state: Tensor, action: Tensor) -> Triple:
        reached = state + action / 2
        return reached, 10 * reached - action, reached.sigmoid()

    return answer(model, lambda state: goal - state, start, horizon)


def _dream_cases(rng: np.random.Generator) -> Iterator[Case]:
    for horizon in (1, 2, 3):
        yield Case({"start": floats([0]), "goal": floats(4), "horizon": horizon})
    for size, horizon in ((3, 2), (2, 5)):
        start = floats(rng.normal(size=size).round(1))
        yield Case({"start": start, "goal": floats(1), "horizon": horizon})


def _returns_cases(rng: np.random.Generator) -> Iterator[Case]:
    by_hand = {"rewards": floats([1, 1]), "next_values": floats([4, 8]), "ends": floats([0.5, 0])}
    yield from (Case({**by_hand, "gamma": 0.5, "lam": lam}) for lam in (1.0, 0.0))
    for shape, lam in (((1,), 0.5), ((3,), 1.0), ((4,), 0.8), ((3, 2), 0.3), ((5, 3), 0.95)):
        rewards, values = (floats(x) for x in (3 * rng.normal(size=(2, *shape))).round(1))
        ends = floats(rng.choice([0.1, 0.2, 0.4, 0.7, 0.9], size=shape))
        inputs = {"rewards": rewards, "next_values": values, "ends": ends}
        yield Case({**inputs, "gamma": 0.9, "lam": lam})


def _states_before(model: Model, policy: Policy, start: Tensor, horizon: int) -> Triple:
    states, rewards, ends = dream(model, policy, start, horizon)
    return torch.cat([start[None], states[:-1]]), rewards, ends


def _start_included(model: Model, policy: Policy, start: Tensor, horizon: int) -> Triple:
    states, rewards, ends = dream(model, policy, start, horizon)
    return torch.cat([start[None], states]), rewards, ends


def _cut_between_steps(model: Model, policy: Policy, start: Tensor, horizon: int) -> Triple:
    return dream(lambda s, a: model(s.detach(), a), lambda s: policy(s.detach()), start, horizon)


def _cut_after_the_first(model: Model, policy: Policy, start: Tensor, horizon: int) -> Triple:
    def cut(state: Tensor) -> Tensor:
        return state if state is start else state.detach()

    return dream(lambda s, a: model(cut(s), a), lambda s: policy(cut(s)), start, horizon)


def _with_ends(change: Callable[[Tensor], Tensor]) -> Answer:
    return lambda rewards, next_values, ends, gamma, lam: dream_returns(
        rewards, next_values, change(ends), gamma, lam
    )


def _started_at_zero(
    rewards: Tensor, next_values: Tensor, ends: Tensor, gamma: float, lam: float
) -> Tensor:
    values = torch.cat([next_values[:-1], (1 - lam) * next_values[-1:]])
    return dream_returns(rewards, values, ends, gamma, lam)


EXERCISES = (
    Exercise(
        name="dream",
        prompt="`policy(state)` gives an action, and `model(state, action)` gives the next state, "
        "the reward and the chance of ending. Take `horizon` steps from `start`. Return the states "
        "*reached*, the rewards and the chances, each stacked as `[horizon, ...]`, with their "
        "gradients intact.",
        solution=dream,
        cases=_dream_cases,
        call=_call_dream,
        outputs=("states", "rewards", "ends"),
        setting="The action is goal - state, and a step reaches s = state + action / 2.\n"
        "It pays 10 * s - action, and ends with chance sigmoid(s).",
        differentiable=("start", "goal"),
        needs_gradient=True,
        hints=(
            "Each predicted state goes into both the policy and the model at the next step.",
            "Collect three lists, and `torch.stack` each. Never stop early, whatever the chance.",
        ),
        mistakes=(
            Mistake(
                "states_before_the_step",
                "Row t holds the state that step t left, and not the one that it reached.",
                "the critic is asked about the wrong states, so the dream undercounts every move.",
                (_states_before,),
                hint="Which state is in the first row, and which should the critic be asked about?",
            ),
            Mistake(
                "start_included",
                "The states begin with `start`, and so have one row more than the rewards.",
                "a shape error, or values that are a row out once somebody drops the last state.",
                (_start_included,),
                hint="Count the rows of each result.",
                kind="convention",
            ),
            Mistake(
                "action_never_updated",
                "The action is chosen once, at the start, and repeated.",
                "long dreams overshoot, and the agent learns to make timid moves.",
                (lambda model, policy, start, h: dream(model, lambda _: policy(start), start, h),),
                hint="Which state does the policy see at the second step?",
            ),
            Mistake(
                "cut_between_steps",
                "The state is detached between steps, so an action gets no credit for later ones.",
                "the agent is short-sighted, however long the horizon.",
                (_cut_between_steps, _cut_after_the_first),
                hint="Is there a path from the last reward back to the first action?",
            ),
            Mistake(
                "policy_input_detached",
                "The policy sees a detached state, so the gradient ignores that later actions "
                "react to earlier ones. Dreamer's own code does this.",
                "it often still learns, but the gradient fails a finite-difference check.",
                (lambda model, policy, *rest: dream(model, lambda s: policy(s.detach()), *rest),),
                hint="A state reaches the next by two routes. Are both of them open?",
                kind="convention",
            ),
        ),
    ),
    Exercise(
        name="dream_returns",
        prompt="Return the λ-return of every step of a dream. `rewards`, `next_values` and `ends` "
        "are `[H, ...]`, and `ends[t]` is the *chance* that step t ends the episode. A step that "
        "ends it still pays. The result must be differentiable in all three.",
        solution=dream_returns,
        cases=_returns_cases,
        differentiable=("rewards", "next_values", "ends"),
        needs_gradient=True,
        hints=(
            "Go backwards. Past the last row, `next_values[-1]` stands in for the return.",
            "`torch.where` needs a flag. Here you have to multiply.",
        ),
        mistakes=(
            Mistake(
                "ends_detached",
                "The chance of ending counts as a constant, so no action is blamed for raising it.",
                "the model and the critic both see the danger, and the actor walks into it.",
                (_with_ends(lambda ends: ends.detach()),),
                hint="What should the return do if `ends[0]` grows a little?",
            ),
            Mistake(
                "ends_rounded",
                "The chance is turned into a flag. A small risk counts as none, and a flag has no "
                "gradient.",
                "the actor takes any risk for a little more reward.",
                (_with_ends(lambda p: (p > 0.5).to(p)), _with_ends(lambda p: (p >= 0.5).to(p))),
                hint="How much of the future is left after a step with a chance of 0.4?",
            ),
            Mistake(
                "ends_ignored",
                "The dream goes on collecting rewards after the episode has ended.",
                "the critic promises far more than any real episode pays.",
                (_with_ends(torch.zeros_like),),
                hint="Does your result change with `ends`?",
            ),
            Mistake(
                "chance_of_going_on",
                "`ends` is used as the chance of going on. Dreamer's model predicts that one.",
                "safe steps have no future, and the actor seeks out the end.",
                (_with_ends(lambda ends: 1 - ends),),
                hint="What is left of the future when `ends` is 0?",
                kind="convention",
            ),
            Mistake(
                "last_reward_lost",
                "The chance of going on multiplies the step's own reward too.",
                "a reward that comes with the end, such as a goal's, is never seen.",
                (lambda r, v, ends, *rest: dream_returns(r * (1 - ends), v, ends, *rest),),
                hint="What is the return of a step that is sure to end the episode?",
            ),
            Mistake(
                "nothing_past_the_horizon",
                "The recursion starts from a return of 0, so the last step keeps only 1 - λ of "
                "the critic's value.",
                "with λ near 1, the agent acts as if the world ended with the dream.",
                (_started_at_zero,),
                hint="What is the return of a dream of one step? Should it depend on λ?",
            ),
            Mistake(
                "critic_detached",
                "The critic's values count as constants, as they would in a TD target.",
                "the actor cares for nothing beyond the horizon.",
                (lambda rewards, values, *rest: dream_returns(rewards, values.detach(), *rest),),
                hint="This return is the actor's objective. How does it learn where to end up?",
            ),
        ),
    ),
)

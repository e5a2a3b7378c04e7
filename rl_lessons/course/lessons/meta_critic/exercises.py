"""Exercises on TD3's target, and on the loss that trains a second loss for its actor."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from rl_lessons.blocks.hotplug import apply_gradients
from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, floats

Params: TypeAlias = dict[str, Tensor]
Critic: TypeAlias = Callable[[Tensor], Tensor]


def td3_next_value(q1: Critic, q2: Critic, action: Tensor, noise: Tensor, limit: float) -> Tensor:
    nearby = (action + noise.clamp(-limit, limit)).clamp(-1, 1)
    return torch.minimum(q1(nearby), q2(nearby))


def meta_loss(
    weights: Params, own: Tensor, auxiliary: Tensor, judge: Callable[[Params], Tensor], lr: float
) -> Tensor:
    tensors = list(weights.values())
    usual = torch.autograd.grad(own, tensors, retain_graph=True)
    extra = torch.autograd.grad(auxiliary, tensors, create_graph=True, allow_unused=True)
    old = apply_gradients(weights, usual, lr)
    new = apply_gradients(old, extra, lr)
    return torch.tanh(judge(new) - judge(old))


def _call_next_value(answer: Answer, action: Tensor, noise: Tensor, limit: float) -> Any:
    return answer(lambda a: 10 * a, lambda a: 2 - 10 * a, action, noise, limit)


def _next_value_cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(action: list[float], noise: list[float], edge: str = "", limit: float = 0.5) -> Case:
        return Case({"action": floats(action), "noise": floats(noise), "limit": limit}, edge=edge)

    yield case([0.2], [0.1])
    yield case([-0.4], [0.1])
    yield case([0.5, -0.5, 0.1], [-0.2, 0.3, 0.4])
    yield case([0, 0.1], [0.8, -0.9], "noise beyond the limit")
    yield case([0.3, -0.2], [-0.4, 0.6], "noise beyond the limit", limit=0.2)
    yield case([0.9, -0.8], [0.3, -0.4], "an action pushed out of bounds")


def _combining(combine: Callable[[Tensor, Tensor], Tensor]) -> Answer:
    def wrong(q1: Critic, q2: Critic, *rest: Any) -> Tensor:
        return combine(td3_next_value(q1, q1, *rest), td3_next_value(q2, q2, *rest))

    return wrong


def _unbounded(q1: Critic, q2: Critic, action: Tensor, noise: Tensor, limit: float) -> Tensor:
    nearby = action + noise.clamp(-limit, limit)
    return torch.minimum(q1(nearby), q2(nearby))


def _call_meta(answer: Answer, w: Tensor, b: Tensor, push: Tensor, lr: float) -> Any:
    def judge(weights: Params) -> Tensor:
        return (weights["w"] ** 2 + weights["b"] - 2).square().sum() / 2

    weights = {"w": w.requires_grad_(), "b": b.requires_grad_()}
    hidden = w**2  # which both losses use, while only one uses b, as with the layers of an actor
    return answer(weights, (hidden + b - 1).square().sum() / 2, -(push * hidden).sum(), judge, lr)


def _meta_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield Case({"w": floats([1]), "b": floats([0.5]), "push": floats([1]), "lr": 0.1})
    for size, lr in ((1, 0.2), (2, 0.1), (3, 0.05)):
        w, b, push = map(floats, rng.uniform(0.3, 1, size=(3, size)).round(1))
        yield Case({"w": w, "b": b, "push": push, "lr": lr})


def _scoring(score: Callable[..., Tensor], *, second_order: bool = True) -> Answer:
    """meta_loss with `score` for its last line. It gets the judged losses, by name."""

    def wrong(weights: Params, own: Tensor, auxiliary: Tensor, judge: Answer, lr: float) -> Tensor:
        def after(loss: Tensor) -> Tensor:
            grads = torch.autograd.grad(
                loss,
                list(weights.values()),
                retain_graph=True,
                create_graph=second_order,
                allow_unused=True,
            )
            return judge(apply_gradients(weights, grads, lr))

        old, new, alone = after(own), after(own + auxiliary), after(auxiliary)
        return score(before=judge(weights), old=old, new=new, alone=alone)

    return wrong


EXERCISES = (
    Exercise(
        name="td3_next_value",
        prompt="`q1(action)` and `q2(action)` are the two slow critics at the next states, and "
        "`action` is the slow actor's choice there. Clip `noise` to ±`limit`, add it, keep the "
        "action within ±1, and return the value that TD3 bootstraps from, for each state.",
        solution=td3_next_value,
        cases=_next_value_cases,
        call=_call_next_value,
        setting="q1(a) is 10 * a, and q2(a) is 2 - 10 * a.",
        hints=(
            "There are two calls of `clamp`: one before the sum, and one after it.",
            "`torch.minimum(x, y)` compares element by element.",
        ),
        mistakes=(
            Mistake(
                "one_critic",
                "Only one critic is asked, so nothing checks its lucky peaks.",
                "predicted values climb above any return that the agent gets.",
                (_combining(lambda x, y: x), _combining(lambda x, y: y)),
                hint="Does your result depend on both critics?",
            ),
            Mistake(
                "critics_averaged",
                "The mean of the critics keeps half of the error that the actor has sought out.",
                "values are overestimated, though by less than with one critic.",
                (_combining(lambda x, y: (x + y) / 2),),
                hint="If the critics disagree, which does TD3 believe?",
                kind="convention",
            ),
            Mistake(
                "higher_critic",
                "The more hopeful critic is believed.",
                "values run away upwards.",
                (_combining(torch.maximum),),
                hint="These are values, not losses. Which one is the cautious guess?",
            ),
            Mistake(
                "noise_not_clipped",
                "A rare large draw asks about an action far from the actor's.",
                "little changes, unless the noise is large next to its limit.",
                (lambda q1, q2, action, noise, _: td3_next_value(q1, q2, action, noise, np.inf),),
                hint="Where do you use `limit`?",
            ),
            Mistake(
                "action_out_of_bounds",
                "The critics are asked about actions that were never taken, and never can be.",
                "targets go astray where the best action is at a bound.",
                (_unbounded,),
                hint="What is the largest action that you pass to a critic?",
            ),
        ),
    ),
    Exercise(
        name="meta_loss",
        prompt="`own` and `auxiliary` are the losses L and A, computed from the dict `weights`. "
        "They share part of their graph, and A may not use every weight. `judge` maps such a dict "
        "to L on unseen data. Return the meta-loss M for trial steps of size `lr`, differentiable "
        "in whatever else A was computed from.",
        solution=meta_loss,
        cases=_meta_cases,
        call=_call_meta,
        setting="own is sum((w^2 + b - 1)^2) / 2, and auxiliary is -sum(push * w^2).\n"
        "judge is like own, with 2 in the place of 1.",
        differentiable=("push",),
        needs_gradient=True,
        hints=(
            "`rl.apply_gradients(weights, grads, lr)` takes what `torch.autograd.grad` returns.",
            "One gradient needs `retain_graph`, and the other `create_graph` and `allow_unused`.",
        ),
        mistakes=(
            Mistake(
                "first_order",
                "The gradient of A counts as a constant, and it is A's only way into the result.",
                "the meta-gradient is exactly 0, and the learned loss stays as it began.",
                (_scoring(lambda new, old, **_: (new - old).tanh(), second_order=False),),
                hint="By which route does A reach the new weights?",
            ),
            Mistake(
                "sign_flipped",
                "The result is positive where A helped, so descending it trains A to do harm.",
                "the auxiliary gradient grows, and drives the actor away from good actions.",
                (_scoring(lambda new, old, **_: (old - new).tanh()),),
                hint="It is a loss. Which sign should it have when A has helped?",
            ),
            Mistake(
                "nothing_subtracted",
                "tanh gets the whole loss rather than a small difference, and is flat out there.",
                "it works on toy problems, and the meta-gradient vanishes once values are large.",
                (_scoring(lambda new, **_: new.tanh()),),
                hint="What should the meta-loss be if A is 0?",
            ),
            Mistake(
                "compared_with_no_step",
                "A is given the credit for the whole step, including the part that L took.",
                "the logged meta-loss says that A helps, even when it does harm.",
                (_scoring(lambda new, before, **_: (new - before).tanh()),),
                hint="Which weights would the actor have had without A?",
            ),
            Mistake(
                "auxiliary_alone",
                "The second trial step is on A alone, though the real step is on L + A.",
                "A learns to replace L, and the real step counts that part twice.",
                (_scoring(lambda alone, old, **_: (alone - old).tanh()),),
                hint="If A is 0, are your two trial steps the same?",
            ),
            Mistake(
                "no_tanh",
                "The difference is not squashed.",
                "little changes, until one wild trial step gives a huge meta-gradient.",
                (_scoring(lambda new, old, **_: new - old),),
                hint="Can your result leave the range from -1 to 1?",
            ),
        ),
    ),
)

"""The lesson's exercises: solutions, cases and known mistakes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, floats


def constrained_target(
    rewards: Tensor,
    next_q: Tensor,
    next_behaviour: Tensor,
    *,
    terminated: Tensor,
    truncated: Tensor,
    weight: float,
    gamma: float,
) -> Tensor:
    chosen = (next_q + weight * next_behaviour).argmax(1)
    next_values = next_q[torch.arange(len(chosen)), chosen]
    return rewards + gamma * torch.where(terminated, 0, next_values)


def td3_bc_loss(q: Tensor, actions: Tensor, data_actions: Tensor, *, alpha: float) -> Tensor:
    scale = q.abs().mean().detach()
    distance = (actions - data_actions).square().mean()
    return -alpha * q.mean() / scale + distance


def _rows(rewards: Any, q: Any, behaviour: Any, ends: str, weight: float, gamma: float) -> Case:
    """`ends` has a letter a row: T for terminated, C for cut, B for both, and . for neither."""
    return Case(
        {
            "rewards": floats(rewards),
            "next_q": floats(q),
            "next_behaviour": floats(behaviour),
            "terminated": torch.tensor([end in "TB" for end in ends]),
            "truncated": torch.tensor([end in "CB" for end in ends]),
            "weight": weight,
            "gamma": gamma,
        }
    )


def _target_cases(rng: np.random.Generator) -> Iterator[Case]:
    q, behaviour = [-6, -4, -3], [0.6, 0.4, 0]
    for weight in (0.0, 4.0, 20.0):
        yield _rows([-1], [q], [behaviour], ".", weight, 0.5)
    yield _rows([-1, 2, 3], [q] * 3, [behaviour] * 3, ".TC", 4.0, 0.5)
    for ends, actions, weight in (("..C.", 2, 3.0), (".TC.B.", 4, 6.0), ("..T..C" * 4, 3, 4.0)):
        yield _rows(
            rng.normal(size=len(ends)).round(1),
            rng.normal(-1, 2, size=(len(ends), actions)),
            rng.dirichlet([0.7] * actions, size=len(ends)),
            ends,
            weight,
            0.9,
        )


def _loss_cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(q: Any, actions: Any, data_actions: Any, alpha: float) -> Case:
        given = {"q": q, "actions": actions, "data_actions": data_actions}
        return Case({**{name: floats(x) for name, x in given.items()}, "alpha": alpha})

    yield case([-30, -10], [[0.5], [0]], [[1], [-0.2]], 2.5)
    yield case([3, -1], [[0.5], [0]], [[1], [-0.2]], 1.0)
    for batch, size, alpha in ((3, 2, 2.5), (5, 3, 0.5), (8, 1, 4.0)):
        actions, data_actions = rng.uniform(-1, 1, (2, batch, size))
        yield case(rng.normal(1, 5, batch), actions, data_actions, alpha)


def _valuing(value: Callable[[Tensor, Tensor], Tensor]) -> Answer:
    """With `value(next_q, weight * next_behaviour)` as the value of the next state."""

    def wrong(rewards: Tensor, next_q: Tensor, next_behaviour: Tensor, **rest: Any) -> Tensor:
        values = value(next_q, rest["weight"] * next_behaviour)[:, None]
        return constrained_target(rewards, values, torch.zeros_like(values), **rest)

    return wrong


def _with(name: str, value: Callable[[dict[str, Any]], Any]) -> Answer:
    return lambda *rows, **rest: constrained_target(*rows, **{**rest, name: value(rest)})


def _loss(
    value: Callable[[Tensor], Tensor] = lambda q: -q.mean() / q.abs().mean().detach(),
    distance: Callable[[Tensor], Tensor] = lambda gap: gap.square().mean(),
) -> Answer:
    def wrong(q: Tensor, actions: Tensor, data_actions: Tensor, *, alpha: float) -> Tensor:
        return alpha * value(q) + distance(actions - data_actions)

    return wrong


EXERCISES = (
    Exercise(
        name="constrained_target",
        prompt="Return the targets, `[batch]`, for a batch of transitions. `next_q` and "
        "`next_behaviour` are `[batch, actions]`: the action values in each row's next state, and "
        "the share of each action in the data there. Choose the next action with the largest "
        "`next_q + weight * next_behaviour`. There are no ties. The target is the reward plus "
        "`gamma` times that action's `next_q`. `rewards` and the two boolean flags are `[batch]`. "
        "A terminated row's target is its reward alone, and every other row bootstraps.",
        solution=constrained_target,
        cases=_target_cases,
        hints=(
            "`.argmax(1)` gives the chosen action of each row.",
            "`next_q[torch.arange(len(chosen)), chosen]` picks one value from each row.",
            "One of the two flags plays no part.",
        ),
        mistakes=(
            Mistake(
                "unconstrained_max",
                "The target takes the largest action value, whether the data holds it or not.",
                "the believed value is far above what the policy earns.",
                (_valuing(lambda q, bonus: q.amax(1)),),
                hint="Make the weight huge. Which action should the target then use?",
            ),
            Mistake(
                "bonus_in_the_value",
                "The bonus that chooses the action is also added to its value.",
                "values grow with the weight, and the policy may prefer never to finish.",
                (_valuing(lambda q, bonus: (q + bonus).amax(1)),),
                hint="With a single action there is no choice. Should the weight matter then?",
            ),
            Mistake(
                "bonus_subtracted",
                "The data's actions are penalized, where they should be favoured.",
                "the larger the weight, the more the policy seeks what the data lacks.",
                (_with("weight", lambda rest: -rest["weight"]),),
                hint="Two actions have the same value, and the data holds only one. Which wins?",
            ),
            Mistake(
                "cut_counts_as_the_end",
                "A truncated row is treated as terminated.",
                "wherever a recording stopped looks like a place where the task is over.",
                (_with("terminated", lambda rest: rest["terminated"] | rest["truncated"]),),
                hint="The recording stopped here. Did the costs?",
            ),
            Mistake(
                "bootstraps_past_the_end",
                "A terminated row bootstraps too.",
                "the goal is worth whatever is guessed for a state that has no data.",
                (_with("terminated", lambda rest: torch.zeros_like(rest["terminated"])),),
                hint="What follows a terminated row?",
            ),
            Mistake(
                "no_discount",
                "`gamma` has no effect.",
                "values round a loop grow without limit.",
                (_with("gamma", lambda rest: 1.0),),
                hint="Call it twice, with different values of gamma.",
            ),
        ),
    ),
    Exercise(
        name="td3_bc_loss",
        prompt="Return the actor's loss, a scalar tensor. `actions` are the actor's and "
        "`data_actions` the data's, both `[batch, action]`. `q` is `[batch]`: the critic's values "
        "of the actor's actions. The loss is minus `alpha` times the mean of `q` over a scale, "
        "plus the mean of all the squared differences between the two actions. The scale is the "
        "mean of the absolute values of `q`, which is never 0 here. Gradients must reach `q` and "
        "`actions`, but none may pass through the scale.",
        solution=td3_bc_loss,
        cases=_loss_cases,
        differentiable=("q", "actions"),
        needs_gradient=True,
        hints=(
            "Work out the scale first, and `.detach()` it.",
            "Take absolute values before the mean, and average the squares over both axes.",
        ),
        mistakes=(
            Mistake(
                "scale_not_detached",
                "The gradient passes through the scale. When all values have one sign, the mean "
                "over the scale is constantly 1 or -1, and has no gradient.",
                "the agent is only a clone, whatever alpha is.",
                (_loss(value=lambda q: -q.mean() / q.abs().mean()),),
                hint="Let every value be negative. What is their mean, divided by the scale?",
            ),
            Mistake(
                "values_not_scaled",
                "The values are not divided by their scale.",
                "the balance between the two terms depends on the units of the rewards.",
                (_loss(value=lambda q: -q.mean()),),
                hint="Multiply every value by 100. Should the loss change?",
            ),
            Mistake(
                "scale_keeps_its_sign",
                "The scale is the mean of the values, and not of their absolute values.",
                "where values are negative, the actor seeks the worst actions.",
                (_loss(value=lambda q: -q.mean() / q.mean().detach()),),
                hint="Can your scale be negative?",
            ),
            Mistake(
                "absolute_value_of_the_mean",
                "The absolute value is taken after the mean, so values of both signs cancel.",
                "the loss's gradient is huge whenever the mean value passes through 0.",
                (_loss(value=lambda q: -q.mean() / q.mean().abs().detach()),),
                hint="What is your scale for the values 3 and -3?",
            ),
            Mistake(
                "value_minimized",
                "The minus sign is missing, so a lower value is a lower loss.",
                "the agent does worse than a clone, and worse still with a larger alpha.",
                (_loss(value=lambda q: q.mean() / q.abs().mean().detach()),),
                hint="A loss is lowered. Should the value be?",
            ),
            Mistake(
                "distance_summed",
                "The squared differences are summed over an axis, and not averaged.",
                "the agent keeps closer to the data than its alpha says.",
                (
                    _loss(distance=lambda gap: gap.square().sum(1).mean()),
                    _loss(distance=lambda gap: gap.square().sum()),
                ),
                hint="Repeat every row, or every column. Should the loss change?",
                kind="convention",
            ),
        ),
    ),
)

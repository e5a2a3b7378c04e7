"""Exercises on differentiating through gradient descent."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ..records import Answer, Case, Exercise, Mistake, floats

Params: TypeAlias = dict[str, Tensor]


def sgd_step(params: Params, loss: Tensor, lr: Tensor) -> Params:
    grads = torch.autograd.grad(loss, list(params.values()), create_graph=True, allow_unused=True)
    return {
        name: p if grad is None else p - lr * grad
        for (name, p), grad in zip(params.items(), grads, strict=True)
    }


def adapt(params: Params, loss_of: Callable[[Params], Tensor], lr: Tensor, steps: int) -> Params:
    fast = params
    for _ in range(steps):
        fast = sgd_step(fast, loss_of(fast), lr)
    return fast


def _loss(params: Params) -> Tensor:
    w = params["w"]
    return (w**2 / 2 + (w * params["b"].tanh() if "b" in params else 0)).sum()


_SETTING = "The loss is the sum of w^2 / 2, plus w * tanh(b) if there is a b."


def _leaves(tensors: Params) -> Params:
    return {name: x.requires_grad_() for name, x in tensors.items()}


def _call_step(answer: Answer, lr: Tensor, **params: Tensor) -> Any:
    return answer(_leaves(params), _loss(params), lr)


def _call_adapt(answer: Answer, lr: Tensor, steps: int, **params: Tensor) -> Any:
    return answer(_leaves(params), _loss, lr, steps)


def _inputs(rng: np.random.Generator) -> Iterator[Params]:
    yield {"w": floats([2]), "lr": floats(0.2)}
    yield {"w": floats([2]), "b": floats([1]), "lr": floats(0.5)}
    for shape in ((3,), (2, 3)):
        w, b = rng.normal(size=(2, *shape)).round(1)
        yield {"w": floats(w), "b": floats(b), "lr": floats(0.3)}


def _step_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from map(Case, _inputs(rng))
    yield Case({"w": floats([2]), "unused": floats([7]), "lr": floats(0.2)})


def _adapt_cases(rng: np.random.Generator) -> Iterator[Case]:
    for inputs in _inputs(rng):
        yield from (Case({**inputs, "steps": steps}) for steps in (1, 2, 0, 4))


def _stepping_by(update: Callable[[Tensor, Tensor, Tensor], Tensor]) -> Answer:
    """sgd_step with update(p, lr, grad) for its last line."""

    def wrong(params: Params, loss: Tensor, lr: Tensor) -> Params:
        grads = torch.autograd.grad(
            loss, list(params.values()), create_graph=True, materialize_grads=True
        )
        return {k: update(p, lr, g) for (k, p), g in zip(params.items(), grads, strict=True)}

    return wrong


def _repeating(step: Answer) -> Answer:
    def wrong(params: Params, loss_of: Answer, lr: Tensor, steps: int) -> Params:
        for _ in range(steps):
            params = step(params, loss_of(params), lr)
        return params

    return wrong


def _gradient_at_the_start(params: Params, loss_of: Answer, lr: Tensor, steps: int) -> Params:
    fast = params
    for _ in range(steps):
        grads = torch.autograd.grad(loss_of(fast), list(params.values()), create_graph=True)
        fast = {k: p - lr * g for (k, p), g in zip(fast.items(), grads, strict=True)}
    return fast


def _unused_dropped(params: Params, loss: Tensor, lr: Tensor) -> Params:
    return {k: p for k, p in sgd_step(params, loss, lr).items() if p is not params[k]}


def _graph_mistakes(wrap: Callable[[Answer], Answer]) -> tuple[Mistake, ...]:
    return (
        Mistake(
            "first_order",
            "The inner gradient is treated as a constant, as it is without `create_graph=True`.",
            "an initialization often still learns, but a learned inner loss gets no gradient.",
            (wrap(_stepping_by(lambda p, lr, grad: p - lr * grad.detach())),),
        ),
        Mistake(
            "graph_cut",
            "The new weights have no history. `.data`, `.detach()`, `no_grad` and wrapping them in "
            "`nn.Parameter` all do that.",
            "the inner loop adapts, and the meta-parameters never move.",
            (wrap(_stepping_by(lambda p, lr, grad: (p - lr * grad).detach().requires_grad_())),),
        ),
        Mistake(
            "step_size_detached",
            "`lr` is turned into a plain number, so nothing can learn it.",
            "a learned step size stays where it started.",
            (wrap(_stepping_by(lambda p, lr, grad: p - lr.detach() * grad)),),
        ),
    )


EXERCISES = (
    Exercise(
        name="sgd_step",
        prompt="`params` maps names to tensors, and `loss` was computed from them. Return a new "
        "dict of the tensors after one step of size `lr`, differentiable in both `params` and "
        "`lr`. Keep a parameter that the loss does not use, and change nothing in place.",
        solution=sgd_step,
        cases=_step_cases,
        call=_call_step,
        setting=_SETTING,
        differentiable=("w", "b", "lr"),
        needs_gradient=True,
        hints=(
            "`torch.autograd.grad(loss, tensors)` returns gradients, and leaves `.grad` alone.",
            "Read what its arguments `create_graph` and `allow_unused` do.",
        ),
        mistakes=(
            *_graph_mistakes(lambda step: step),
            Mistake(
                "gradient_ascent",
                "The step goes up the gradient.",
                "adapting makes the loss worse.",
                (_stepping_by(lambda p, lr, grad: p + lr * grad),),
            ),
            Mistake(
                "unused_parameter_dropped",
                "A parameter that the loss does not use is missing from the result.",
                "a second inner step, or the outer loss, cannot find it.",
                (_unused_dropped,),
            ),
        ),
    ),
    Exercise(
        name="adapt",
        prompt="Take `steps` gradient steps (perhaps none) on `loss_of`, a function from a dict of "
        "tensors to a loss. Return the last dict, differentiable through every step. You may call "
        "your `sgd_step` or `rl.sgd_step`.",
        solution=adapt,
        cases=_adapt_cases,
        call=_call_adapt,
        setting=_SETTING,
        differentiable=("w", "b", "lr"),
        needs_gradient=True,
        hints=(
            "Each step needs a fresh loss, at the weights that the step before produced.",
            "Differentiate that loss with respect to those weights too, not the original ones.",
        ),
        mistakes=(
            *_graph_mistakes(_repeating),
            Mistake(
                "stale_gradient",
                "Every step uses the gradient at the starting point, so they are one long step.",
                "more inner steps overshoot, as a larger step size would.",
                (lambda params, loss_of, lr, steps: adapt(params, loss_of, steps * lr, 1),),
            ),
            Mistake(
                "always_from_the_start",
                "Every step starts again from `params`, so only one of them counts.",
                "the number of inner steps makes no difference.",
                (lambda params, loss_of, lr, steps: adapt(params, loss_of, lr, min(steps, 1)),),
            ),
            Mistake(
                "gradient_of_the_start",
                "Later losses are differentiated with respect to `params`, back through earlier "
                "steps. That is a meta-gradient, where the step needs the ordinary one.",
                "later inner steps are too short, and point the wrong way.",
                (_gradient_at_the_start,),
            ),
        ),
    ),
)

"""Exercises on which weights a model computes with, and which of them learn."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, script


@contextmanager
def frozen(*modules: nn.Module) -> Iterator[None]:
    learning = [p for module in modules for p in module.parameters() if p.requires_grad]
    try:
        for p in learning:
            p.requires_grad_(False)
        yield
    finally:
        for p in learning:
            p.requires_grad_(True)


@contextmanager
def eval_mode(*modules: nn.Module) -> Iterator[None]:
    modes = {child: child.training for module in modules for child in module.modules()}
    try:
        for module in modules:
            module.eval()
        yield
    finally:
        for child, training in modes.items():
            child.training = training


def tie_weights(*, target: nn.Linear, source: nn.Linear) -> None:
    target.weight = source.weight
    target.bias = source.bias


def _raise_inside(block: str) -> str:
    return f"def crash():\n    with {block}:\n        raise KeyError"


def _frozen_cases(rng: np.random.Generator) -> Iterator[Case]:
    start = "a, b = nn.Linear(1, 1), nn.Sequential(nn.Linear(1, 1))"
    using = "x = torch.ones(1, requires_grad=True)", "with frozen(a, b):\n    y = b(a(x))"
    reached = (
        "? y.requires_grad",
        "(y + x).backward()",
        "? a.weight.grad is None",
        "? b[0].bias.grad is None",
    )
    yield script(start, *using, *reached, "? a.weight.requires_grad", "? b[0].bias.requires_grad")
    yield script(
        start,
        "a.bias.requires_grad_(False)",
        "with frozen(a):\n    pass",
        "? a.bias.requires_grad",
        "? a.weight.requires_grad",
        edge="a parameter that was frozen already",
    )
    yield script(
        start,
        "with frozen(a, a):\n    pass",
        "? a.weight.requires_grad",
        edge="a parameter that is reached twice",
    )
    yield script(
        start,
        _raise_inside("frozen(a)"),
        "? fails(crash)",
        "? a.weight.requires_grad",
        edge="an exception in the block",
    )


def _eval_cases(rng: np.random.Generator) -> Iterator[Case]:
    start = "a, b = nn.Dropout(), nn.Sequential(nn.Dropout(), nn.Dropout())"
    inside = "with eval_mode(a, b):\n    inside = a.training or b.training or b[1].training"
    yield script(start, inside, "? inside is True", "? a.training", "? b[1].training")
    yield script(
        start,
        "a.eval()",
        inside,
        "? a.training",
        "? b.training",
        edge="a module that was in eval mode already",
    )
    yield script(
        start,
        "b[0].eval()",
        inside,
        "? b[0].training",
        "? b[1].training",
        edge="children in different modes",
    )
    yield script(
        start,
        _raise_inside("eval_mode(a)"),
        "? fails(crash)",
        "? a.training",
        edge="an exception in the block",
    )


def _around(enter: Callable[[nn.Module], Any], leave: Callable[[nn.Module, Any], object]) -> Answer:
    @contextmanager
    def wrong(*modules: nn.Module) -> Iterator[None]:
        before = [enter(module) for module in modules]
        try:
            yield
        finally:
            for module, saved in reversed(list(zip(modules, before, strict=True))):
                leave(module, saved)

    return wrong


def left_on_error(right: Answer, what: str) -> Mistake:
    @contextmanager
    def wrong(*args: Any) -> Iterator[None]:
        block = right(*args)
        block.__enter__()
        _NEVER_LEFT[:] = [block]  # or collecting it would run its clean-up
        yield
        block.__exit__(None, None, None)

    return Mistake(
        "not_restored_after_an_error",
        "An exception in the block skips the lines after `yield`.",
        f"after one interrupt in a notebook, {what}",
        (wrong,),
        hint="Which of your lines run if the block raises?",
    )


_NEVER_LEFT: list[Any] = []


def _tie_cases(rng: np.random.Generator) -> Iterator[Case]:
    start = (
        "a, b = nn.Linear(1, 1), nn.Linear(1, 1)",
        "nn.init.constant_(b.weight, 3); nn.init.constant_(b.bias, 5)",
        "tie_weights(target=a, source=b)",
    )
    yield script(*start, "? a.weight", "? a.bias", "? b.weight")
    yield script(*start, "nn.init.constant_(b.weight, 7)", "? a.weight")
    yield script(
        *start,
        "a(torch.ones(1)).backward()",
        "? b.weight.grad is None",
        "? len(list(nn.Sequential(a, b).parameters()))",
    )


def _sharing_data(*, target: nn.Linear, source: nn.Linear) -> None:
    target.weight.data, target.bias.data = source.weight.data, source.bias.data


EXERCISES = (
    Exercise(
        name="frozen",
        prompt="Write a context manager. What is computed in `with "
        "frozen(*modules):` passes gradients "
        "through those modules, but not into their parameters. Afterwards, each is as it was.",
        solution=frozen,
        cases=_frozen_cases,
        hints=(
            "`contextlib.contextmanager` turns a function with one `yield` into one.",
            "Note down what you change, before you change any of it.",
        ),
        mistakes=(
            Mistake(
                "no_grad_for_frozen",
                "This is `no_grad`, which stops the gradient from passing through as well.",
                "an actor that learns through a frozen critic learns only from its entropy bonus.",
                (lambda *modules: torch.no_grad(),),
                hint="Should the block's input get a gradient?",
            ),
            Mistake(
                "nothing_frozen",
                "The parameters still learn, as when a generator of them is used up before the "
                "loop that freezes.",
                "the actor's loss trains the critic too, to say that every action is splendid.",
                (_around(lambda module: None, lambda module, saved: None),),
                hint="How many times can you loop over `module.parameters()`?",
            ),
            Mistake(
                "everything_thawed",
                "Afterwards every parameter learns, even one that was frozen before.",
                "a fixed encoder or a target network quietly starts to train.",
                (
                    _around(
                        lambda m: m.requires_grad_(False), lambda m, saved: m.requires_grad_(True)
                    ),
                ),
                hint="Is `True` always what it was before?",
            ),
            left_on_error(frozen, "the critic never learns again."),
        ),
    ),
    Exercise(
        name="eval_mode",
        prompt="Write a context manager. In `with eval_mode(*modules):` they are "
        "in evaluation mode. "
        "Afterwards each of them, and each module within them, has its own mode back.",
        solution=eval_mode,
        cases=_eval_cases,
        hints=(
            "`module.modules()` lists it and everything in it.",
            "`train(mode)` sets the children too, and `training = mode` does not.",
        ),
        mistakes=(
            Mistake(
                "all_set_to_train",
                "Afterwards everything is in training mode, whatever it was before.",
                "a target network starts to use dropout, and to update its BatchNorm.",
                (_around(nn.Module.eval, lambda module, saved: module.train()),),
                hint="Is training mode always what it was before?",
            ),
            Mistake(
                "children_get_the_parents_mode",
                "Only the top module's mode is noted, and `train` then hands it to every child.",
                "a BatchNorm that was fixed on purpose starts to move again.",
                (
                    _around(
                        lambda m: (m.training, m.eval())[0],
                        lambda module, saved: module.train(saved),
                    ),
                ),
                hint="Can a module and its child be in different modes?",
            ),
            left_on_error(eval_mode, "dropout stays off."),
        ),
    ),
    Exercise(
        name="tie_weights",
        prompt="`target` and `source` are `nn.Linear` layers of one shape. Make `target` "
        "use the very "
        "parameters of `source`, so that a loss on either trains both.",
        solution=tie_weights,
        cases=_tie_cases,
        hints=("Equal values are not enough.", "A parameter is an attribute, and can be assigned."),
        mistakes=(
            Mistake(
                "copied_not_tied",
                "The values are copied once, and the two go their own ways from there.",
                "a shared encoder is two encoders after the first update.",
                (lambda *, target, source: target.load_state_dict(source.state_dict()),),
                hint="Change the source after the call, and look at the target.",
            ),
            Mistake(
                "memory_shared_gradients_not",
                "They share their `.data`, but are still two parameters, each with "
                "its own gradient.",
                "the weights get two optimizer states and two steps, or one loss "
                "never reaches them.",
                (_sharing_data,),
                hint="After a backward pass through the target, whose `.grad` is set?",
            ),
            Mistake(
                "bias_not_tied",
                "Only the weight is shared.",
                "the two layers differ by an offset that grows.",
                (lambda *, target, source: setattr(target, "weight", source.weight),),
                hint="A linear layer has two tensors.",
            ),
        ),
    ),
)

"""An exercise on moving a target network."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, script


def soft_update(*, target: nn.Module, source: nn.Module, tau: float) -> None:
    with torch.no_grad():
        for old, new in zip(target.parameters(), source.parameters(), strict=True):
            old.copy_((1 - tau) * old + tau * new)
        for kept, latest in zip(target.buffers(), source.buffers(), strict=True):
            kept.copy_(latest)


def _filled(module: nn.Module, value: float) -> nn.Module:
    for i, tensor in enumerate(module.state_dict().values()):
        tensor.fill_(value * (i + 1))
    return module


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    def pair(module: str) -> str:
        return f"target = filled({module}, 2)\nsource = filled({module}, 10)"

    def update(tau: float) -> str:
        return f"soft_update(target=target, source=source, tau={tau})"

    linear, both = pair("nn.Linear(1, 1)"), ("? target.weight", "? target.bias", "? source.weight")
    for tau in (0.25, 0.0, 1.0, 0.005):
        yield script(linear, update(tau), *both, update(tau), "? target.weight")
    deep = pair("nn.Sequential(nn.Linear(2, 3), nn.Sequential(nn.ReLU(), nn.Linear(3, 1)))")
    yield script(
        deep,
        "target.requires_grad_(False)",
        update(0.25),
        "? target[0].weight",
        "? target[1][1].bias",
        "? target[0].weight.requires_grad",
    )
    yield script(
        linear, "source.requires_grad_(False)", update(0.25), *both, edge="a frozen source"
    )
    for tau in (1.0, 0.25):
        later = update(tau), "filled(source, 50)", "? target.weight"
        yield script(linear, *later, edge="a source that goes on learning")
    statistics = "? target.running_mean", "? target.running_var", "? source.running_mean"
    later = "filled(source, 50)", "? target.running_mean", "? target.weight"
    yield script(
        pair("nn.BatchNorm1d(1)"), update(0.25), *statistics, *later, edge="BatchNorm's statistics"
    )
    counted = update(0.25), "? target.num_batches_tracked"
    yield script(pair("nn.BatchNorm1d(1)"), *counted, edge="a buffer of integers")


def _updating(change: Callable[[Tensor, Tensor, float], object], of: str = "parameters") -> Answer:
    """With change(old, new, tau) for each parameter or buffer, and the others done right."""

    @torch.no_grad()
    def wrong(*, target: nn.Module, source: nn.Module, tau: float) -> None:
        right = {
            "parameters": lambda old, new, tau: old.lerp_(new, tau),
            "buffers": lambda old, new, tau: old.copy_(new),
        }
        for kind, apply in (right | {of: change}).items():
            for old, new in zip(getattr(target, kind)(), getattr(source, kind)(), strict=True):
                apply(old, new, tau)

    return wrong


EXERCISES = (
    Exercise(
        name="soft_update",
        prompt="Move every parameter of the module `target` the share `tau` of the way to its twin "
        "in `source`, in place. Copy the buffers, such as BatchNorm's statistics, as they are. "
        "`source` must not change, and the two must share no memory afterwards.",
        solution=soft_update,
        cases=_cases,
        helpers={"filled": _filled},
        setting="filled(module, v) sets its first tensor to v, its second to 2v, and so on.",
        hints=(
            "Inside `torch.no_grad()`, `copy_` may overwrite a parameter.",
            "`parameters()` does not include `buffers()`.",
        ),
        mistakes=(
            Mistake(
                "tau_swapped",
                "The target keeps the weight `tau`, and the source gets the rest.",
                "at tau = 0.005 the target is nearly the source, and values diverge "
                "as without one.",
                (_updating(lambda old, new, tau: old.lerp_(new, 1 - tau)),),
                hint="What should tau = 0 do?",
                kind="convention",
            ),
            Mistake(
                "arguments_swapped",
                "The source is moved toward the target.",
                "the target never changes, and the network that learns is dragged back "
                "to its start.",
                (
                    lambda *, target, source, tau: soft_update(
                        target=source, source=target, tau=tau
                    ),
                ),
                hint="Look at both networks after the call.",
            ),
            Mistake(
                "target_never_moves",
                "The blend is computed and never stored, as when it is assigned to "
                "the loop's variable.",
                "values never look more than one step ahead.",
                (_updating(lambda old, new, tau: None),),
                hint="Does your assignment change a tensor, or only what a name refers to?",
            ),
            Mistake(
                "always_a_hard_update",
                "The source is copied whole, whatever `tau` is.",
                "the target is no steadier than the network that chases it.",
                (_updating(lambda old, new, tau: old.copy_(new)),),
                hint="Call it with two different values of tau.",
            ),
            Mistake(
                "buffers_left_stale",
                "Only the parameters are updated. BatchNorm's statistics are buffers.",
                "the target normalizes with the statistics that it was born with.",
                (_updating(lambda old, new, tau: None, of="buffers"),),
                hint="Compare `state_dict()` with `parameters()`, for a BatchNorm.",
            ),
            Mistake(
                "buffers_blended",
                "Buffers are blended like parameters, where they should be copied.",
                "the target's statistics lag twice over, since they are running averages already.",
                (
                    _updating(
                        lambda old, new, tau: old.copy_((1 - tau) * old + tau * new), of="buffers"
                    ),
                ),
                hint="Which of a module's tensors are learned, and which are only measured?",
                kind="convention",
            ),
            Mistake(
                "integer_buffers_skipped",
                "BatchNorm's count of batches is left out, with any other buffer of integers.",
                "nothing, unless the target uses that count, as BatchNorm does without a momentum.",
                (
                    _updating(
                        lambda old, new, tau: old.is_floating_point() and old.copy_(new),
                        of="buffers",
                    ),
                ),
                hint="List a BatchNorm's buffers. There are three.",
                kind="convention",
            ),
            Mistake(
                "buffers_shared",
                "The target's buffers are pointed at the source's own tensors.",
                "the target's statistics follow the source at once, and its own "
                "passes change them.",
                (_updating(lambda old, new, tau: setattr(old, "data", new), of="buffers"),),
                hint="Change the source after the update, and look at the target's statistics.",
            ),
            Mistake(
                "shares_memory",
                "A hard update points the target at the source's own tensor.",
                "from the first hard update on, there is no target network at all.",
                (
                    _updating(
                        lambda old, new, tau: setattr(
                            old, "data", new.data if tau == 1 else old.lerp(new, tau)
                        )
                    ),
                ),
                hint="Change the source after the update, and look at the target.",
            ),
        ),
    ),
)

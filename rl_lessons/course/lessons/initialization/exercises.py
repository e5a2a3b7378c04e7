"""The lesson's exercises: solutions, cases and known mistakes."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, floats, script


def mlp(
    in_dim: int, hidden_dim: int, out_dim: int, depth: int, *, activation: str = "relu"
) -> nn.Module:
    kind = {"relu": nn.ReLU, "tanh": nn.Tanh}[activation]
    layers: list[nn.Module] = []
    for _ in range(depth):
        layers += [nn.Linear(in_dim, hidden_dim), kind()]
        in_dim = hidden_dim
    return nn.Sequential(*layers, nn.Linear(in_dim, out_dim))


def orthogonal_init(module: nn.Module, gain: float = 1.0) -> None:
    for layer in module.modules():
        if isinstance(layer, nn.Linear):
            nn.init.orthogonal_(layer.weight, gain)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def _filled(net: nn.Module) -> nn.Module:
    for p in net.parameters():
        nn.init.constant_(p, 0.5 if p.ndim > 1 else -1)
    return net


def _mlp_cases(rng: np.random.Generator) -> Iterator[Case]:
    for depth, extra in ((1, ""), (0, ""), (2, ', activation="tanh"'), (3, ', activation="relu"')):
        yield script(
            f"net = filled(mlp(2, 3, 4, {depth}{extra}))",
            "? sum(p.numel() for p in net.parameters())",
            "? net(torch.tensor([[9.0, 1.0], [-3.0, 1.0]]))",
        )
    yield script(
        '? fails(lambda: mlp(2, 3, 4, 1, activation="rleu"))', edge="a misspelt activation"
    )


def _rebuilt(change: Callable[[list[nn.Module], str], list[nn.Module]]) -> Answer:
    def wrong(*sizes: int, activation: str = "relu") -> nn.Module:
        return nn.Sequential(
            *change(list(mlp(*sizes, activation=activation).children()), activation)
        )

    return wrong


def _drops_unknown(*sizes: int, activation: str = "relu") -> nn.Module:
    if activation in ("relu", "tanh"):
        return mlp(*sizes, activation=activation)
    return nn.Sequential(*list(mlp(*sizes).children())[::2])


def _init_cases(rng: np.random.Generator) -> Iterator[Case]:
    gram = "? {0}.weight @ {0}.weight.T"
    for gain in ("", ", 3.0"):
        yield script(
            "layer = nn.Linear(3, 2)",
            f"orthogonal_init(layer{gain})",
            gram.format("layer"),
            "? layer.bias",
        )
    yield script(
        "layer = nn.Linear(2, 3, bias=False)",
        "orthogonal_init(layer, 0.5)",
        "? layer.weight.T @ layer.weight",
        "? layer.weight.requires_grad",
    )
    nested = "net = nn.Sequential(nn.Linear(2, 2), nn.Sequential(nn.LayerNorm(2), nn.Linear(2, 2)))"
    alike = "? torch.equal(net[0].weight, net[1][1].weight) is True"
    yield script(
        nested,
        "orthogonal_init(net)",
        gram.format("net[0]"),
        gram.format("net[1][1]"),
        "? net[1][0].weight",
        alike,
    )


def _initializing(
    layers: Callable[[nn.Module], Iterable[nn.Module]] = nn.Module.modules, bias: bool = True
) -> Answer:
    def wrong(module: nn.Module, gain: float = 1.0) -> None:
        for layer in layers(module):
            if isinstance(layer, nn.Linear):
                nn.init.orthogonal_(layer.weight, gain)
                if bias and layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    return wrong


def clip_grad_norm_(parameters: Iterable[Tensor], max_norm: float) -> Tensor:
    grads = [p.grad for p in parameters if p.grad is not None]
    norm = torch.cat([grad.double().flatten() for grad in grads]).norm()
    if max_norm < norm < math.inf:
        for grad in grads:
            grad.mul_(max_norm / norm)
    return norm


def _with_grad(values: Any, dtype: torch.dtype = torch.float64) -> nn.Parameter:
    p = nn.Parameter(torch.ones_like(torch.tensor(values, dtype=dtype)))
    p.grad = torch.tensor(values, dtype=dtype)
    return p


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    look, pair = ("? a.grad", "? b.grad"), "a, b = with_grad([3]), with_grad([-4])"
    for limit in (2.0, 10.0):
        yield script(pair, f"? clip_grad_norm_([a, b], {limit})", *look, "? a")
    yield script(
        "a, b = with_grad([[0.1, 0.2], [0.2, 0.4]]), with_grad(1.2)",
        "? clip_grad_norm_([a, b], 0.5)",
        *look,
    )
    yield script(
        "a, b = with_grad([0]), with_grad([0])",
        "? clip_grad_norm_([a, b], 1.0)",
        *look,
        edge="gradients of 0",
    )
    yield script(
        pair,
        "? clip_grad_norm_(iter([a, b]), 2.0)",
        *look,
        edge="a generator, as `model.parameters()` is",
    )
    yield script(
        pair,
        "? clip_grad_norm_([a, nn.Parameter(torch.ones(1)), b], 2.0)",
        *look,
        edge="a parameter with no gradient",
    )
    huge = "a, b = with_grad([3e20, 4e20], torch.float32), with_grad([0], torch.float32)"
    yield script(
        huge,
        "? clip_grad_norm_([a, b], 1.0)",
        *look,
        edge="gradients whose squares overflow float32",
        strains=True,
    )
    for non_finite in ("nan", "inf"):
        broken = f"a, b = with_grad([3]), with_grad([{non_finite}])"
        yield script(
            broken,
            "? not abs(float(clip_grad_norm_([a, b], 1.0))) < inf",
            "? a.grad",
            edge="a gradient with NaN or inf",
        )


def _clipping(
    change: Callable[[Tensor, Tensor, float], object], *, widen: bool = True, always: bool = False
) -> Answer:
    """With change(grad, norm, max_norm) for each gradient, where the norm is finite or `always`."""

    def wrong(parameters: Iterable[Tensor], max_norm: float) -> Tensor:
        grads = [p.grad for p in parameters if p.grad is not None]
        norm = (
            torch.stack([(g.double() if widen else g).square().sum() for g in grads]).sum().sqrt()
        )
        for grad in grads if always or norm.isfinite() else []:
            change(grad, norm, max_norm)
        return norm

    return wrong


def _right(grad: Tensor, norm: Tensor, max_norm: float) -> Tensor:
    return grad.mul_((max_norm / norm).clamp(max=1))


def _spends_the_generator(parameters: Iterable[Tensor], max_norm: float) -> Tensor:
    return clip_grad_norm_(parameters, math.inf if isinstance(parameters, Iterator) else max_norm)


def l1_penalty(tensors: Iterable[Tensor]) -> Tensor:
    return torch.stack([tensor.abs().sum() for tensor in tensors]).sum()


def _l1_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield Case({"first": floats([-3, 4])})
    yield Case({"first": floats([-3]), "second": floats([0.5, -1])})
    yield Case({"first": floats([[1, -2], [-3, 4]]), "second": floats(-5), "third": floats([2])})


EXERCISES = (
    Exercise(
        name="mlp",
        prompt="Return a network with `depth` hidden layers, perhaps none, and then "
        "a linear output. "
        '`activation` is "relu" or "tanh", and anything else must raise an error.',
        solution=mlp,
        cases=_mlp_cases,
        helpers={"filled": _filled},
        setting="filled(net) sets every weight to 0.5, and every bias to -1.",
        hints=(
            "Keep track of the width that the next layer takes in.",
            "Make a new `nn.Linear` on each pass of the loop.",
        ),
        mistakes=(
            Mistake(
                "unknown_activation_dropped",
                "An activation that it does not know is left out, without a word.",
                "a typo in a config makes the network linear.",
                (_drops_unknown,),
                hint="What does your code do when none of its branches matches?",
            ),
            Mistake(
                "activation_on_the_output",
                "The last layer has an activation too.",
                "a critic cannot predict a negative value, or one above 1.",
                (
                    _rebuilt(
                        lambda layers, name: [*layers, nn.ReLU() if name == "relu" else nn.Tanh()]
                    ),
                ),
                hint="Can your network give any number at all?",
            ),
            Mistake(
                "hidden_layer_repeated",
                "One layer object is used several times, as `[layer] * n` does, so they share "
                "their weights.",
                "a deeper network has no more parameters, and learns no better.",
                (
                    _rebuilt(
                        lambda layers, name: (
                            [*layers[:2], *layers[2:-1][:2] * (len(layers) // 2 - 1), layers[-1]]
                            if len(layers) > 1
                            else layers
                        )
                    ),
                ),
                hint="Count the parameters at depths 2 and 3.",
            ),
        ),
    ),
    Exercise(
        name="orthogonal_init",
        prompt="Give every `nn.Linear` in `module`, however deep, random orthogonal weights times "
        "`gain`, and a bias of zeros if it has one. Leave other layers alone.",
        solution=orthogonal_init,
        cases=_init_cases,
        hints=("`nn.init.orthogonal_` does one matrix.", "`modules()` goes all the way down."),
        mistakes=(
            Mistake(
                "nested_layers_missed",
                "Only the module and its direct children are visited.",
                "an encoder inside the policy keeps its default weights, and nothing says so.",
                (_initializing(lambda m: [m, *m.children()]), _initializing(nn.Module.children)),
                hint="Which of the layers here kept its old weights?",
            ),
            Mistake(
                "biases_left_random",
                "The biases keep the values that they were made with.",
                "a small last layer no longer makes the first policy uniform.",
                (_initializing(bias=False),),
                hint="A linear layer has two tensors.",
            ),
            Mistake(
                "gain_ignored",
                "`gain` has no effect.",
                "the policy starts out confident, in some direction of its own.",
                (lambda module, gain=1.0: orthogonal_init(module),),
                hint="Call it with two different gains.",
            ),
        ),
    ),
    Exercise(
        name="clip_grad_norm_",
        prompt="Scale the `.grad` of all `parameters` by one factor, so that their norm, "
        "laid end to "
        "end, is at most `max_norm`. Return the norm from before. Some have no gradient, and some "
        "gradients are near 1e20 in float32. If the norm is NaN or inf, change nothing.",
        solution=clip_grad_norm_,
        cases=_cases,
        helpers={"with_grad": _with_grad},
        setting="with_grad(x) is a parameter of ones whose gradient is x.",
        hints=(
            "Gather the gradients in a list first.",
            "The square of a float32 always fits in a float64.",
        ),
        mistakes=(
            Mistake(
                "each_tensor_by_itself",
                "Each tensor is clipped to the limit by its own norm, or each entry by "
                "its own size.",
                "the step changes direction, and its norm can still be far above the limit.",
                (
                    _clipping(lambda g, norm, limit: _right(g, g.double().norm(), limit)),
                    _clipping(lambda g, norm, limit: g.clamp_(-limit, limit)),
                ),
                hint="Should clipping change the ratio of two gradients?",
            ),
            Mistake(
                "small_gradients_scaled_up",
                "The gradient is always scaled to the limit, even from below.",
                "steps never shrink near an optimum, so the policy jitters for ever.",
                (_clipping(lambda g, norm, limit: g.mul_(limit / norm)),),
                hint="Try a gradient that is already within the limit.",
            ),
            Mistake(
                "generator_spent",
                "`parameters` is looped over twice, and a generator is empty the second time.",
                "the logged norm is right, and nothing is ever clipped.",
                (_spends_the_generator,),
                hint="How many times can you loop over `model.parameters()`?",
            ),
            Mistake(
                "nan_spreads",
                "A norm of NaN or inf still scales every gradient.",
                "one bad entry wipes out every layer, and hides where it came from.",
                (_clipping(_right, always=True),),
                hint="What does your factor come to if one gradient is NaN?",
                kind="convention",
            ),
            Mistake(
                "norm_overflows",
                "The squares are summed in float32, which ends at 3e38.",
                "the very spike that clipping is for gets a norm of inf.",
                (_clipping(_right, widen=False), _clipping(_right, widen=False, always=True)),
                hint="What is 3e20 squared, and what type is it held in?",
                kind="precision",
            ),
        ),
    ),
    Exercise(
        name="l1_penalty",
        prompt="Return the sum of the absolute values of every entry of `tensors`, a list of "
        "tensors of any shapes. The gradient is checked too.",
        solution=l1_penalty,
        cases=_l1_cases,
        call=lambda answer, **tensors: answer(list(tensors.values())),
        differentiable=("first", "second", "third"),
        needs_gradient=True,
        hints=("Each tensor gives one number.", "Keep those numbers as tensors."),
        mistakes=(
            Mistake(
                "penalty_has_no_gradient",
                "The sums are taken out of the graph, as `.data`, `.item()` and a new "
                "`torch.tensor` do.",
                "the penalty shows in the logged loss, and no weight ever shrinks.",
                (lambda tensors: l1_penalty(tensors).detach(),),
                hint="Print the `grad_fn` of what you return.",
            ),
            Mistake(
                "layers_averaged",
                "Each tensor's mean is used, and not its sum.",
                "a weight in a large layer is hardly penalized at all.",
                (lambda tensors: sum(x.abs().mean() for x in tensors),),
                hint="Should a weight's penalty depend on how many neighbours it has?",
                kind="convention",
            ),
            Mistake(
                "l2_for_l1",
                "This is each tensor's Euclidean norm, which is `norm`'s default.",
                "weights shrink, and none reaches 0.",
                (lambda tensors: sum(x.norm() for x in tensors),),
                hint="Work it out by hand for 3 and 4.",
            ),
        ),
    ),
)

"""Graded problems on clipping a gradient, and on what a stack of layers does to a signal."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, Mistake, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist

_CLIP, _MLP = find("clip_grad_norm_"), find("mlp")


def clip_gradient(grads: Tensor, max_norm: float) -> tuple[Tensor, Tensor]:
    norm = grads.square().sum().sqrt()
    size = norm
    factor = max_norm / size.clamp(min=max_norm)
    return factor * grads, norm


def _clip_cases(rng: np.random.Generator) -> Iterator[Case]:
    for max_norm in (2.0, 14.0, 40.0):
        yield Case({"grads": floats([[3, -4], [0, 12]]), "max_norm": max_norm})
    for shape, max_norm in (((1, 5), 1.0), ((3, 4), 5.0), ((12, 3), 0.5)):
        yield Case({"grads": floats(rng.normal(0, 3, shape).round(1)), "max_norm": max_norm})
    yield Case({"grads": floats([[0, 0], [6, 8]]), "max_norm": 1.0}, edge="a row of zeros")
    yield Case({"grads": floats([[0, 0], [0, 0]]), "max_norm": 1.0}, edge="gradients of 0")


def probe_layers(x: Tensor, weights: Tensor, biases: Tensor) -> tuple[Tensor, Tensor]:
    spreads = []
    for i in range(len(weights)):
        z = x @ weights[i].T + biases[i]
        x = torch.relu(z) if i < len(weights) - 1 else z
        spreads.append(x.std(0, correction=0).mean())
    return x, torch.stack(spreads)


def _layer_cases(rng: np.random.Generator) -> Iterator[Case]:
    weights, biases = floats([[[1, -1], [2, 1]], [[1, 2], [-1, 0]]]), floats([[0, 1], [1, -2]])
    yield Case({"x": floats([[1, 2], [-1, -3]]), "weights": weights, "biases": biases})
    for depth, rows, width in ((1, 4, 3), (3, 5, 3), (4, 6, 4)):
        shapes = {"x": (rows, width), "weights": (depth, width, width), "biases": (depth, width)}
        yield Case({k: floats(rng.normal(size=shape).round(1)) for k, shape in shapes.items()})


PROBLEMS = (
    Problem(
        replace(
            _CLIP,
            name="clip_gradient",
            solution=clip_gradient,
            cases=_clip_cases,
            outputs=("clipped", "norm"),
            prompt="`grads` is `[L, P]`, with one layer's gradient in each row. Its norm is the "
            "square root of the sum of all its squares, and may be 0. If that is above `max_norm`, "
            "scale every entry by one factor, so that the norm becomes `max_norm`. Return "
            "`(clipped, norm)`: the result, and the norm of `grads` as it was given.",
            mistakes=(
                *_CLIP.mistakes,
                Mistake(
                    "norm_from_after_the_clip",
                    "The norm that is returned is that of the clipped gradient.",
                    "the logged norm is a flat line, which hides every spike.",
                    (),
                    hint="Can the norm that you return ever be large?",
                ),
                Mistake(
                    "norms_added",
                    "The layers' norms are added, where it is their squares that add.",
                    "a deeper network is clipped harder.",
                    (),
                    hint="Two layers have norms of 3 and 4. What is the norm of both together?",
                ),
            ),
        ),
        twists=(
            Twist(
                "No layer may take over. First, each row whose own norm is above "
                "`$share * max_norm` is scaled down to that norm. The whole is then clipped, by "
                "the norm that it has after this. The norm that you return is from before both.",
                {
                    "    size = norm\n": "    cap = $share * max_norm\n"
                    "    grads = grads * cap / grads.norm(dim=1, keepdim=True).clamp(min=cap)\n"
                    "    size = grads.norm()\n"
                },
                {"share": (0.35, 0.95)},
            ),
            Twist(
                "Clip softly. A norm that is above `max_norm` becomes "
                "`max_norm * (1 + $give * ln(norm / max_norm))`, and not `max_norm`.",
                {
                    "    return": "    factor = factor * "
                    "(1 + $give * (norm / max_norm).clamp(min=1).log())\n    return"
                },
                {"give": (0.1, 0.95)},
            ),
            Twist(
                "Watch the head more closely. The squares of the last row count $weight times in "
                "the norm. This weighted norm is the one that is compared with `max_norm`, brought "
                "down to it, and returned.",
                {
                    "    size = norm\n": "    norm = (norm**2 + ($weight - 1) * "
                    "grads[-1].norm() ** 2).sqrt()\n    size = norm\n"
                },
                {"weight": (1.5, 5.0)},
            ),
        ),
        mistakes={
            "each_tensor_by_itself": {"/ size.": "/ grads.norm(dim=1, keepdim=True)."},
            "small_gradients_scaled_up": {"size.clamp(min=max_norm)": "size"},
            "norm_from_after_the_clip": {"* grads, norm": "* grads, (factor * grads).norm()"},
            "norms_added": {"grads.square().sum().sqrt()": "grads.norm(dim=1).sum()"},
        },
    ),
    Problem(
        replace(
            _MLP,
            name="probe_layers",
            solution=probe_layers,
            cases=_layer_cases,
            outputs=("output", "spreads"),
            prompt="Run the batch `x`, `[N, D]`, through L linear layers. `weights` is `[L, D, D]` "
            "and `biases` is `[L, D]`, each laid out as in `nn.Linear`: row j of a weight makes "
            "unit j. Every layer but the last is hidden, and ends with a ReLU. A layer's spread is "
            "the population standard deviation over the batch of each unit that it puts out, "
            "averaged over the units. Return the last layer's output, and the L spreads.",
            mistakes=(
                *_MLP.mistakes,
                Mistake(
                    "spread_across_the_units",
                    "It measures how units differ from each other, and not how inputs do.",
                    "a network that has lost its input looks alive, because of its biases.",
                    (),
                    hint="Make all the rows of the batch the same. What should the spread be?",
                ),
                Mistake(
                    "spread_before_the_activation",
                    "The spread is measured before the activation.",
                    "a layer whose units are all switched off looks healthy.",
                    (),
                    hint="Which tensor does the next layer see?",
                ),
                Mistake(
                    "weight_not_transposed",
                    "The weight is used as `[in, out]`, and `nn.Linear` keeps it as `[out, in]`.",
                    "square layers raise no error, and compute another function.",
                    (),
                    hint="Which numbers of the weight should unit 0 depend on?",
                ),
            ),
        ),
        repair=True,
        twists=(
            Twist(
                "The activation is an ELU in place of the ReLU: z where z > 0, and "
                "`$alpha * (exp(z) - 1)` elsewhere.",
                {"torch.relu(z)": "torch.nn.functional.elu(z, $alpha)"},
                {"alpha": (0.3, 1.5)},
            ),
            Twist(
                "The hidden layers are residual. Each puts out its own input plus $branch times "
                "what it would have put out. The last layer stays as it is.",
                {"torch.relu(z)": "(x + $branch * torch.relu(z))"},
                {"branch": (0.2, 1.2)},
            ),
            Twist(
                "In a hidden layer, just before the ReLU, each row z of the batch is divided by "
                "`sqrt(m + $eps)`, where m is the mean of the squares of that row's D numbers.",
                {"torch.relu(z)": "torch.relu(z / (z.square().mean(1, True) + $eps).sqrt())"},
                {"eps": (0.1, 2.0)},
            ),
        ),
        mistakes={
            "activation_on_the_output": {" if i < len(weights) - 1 else z": ""},
            "spread_across_the_units": {".std(0,": ".std(1,"},
            "spread_before_the_activation": {"append(x.": "append(z."},
            "weight_not_transposed": {"weights[i].T": "weights[i]"},
        },
    ),
)

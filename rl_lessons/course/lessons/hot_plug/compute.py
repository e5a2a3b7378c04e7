"""The numbers behind lesson 20's pictures."""

import itertools
import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from rl_lessons import reference
from rl_lessons.blocks.hotplug import sgd_step

# A bowl that is steep one way and shallow the other, and a goal that is not at its bottom.
CURVATURE, START, GOAL = np.array([0.5, 4.0]), np.array([-3.0, 1.0]), np.array([0.0, -0.5])


def descend(
    start: Tensor, lr: float | Tensor, steps: int, *, second_order: bool = True
) -> tuple[Tensor, Tensor]:
    """The path of gradient descent down the bowl, and the outer loss at its end."""
    path = [start]
    for _ in range(steps):
        inner = (torch.tensor(CURVATURE).to(start) * path[-1] ** 2).sum() / 2
        path.append(sgd_step({"w": path[-1]}, inner, lr, second_order=second_order)["w"])
    return torch.stack(path), (path[-1] - torch.tensor(GOAL).to(start)).square().sum() / 2


def meta_gradients(lr: float, steps: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The inner path, and d outer / d start: in closed form, by autograd, and to first order."""
    exact = reference.quadratic_meta_gradient(START, np.diag(CURVATURE), 0, GOAL, lr, steps)
    gradients = {"exact": exact}
    for name, second_order in (("autograd", True), ("first order", False)):
        start = torch.tensor(START, requires_grad=True)
        path, outer = descend(start, lr, steps, second_order=second_order)
        gradients[name] = torch.autograd.grad(outer, start)[0].numpy()
    return path.detach().numpy(), gradients


def outer_loss(lr: np.ndarray, steps: int) -> np.ndarray:
    """The outer loss in closed form, computed in the precision of `lr`."""
    curvature, start, goal = (x.astype(lr.dtype) for x in (CURVATURE, START, GOAL))
    return (((1 - lr[..., None] * curvature) ** steps * start - goal) ** 2).sum(-1) / 2


def step_size_slope(lr: float, steps: int) -> tuple[float, float]:
    """d outer / d lr: in closed form, and by autograd through the steps."""
    shrink = 1 - lr * CURVATURE
    exact = (shrink**steps * START - GOAL) @ (-steps * CURVATURE * shrink ** (steps - 1) * START)
    size = torch.tensor(lr, dtype=torch.float64, requires_grad=True)
    _, outer = descend(torch.tensor(START, requires_grad=True), size, steps)
    return float(exact), torch.autograd.grad(outer, size)[0].item()


def central_difference(lr: float, steps: int, h: np.ndarray, dtype: str) -> np.ndarray:
    """d outer / d lr from two evaluations, `h` to each side."""
    above, below = (outer_loss(np.asarray(lr + side * h, dtype=dtype), steps) for side in (1, -1))
    return (above - below) / (2 * h)


def learned_step_size(*, in_place: bool) -> np.ndarray:
    """The outer loss while lr is trained. With `in_place`, a step keeps no record of lr."""
    lr, losses = torch.tensor(0.02, dtype=torch.float64, requires_grad=True), []
    optimizer = torch.optim.Adam([lr], lr=0.02, betas=(0.5, 0.999))
    for _ in range(60):
        start = torch.tensor(START, requires_grad=True)
        _, outer = descend(start, lr.item() if in_place else lr, 3)
        optimizer.zero_grad()
        outer.backward()
        optimizer.step()
        losses.append(outer.item())
    return np.array(losses)


def sine_tasks(
    seeds: int, tasks: int, points: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """x and y, each `[seeds, tasks, points, 1]`, on waves of random height and phase."""
    height, phase = torch.rand(2, seeds, tasks, 1, 1, generator=generator)
    x = math.pi * (2 * torch.rand(seeds, tasks, points, 1, generator=generator) - 1)
    return x, (0.5 + 1.5 * height) * torch.sin(x + 2 * math.pi * phase)


def initial_weights(seeds: int, generator: torch.Generator) -> dict[str, Tensor]:
    """One 1-24-24-1 network a seed. Each tensor is `[seeds, 1, ...]`; the 1 is for tasks."""
    weights = {}
    for layer, (n_in, n_out) in enumerate(itertools.pairwise((1, 24, 24, 1))):
        for name, rows in ((f"w{layer}", n_in), (f"b{layer}", 1)):
            uniform = 2 * torch.rand(seeds, 1, rows, n_out, generator=generator) - 1
            weights[name] = (uniform / n_in**0.5).requires_grad_()
    return weights


def network(weights: Mapping[str, Tensor], x: Tensor) -> Tensor:
    """Run every seed's and task's own network on its own points."""
    hidden = torch.tanh(x * weights["w0"] + weights["b0"])
    hidden = torch.tanh(hidden @ weights["w1"] + weights["b1"])
    return hidden @ weights["w2"] + weights["b2"]


def adapted_fit(
    start: Mapping[str, Tensor], x: Tensor, y: Tensor, grid: Tensor, steps: int, lr: float
) -> np.ndarray:
    """The first seed's prediction on `grid`, after `steps` on the points (x, y)."""
    weights = {name: w[0, 0].detach().requires_grad_() for name, w in start.items()}
    for _ in range(steps):
        loss = (network(weights, x[:, None])[:, 0] - y).square().mean()
        weights = sgd_step(weights, loss, lr, second_order=False)
    return network(weights, grid[:, None])[:, 0].detach().numpy()

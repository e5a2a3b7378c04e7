"""The numbers behind lesson 14's pictures."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state

from rl_lessons.blocks.networks import mlp, orthogonal_init

DEPTH, WIDTH = 12, 64
SPIKE_AT, STEPS = 500, 6000
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"ReLU": torch.relu, "tanh": torch.tanh}


def side_by_side(nets: Sequence[nn.Module]) -> tuple[list[Tensor], Callable[[Tensor], Tensor]]:
    """Copies of the parameters of networks that are built alike, stacked along a first axis.

    With them comes a function that runs all the copies on one input, and stacks the outputs.
    """
    parameters, _ = stack_module_state(list(nets))
    run = torch.vmap(lambda own, x: functional_call(nets[0], own, x), in_dims=(0, None))
    return list(parameters.values()), lambda x: run(parameters, x)


def fresh_outputs(x: Tensor, depth: int, orthogonal: bool) -> Tensor:
    """`[len(x), 8]`: what eight untrained networks compute."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        nets = [mlp(1, WIDTH, 1, depth) for _ in range(8)]
        nets_used = [orthogonal_init(net, 2**0.5) if orthogonal else net for net in nets]
        return torch.cat([net(x[:, None]) for net in nets_used], 1)


class Profile(NamedTuple):
    """One number for each hidden layer."""

    size: Tensor
    signal: Tensor
    gradient: Tensor


@functools.cache
def profile(gain: float, biases: bool, activation: str, layer_norm: bool) -> Profile:
    """A network with uniform weights of variance gain^2 / WIDTH, on 64 standard normal inputs."""
    rng = torch.Generator().manual_seed(0)
    x, slope = torch.randn(2, 64, WIDTH, generator=rng, dtype=torch.float64)
    draws = (2 * torch.rand(DEPTH, WIDTH + 1, WIDTH, generator=rng, dtype=x.dtype) - 1) / WIDTH**0.5
    weights, hidden = [(3**0.5 * gain * draw[1:]).requires_grad_() for draw in draws], []
    with torch.enable_grad():
        for weight, bias in zip(weights, biases * draws[:, 0], strict=True):
            x = x @ weight + bias
            x = ACTIVATIONS[activation](nn.functional.layer_norm(x, [WIDTH]) if layer_norm else x)
            hidden.append(x.detach())
        grads = torch.autograd.grad((x * slope).sum(1).mean(), weights)
    h = torch.stack(hidden)
    return Profile(
        h.square().mean((1, 2)).sqrt(),
        h.var(1).mean(1).sqrt(),
        torch.stack(grads).flatten(1).norm(dim=1),
    )


def wide_limit(gain: float, biases: bool, activation: str, layer_norm: bool) -> list[float]:
    """Each layer's size if its sums were exactly Gaussian, as they are in a very wide network."""
    z = torch.linspace(-8, 8, 801, dtype=torch.float64)
    mass, sizes = (-z * z / 2).softmax(0), [1.0]
    for _ in range(DEPTH):
        variance = 1 if layer_norm else (gain * sizes[-1]) ** 2 + biases / (3 * WIDTH)
        sizes.append(math.sqrt(mass @ ACTIVATIONS[activation](variance**0.5 * z).square()))
    return sizes[1:]


def spiked(height: float, limit: float) -> np.ndarray:
    """A gradient that is always 1, but for one spike, clipped to `limit`."""
    return np.where(np.arange(STEPS) == SPIKE_AT, height, 1.0).clip(max=limit)


def adam_steps(height: float, limit: float) -> np.ndarray:
    """Adam's steps on `spiked`, in units of its learning rate."""
    usual, peak, t = min(1, limit), min(height, limit), np.arange(STEPS)

    def average(beta: float, power: int) -> np.ndarray:
        share = (t >= SPIKE_AT) * (1 - beta) * beta ** (t - SPIKE_AT).clip(min=0)
        return np.asarray(
            usual**power + (peak**power - usual**power) * share / (1 - beta ** (t + 1))
        )

    return np.asarray(average(0.9, 1) / (np.sqrt(average(0.999, 2)) + 1e-8))

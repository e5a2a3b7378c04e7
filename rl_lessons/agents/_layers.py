"""Networks whose weights have a leading axis for seeds."""

import copy
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ._fast.layers import network
from ._fast.products import pad_single_seed
from ._rng import BatchedRng

M = TypeVar("M", bound=nn.Module)

Network: TypeAlias = Any
"""An `Mlp`, or the user's module in its place."""
NewNetwork: TypeAlias = Callable[..., Network]
"""Called as `Mlp.new` is."""

_MAX_WEIGHTS = 2**28

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"relu": torch.relu_, "tanh": torch.tanh_}


class Mlp(nn.Module):
    """One network a seed: `[..., seeds, batch, in]` to `[..., seeds, batch, out]`.

    Several inputs are joined along their last axis.
    """

    def __init__(self, weights: Sequence[Tensor], activation: str) -> None:
        """From each layer's `[seeds, out, in]` weights, and then its `[seeds, out, 1]` biases."""
        super().__init__()
        self.activation = activation
        _check_shapes(weights)
        self.num_inputs, self.num_features = weights[0].shape[-1], weights[-2].shape[-1]
        for i, tensor in enumerate(weights):
            self.register_parameter(f"{'wb'[i % 2]}{i // 2}", nn.Parameter(tensor))

    @classmethod
    def new(
        cls,
        rng: BatchedRng,
        sizes: Sequence[int],
        activation: str = "relu",
        output_gain: float = 1.0,
    ) -> Self:
        """With tanh, orthogonal weights and zero biases. With relu, as `nn.Linear` starts."""
        shapes = list(itertools.pairwise(sizes))
        check_size(len(rng) * sum(map(math.prod, shapes)), "a smaller `hidden`")
        weights = []
        for i, (fan_in, fan_out) in enumerate(shapes):
            last = i == len(shapes) - 1
            if activation == "tanh":
                weight = _orthogonal(rng, fan_in, fan_out) * (1 if last else math.sqrt(2))
                bias = weight.new_zeros(len(rng), 1, fan_out)
            else:
                weight, bias = (
                    (2 * rng.uniform(n, fan_out) - 1) / fan_in**0.5 for n in (fan_in, 1)
                )
            weights += [
                x.mT.clone(memory_format=torch.contiguous_format) * (output_gain if last else 1)
                for x in (weight, bias)
            ]
        return cls(weights, activation)

    def forward(self, *inputs: Tensor) -> Tensor:
        x = inputs[0] if len(inputs) == 1 else torch.cat(inputs, -1)
        return over_time(self._forward, x)

    def features(self, x: Tensor) -> Tensor:
        """The last hidden layer, for `[seeds, batch, in]`."""
        return _layers(x, self.tensors()[:-2], self.activation)

    def head(self, features: Tensor) -> Tensor:
        return _layers(features, self.tensors()[-2:], None)

    def _forward(self, x: Tensor) -> Tensor:
        return mlp(x, self.tensors(), self.activation)

    def tensors(self) -> list[Any]:
        return list(self._parameters.values())


def mlp(x: Tensor, weights: list[Tensor], activation: str) -> Tensor:
    def plain(x: Tensor, *weights: Tensor) -> Tensor:
        return _layers(_layers(x, weights[:-2], activation), weights[-2:], None)

    # On the CPU, a compiled forward and backward pass take the place of `plain`.
    return network(activation, plain, x, weights)


def over_time(forward: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """A function of `[seeds, batch, in]`, with any earlier axes folded into the batch."""
    if x.ndim == 3:
        return forward(x)
    x = x.movedim(-3, 0)
    return forward(x.flatten(1, -2)).unflatten(1, x.shape[1:-1]).movedim(0, -3)


def check_size(weights: int, remedy: str) -> None:
    if weights > _MAX_WEIGHTS:
        raise ValueError(
            f"One network would have {weights:,} weights over all seeds, and the limit is "
            f"{_MAX_WEIGHTS:,}. Use fewer seeds, or {remedy}."
        )


def _layers(x: Tensor, weights: Sequence[Tensor], activation: str | None) -> Tensor:
    alone = len(x) == 1
    x = pad_single_seed(x).mT  # the batch goes last, since products with few columns are slow
    for weight, bias in zip(weights[::2], weights[1::2], strict=True):
        x = torch.baddbmm(pad_single_seed(bias), pad_single_seed(weight), x)
        x = _ACTIVATIONS[activation](x) if activation else x
    return x.mT[:1] if alone else x.mT


def _check_shapes(weights: Sequence[Tensor]) -> None:
    """Weights may come from a file, and the compiled passes check no bounds."""
    seeds, _, inputs = weights[0].shape
    for weight, bias in zip(weights[::2], weights[1::2], strict=True):
        outputs = weight.shape[1]
        if (weight.shape, bias.shape) != ((seeds, outputs, inputs), (seeds, outputs, 1)):
            raise ValueError("The shapes of this network's layers do not fit each other.")
        inputs = outputs


def _orthogonal(rng: BatchedRng, rows: int, columns: int) -> Tensor:
    def draw(generator: np.random.Generator) -> np.ndarray:
        q, r = np.linalg.qr(generator.standard_normal((max(rows, columns), min(rows, columns))))
        q *= np.sign(r.diagonal())
        return q if rows >= columns else q.T

    return rng.tensor(draw)


class TwinCritics(nn.Module):
    """Two critics of an observation and an action. A call gives `[2, seeds, batch]`."""

    def __init__(self, rng: BatchedRng, sizes: Sequence[int], new: NewNetwork = Mlp.new) -> None:
        super().__init__()
        self.q1, self.q2 = new(rng, sizes), new(rng, sizes)

    def forward(self, obs: Tensor, action: Tensor) -> Tensor:
        return torch.stack([self.q1(obs, action), self.q2(obs, action)])[..., 0]


def make_target(network: M) -> M:
    """A target network: a copy that no loss can train."""
    return copy.deepcopy(network).requires_grad_(False).eval()

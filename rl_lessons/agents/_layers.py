"""Networks whose weights have a leading axis for seeds."""

import copy
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ._fast.layers import network
from ._fast.products import pad_single_seed
from ._rng import BatchedRng

M = TypeVar("M", bound=nn.Module)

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
        self._names = [f"{'wb'[i % 2]}{i // 2}" for i in range(len(weights))]
        for name, tensor in zip(self._names, weights, strict=True):
            self.register_parameter(name, nn.Parameter(tensor))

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
        if (total := len(rng) * sum(map(math.prod, shapes))) > _MAX_WEIGHTS:
            raise ValueError(
                f"One network would have {total:,} weights over all seeds, and the limit is "
                f"{_MAX_WEIGHTS:,}. Use fewer seeds, or a smaller `hidden`."
            )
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
        if x.ndim == 3:
            return self._forward(x)
        x = x.movedim(-3, 0)  # fold time into the batch
        return self._forward(x.flatten(1, -2)).unflatten(1, x.shape[1:-1]).movedim(0, -3)

    def features(self, x: Tensor) -> Tensor:
        """The last hidden layer, for `[seeds, batch, in]`."""
        return _layers(x, self._weights()[:-2], self.activation)

    def head(self, features: Tensor) -> Tensor:
        return _layers(features, self._weights()[-2:], None)

    def _forward(self, x: Tensor) -> Tensor:
        # On the CPU, a compiled forward and backward pass take the place of `_plain`.
        return network(self.activation, self._plain, x, self._weights())

    def _plain(self, x: Tensor, *weights: Tensor) -> Tensor:
        return _layers(_layers(x, weights[:-2], self.activation), weights[-2:], None)

    def _weights(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._names]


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

    def __init__(self, rng: BatchedRng, sizes: Sequence[int]) -> None:
        super().__init__()
        self.q1, self.q2 = Mlp.new(rng, sizes), Mlp.new(rng, sizes)

    def forward(self, obs: Tensor, action: Tensor) -> Tensor:
        x = torch.cat([obs, action], -1)
        return torch.stack([self.q1(x), self.q2(x)])[..., 0]


def make_target(network: M) -> M:
    """A target network: a copy that no loss can train."""
    return copy.deepcopy(network).requires_grad_(False)

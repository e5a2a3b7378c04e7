"""Building and initializing small networks."""

import sys
from collections.abc import Callable

import torch
from torch import nn

from ._inputs import count, number, option, widened
from ._modules import submodules

__all__ = ["mlp", "orthogonal_init"]

_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "tanh": nn.Tanh,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "sigmoid": nn.Sigmoid,
    "softplus": nn.Softplus,
}
_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
_TRANSPOSED = (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)
_LINEAR_MAPS = (nn.Linear, *_CONVOLUTIONS, *_TRANSPOSED)


def mlp(
    in_dim: int,
    hidden_dim: int,
    out_dim: int,
    depth: int,
    *,
    activation: str = "relu",
    layer_norm: bool = False,
    output: nn.Module | None = None,
) -> nn.Sequential:
    """`depth` hidden layers (0 is one linear map), a linear layer, then `output` if given.

    With `layer_norm`, the first hidden layer is followed by LayerNorm and tanh instead.
    """
    option("activation", activation, _ACTIVATIONS)
    if output is not None and not isinstance(output, nn.Module):
        raise TypeError(f"output must be a module, such as nn.Tanh(), got {output!r:.60}.")
    width, out_dim = count("in_dim", in_dim), count("out_dim", out_dim)
    layers: list[nn.Module] = []
    for index in range(count("depth", depth, least=0)):
        layers.append(nn.Linear(width, count("hidden_dim", hidden_dim)))
        width = hidden_dim
        if layer_norm and index == 0:
            layers += [nn.LayerNorm(width), nn.Tanh()]
        else:
            layers.append(_ACTIVATIONS[activation]())
    layers.append(nn.Linear(width, out_dim))
    return nn.Sequential(*layers, *([] if output is None else [output]))


def orthogonal_init(
    module: nn.Module, gain: float = 1.0, *, generator: torch.Generator | None = None
) -> nn.Module:
    """Orthogonal weights times `gain`, and zero biases, in every linear and convolutional layer.

    A kernel counts as a matrix with one row for each entry of its first axis. Returns `module`.
    """
    gain = number("gain", gain, high=sys.float_info.max)
    with torch.no_grad():
        for layer in submodules(module):
            if isinstance(layer, _LINEAR_MAPS):
                weight = widened(layer.weight.new_empty(layer.weight.shape))  # no QR in half
                layer.weight.copy_(nn.init.orthogonal_(weight, gain, generator))
                if layer.bias is not None:
                    layer.bias.zero_()
    return module

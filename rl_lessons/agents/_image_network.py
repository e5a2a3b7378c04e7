"""The default network for observations that hold an image."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad

from ..envs._images import Image
from ..envs.spaces import Space
from ._layers import Mlp, check_size, over_time
from ._rng import BatchedRng


class Convolution(NamedTuple):
    channels: int
    kernel: tuple[int, ...]
    stride: int


class Architecture(NamedTuple):
    convolutions: list[Convolution]
    sides: tuple[int, ...]  # of the last one's output
    units: int  # of the layer after them


def architecture(height: int, width: int) -> Architecture:
    """MinAtar's network (Young and Tian 2019) up to 16 pixels, and the Nature DQN's from 60.
    Between them, and far beyond, layers of stride 2 halve the image until it fits."""
    layers: list[Convolution] = []
    sides: tuple[int, ...] = height, width

    def add(channels: int, kernel: int, stride: int) -> None:
        nonlocal sides
        layers.append(Convolution(channels, tuple(min(kernel, n) for n in sides), stride))
        sides = tuple(math.ceil(max(n - kernel, 0) / stride) + 1 for n in sides)

    if min(sides) >= 60:
        add(32, 8, 4)
        add(64, 4, 2)
        channels, longest, units = 64, 26, 512
    else:
        channels, longest, units = (16, 16, 128) if max(sides) <= 16 else (32, 16, 256)
    while max(sides) > longest:
        add(channels, 4, 2)
    add(channels, 3, 1)
    return Architecture(layers, sides, units)


class ImageEncoder(nn.Module):
    """Convolutions and one more layer: `[seeds, batch, bytes]` to `[seeds, batch, units]`."""

    low: Tensor
    span: Tensor

    def __init__(self, image: Image, weights: Sequence[Tensor]) -> None:
        """Each layer's weights are `[seeds, out, in]` and `[seeds, out, 1]`, as an `Mlp`'s are."""
        super().__init__()
        self.planes, self.weights = image.planes, nn.ParameterList(weights)
        self.convolutions, sides, _ = architecture(*image.planes[1:])
        # A stride that does not fit would leave the last pixels unseen, so the image is padded.
        for _, kernel, stride in reversed(self.convolutions):
            sides = tuple((n - 1) * stride + k for n, k in zip(sides, kernel, strict=True))
        self.padding = 0, sides[1] - image.planes[2], 0, sides[0] - image.planes[1]
        low, high = (x[:, None, None] for x in image.channel_bounds())
        self.scales = bool(low.any() or (high > 1).any())
        for name, x in (("low", low), ("span", (high - low).clamp(min=1))):
            self.register_buffer(name, x.to(weights[0]), persistent=False)

    @staticmethod
    def layer_shapes(image: Image, least_units: int) -> list[tuple[int, int]]:
        """Each layer's inputs and outputs."""
        convolutions, sides, units = architecture(*image.planes[1:])
        shapes, before = [], image.planes[0]
        for channels, kernel, _ in convolutions:
            shapes.append((before * math.prod(kernel), channels))
            before = channels
        return [*shapes, (before * math.prod(sides), max(units, least_units))]

    def forward(self, pixels: Tensor) -> Tensor:
        seeds = zip(pixels, *self.weights, strict=True)
        return torch.stack([self._one_seed(*own) for own in seeds])

    def _one_seed(self, pixels: Tensor, *weights: Tensor) -> Tensor:
        x = pixels.unflatten(-1, self.planes)
        x = x.to(self.low.dtype, memory_format=torch.channels_last)
        x = x.sub_(self.low).div_(self.span) if self.scales else x
        x = pad(x, self.padding) if any(self.padding) else x
        for i, (channels, kernel, stride) in enumerate(self.convolutions):
            weight = weights[2 * i].view(channels, *kernel, -1).movedim(-1, 1)
            x = conv2d(x, weight, weights[2 * i + 1][:, 0], stride).relu_()
        return torch.addmm(weights[-1].T, x.movedim(1, -1).flatten(1), weights[-2].T).relu_()


class ImageNetwork(nn.Module):
    """In the place of an `Mlp`. Each image has its encoder, and the other parts share a layer.

    What these give, and a critic's action, are joined in the `top`.
    """

    def __init__(self, space: Space, weights: Sequence[Tensor], activation: str) -> None:
        super().__init__()
        self.space, self.activation, rest = space, activation, list(weights)

        def take(layers: int) -> list[Tensor]:
            return [rest.pop(0) for _ in range(2 * layers)]

        self.encoders = nn.ModuleList(
            ImageEncoder(image, take(len(ImageEncoder.layer_shapes(image, 0))))
            for image in space._images
        )
        self.vector = Mlp(take(1), activation) if space._floats else None
        self.top = Mlp(rest, activation)
        joined = [encoder.weights[-1] for encoder in self.encoders]  # type: ignore[index]
        joined += self.vector.tensors()[-1:] if self.vector else []
        self.num_inputs = space.size + self.top.num_inputs - sum(x.shape[1] for x in joined)
        self.num_features = self.top.num_features

    @classmethod
    def new(
        cls,
        space: Space,
        rng: BatchedRng,
        sizes: Sequence[int],
        activation: str = "relu",
        output_gain: float = 1.0,
    ) -> Self:
        """As `Mlp.new`. Inputs beyond the observation's are an action."""
        inputs, *hidden, outputs = sizes
        actions, width = inputs - space.size, hidden[0] if hidden else outputs
        encoders = [ImageEncoder.layer_shapes(image, width) for image in space._images]
        encoders += [[(space._floats, width)]] if space._floats else []
        shapes = [shape for encoder in encoders for shape in encoder]
        check_size(len(rng) * sum(map(math.prod, shapes)), "smaller images")
        gain = math.sqrt(2) if activation == "tanh" else 1  # as a hidden layer of an Mlp starts
        weights = [x for shape in shapes for x in Mlp.new(rng, shape, activation, gain).tensors()]
        # A lone image needs no more than a last layer. Parts need a hidden one in which to meet.
        mixing = (hidden[1:] or [width]) if len(encoders) > 1 or actions else []
        joined = sum(encoder[-1][1] for encoder in encoders) + actions
        top = Mlp.new(rng, [joined, *mixing, outputs], activation, output_gain)
        return cls(space, [x.detach() for x in weights + top.tensors()], activation)

    def forward(self, obs: Tensor, *action: Tensor) -> Tensor:
        return self.top(over_time(self._encode, obs), *action)

    def features(self, obs: Tensor) -> Tensor:
        return self.top.features(self._encode(obs))

    def head(self, features: Tensor) -> Tensor:
        return self.top.head(features)

    def tensors(self) -> list[Tensor]:
        return list(self.parameters())

    def _encode(self, obs: Tensor) -> Tensor:
        images = zip(self.encoders, self.space._image_bytes(obs), strict=True)
        parts = [encoder(pixels) for encoder, pixels in images]
        if self.vector:
            parts.append(self.vector(self.space._vector(obs).to(parts[0].dtype)).relu())
        return torch.cat(parts, -1) if len(parts) > 1 else parts[0]


def default_network(space: Space, weights: Sequence[Tensor], activation: str) -> Mlp | ImageNetwork:
    """The library's network for this space, from its `tensors()`."""
    return ImageNetwork(space, weights, activation) if space._images else Mlp(weights, activation)

"""The default network for observations that hold an image."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, layer_norm, pad

from ..envs._images import Image
from ..envs.spaces import Space
from ._fast.dense import dense
from ._layers import Mlp, Network, NewNetwork, check_size, over_time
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


class ConvStack(nn.Module):
    """Convolutions and one more layer: `[seeds, batch, bytes]` to `[seeds, batch, units]`."""

    low: Tensor
    span: Tensor

    def __init__(self, image: Image, weights: Sequence[Tensor]) -> None:
        """Each layer's weights are `[seeds, out, in]` and `[seeds, out, 1]`, as an `Mlp`'s are."""
        super().__init__()
        self.planes, self.weights = image.planes, nn.ParameterList(weights)
        self.units = weights[-1].shape[1]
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
        # Channels last in memory, where convolutions are quicker.
        pixels = pixels.unflatten(-1, self.planes).movedim(-3, -1).contiguous()
        # Seed by seed, so that each one's activations stay in the cache. A grouped convolution is
        # slower on a large batch, and rounds a seed by its place among the others.
        seeds = zip(pixels, *self.weights.parameters(), strict=True)
        return torch.stack([self._one_seed(*own) for own in seeds])

    def _one_seed(self, pixels: Tensor, *weights: Tensor) -> Tensor:
        x = pixels.to(self.low.dtype).movedim(-1, 1)
        x = x.sub_(self.low).div_(self.span) if self.scales else x
        x = pad(x, self.padding) if any(self.padding) else x
        for i, (channels, kernel, stride) in enumerate(self.convolutions):
            weight = weights[2 * i].view(channels, *kernel, -1).movedim(-1, 1)
            x = conv2d(x, weight, weights[2 * i + 1][:, 0], stride).relu_()
        return dense(x.movedim(1, -1).flatten(1), weights[-2], weights[-1][:, 0]).relu_()


class Encoder(nn.Module):
    """Each image has its convolutions, and the other parts share a layer. All are then joined."""

    def __init__(self, space: Space, weights: Iterator[Tensor]) -> None:
        """It takes as many of the `weights` as it needs."""
        super().__init__()
        self.space = space
        stacks = [
            ConvStack(image, list(islice(weights, 2 * len(ConvStack.layer_shapes(image, 0)))))
            for image in space._images
        ]
        self.stacks = nn.ModuleList(stacks)
        self.vector = Mlp(list(islice(weights, 2)), "relu") if space._floats else None
        self.units = sum(stack.units for stack in stacks)
        self.units += self.vector.tensors()[-1].shape[1] if self.vector else 0

    @classmethod
    def new(cls, space: Space, rng: BatchedRng, hidden: int, activation: str) -> "Encoder":
        shapes = [x for image in space._images for x in ConvStack.layer_shapes(image, hidden)]
        shapes += [(space._floats, hidden)] if space._floats else []
        check_size(len(rng) * sum(map(math.prod, shapes)), "smaller images")
        gain = math.sqrt(2) if activation == "tanh" else 1  # as an Mlp's hidden layers start
        layers = (Mlp.new(rng, shape, activation, gain) for shape in shapes)
        return cls(space, (x.detach() for layer in layers for x in layer.tensors()))

    def forward(self, obs: Tensor) -> Tensor:
        images = zip(self.stacks, self.space._image_bytes(obs), strict=True)
        parts = [stack(pixels) for stack, pixels in images]
        if self.vector:
            vector = self.vector(self.space._vector(obs).to(parts[0].dtype)).relu()
            parts = [*map(_subdued, parts), vector]
        return torch.cat(parts, -1) if len(parts) > 1 else parts[0]


def _subdued(features: Tensor) -> Tensor:
    """As large, all together, as eight standardized numbers. An image's many features grow
    quickly under Adam, and would drown the few of a vector or an action beside them."""
    return layer_norm(features, features.shape[-1:]) * math.sqrt(8 / features.shape[-1])


class ImageNetwork(nn.Module):
    """In the place of an `Mlp`. A critic's action joins the encoder's outputs in the `top`."""

    def __init__(self, encoder: Encoder, top: Mlp) -> None:
        super().__init__()
        self.encoder, self.top, self.activation = encoder, top, top.activation
        self.num_inputs = encoder.space.size + top.num_inputs - encoder.units
        self.num_features = top.num_features

    def forward(self, obs: Tensor, *action: Tensor) -> Tensor:
        x = encoded(self, obs)
        return self.top(_subdued(x), *action) if action else self.top(x)

    def features(self, obs: Tensor) -> Tensor:
        return self.top.features(self.encoder(obs))

    def head(self, features: Tensor) -> Tensor:
        return self.top.head(features)

    def tensors(self) -> list[Tensor]:
        return list(self.parameters())


def encoded(network: Network, obs: Tensor) -> Tensor:
    """The output of its encoder of images, which any network that shares it takes for `obs`."""
    has_pixels = isinstance(network, ImageNetwork) and obs.dtype is torch.uint8
    return over_time(network.encoder, obs) if has_pixels else obs


def image_network_builder(space: Space, shared: bool) -> NewNetwork:
    """A function like `Mlp.new`. Inputs beyond the observation's are an action."""
    for image in space._images:
        image.require_order()
    encoders: list[Encoder] = []

    def new(
        rng: BatchedRng, sizes: Sequence[int], activation: str = "relu", output_gain: float = 1.0
    ) -> ImageNetwork:
        inputs, *hidden, outputs = sizes
        if not (shared and encoders):
            encoders.append(Encoder.new(space, rng, hidden[0], activation))
        actions, parts = inputs - space.size, len(space._images) + bool(space._floats)
        # A lone image needs only a last layer. Parts need a hidden one in which to meet.
        mixing = (hidden[1:] or hidden) if parts > 1 or actions else []
        top = Mlp.new(
            rng, [encoders[-1].units + actions, *mixing, outputs], activation, output_gain
        )
        return ImageNetwork(encoders[-1], top)

    return new


def default_network(space: Space, weights: Sequence[Tensor], activation: str) -> Mlp | ImageNetwork:
    """The library's network for this space, from its `tensors()`."""
    if not space._images:
        return Mlp(weights, activation)
    encoder = Encoder(space, rest := iter(weights))
    return ImageNetwork(encoder, Mlp(list(rest), activation))

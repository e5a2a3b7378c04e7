"""A gated recurrent unit (Cho et al. 2014), with a leading axis for seeds."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from ._layers import Mlp, check_size
from ._rng import BatchedRng


class Gru(nn.Module):
    """`nn.GRUCell`, for each seed. A hidden state is `[..., seeds, batch, size]`."""

    def __init__(self, weights: Sequence[Tensor]) -> None:
        """From the weights and biases of two linear layers: the input's, and the hidden state's."""
        super().__init__()
        self.from_input, self.from_hidden = Mlp(weights[:2], "tanh"), Mlp(weights[2:], "tanh")
        self.size = self.from_hidden.num_inputs

    @classmethod
    def new(cls, rng: BatchedRng, inputs: int, size: int) -> Self:
        check_size(len(rng) * 3 * size * (inputs + size), "a smaller `hidden`")
        layers = [Mlp.new(rng, [n, 3 * size], "tanh", output_gain=3**0.5) for n in (inputs, size)]
        return cls([x.detach() for layer in layers for x in layer.tensors()])

    def forward(self, x: Tensor, hidden: Tensor) -> Tensor:
        """The hidden state once it has seen `x`."""
        return self._update(self.from_input(x), hidden)

    def unroll(self, x: Tensor, stored: Tensor, starts: Tensor) -> Tensor:
        """The hidden state after each step of `[T, seeds, batch, inputs]`.

        At the first step, and wherever `starts` is true, it begins afresh from `stored[t]`: the
        hidden state that the policy had there when it acted. No gradient crosses such a place.
        """
        hidden, after = stored[0], []
        for seen, own, start in zip(self.from_input(x), stored, starts[..., None], strict=True):
            hidden = self._update(seen, torch.where(start, own, hidden))
            after.append(hidden)
        return torch.stack(after)

    def _update(self, seen: Tensor, hidden: Tensor) -> Tensor:
        sizes = [2 * self.size, self.size]
        (x_gates, x_new), (h_gates, h_new) = (
            part.split(sizes, -1) for part in (seen, self.from_hidden(hidden))
        )
        reset_gate, update_gate = (x_gates + h_gates).sigmoid().chunk(2, -1)
        candidate = (x_new + reset_gate * h_new).tanh()
        return candidate + update_gate * (hidden - candidate)

    def tensors(self) -> list[Tensor]:
        return [*self.from_input.tensors(), *self.from_hidden.tensors()]

"""What every return shares: checked inputs, the episode boundaries, and the backward scan."""

from typing import Any

import torch
from torch import Tensor

from ._fast.scan import scan
from ._inputs import as_flags, as_floats, as_tensor, in_unit_interval, same_shape, widened
from .errors import ShapeError


class Rollout:
    """Checked `[T, *batch]` inputs.

    `discount` is gamma * (1 - terminated). `stop` marks the rows after which the next row says
    nothing: either flag, and the last row. `next_values` is 0 after a termination, by selection.
    """

    def __init__(self, *, terminated: Any, truncated: Any, gamma: Any, **series: Any) -> None:
        given = dict(zip(series, as_floats(**series), strict=True))
        self.dtype = given["rewards"].dtype
        self.rewards = widened(given["rewards"])
        if self.rewards.ndim == 0:
            raise ShapeError("rewards has shape [], but needs a time axis first: [T, *batch].")
        flags = as_tensor("terminated", terminated)
        ended = flags.to(self.rewards.dtype).to(self.rewards.device)
        cut = as_flags("truncated", truncated).to(self.rewards.device)
        same_shape(**given, terminated=ended, truncated=cut)
        if flags.dtype != torch.bool:
            in_unit_interval("terminated", ended)

        self.discount = self.fraction("gamma", gamma) * (1 - ended)
        self.stop = (ended == 1) | cut
        self.stop[-1:] = True
        zeros = torch.zeros_like(self.rewards)
        self.values = widened(given.get("values", zeros))
        self.next_values = torch.where(ended == 1, 0, widened(given.get("next_values", zeros)))

    def fraction(self, name: str, x: Any) -> Tensor:
        """A value in [0, 1]: one number, or one for every step."""
        if isinstance(x, float) and 0 <= x <= 1:
            return self.rewards.new_full((), x)  # made on the device, so that nothing is sent
        fraction = as_tensor(name, x)
        if fraction.ndim:
            same_shape(rewards=self.rewards, **{name: fraction})
        in_unit_interval(name, fraction)
        return fraction.to(self.rewards.dtype).to(self.rewards.device)

    def scan(self, terms: Tensor, decay: Tensor) -> Tensor:
        """out[t] = terms[t] + decay[t] * out[t + 1], starting afresh at every `stop`."""
        return scan(terms, decay, self.stop).to(self.dtype)

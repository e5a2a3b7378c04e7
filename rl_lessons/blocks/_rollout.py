"""What every return shares: checked inputs, and the episode boundaries."""

from typing import Any

import torch
from torch import Tensor

from ._inputs import as_flags, as_floats, as_tensor, in_unit_interval, same_shape, widened
from .errors import ShapeError


def discount_and_stop(
    terminated: Tensor, truncated: Tensor, gamma: Tensor
) -> tuple[Tensor, Tensor]:
    """The discount on whatever follows each row, and the rows that must not use the next one."""
    discount = gamma * (1 - terminated)
    stop = (terminated == 1) | truncated
    stop[-1:] = True
    return discount, stop


class Rollout:
    """Checked inputs, each `[T, *batch]` and at least float32. A series that is not given is 0.

    `next_values` is 0 after a termination, by selection. `dtype` is the type of the result.
    """

    def __init__(
        self, terminated: Any, truncated: Any, gamma: Any, lam: Any = 1.0, **series: Any
    ) -> None:
        given = dict(zip(series, as_floats(**series), strict=True))
        self.dtype = given["rewards"].dtype
        self.rewards = widened(given["rewards"])
        if self.rewards.ndim == 0:
            raise ShapeError("rewards has shape [], but needs a time axis first: [T, *batch].")
        flags = as_tensor("terminated", terminated)
        terminated = flags.to(self.rewards.dtype).to(self.rewards.device)
        truncated = as_flags("truncated", truncated).to(self.rewards.device)
        same_shape(**given, terminated=terminated, truncated=truncated)
        if flags.dtype != torch.bool:
            in_unit_interval("terminated", terminated)

        gamma, self.lam = self._fraction("gamma", gamma), self._fraction("lam", lam)
        self.discount, self.stop = discount_and_stop(terminated, truncated, gamma)
        zeros = torch.zeros_like(self.rewards)
        self.values = widened(given.get("values", zeros))
        self.next_values = torch.where(terminated == 1, 0, widened(given.get("next_values", zeros)))

    def stack(self, rows: list[Tensor]) -> Tensor:
        return (torch.stack(rows) if rows else self.rewards.clone()).to(self.dtype)

    def _fraction(self, name: str, x: Any) -> Tensor:
        """A value in [0, 1] for every step, from one number or from one a step."""
        if isinstance(x, float) and 0 <= x <= 1:  # made on the device, so that nothing is sent
            return self.rewards.new_full((), x).expand_as(self.rewards)
        fraction = as_tensor(name, x)
        if fraction.ndim:
            same_shape(rewards=self.rewards, **{name: fraction})
        in_unit_interval(name, fraction)
        return fraction.to(self.rewards.dtype).to(self.rewards.device).expand_as(self.rewards)

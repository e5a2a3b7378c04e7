"""Steps in, returns out."""

from typing import Any

from torch import Tensor

from ._devices import widest_float
from ._inputs import as_flags, as_tensor, number, option, same_shape
from .buffers._fields import Batch, Fields
from .errors import NotEnoughData
from .returns import discounted_returns

__all__ = ["EpisodeRecorder"]


def _floating(name: str, x: Any) -> Tensor:
    """So that a first reward of 0 does not make the field an integer."""
    tensor = as_tensor(name, x)
    return tensor.to(widest_float(tensor.device))


class EpisodeRecorder:
    """Record steps one at a time, and get them back with their discounted returns.

    A step's reward is a number, or one an environment. Record a `next_value` field to bootstrap
    episodes that were cut off. With `baseline="mean"`, the mean return is subtracted.
    Steps are stored as detached copies, so compute log-probabilities from what `finish` returns.
    """

    def __init__(self, gamma: float, *, baseline: str | None = None) -> None:
        option("baseline", baseline, (None, "mean"))
        self.gamma = number("gamma", gamma)
        self.baseline = baseline
        self._fields = Fields(reserved=("return",))
        self._steps: list[Batch] = []

    def __len__(self) -> int:
        return len(self._steps)

    def add(self, /, *, reward: Any, terminated: Any, truncated: Any, **fields: Any) -> None:
        """Record one step."""
        step = {
            "reward": _floating("reward", reward),
            "terminated": as_flags("terminated", terminated),
            "truncated": as_flags("truncated", truncated),
        }
        if "next_value" in fields:
            step["next_value"] = _floating("next_value", fields["next_value"])
        same_shape(**step)
        rows = self._fields.convert({**fields, **step}, batched=False)
        self._fields.fix(rows)
        self._steps.append({name: row[0].clone() for name, row in rows.items()})

    def finish(self) -> dict[str, Tensor]:
        """Every field as `[T, ...]`, with "return" added. The recorder is then empty."""
        if not self._steps:
            raise NotEnoughData("Nothing is recorded yet: call add() before finish().")
        batch = {name: as_tensor(name, [s[name] for s in self._steps]) for name in self._steps[0]}
        returns = discounted_returns(
            batch["reward"],
            batch.get("next_value"),
            terminated=batch["terminated"],
            truncated=batch["truncated"],
            gamma=self.gamma,
        )
        self._steps = []
        returns = returns - returns.mean() if self.baseline else returns
        return {**self._fields.nested(batch), "return": returns}

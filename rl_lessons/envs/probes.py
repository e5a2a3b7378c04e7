"""Worlds so small that a wrong answer points at one fault. Each needs only those before it."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .spaces import Space
from .world import World


@dataclass(frozen=True)
class Probe(World):
    """The observation is -1 or 1. `answers` gives what `asks` should be at each of `OBS`."""

    continuous: bool = False

    OBS: ClassVar = ((-1.0,), (1.0,))
    asks: ClassVar[str] = "value"
    fault: ClassVar[str]
    observation_space = Space(low=[-1], high=[1])

    def __post_init__(self) -> None:
        vars(self).update(action_space=Space(low=[-1], high=[1]) if self.continuous else Space(2))

    def start(self, rng: np.random.Generator) -> ArrayLike:
        return self.OBS[rng.integers(2)]

    def answers(self, gamma: float) -> list[float]:
        raise NotImplementedError

    def suspect(self, learned: list[float], gamma: float) -> str:
        """Where to look, if an agent learned these in place of the answers."""
        return self.fault


def _flags(state: Tensor, value: bool) -> Tensor:
    return torch.full_like(state[..., 0], value, dtype=torch.bool)


class ValueProbe(Probe):
    """One step, which pays the observation."""

    fault = "the critic's loss, its targets or its optimizer"

    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return state, state[..., 0], _flags(state, True)

    def answers(self, gamma: float) -> list[float]:
        return [-1, 1]

    def suspect(self, learned: list[float], gamma: float) -> str:
        size, horizon = (learned[1] - learned[0]) / 2, 1 / (1 - gamma)
        if size > 1.1 * horizon:
            return (
                "how the critic's targets are made: no discounted sum of these rewards is so "
                "large, so something is counted twice"
            )
        return "a bootstrap after termination" if size > 1.1 else self.fault


class DiscountProbe(Probe):
    """Two steps, from -1 to 1 and out. The second pays 1."""

    fault = "the discount, or how a later reward reaches an earlier step"

    def start(self, rng: np.random.Generator) -> ArrayLike:
        return self.OBS[0]

    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        last = state[..., 0] > 0
        return torch.ones_like(state), last.to(state), last

    def answers(self, gamma: float) -> list[float]:
        return [gamma, 1]


@dataclass(frozen=True)
class TimeLimitProbe(DiscountProbe):
    """The same, but 1 goes on paying for ever, and it is the clock that stops the second step."""

    time_limit: int | None = 2

    fault = "the bootstrap where an episode or a rollout is cut short, and the observation it uses"

    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return *super().step(state, action, noise)[:2], _flags(state, False)

    def answers(self, gamma: float) -> list[float]:
        return [gamma / (1 - gamma), 1 / (1 - gamma)]


class PolicyProbe(Probe):
    """One step, whose best action depends on the observation."""

    asks = "action"
    fault = "the policy's loss, its sign, or pairing actions with the wrong observations"

    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        side = state[..., 0]
        error: Any = action[..., 0] - side / 2 if self.continuous else action - (side + 1) / 2
        return state, -error.square(), _flags(state, True)

    def answers(self, gamma: float) -> list[float]:
        return [-0.5, 0.5] if self.continuous else [0, 1]


class ActionScaleProbe(Probe):
    """One step, with actions from 2 to 5, of which 4 is best."""

    asks = "action"
    fault = "stretching the network's actions onto the environment's bounds"

    def __post_init__(self) -> None:
        vars(self).update(action_space=Space(low=[2], high=[5]))

    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return state, -(action[..., 0] - 4).square().to(state), _flags(state, True)

    def answers(self, gamma: float) -> list[float]:
        return [4, 4]


PROBES: dict[str, type[Probe]] = {
    "value": ValueProbe,
    "discount": DiscountProbe,
    "time limit": TimeLimitProbe,
    "policy": PolicyProbe,
    "action scale": ActionScaleProbe,
}

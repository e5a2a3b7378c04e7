"""A world in which the danger is in how episodes end, and not in any reward."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from rl_lessons.envs.spaces import Space
from rl_lessons.envs.world import World

STRIDE = 0.25


@dataclass(frozen=True)
class Ledge(World):
    """Walk along a ledge. A step pays the position that it reaches, and the edge is at 1."""

    time_limit: int | None = 30

    observation_space = Space(low=[0], high=[2])
    action_space = Space(low=[-1], high=[1])
    draws = 1

    @staticmethod
    def chance_of_falling(x: Tensor) -> Tensor:
        """After a step that reaches x: almost 0 up to 0.7, a half at 1, and almost 1 from 1.3."""
        return torch.sigmoid((x - 1) / 0.06)

    def start(self, rng: np.random.Generator) -> ArrayLike:
        return [rng.uniform(0, 1)]

    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = (state + STRIDE * action).clamp(0, 2)
        fell = torch.special.ndtr(noise[..., 0]) < self.chance_of_falling(x[..., 0])
        return x, x[..., 0], fell

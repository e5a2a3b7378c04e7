"""CartPole and Pendulum, with the constants and the integrators of Gymnasium's."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..blocks._inputs import number
from .spaces import Space
from .world import TimeLimited

__all__ = ["CartPole", "Pendulum"]

_X_THRESHOLD, _THETA_THRESHOLD = 2.4, math.radians(12)


@dataclass(frozen=True)
class CartPole(TimeLimited):
    """Push left (0) or right (1) to keep a pole up. Every step pays 1.

    The state is position, speed, angle and angular speed. It terminates past 2.4 m or 12 degrees.
    """

    time_limit: int | None = 500

    observation_space = Space(
        low=[-2 * _X_THRESHOLD, -math.inf, -2 * _THETA_THRESHOLD, -math.inf],
        high=[2 * _X_THRESHOLD, math.inf, 2 * _THETA_THRESHOLD, math.inf],
    )
    action_space = Space(2)

    def start(self, rng: np.random.Generator) -> ArrayLike:
        return rng.uniform(-0.05, 0.05, size=4)

    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        # On a CPU, the Collector runs a compiled copy of this arithmetic.
        gravity, total_mass, pole_mass, half_length, dt = 9.8, 1.1, 0.1, 0.5, 0.02
        _, x_dot, theta, theta_dot = state.unbind(-1)
        sin, cos = theta.sin(), theta.cos()
        push = (20 * action - 10 + pole_mass * half_length * theta_dot.square() * sin) / total_mass
        inertia = half_length * (4 / 3 - pole_mass * cos.square() / total_mass)
        theta_acc = (gravity * sin - cos * push) / inertia
        x_acc = push - pole_mass * half_length * theta_acc * cos / total_mass
        state = state + dt * torch.stack([x_dot, x_acc, theta_dot, theta_acc], -1)
        terminated = (state[..., 0].abs() > _X_THRESHOLD) | (state[..., 2].abs() > _THETA_THRESHOLD)
        return state, torch.ones_like(theta), terminated


@dataclass(frozen=True)
class CartPoleNoVelocity(CartPole):
    """The agent sees only position and angle, so it must remember to tell which way they move."""

    observation_space = Space(
        low=CartPole.observation_space.low[::2], high=CartPole.observation_space.high[::2]
    )

    def observe(self, state: Tensor) -> Tensor:
        return state[..., ::2]


@dataclass(frozen=True)
class Pendulum(TimeLimited):
    """Swing a rod upright with a torque in [-2, 2]. Angle, speed and torque all cost reward.

    The state is the angle from upright and its speed; the agent sees cos, sin and speed.
    """

    time_limit: int | None = 200
    gravity: float = 10.0

    observation_space = Space(low=[-1, -1, -8], high=[1, 1, 8])
    action_space = Space(low=[-2], high=[2])

    def __post_init__(self) -> None:
        number("gravity", self.gravity, high=1000)
        super().__post_init__()

    def start(self, rng: np.random.Generator) -> ArrayLike:
        return rng.uniform([-math.pi, -1], [math.pi, 1])

    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (theta, theta_dot), torque, dt = state.unbind(-1), action[..., 0], 0.05
        wrapped = (theta + math.pi) % (2 * math.pi) - math.pi
        cost = wrapped.square() + 0.1 * theta_dot.square() + 0.001 * torque.square()
        theta_dot = (theta_dot + (1.5 * self.gravity * theta.sin() + 3 * torque) * dt).clamp(-8, 8)
        never = torch.zeros_like(cost, dtype=torch.bool)
        return torch.stack([theta + theta_dot * dt, theta_dot], -1), -cost, never

    def observe(self, state: Tensor) -> Tensor:
        theta, theta_dot = state.unbind(-1)
        return torch.stack([theta.cos(), theta.sin(), theta_dot], -1)

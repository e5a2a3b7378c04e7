"""CartPole's and Pendulum's steps as one compiled loop each, for the collector on a CPU."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..blocks._fast.kernels import kernel, usable
from .control import _THETA_THRESHOLD, _X_THRESHOLD, CartPole, CartPoleNoVelocity, Pendulum
from .world import World

_SIGNATURE = "(f8[:, ::1], {}[::1], f8, f8[:, ::1], f8[::1], b1[::1])"


@kernel(_SIGNATURE.format("i8"))
def _cart_pole(
    state: Any, action: Any, gravity: float, out: Any, reward: Any, terminated: Any
) -> None:
    total_mass, pole_mass, half_length, dt = 1.1, 0.1, 0.5, 0.02
    for i in range(len(state)):
        x, x_dot, theta, theta_dot = state[i]
        sin, cos = math.sin(theta), math.cos(theta)
        push = (20 * action[i] - 10 + pole_mass * half_length * theta_dot**2 * sin) / total_mass
        theta_acc = (gravity * sin - cos * push) / (
            half_length * (4 / 3 - pole_mass * cos**2 / total_mass)
        )
        x_acc = push - pole_mass * half_length * theta_acc * cos / total_mass
        out[i] = (
            x + dt * x_dot,
            x_dot + dt * x_acc,
            theta + dt * theta_dot,
            theta_dot + dt * theta_acc,
        )
        reward[i], terminated[i] = (
            1,
            abs(out[i, 0]) > _X_THRESHOLD or abs(out[i, 2]) > _THETA_THRESHOLD,
        )


@kernel(_SIGNATURE.format("real"))
def _pendulum(
    state: Any, torque: Any, gravity: float, out: Any, reward: Any, terminated: Any
) -> None:
    real, dt = torque.dtype.type, 0.05
    for i in range(len(state)):
        theta, theta_dot = state[i]
        wrapped = (theta + math.pi) % (2 * math.pi) - math.pi
        reward[i] = -(wrapped**2 + 0.1 * theta_dot**2 + real(0.001) * (torque[i] * torque[i]))
        theta_dot += (1.5 * gravity * math.sin(theta) + real(3) * torque[i]) * dt
        theta_dot = -8 if theta_dot < -8 else 8 if theta_dot > 8 else theta_dot
        out[i], terminated[i] = (theta + theta_dot * dt, theta_dot), False


# Not their subclasses, whose rules may differ.
_KERNELS = {CartPole: (_cart_pole, CartPole.step), Pendulum: (_pendulum, Pendulum.step)}
_KERNELS[CartPoleNoVelocity] = _KERNELS[CartPole]


def compiled_step(world: World, state: Tensor, action: Tensor) -> tuple[Tensor, ...] | None:
    """What `world.step` would give, in new memory, for actions that the collector has checked."""
    loop, plain = _KERNELS.get(type(world), (None, None))
    if not (loop and type(world).step is plain and state.device.type == "cpu" and usable()):
        return None
    if action.itemsize < 4 or state.shape[-1] != (4 if loop is _cart_pole else 2):
        return None
    before = np.ascontiguousarray(state.numpy())
    results = np.empty_like(before), np.empty(before.shape[:2]), np.empty(before.shape[:2], bool)
    rows = -1, before.shape[-1]
    loop.run(
        before.reshape(rows), action.numpy().flatten(), float(getattr(world, "gravity", 9.8)),
        results[0].reshape(rows), results[1].ravel(), results[2].ravel(),
    )  # fmt: skip
    return tuple(map(torch.from_numpy, results))

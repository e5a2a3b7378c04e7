"""CartPole's and Pendulum's steps as one compiled loop each, for the collector on a CPU."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..blocks._fast.kernels import kernel, usable
from .control import _TILT, _TRACK, CartPole, Pendulum
from .world import World

_SIGNATURE = "(f8[:, ::1], {}[::1], f8, f8[:, ::1], f8[::1], b1[::1])"


@kernel(_SIGNATURE.format("i8"))
def _cart_pole(state: Any, action: Any, gravity: float, out: Any, reward: Any, ended: Any) -> None:
    mass, pole_mass, half_pole, dt = 1.1, 0.1, 0.5, 0.02
    for i in range(len(state)):
        place, speed, angle, spin = state[i]
        sin, cos = math.sin(angle), math.cos(angle)
        push = (20 * action[i] - 10 + pole_mass * half_pole * spin**2 * sin) / mass
        turning = (gravity * sin - cos * push) / (half_pole * (4 / 3 - pole_mass * cos**2 / mass))
        speeding = push - pole_mass * half_pole * turning * cos / mass
        out[i] = place + dt * speed, speed + dt * speeding, angle + dt * spin, spin + dt * turning
        reward[i], ended[i] = 1, abs(out[i, 0]) > _TRACK or abs(out[i, 2]) > _TILT


@kernel(_SIGNATURE.format("real"))
def _pendulum(state: Any, torque: Any, gravity: float, out: Any, reward: Any, ended: Any) -> None:
    real, dt = torque.dtype.type, 0.05
    for i in range(len(state)):
        angle, spin = state[i]
        tilt = (angle + math.pi) % (2 * math.pi) - math.pi
        reward[i] = -(tilt**2 + 0.1 * spin**2 + real(0.001) * (torque[i] * torque[i]))
        spin += (1.5 * gravity * math.sin(angle) + real(3) * torque[i]) * dt
        spin = -8 if spin < -8 else 8 if spin > 8 else spin
        out[i], ended[i] = (angle + spin * dt, spin), False


# Not their subclasses, whose rules may differ.
_KERNELS = {CartPole: (_cart_pole, CartPole.step), Pendulum: (_pendulum, Pendulum.step)}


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

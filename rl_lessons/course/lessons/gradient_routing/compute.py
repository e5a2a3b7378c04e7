"""The numbers behind lesson 16's pictures."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from rl_lessons.agents._job import Transitions
from rl_lessons.agents._rng import BatchedRng
from rl_lessons.agents.sac import Config, critic_loss, soft_values
from rl_lessons.blocks.routing import eval_mode, frozen, gather_parameters
from rl_lessons.envs.control import Pendulum

from .one_loss import Networks

GUARDS: dict[str, Callable[[nn.Module], AbstractContextManager[object]]] = {
    "frozen": frozen,
    "no guard": nullcontext,
    "no_grad": lambda critics: torch.no_grad(),
    "eval mode": eval_mode,
}
LOSSES = ("critic loss", "actor loss: value", "actor loss: entropy", "α loss")
PARTS = ("critics", "actor", "log α", "target critics")
WANTED = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]], dtype=bool)


def example(alpha: float = 0.2) -> tuple[Networks, Transitions]:
    """One seed of an untrained SAC, and 64 random steps of Pendulum. Every call gives the same.

    Here even the target critics can take a gradient, so that a stray one shows.
    """
    rng, world, starts = BatchedRng([0], torch.device("cpu")), Pendulum(), np.random.default_rng(0)
    sac = Networks(rng, 3, 1, Config(hidden=32, gamma=0.95, alpha=alpha)).requires_grad_()
    state = torch.tensor(np.array([[world.start(starts) for _ in range(64)]])).float()
    action = 2 * rng.uniform(64, 1) - 1
    reached, reward, terminated = world.step(state, 2 * action, torch.empty(0))
    return sac, Transitions(
        world.observe(state), action, reward, world.observe(reached), terminated
    )


@functools.cache
def gradient_map(alpha: float, guard: str, fixed_target: bool, detached: bool) -> np.ndarray:
    """`[LOSSES, PARTS]`: the norm of the gradient that each loss sends to each part."""
    sac, batch = example(alpha)
    temperature = sac.log_alpha.exp()
    with torch.set_grad_enabled(not fixed_target):
        action, log_prob = sac.actor.sample_with_log_prob(batch.next_obs)
        next_values = soft_values(sac.targets, batch.next_obs, action, -temperature * log_prob)
    action, log_prob = sac.actor.sample_with_log_prob(batch.obs)
    with GUARDS[guard](sac.critics):
        value = sac.critics(batch.obs, action).amin(0)
    losses = (
        critic_loss(sac.critics(batch.obs, batch.action), batch, next_values, sac.gamma),
        -value,
        (temperature.detach() if detached else temperature) * log_prob,
        sac.log_alpha * (1 - (log_prob.detach() if detached else log_prob)),
    )
    parts = sac.critics, sac.actor, sac.log_alpha, sac.targets
    return np.array([[_grad_norm(loss.mean(), part) for part in parts] for loss in losses])


def _grad_norm(loss: Tensor, part: nn.Module | Tensor) -> float:
    if not loss.requires_grad:
        return 0.0
    grads = torch.autograd.grad(
        loss, gather_parameters(part), retain_graph=True, materialize_grads=True
    )
    return float(torch.cat([grad.flatten() for grad in grads]).norm())


ACTIONS = np.linspace(-1, 1, 201)
REWARDS = -((ACTIONS - 0.5) ** 2)


def densities(mean: float, std: float, own_share: float) -> tuple[np.ndarray, np.ndarray]:
    """A bell-shaped policy over ACTIONS, and a buffer that mixes it with uniform actions."""
    policy = np.exp(-(((ACTIONS - mean) / std) ** 2) / 2)
    policy /= 2 * policy.mean()
    return policy, own_share * policy + (1 - own_share) / 2


def biased_critic(policy: np.ndarray, buffer: np.ndarray) -> np.ndarray:
    """The critic that minimizes its own loss plus the actor's."""
    return np.asarray(REWARDS + policy / (2 * buffer))

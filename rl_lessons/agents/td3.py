"""TD3 (Fujimoto et al. 2018): a deterministic policy climbs a critic that is kept cautious."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..blocks.buffers._fields import Batch
from ..blocks.targets import soft_update
from ._job import Job, Transitions
from ._layers import Mlp, Twins, target_of
from ._policy import Policy
from ._replay import Replay
from ._settings import (
    Capacity,
    Count,
    Depth,
    Fraction,
    Positive,
    Steps,
    Weight,
    Width,
    check_settings,
)

__all__ = ["Config", "train"]


@dataclass(frozen=True, kw_only=True)
class Config:
    envs: Count = 1  # there is one update of the critics for each step of them all
    batch: Count = 128
    hidden: Width = 64
    depth: Depth = 2
    lr: Positive = 1e-3
    gamma: Fraction = 0.98
    tau: Fraction = 0.01
    capacity: Capacity = 100_000
    warmup: Steps = 1000  # of random actions, before the first update
    noise: Weight = 0.1  # for exploring, where the bounds are ±1
    target_noise: Weight = 0.2
    target_noise_clip: Weight = 0.5
    delay: Count = 2  # updates of the critics for each of the actor

    def __post_init__(self) -> None:
        check_settings(self)


def explore(job: Job, config: Config, actor: Mlp, obs: Tensor) -> Tensor:
    if job.step < config.warmup:
        return job.random_actions()
    action = actor(obs).tanh()
    # Clipped here, since the critic must learn the value of the action that was really taken.
    return (action + config.noise * job.rng.normal_like(action)).clamp(-1, 1)


@torch.no_grad()
def td_targets(job: Job, config: Config, actor: Mlp, critics: Twins, batch: Transitions) -> Tensor:
    """Noise on the next action, and the lower of two critics, both stop a lucky peak spreading."""
    action, limit = actor(batch.next_obs).tanh(), config.target_noise_clip
    noise = (config.target_noise * job.rng.normal_like(action)).clamp(-limit, limit)
    next_values = torch.minimum(*critics(batch.next_obs, (action + noise).clamp(-1, 1)))
    return batch.reward + config.gamma * torch.where(batch.terminated, 0, next_values)


def critic_loss(critics: Twins, batch: Transitions, targets: Tensor) -> Tensor:
    return (critics(batch.obs, batch.action) - targets).square().mean((0, 2))


def actor_loss(critics: Twins, obs: Tensor, pre_tanh: Tensor) -> Tensor:
    return -critics.first(obs, pre_tanh.tanh()).mean((1, 2))


def train(job: Job, config: Config, *, soft_update: Callable[..., None] = soft_update) -> Policy:
    job.require_actions("td3", discrete=False)
    actor = Mlp.new(job.rng, job.sizes(config))
    critics = Twins(job.rng, job.sizes(config, job.observations.size + job.actions.size, 1))
    slow_actor, slow_critics = target_of(actor), target_of(critics)
    actor_adam, critic_adam = job.adam(actor, lr=config.lr), job.adam(critics, lr=config.lr)
    replay = Replay(job.rng, job.room(config.capacity))

    @job.update
    def update_critics(rows: Batch) -> None:
        batch = Transitions.of(rows)
        targets = td_targets(job, config, slow_actor, slow_critics, batch)
        critic_adam.minimize(critic_loss=critic_loss(critics, batch, targets))

    @job.update
    def update_actor(rows: Batch) -> None:
        obs = Transitions.of(rows).obs
        actor_adam.minimize(actor_loss=actor_loss(critics, obs, actor(obs)))
        soft_update(target=slow_actor, source=actor, tau=config.tau)
        soft_update(target=slow_critics, source=critics, tau=config.tau)

    for i in job.iterations(
        actor=actor, critics=critics, slow_actor=slow_actor, slow_critics=slow_critics,
        actor_adam=actor_adam, critic_adam=critic_adam, replay=replay,
    ):  # fmt: skip
        replay.add(job.collect(lambda obs: explore(job, config, actor, obs), 1))
        if job.step < config.warmup:
            continue
        update_critics(rows := replay.sample(config.batch))
        if i % config.delay == 0:
            update_actor(rows)

    return Policy._of(job, "pre_tanh", actor, [critics.first, critics.second])

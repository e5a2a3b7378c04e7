"""TD3 (Fujimoto et al. 2018): a deterministic actor, twin critics and delayed updates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..blocks.buffers._fields import Batch
from ..blocks.targets import soft_update
from ._job import TrainingJob, Transitions
from ._layers import Network, TwinCritics, make_target
from ._networks import MakeNet, network_builder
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


def explore(job: TrainingJob, config: Config, actor: Network, obs: Tensor) -> Tensor:
    if job.step < config.warmup:
        return job.random_actions()
    action = actor(obs).tanh()
    # Clipped here, since the critic must learn the value of the action that was really taken.
    return (action + config.noise * job.rng.normal_like(action)).clamp(-1, 1)


@torch.no_grad()
def td_targets(
    job: TrainingJob, config: Any, actor: Network, critics: TwinCritics, batch: Transitions
) -> Tensor:
    """Noise on the next action, and the lower of two critics, both hold overestimates back."""
    action, limit = actor(batch.next_obs).tanh(), config.target_noise_clip
    noise = (config.target_noise * job.rng.normal_like(action)).clamp(-limit, limit)
    next_values = torch.minimum(*critics(batch.next_obs, (action + noise).clamp(-1, 1)))
    return batch.reward + config.gamma * torch.where(batch.terminated, 0, next_values)


def critic_loss(critics: TwinCritics, batch: Transitions, targets: Tensor) -> Tensor:
    return (critics(batch.obs, batch.action) - targets).square().mean((0, 2))


def actor_loss(critics: TwinCritics, obs: Tensor, pre_tanh: Tensor) -> Tensor:
    return -critics.q1(obs, pre_tanh.tanh()).mean((1, 2))


class Agent:
    """TD3's networks and replay buffer, and every step but the actor's."""

    def __init__(
        self,
        job: TrainingJob,
        config: Config,
        soft_update: Callable[..., None],
        network: MakeNet | None,
    ) -> None:
        self.job, self.config, self.soft_update = job, config, soft_update
        critic_inputs = job.observation_space.size + job.action_space.size
        new_network = network_builder(job, network)
        self.actor = new_network(job.rng, job.layer_sizes(config))
        self.critics = TwinCritics(job.rng, job.layer_sizes(config, critic_inputs, 1), new_network)
        self.target_actor, self.target_critics = make_target(self.actor), make_target(self.critics)
        self.actor_optimizer = job.adam(self.actor, lr=config.lr)
        self.critic_optimizer = job.adam(self.critics, lr=config.lr)
        self.replay = Replay(job.rng, job.buffer_size(config.capacity), frames=job.frames)
        names = (
            "actor", "critics", "target_actor", "target_critics",
            "actor_optimizer", "critic_optimizer", "replay",
        )  # fmt: skip
        self.checkpointed = {name: getattr(self, name) for name in names}

    def collect_step(self) -> None:
        job, config = self.job, self.config
        self.replay.add(job.collect(lambda obs: explore(job, config, self.actor, obs), 1))

    def update_critics(self, rows: Batch) -> None:
        batch = Transitions.first_step(rows)
        targets = td_targets(self.job, self.config, self.target_actor, self.target_critics, batch)
        self.critic_optimizer.minimize(critic_loss=critic_loss(self.critics, batch, targets))

    def update_targets(self) -> None:
        self.soft_update(target=self.target_actor, source=self.actor, tau=self.config.tau)
        self.soft_update(target=self.target_critics, source=self.critics, tau=self.config.tau)

    def policy(self) -> Policy:
        critics = [self.critics.q1, self.critics.q2]
        return Policy._from_job(self.job, "pre_tanh", self.actor, critics)


def train(
    job: TrainingJob,
    config: Config,
    *,
    soft_update: Callable[..., None] = soft_update,
    network: MakeNet | None = None,
) -> Policy:
    job.require_actions("td3", discrete=False)
    agent = Agent(job, config, soft_update, network)
    update_critics = job.cuda_graph(agent.update_critics)

    @job.cuda_graph
    def update_actor(rows: Batch) -> None:
        obs = Transitions.first_step(rows).obs
        agent.actor_optimizer.minimize(actor_loss=actor_loss(agent.critics, obs, agent.actor(obs)))
        agent.update_targets()

    for i in job.iterations(**agent.checkpointed):
        agent.collect_step()
        if job.step >= config.warmup:
            update_critics(rows := agent.replay.sample(config.batch))
            if i % config.delay == 0:
                update_actor(rows)

    return agent.policy()

"""SAC (Haarnoja et al. 2018): the policy climbs the critic, and is paid for its entropy too."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..blocks.buffers._fields import Batch
from ..blocks.squashed import squashed_log_prob
from ..blocks.targets import soft_update
from ._actors import SquashedActor
from ._job import Job, Transitions
from ._layers import Twins, target_of
from ._policy import Policy
from ._replay import Replay
from ._settings import Capacity, Count, Depth, Fraction, Positive, Steps, Width, check_settings

__all__ = ["Config", "train"]


@dataclass(frozen=True, kw_only=True)
class Config:
    envs: Count = 1  # there is one update for each step of them all
    batch: Count = 128
    hidden: Width = 64
    depth: Depth = 2
    lr: Positive = 1e-3
    gamma: Fraction = 0.99
    tau: Fraction = 0.005
    capacity: Capacity = 100_000
    warmup: Steps = 100  # of random actions, before the first update
    alpha: Positive = 1.0  # the price of entropy, or where it starts
    tune_alpha: bool = True  # toward an entropy of -1 for each action dimension

    def __post_init__(self) -> None:
        check_settings(self)


def critic_loss(values: Tensor, batch: Transitions, next_values: Tensor, gamma: float) -> Tensor:
    """Only a termination removes the bootstrap. A time limit plays no part in a one-step target."""
    targets = batch.reward + gamma * torch.where(batch.terminated, 0, next_values)
    return (values - targets).square().mean((0, 2))


def soft_values(critics: Twins, obs: Tensor, action: Tensor, surprise: Tensor) -> Tensor:
    """The more cautious critic's value, plus the entropy bonus: `surprise` is -alpha * log_prob."""
    return torch.minimum(*critics(obs, action)) + surprise


def alpha_loss(log_alpha: Tensor, entropy: Tensor, wanted: float) -> Tensor:
    """Entropy gets cheaper while there is more than is wanted."""
    return log_alpha.flatten() * (entropy.detach() - wanted)


def train(
    job: Job,
    config: Config,
    *,
    squashed_log_prob: Callable[..., Tensor] = squashed_log_prob,
    soft_update: Callable[..., None] = soft_update,
) -> Policy:
    """Entropy is that of actions in [-1, 1], whatever the environment's bounds."""
    job.require_actions("sac", discrete=False)
    actor = SquashedActor(job.rng, job.sizes(config), squashed_log_prob)
    critics = Twins(job.rng, job.sizes(config, job.observations.size + job.actions.size, 1))
    targets, replay = target_of(critics), Replay(job.rng, job.room(config.capacity))
    log_alpha = nn.Parameter(torch.full((job.seeds, 1), math.log(config.alpha), device=job.device))
    price = nn.ParameterDict({"log_alpha": log_alpha})
    actor_adam, critic_adam = job.adam(actor, price, lr=config.lr), job.adam(critics, lr=config.lr)

    def act(obs: Tensor) -> Tensor:
        return job.random_actions() if job.step < config.warmup else actor.sample(obs)

    @job.update
    def update(rows: Batch) -> None:
        batch, alpha = Transitions.of(rows), log_alpha.detach().exp()

        with torch.no_grad():
            action, log_prob = actor.sample_with_log_prob(batch.next_obs)
            next_values = soft_values(targets, batch.next_obs, action, -alpha * log_prob)
        values = critics(batch.obs, batch.action)
        critic_adam.minimize(critic_loss=critic_loss(values, batch, next_values, config.gamma))

        action, log_prob = actor.sample_with_log_prob(batch.obs)
        entropy = -log_prob.mean(-1)
        actor_adam.minimize(
            actor_loss=-soft_values(critics, batch.obs, action, -alpha * log_prob).mean(-1),
            alpha_loss=config.tune_alpha * alpha_loss(log_alpha, entropy, -job.actions.size),
        )

        soft_update(target=targets, source=critics, tau=config.tau)
        job.log(entropy=entropy, alpha=alpha[:, 0], value=values.mean((0, 2)))

    for _ in job.iterations(
        actor=actor, critics=critics, targets=targets, price=price,
        actor_adam=actor_adam, critic_adam=critic_adam, replay=replay,
    ):  # fmt: skip
        replay.add(job.collect(act, 1))
        if job.step >= config.warmup:
            update(replay.sample(config.batch))

    return Policy._of(job, "pre_tanh", actor.net, [critics.first, critics.second])

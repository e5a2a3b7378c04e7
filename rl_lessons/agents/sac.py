"""SAC (Haarnoja et al. 2018): off-policy actor-critic, with a bonus for entropy."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..blocks.buffers._fields import Batch
from ..blocks.squashed import squashed_log_prob
from ..blocks.targets import soft_update
from ._actors import SquashedGaussianActor
from ._job import TrainingJob, Transitions
from ._layers import TwinCritics, make_target
from ._networks import MakeNet, network_builder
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
    alpha: Positive = 1.0  # the entropy coefficient, or where it starts
    tune_alpha: bool = True  # toward an entropy of -1 for each action dimension

    def __post_init__(self) -> None:
        check_settings(self)


def critic_loss(values: Tensor, batch: Transitions, next_values: Tensor, gamma: float) -> Tensor:
    """Only a termination removes the bootstrap. A time limit plays no part in a one-step target."""
    targets = batch.reward + gamma * torch.where(batch.terminated, 0, next_values)
    return (values - targets).square().mean((0, 2))


def soft_values(critics: TwinCritics, obs: Tensor, action: Tensor, entropy_bonus: Tensor) -> Tensor:
    """The lower of the two Q-values, plus the entropy bonus, which is -alpha * log_prob."""
    return torch.minimum(*critics(obs, action)) + entropy_bonus


def alpha_loss(log_alpha: Tensor, entropy: Tensor, target_entropy: float) -> Tensor:
    """alpha falls while the entropy is above its target."""
    return log_alpha.flatten() * (entropy.detach() - target_entropy)


def train(
    job: TrainingJob,
    config: Config,
    *,
    squashed_log_prob: Callable[..., Tensor] = squashed_log_prob,
    soft_update: Callable[..., None] = soft_update,
    network: MakeNet | None = None,
) -> Policy:
    """Entropy is that of actions in [-1, 1], whatever the environment's bounds."""
    job.require_actions("sac", discrete=False)
    # On the CPU, these networks and Adam run compiled loops with hand-written gradients.
    # The results are torch's, to rounding.
    new_network = network_builder(job, network)
    actor = SquashedGaussianActor(job.rng, job.layer_sizes(config), squashed_log_prob, new_network)
    critic_inputs = job.observation_space.size + job.action_space.size
    critics = TwinCritics(job.rng, job.layer_sizes(config, critic_inputs, 1), new_network)
    target_critics = make_target(critics)
    log_alpha = nn.Parameter(
        torch.full((job.num_seeds, 1), math.log(config.alpha), device=job.device)
    )
    temperature = nn.ParameterDict({"log_alpha": log_alpha})
    target_entropy = -job.action_space.size
    actor_optimizer = job.adam(actor, temperature, lr=config.lr)
    critic_optimizer = job.adam(critics, lr=config.lr)
    replay = Replay(job.rng, job.buffer_size(config.capacity), frames=job.frames)

    def act(obs: Tensor) -> Tensor:
        return job.random_actions() if job.step < config.warmup else actor.sample(obs)

    @job.cuda_graph
    def update(rows: Batch) -> None:
        batch, alpha = Transitions.first_step(rows), log_alpha.detach().exp()

        with torch.no_grad():
            action, log_prob = actor.sample_with_log_prob(batch.next_obs)
            next_values = soft_values(target_critics, batch.next_obs, action, -alpha * log_prob)
        values = critics(batch.obs, batch.action)
        critic_optimizer.minimize(critic_loss=critic_loss(values, batch, next_values, config.gamma))

        action, log_prob = actor.sample_with_log_prob(batch.obs)
        entropy = -log_prob.mean(-1)
        actor_optimizer.minimize(
            actor_loss=-soft_values(critics, batch.obs, action, -alpha * log_prob).mean(-1),
            alpha_loss=config.tune_alpha * alpha_loss(log_alpha, entropy, target_entropy),
        )

        soft_update(target=target_critics, source=critics, tau=config.tau)
        job.log(entropy=entropy, alpha=alpha[:, 0], value=values.mean((0, 2)))

    for _ in job.iterations(
        actor=actor, critics=critics, target_critics=target_critics, temperature=temperature,
        actor_optimizer=actor_optimizer, critic_optimizer=critic_optimizer, replay=replay,
    ):  # fmt: skip
        replay.add(job.collect(act, 1))
        if job.step >= config.warmup:
            update(replay.sample(config.batch))

    return Policy._from_job(job, "pre_tanh", actor.net, [critics.q1, critics.q2])

"""Learning in a learned model, with Dreamer's actor and critic (Hafner et al. 2019)."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ..blocks.buffers._fields import Batch
from ..blocks.returns import lambda_returns
from ..blocks.routing import frozen
from ..blocks.squashed import squashed_log_prob
from ..blocks.targets import soft_update
from ._actors import SquashedActor
from ._job import Job
from ._layers import Mlp, target_of
from ._policy import Policy
from ._replay import Replay
from ._settings import (
    Capacity,
    Count,
    Depth,
    Fraction,
    Length,
    Limit,
    Positive,
    Steps,
    Weight,
    Width,
    check_settings,
)

__all__ = ["Config", "train"]


@dataclass(frozen=True, kw_only=True)
class Config:
    envs: Count = 4  # there is one update for each step of them all
    batch: Count = 32  # paths to fit the model on, and dreams to start from them
    path: Length = 3  # real steps in a path
    horizon: Length = 10  # imagined steps in a dream
    hidden: Width = 64
    depth: Depth = 2
    lr: Positive = 1e-3  # the actor's
    model_lr: Positive = 3e-3
    critic_lr: Positive = 3e-3
    gamma: Fraction = 0.97
    lam: Fraction = 0.95
    tau: Fraction = 0.05
    entropy_weight: Weight = 0.05
    max_grad_norm: Limit = 100.0
    capacity: Capacity = 100_000
    warmup: Steps = 500  # of random actions, before the first update

    def __post_init__(self) -> None:
        check_settings(self)


def predict(model: Mlp, obs: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The next observation, the reward, and the log-odds that the step terminates."""
    change, reward, end = model(obs, action).split([obs.shape[-1], 1, 1], -1)
    return obs + change, reward[..., 0], end[..., 0]


def model_loss(model: Mlp, paths: Batch) -> Tensor:
    """Along real paths, with the model fed its own predictions, as it will be in a dream."""
    obs, losses = paths["obs"][0], []
    for t, action in enumerate(paths["action"]):
        obs, reward, end = predict(model, obs, action)
        terminated = paths["terminated"][t]
        losses.append(
            (obs - paths["next_obs"][t]).square().sum(-1)
            + (reward - paths["reward"][t]).square()
            + binary_cross_entropy_with_logits(end, terminated.to(end), reduction="none")
        )
        if t + 1 < len(paths["obs"]):  # after an end, the path goes on in another episode
            ended = (terminated | paths["truncated"][t])[..., None]
            obs = torch.where(ended, paths["obs"][t + 1], obs)
    return torch.stack(losses).mean((0, 2))


def dream(model: Mlp, actor: SquashedActor, start: Tensor, horizon: int) -> list[Tensor]:
    """`horizon` + 1 states, and each step's reward, chance of terminating and log-probability."""
    states, steps = [start], []
    for _ in range(horizon):
        action, log_prob = actor.sample_with_log_prob(states[-1])
        state, reward, end = predict(model, states[-1], action)
        states.append(state)
        steps.append((reward, end, log_prob))
    rewards, ends, log_probs = map(torch.stack, zip(*steps, strict=True))
    # A return refuses a chance of NaN, which would stop every seed. The model's loss reports it.
    return [torch.stack(states), rewards, ends.nan_to_num().sigmoid(), log_probs]


def chance_of_getting_there(ends: Tensor, gamma: float) -> Tensor:
    """1 for the first step. Discounting counts as one more way for an episode to end."""
    going_on = gamma * (1 - ends.detach())
    return torch.cat([torch.ones_like(going_on[:1]), going_on[:-1]]).cumprod(0)


def train(
    job: Job,
    config: Config,
    *,
    lambda_returns: Callable[..., Tensor] = lambda_returns,
    squashed_log_prob: Callable[..., Tensor] = squashed_log_prob,
    soft_update: Callable[..., None] = soft_update,
) -> Policy:
    """The model works on observations directly, so they must say all there is to know."""
    job.require_actions("imagination", discrete=False)
    size = job.observations.size
    model = Mlp.new(job.rng, job.sizes(config, size + job.actions.size, size + 2))
    actor = SquashedActor(job.rng, job.sizes(config), squashed_log_prob)
    critic = Mlp.new(job.rng, job.sizes(config, outputs=1))
    slow_critic, replay = target_of(critic), Replay(job.rng, job.room(config.capacity))
    model_adam, actor_adam, critic_adam = (
        job.adam(network, lr=lr, max_norm=config.max_grad_norm)
        for network, lr in (
            (model, config.model_lr),
            (actor, config.lr),
            (critic, config.critic_lr),
        )
    )

    def act(obs: Tensor) -> Tensor:
        return job.random_actions() if job.step < config.warmup else actor.sample(obs)

    @job.update
    def update(paths: Batch) -> None:
        model_adam.minimize(model_loss=model_loss(model, paths))

        # The actor's gradient passes through the model and the critic, and changes neither.
        with frozen(model):
            states, rewards, ends, log_probs = dream(model, actor, paths["obs"][0], config.horizon)
        returns = lambda_returns(
            rewards,
            slow_critic(states[1:])[..., 0],
            terminated=ends,
            truncated=torch.zeros_like(ends, dtype=torch.bool),
            gamma=config.gamma,
            lam=config.lam,
        )
        weights = chance_of_getting_there(ends, config.gamma)
        actor_adam.minimize(
            actor_loss=-(weights * returns).mean((0, 2)),
            entropy_loss=config.entropy_weight * (weights * log_probs).mean((0, 2)),
        )

        misses = critic(states[:-1].detach())[..., 0] - returns.detach()
        critic_adam.minimize(critic_loss=(weights * misses.square()).mean((0, 2)))
        soft_update(target=slow_critic, source=critic, tau=config.tau)
        job.log(entropy=-log_probs.mean((0, 2)), value=returns[0].mean(-1))

    for _ in job.iterations(
        model=model, actor=actor, critic=critic, slow_critic=slow_critic,
        model_adam=model_adam, actor_adam=actor_adam, critic_adam=critic_adam, replay=replay,
    ):  # fmt: skip
        if window := job.windows(act, config.path):
            replay.add(window)
        if job.step >= config.warmup and len(replay):
            update(replay.sample(config.batch))

    return Policy._of(job, "pre_tanh", actor.net, [critic])

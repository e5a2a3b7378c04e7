"""PPO (Schulman et al. 2017): several steps on each rollout, with no reward for going far."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..blocks.baselines import standardize
from ..blocks.buffers._fields import Batch
from ..blocks.gaussians import gaussian_log_prob
from ..blocks.returns import gae
from ._actors import LikelihoodActor
from ._job import Job
from ._layers import Mlp
from ._normalizers import Moments, RewardScale
from ._policy import Policy
from ._settings import Count, Depth, Fraction, Limit, Positive, Weight, Width, check_settings

__all__ = ["Config", "train"]


@dataclass(frozen=True, kw_only=True)
class Config:
    envs: Count = 8
    rollout: Count = 32  # steps of each environment between updates
    batch: Count = 256
    epochs: Count = 10
    hidden: Width = 64
    depth: Depth = 2
    lr: Positive = 1e-3
    anneal: bool = True  # the learning rate, in a straight line to 0
    gamma: Fraction = 0.99
    lam: Fraction = 0.9
    clip: Limit = 0.2
    value_weight: Weight = 0.5
    entropy_weight: Weight = 0.0
    max_grad_norm: Limit = 0.5
    normalize_obs: bool = True
    normalize_rewards: bool = True

    def __post_init__(self) -> None:
        check_settings(self)


def clipped_objective(ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """Element by element: the worse of the real gain, and the gain with the ratio held near 1."""
    return torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)


def value_loss(values: Tensor, returns: Tensor) -> Tensor:
    return (values - returns).square().mean(-1)


def train(
    job: Job,
    config: Config,
    *,
    gae: Callable[..., Tensor] = gae,
    clipped_objective: Callable[..., Tensor] = clipped_objective,
    gaussian_log_prob: Callable[..., Tensor] = gaussian_log_prob,
    merge_moments: Callable[..., Any] | None = None,
    forward_filter: Callable[..., Tensor] | None = None,
) -> Policy:
    """`merge_moments` and `forward_filter` replace the formulas in the library's normalizers."""
    actor = LikelihoodActor(job.rng, job.sizes(config), job.actions, gaussian_log_prob)
    critic = Mlp.new(job.rng, job.sizes(config, outputs=1), "tanh")
    adam = job.adam(actor, critic, lr=config.lr, max_norm=config.max_grad_norm, eps=1e-5)
    moments = Moments(job.seeds, job.observations.size, merge_moments).to(job.device)
    scale = RewardScale((job.seeds, job.envs), config.gamma, merge_moments, forward_filter)
    scale.to(job.device)
    see = moments.scaled if config.normalize_obs else torch.nn.Identity()
    moments.observe(job.obs)

    @job.update
    def update(batch: Batch) -> Batch:
        log_prob, entropy = actor.judge(batch["obs"], batch["action"])
        log_ratio = log_prob - batch["log_prob"]
        ratio, predicted = log_ratio.exp(), critic(batch["obs"])[..., 0]
        adam.minimize(
            policy_loss=-clipped_objective(ratio, batch["advantage"], config.clip).mean(-1),
            value_loss=config.value_weight * value_loss(predicted, batch["return"]),
            entropy_loss=-config.entropy_weight * entropy.mean(-1),
        )
        return {"entropy": entropy.detach(), "log_ratio": log_ratio.detach()}

    for _ in job.iterations(actor=actor, critic=critic, adam=adam, moments=moments, scale=scale):
        adam.lr = config.lr * (1 - job.progress if config.anneal else 1)
        rollout = job.collect(lambda obs: actor.sample(see(obs)), config.rollout)

        with torch.no_grad():
            obs, rewards = see(rollout["obs"]), rollout["reward"]
            ends = {name: rollout[name] for name in ("terminated", "truncated")}
            if config.normalize_rewards:
                rewards = scale(rewards, ends["terminated"] | ends["truncated"])
            values, next_values = critic(obs)[..., 0], critic(see(rollout["next_obs"]))[..., 0]
            advantages = gae(
                rewards, values, next_values, **ends, gamma=config.gamma, lam=config.lam
            )

        data = {name: rollout[name] for name in ("action", "log_prob")}
        data |= {"obs": obs, "return": advantages + values}
        data["advantage"] = standardize(advantages, dim=(0, 2))  # over time and envs, not seeds
        for batch in job.minibatches(data, config.batch, config.epochs):
            last = update(batch)

        # Only now, so that the policy that acted and the policy that learned saw the same inputs.
        moments.observe(rollout["obs"])
        job.log(
            entropy=last["entropy"].mean(-1),
            kl=(last["log_ratio"].expm1() - last["log_ratio"]).mean(-1),
            value=values.mean((0, 2)) * scale.std[:, 0].to(values.dtype).to(values.device),
        )

    output: Any = "scores" if actor.discrete else "mean"
    kept = moments if config.normalize_obs else None
    return Policy._of(job, output, actor.net, [critic], kept, scale.std)

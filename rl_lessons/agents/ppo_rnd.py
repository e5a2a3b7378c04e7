"""PPO with random network distillation (Burda et al. 2018): a bonus for what is unfamiliar."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..blocks.baselines import standardize
from ..blocks.buffers._fields import Batch
from ..blocks.gaussians import gaussian_log_prob
from ..blocks.returns import gae
from . import ppo
from ._actors import LikelihoodActor
from ._job import Job
from ._layers import Mlp
from ._normalizers import Moments, RewardScale
from ._policy import Policy
from ._settings import Fraction, Weight, Width
from .ppo import clipped_objective, value_loss

__all__ = ["Config", "train"]


@dataclass(frozen=True, kw_only=True)
class Config(ppo.Config):
    entropy_weight: Weight = 0.05  # or the policy sets hard on the first novelty that it finds
    features: Width = 32  # of the random network
    bonus_weight: Weight = 0.5  # of the bonus's advantage, beside the reward's 1
    bonus_gamma: Fraction = 0.99


def prediction_error(predictor: Mlp, random: Mlp, obs: Tensor) -> Tensor:
    """Both the bonus and the predictor's loss. It falls only where the agent has been."""
    return (predictor(obs) - random(obs)).square().mean(-1)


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
    """The critic has two heads: one for the environment's reward, and one for the bonus."""
    actor = LikelihoodActor(job.rng, job.sizes(config), job.actions, gaussian_log_prob)
    critic = Mlp.new(job.rng, job.sizes(config, outputs=2), "tanh")
    adam = job.adam(actor, critic, lr=config.lr, max_norm=config.max_grad_norm, eps=1e-5)
    random, predictor = (
        Mlp.new(job.rng, job.sizes(config, outputs=config.features), "tanh") for _ in "12"
    )
    random.requires_grad_(False)
    predictor_adam = job.adam(predictor, lr=config.lr)

    moments = Moments(job.seeds, job.observations.size, merge_moments).to(job.device)
    scale, bonus_scale = (
        RewardScale((job.seeds, job.envs), gamma, merge_moments, forward_filter).to(job.device)
        for gamma in (config.gamma, config.bonus_gamma)
    )
    see = moments.scaled if config.normalize_obs else torch.nn.Identity()
    moments.observe(job.obs)

    @job.update
    def update(batch: Batch) -> Batch:
        log_prob, entropy = actor.judge(batch["obs"], batch["action"])
        ratio = (log_prob - batch["log_prob"]).exp()
        misses = value_loss(critic(batch["obs"]).mT, batch["return"].mT)  # [seeds, heads]
        adam.minimize(
            policy_loss=-clipped_objective(ratio, batch["advantage"], config.clip).mean(-1),
            value_loss=config.value_weight * misses[:, 0],
            bonus_value_loss=config.value_weight * misses[:, 1],
            entropy_loss=-config.entropy_weight * entropy.mean(-1),
        )
        return {"entropy": entropy.detach()}

    for _ in job.iterations(
        actor=actor, critic=critic, adam=adam,
        random=random, predictor=predictor, predictor_adam=predictor_adam,
        moments=moments, scale=scale, bonus_scale=bonus_scale,
    ):  # fmt: skip
        adam.lr = config.lr * (1 - job.progress if config.anneal else 1)
        rollout = job.collect(lambda obs: actor.sample(see(obs)), config.rollout)

        with torch.no_grad():
            obs, rewards = see(rollout["obs"]), rollout["reward"]
            ends = {name: rollout[name] for name in ("terminated", "truncated")}
            done = ends["terminated"] | ends["truncated"]
            if config.normalize_rewards:
                rewards = scale(rewards, done)
            values, reached = critic(obs), critic(see(rollout["next_obs"]))
            plain = gae(
                rewards, values[..., 0], reached[..., 0], **ends, gamma=config.gamma, lam=config.lam
            )

            # Curiosity ignores episode ends, or the agent would shy away from every risk. So its
            # sum is never reset, and after an end it bootstraps from the next episode's start.
            novel = moments.scaled(rollout["next_obs"], clip=5)
            error, never = prediction_error(predictor, random, novel), torch.zeros_like(done)
            following = torch.cat([values[1:], critic(see(job.obs))[None]])
            curious = gae(
                bonus_scale(error, never), values[..., 1], following[..., 1],
                terminated=never, truncated=never, gamma=config.bonus_gamma, lam=config.lam,
            )  # fmt: skip

        data = {name: rollout[name] for name in ("action", "log_prob")}
        data |= {"obs": obs, "novel": novel, "return": torch.stack([plain, curious], -1) + values}
        data["advantage"] = standardize(plain + config.bonus_weight * curious, dim=(0, 2))
        for batch in job.minibatches(data, config.batch, config.epochs):
            last = update(batch)
        for batch in job.minibatches(data, config.batch, epochs=1):
            missed = prediction_error(predictor, random, batch["novel"])
            predictor_adam.minimize(predictor_loss=missed.mean(-1))

        moments.observe(rollout["obs"])
        job.log(entropy=last["entropy"].mean(-1), bonus=error.mean((0, 2)))

    output: Any = "scores" if actor.discrete else "mean"
    kept = moments if config.normalize_obs else None
    return Policy._of(job, output, actor.net, [critic], kept, scale.std)

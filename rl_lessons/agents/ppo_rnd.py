"""PPO with random network distillation (Burda et al. 2018): a bonus for novel observations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..blocks.gaussians import gaussian_log_prob
from ..blocks.returns import gae
from . import ppo
from ._job import TrainingJob
from ._layers import Network
from ._networks import MakeNet, network_builder
from ._normalizers import RewardNormalizer
from ._policy import Policy
from ._settings import Fraction, Weight, Width
from .ppo import clipped_objective

__all__ = ["Config", "train"]


@dataclass(frozen=True, kw_only=True)
class Config(ppo.Config):
    entropy_weight: Weight = 0.05  # or the policy sets hard on the first novelty that it finds
    features: Width = 32  # outputs of the target network and the predictor
    bonus_weight: Weight = 0.5  # of the bonus's advantage, beside the reward's 1
    bonus_gamma: Fraction = 0.99


def prediction_error(predictor: Network, rnd_target: Network, obs: Tensor) -> Tensor:
    """Both the bonus and the predictor's loss. It falls only where the agent has been."""
    return (predictor(obs) - rnd_target(obs)).square().mean(-1)


def train(
    job: TrainingJob,
    config: Config,
    *,
    gae: Callable[..., Tensor] = gae,
    clipped_objective: Callable[..., Tensor] = clipped_objective,
    gaussian_log_prob: Callable[..., Tensor] = gaussian_log_prob,
    merge_moments: Callable[..., Any] | None = None,
    forward_filter: Callable[..., Tensor] | None = None,
    network: MakeNet | None = None,
) -> Policy:
    """The critic has two heads: one for the environment's reward, and one for the bonus."""
    blocks = gae, clipped_objective, gaussian_log_prob, merge_moments, forward_filter
    agent = ppo.Agent(job, config, *blocks, network, ("value_loss", "bonus_value_loss"))
    new_network, sizes = (
        network_builder(job, None),
        job.layer_sizes(config, outputs=config.features),
    )
    rnd_target = new_network(job.rng, sizes, "tanh").requires_grad_(False)
    predictor = new_network(job.rng, sizes, "tanh")
    predictor_optimizer = job.adam(predictor, lr=config.lr)
    bonus_normalizer = RewardNormalizer(job, config.bonus_gamma, merge_moments, forward_filter)

    for _ in job.iterations(
        **agent.checkpointed, rnd_target=rnd_target, predictor=predictor,
        predictor_optimizer=predictor_optimizer, bonus_normalizer=bonus_normalizer,
    ):  # fmt: skip
        rollout = agent.collect_rollout()
        extrinsic = agent.compute_advantages(rollout)  # PPO's call of `gae`, on head 0

        with torch.no_grad():
            rnd_obs = agent.obs_rms.normalize_batched(rollout["next_obs"], clip=5)
            bonus = prediction_error(predictor, rnd_target, rnd_obs)
            # Curiosity ignores episode ends, or the agent would shy away from every risk. So its
            # sum is never reset, and after an end it bootstraps from the next episode's start.
            never, values = torch.zeros_like(rollout["terminated"]), rollout["value"]
            next_values = torch.cat([values[1:], agent.critic(agent.normalize(job.obs))[None]])
            intrinsic = gae(
                bonus_normalizer(bonus, never), values[..., 1], next_values[..., 1],
                terminated=never, truncated=never, gamma=config.bonus_gamma, lam=config.lam,
            )  # fmt: skip

        returns = torch.stack([extrinsic, intrinsic], -1) + values
        agent.learn(rollout, extrinsic + config.bonus_weight * intrinsic, returns)
        for batch in job.minibatches({"obs": rnd_obs}, config.batch, epochs=1):
            errors = prediction_error(predictor, rnd_target, batch["obs"])
            predictor_optimizer.minimize(predictor_loss=errors.mean(-1))
        job.log(bonus=bonus.mean((0, 2)))

    return agent.policy()

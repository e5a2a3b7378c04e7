"""PPO (Schulman et al. 2017): several epochs on each rollout, with a clipped objective."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from ..blocks.baselines import standardize
from ..blocks.buffers._fields import Batch
from ..blocks.gaussians import gaussian_log_prob
from ..blocks.returns import gae
from ._actors import StochasticActor
from ._image_network import encoded
from ._job import TrainingJob
from ._networks import MakeNet, network_builder
from ._normalizers import ObsMeanStd, RewardNormalizer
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


class Agent:
    """PPO's networks, and the steps that `train` takes with them."""

    def __init__(
        self,
        job: TrainingJob,
        config: Config,
        gae: Callable[..., Tensor],
        clipped_objective: Callable[..., Tensor],
        gaussian_log_prob: Callable[..., Tensor],
        merge_moments: Callable[..., Any] | None,
        forward_filter: Callable[..., Tensor] | None,
        network: MakeNet | None,
        value_losses: Sequence[str] = ("value_loss",),  # one for each of the critic's heads
    ) -> None:
        # On the CPU, these networks and Adam run compiled loops with hand-written gradients.
        # The results are torch's, to rounding.
        new_network = network_builder(job, network, normalized=config.normalize_obs, shared=True)
        sizes = job.layer_sizes(config)
        actor = StochasticActor(job.rng, sizes, job.action_space, gaussian_log_prob, new_network)
        critic = new_network(job.rng, [*sizes[:-1], len(value_losses)], "tanh")
        optimizer = job.adam(actor, critic, lr=config.lr, max_norm=config.max_grad_norm, eps=1e-5)

        @job.cuda_graph
        def update(batch: Batch) -> Batch:
            obs = encoded(critic, batch["obs"])  # an image is read once, for both networks
            log_prob, entropy = actor.evaluate_actions(obs, batch["action"])
            log_ratio = log_prob - batch["log_prob"]
            objective = clipped_objective(log_ratio.exp(), batch["advantage"], config.clip)
            mse = (critic(obs) - batch["return"]).square().mean(1)  # [seeds, heads]
            optimizer.minimize(
                policy_loss=-objective.mean(-1),
                **{name: config.value_weight * mse[:, i] for i, name in enumerate(value_losses)},
                entropy_loss=-config.entropy_weight * entropy.mean(-1),
            )
            return {"entropy": entropy.detach(), "log_ratio": log_ratio.detach()}

        self.job, self.config, self.gae, self.update = job, config, gae, update
        self.actor, self.critic, self.optimizer = actor, critic, optimizer
        self.obs_rms = ObsMeanStd(job, merge_moments)
        self.obs_rms.update_batched(job.obs)
        self.reward_normalizer = RewardNormalizer(job, config.gamma, merge_moments, forward_filter)
        names = "actor", "critic", "optimizer", "obs_rms", "reward_normalizer"
        self.checkpointed = {name: getattr(self, name) for name in names}

    def normalize(self, obs: Tensor) -> Tensor:
        return self.obs_rms.normalize_batched(obs) if self.config.normalize_obs else obs

    def collect_rollout(self) -> Batch:
        """`[T, seeds, envs, ...]`, with each action's log-probability and the critic's values."""
        self.optimizer.lr = self.config.lr * (1 - self.job.progress if self.config.anneal else 1)
        rollout = self.job.collect(
            lambda obs: self.actor.sample(self.normalize(obs)), self.config.rollout
        )
        with torch.no_grad():
            rollout["value"] = self.critic(self.normalize(rollout["obs"]))
            rollout["next_value"] = self.critic(self.normalize(rollout["next_obs"]))
        return rollout

    @torch.no_grad()
    def compute_advantages(self, rollout: Batch) -> Tensor:
        """Of the environment's rewards, whose return the critic's head 0 predicts."""
        rewards, terminated, truncated = (rollout[k] for k in ("reward", "terminated", "truncated"))
        if self.config.normalize_rewards:
            rewards = self.reward_normalizer(rewards, terminated | truncated)
        return self.gae(
            rewards, rollout["value"][..., 0], rollout["next_value"][..., 0],
            terminated=terminated, truncated=truncated,
            gamma=self.config.gamma, lam=self.config.lam,
        )  # fmt: skip

    def learn(self, rollout: Batch, advantages: Tensor, returns: Tensor) -> None:
        data = {
            "obs": self.normalize(rollout["obs"]),
            "action": rollout["action"],
            "log_prob": rollout["log_prob"],
            "advantage": standardize(advantages, dim=(0, 2)),  # over time and envs, not seeds
            "return": returns,
        }
        for batch in self.job.minibatches(data, self.config.batch, self.config.epochs):
            last = self.update(batch)

        # Only now, so that the policy that acted and the policy that learned saw the same inputs.
        self.obs_rms.update_batched(rollout["obs"])
        value, std = rollout["value"][..., 0].mean((0, 2)), self.reward_normalizer.std[:, 0]
        self.job.log(
            entropy=last["entropy"].mean(-1),
            kl=(last["log_ratio"].expm1() - last["log_ratio"]).mean(-1),
            value=value * std.to(value.dtype).to(value.device),
        )

    def policy(self) -> Policy:
        output: Literal["scores", "mean"] = "scores" if self.actor.discrete else "mean"
        obs_rms = self.obs_rms if self.config.normalize_obs else None
        return Policy._from_job(
            self.job, output, self.actor.net, [self.critic], obs_rms, self.reward_normalizer.std
        )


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
    """`merge_moments` and `forward_filter` replace the formulas in the library's normalizers."""
    blocks = gae, clipped_objective, gaussian_log_prob, merge_moments, forward_filter
    agent = Agent(job, config, *blocks, network)
    for _ in job.iterations(**agent.checkpointed):
        rollout = agent.collect_rollout()
        advantages = agent.compute_advantages(rollout)
        agent.learn(rollout, advantages, returns=advantages[..., None] + rollout["value"])
    return agent.policy()

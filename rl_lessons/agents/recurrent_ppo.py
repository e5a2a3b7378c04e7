"""PPO with a memory: a GRU reads the episode so far, and the actor and the critic read the GRU.

    observation -> encoder -> GRU -> hidden state -> actor, critic

All else is as in `ppo`, except that a minibatch holds sequences, and not single steps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from ..blocks.baselines import standardize
from ..blocks.buffers._fields import Batch
from ..blocks.gaussians import gaussian_log_prob
from ..blocks.returns import gae
from . import ppo
from ._actors import StochasticActor
from ._gru import Gru
from ._job import TrainingJob
from ._layers import Mlp
from ._networks import MakeNet, network_builder
from ._normalizers import ObsMeanStd, RewardNormalizer
from ._policy import Policy
from ._recurrent_policy import RecurrentPolicy
from ._settings import Count, Depth, Width
from .ppo import clipped_objective

__all__ = ["Config", "train"]


@dataclass(frozen=True, kw_only=True)
class Config(ppo.Config):
    hidden: Width = 64  # of every layer, and of the hidden state
    depth: Depth = 1  # of the encoder. The actor and the critic have one hidden layer each
    sequence: Count = 16  # how many steps a gradient can travel back, within one rollout


def sequences(rollout: Batch, length: int) -> Batch:
    """From `[T, seeds, envs, ...]` to `[sequences, seeds, envs, length, ...]`.

    If `length` does not divide T, the last sequence overlaps the one before it.
    """
    steps, device = len(rollout["obs"]), rollout["obs"].device
    length = min(length, steps)
    firsts = torch.arange(0, steps, length, device=device).clamp(max=steps - length)
    rows = firsts[:, None] + torch.arange(length, device=device)
    return {name: x[rows].movedim(1, 3) for name, x in rollout.items()}


class Agent(ppo.Agent):
    """It normalizes observations and computes advantages as PPO does."""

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
    ) -> None:
        new_network = network_builder(job, network, normalized=config.normalize_obs)
        size, actions = config.hidden, job.action_space
        encoder = new_network(job.rng, job.layer_sizes(config, outputs=size), "tanh")
        gru = Gru.new(job.rng, size, size)
        actor = StochasticActor(job.rng, [size, size, actions.size], actions, gaussian_log_prob)
        critic = Mlp.new(job.rng, [size, size, 1], "tanh")
        networks = encoder, gru, actor, critic
        optimizer = job.adam(*networks, lr=config.lr, max_norm=config.max_grad_norm, eps=1e-5)

        @job.cuda_graph
        def update(batch: Batch) -> Batch:
            """One gradient step on `[seeds, sequences, length, ...]`."""
            obs, stored, starts = (batch[k].movedim(2, 0) for k in ("obs", "hidden", "starts"))
            hidden = gru.unroll(encoder(obs), stored, starts).movedim(0, 2).flatten(1, 2)
            steps = {k: batch[k].flatten(1, 2) for k in batch.keys() - {"obs", "hidden", "starts"}}

            log_prob, entropy = actor.evaluate_actions(hidden, steps["action"])
            log_ratio = log_prob - steps["log_prob"]
            objective = clipped_objective(log_ratio.exp(), steps["advantage"], config.clip)
            mse = (critic(hidden) - steps["return"]).square().mean((1, 2))
            optimizer.minimize(
                policy_loss=-objective.mean(-1),
                value_loss=config.value_weight * mse,
                entropy_loss=-config.entropy_weight * entropy.mean(-1),
            )
            return {"entropy": entropy.detach(), "log_ratio": log_ratio.detach()}

        self.job, self.config, self.gae, self.update = job, config, gae, update
        self.encoder, self.gru, self.actor, self.critic = networks
        self.optimizer, self.sequence = optimizer, config.sequence
        self.obs_rms = ObsMeanStd(job, merge_moments)
        self.obs_rms.update_batched(job.obs)
        self.reward_normalizer = RewardNormalizer(job, config.gamma, merge_moments, forward_filter)
        names = "encoder", "gru", "actor", "critic", "optimizer", "obs_rms", "reward_normalizer"
        self.checkpointed = {name: getattr(self, name) for name in names}
        # The collector carries the hidden state from step to step, and saves it with the episodes.
        job.collector._begin_hidden(size)

    def remember(self, obs: Tensor, hidden: Tensor) -> Tensor:
        """The hidden state once it has seen `obs`."""
        return self.gru(self.encoder(self.normalize(obs)), hidden)

    def act(self, obs: Tensor) -> Batch:
        hidden = self.job.collector._hidden
        next_hidden = self.remember(obs, hidden)
        return {**self.actor.sample(next_hidden), "hidden": hidden, "next_hidden": next_hidden}

    def collect_rollout(self) -> Batch:
        """As PPO's, with the hidden state before each observation, and after it."""
        self.optimizer.lr = self.config.lr * (1 - self.job.progress if self.config.anneal else 1)
        rollout = self.job.collect(self.act, self.config.rollout)
        with torch.no_grad():
            rollout["value"] = self.critic(rollout["next_hidden"])
            # Not the next row's hidden state: after a time limit, that has been reset.
            after_next_obs = self.remember(rollout["next_obs"], rollout["next_hidden"])
            rollout["next_value"] = self.critic(after_next_obs)
        return rollout

    def learn(self, rollout: Batch, advantages: Tensor, returns: Tensor) -> None:
        ended = rollout["terminated"] | rollout["truncated"]
        data = {
            "obs": self.normalize(rollout["obs"]),
            "hidden": rollout["hidden"],
            "starts": torch.cat([torch.zeros_like(ended[:1]), ended[:-1]]),  # the step after an end
            "action": rollout["action"],
            "log_prob": rollout["log_prob"],
            "advantage": standardize(advantages, dim=(0, 2)),
            "return": returns,
        }
        data = sequences(data, self.sequence)
        per_batch = max(self.config.batch // data["obs"].shape[3], 1)  # `batch` counts steps
        for batch in self.job.minibatches(data, per_batch, self.config.epochs):
            last = self.update(batch)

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
        std = self.reward_normalizer.std
        encoder = Policy._from_job(self.job, output, self.encoder, [], obs_rms, std)
        rest = self.gru, self.actor.net, self.critic
        return RecurrentPolicy._on_top_of(encoder, [network.tensors() for network in rest])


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
    """`network` is the encoder, and is asked for `hidden` outputs."""
    blocks = gae, clipped_objective, gaussian_log_prob, merge_moments, forward_filter
    agent = Agent(job, config, *blocks, network)
    for _ in job.iterations(**agent.checkpointed):
        rollout = agent.collect_rollout()
        advantages = agent.compute_advantages(rollout)
        agent.learn(rollout, advantages, returns=advantages[..., None] + rollout["value"])
    return agent.policy()

"""Behaviour cloning (Pomerleau 1989): supervised learning of the actions in a data set."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ..blocks.buffers._fields import Batch
from ..envs._compound_spaces import MultiDiscrete
from ..envs.datasets.dataset import Dataset
from ._actors import gather_actions
from ._job import TrainingJob
from ._networks import MakeNet, network_builder
from ._normalizers import BatchedMeanStd
from ._offline import DatasetBuffer, OfflineConfig, OfflineJob
from ._policy import Policy
from ._settings import Count, Depth, Positive, Width

__all__ = ["Config", "train"]


@dataclass(frozen=True, kw_only=True)
class Config(OfflineConfig):
    batch: Count = 128
    hidden: Width = 64
    depth: Depth = 2
    lr: Positive = 3e-3
    anneal: bool = True  # the learning rate, in a straight line to 0
    normalize_obs: bool = True  # by the data's mean and std


def cloning_loss(outputs: Tensor, actions: Tensor) -> Tensor:
    """The mean over a batch of -log pi(action), or for a Box of the squared error.

    `outputs` are `[batch, n]` logits for `[batch]` integer actions, or shaped as float actions are.
    """
    if actions.is_floating_point():
        return (outputs - actions).square().mean((-2, -1))
    return -gather_actions(outputs.log_softmax(-1), actions).mean(-1)


class Clone(nn.Module):
    """A network that gives logits for each choice to be made, or else a Box action itself."""

    def __init__(
        self,
        job: TrainingJob,
        config: Any,
        cloning_loss: Callable[..., Tensor],
        network: MakeNet | None,
    ) -> None:
        super().__init__()
        self.job, self.cloning_loss = job, cloning_loss
        self.space: Any = job.action_space
        self.several_choices = isinstance(self.space, MultiDiscrete)
        new_network = network_builder(job, network, normalized=config.normalize_obs)
        self.net = new_network(job.rng, job.layer_sizes(config))

    def forward(self, obs: Tensor) -> Tensor:
        return self.space._logits(self.net(obs)) if self.several_choices else self.net(obs)

    @torch.no_grad()
    def act(self, obs: Tensor) -> Tensor:
        return self(obs).argmax(-1) if self.space._discrete else self(obs)

    def loss(self, obs: Tensor, actions: Tensor) -> Tensor:
        if self.several_choices:  # each is a row of the batch
            return self.cloning_loss(self(obs).flatten(1, 2), actions.flatten(1))
        return self.cloning_loss(self(obs), actions)

    def policy(self, obs_rms: BatchedMeanStd | None) -> Policy:
        output: Any = "scores" if self.space._discrete else "mean"
        policy = Policy._from_job(self.job, output, self.net, (), obs_rms)
        policy._state["has_values"] = False
        return policy


def train(
    job: OfflineJob,
    config: Config,
    *,
    data: Dataset | None = None,
    cloning_loss: Callable[..., Tensor] = cloning_loss,
    network: MakeNet | None = None,
) -> Policy:
    """A step is an update. Rewards are never looked at."""
    buffer = DatasetBuffer(job, "bc", data, config.normalize_obs)
    clone = Clone(job, config, cloning_loss, network)
    optimizer = job.adam(clone, lr=config.lr)

    @job.cuda_graph
    def update(batch: Batch) -> None:
        optimizer.minimize(cloning_loss=clone.loss(batch["obs"], batch["action"]))

    def act(obs: Tensor) -> Tensor:
        return clone.act(buffer.normalize(obs))

    for _ in job.updates(act, config.evaluations, clone=clone, optimizer=optimizer):
        optimizer.lr = config.lr * (1 - job.progress if config.anneal else 1)
        update(buffer.sample(config.batch, next_obs=False))

    return clone.policy(buffer.obs_rms)

"""DQN (Mnih et al. 2015): Q-learning with a replay buffer and a target network."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from ..blocks._inputs import as_floats, same_shape
from ..blocks.buffers._fields import Batch
from ..blocks.buffers.replay import ReplayBuffer
from ..blocks.returns import n_step_returns
from ..blocks.targets import soft_update
from ._actors import gather_actions
from ._job import TrainingJob
from ._layers import Network, make_target
from ._networks import MakeNet, network_builder
from ._old_data import as_replay
from ._policy import Policy
from ._replay import PrioritizedReplay, Replay, SlotFor, random_slot, reservoir_slot, sample_mixed
from ._settings import (
    Capacity,
    Count,
    Depth,
    Fraction,
    Length,
    Limit,
    Positive,
    Steps,
    Width,
    check_settings,
)

__all__ = ["Config", "train"]


@dataclass(frozen=True, kw_only=True)
class Config:
    envs: Count = 8  # there is one update for each step of them all
    batch: Count = 64
    hidden: Width = 64
    depth: Depth = 2
    lr: Positive = 2e-3
    anneal: bool = True  # the learning rate, in a straight line to 0
    gamma: Fraction = 0.99
    huber: Limit = 100.0
    max_grad_norm: Limit = 10.0
    warmup: Steps = 500  # before the first update
    epsilon: Fraction = 0.01  # the chance of a random action falls from 1 to this,
    explore: Fraction = 0.2  # over this share of training
    tau: Fraction = 0.02
    target_period: Count = 1  # updates between moves of the target; with tau 1, a hard update
    double: bool = True
    n_step: Length = 3
    capacity: Capacity = 10_000
    eviction: Literal["fifo", "random", "reservoir"] = "fifo"
    replay: Literal["uniform", "prioritized", "mixed"] = "uniform"
    alpha: Fraction = 0.6  # prioritized: the exponent of the TD error
    beta: Fraction = 0.4  # prioritized: how much of its bias is removed, rising to 1
    mix: Fraction = 0.8  # mixed: the share of a batch that comes from the first buffer

    def __post_init__(self) -> None:
        check_settings(self)
        if self.replay == "prioritized" and self.eviction != "fifo":
            raise ValueError("Prioritized replay is first in, first out: leave eviction at 'fifo'.")


def next_values(
    q_network: Network, target_network: Network, next_obs: Tensor, double: bool
) -> Tensor:
    """In Double DQN one network selects the action and the other evaluates it."""
    target_q = target_network(next_obs)
    if double:
        return gather_actions(target_q, q_network(next_obs).argmax(-1))
    return target_q.amax(-1)


def td_loss(values: Tensor, targets: Tensor, weight: Tensor | float, huber: float) -> Tensor:
    """Half the squared error, which grows only in a straight line beyond `huber`."""
    return (weight * huber_loss(values, targets, reduction="none", delta=min(huber, 1e30))).mean(-1)


def train(
    job: TrainingJob,
    config: Config,
    *,
    n_step_returns: Callable[..., Tensor] = n_step_returns,
    soft_update: Callable[..., None] = soft_update,
    reservoir_slot: SlotFor = reservoir_slot,
    old_data: ReplayBuffer | None = None,
    relabel: Callable[[Batch], Tensor] | None = None,
    network: MakeNet | None = None,
) -> Policy:
    """Mixed replay's second buffer is `old_data`, or else a reservoir of the agent's whole life.

    `relabel(batch)` replaces the rewards of every batch, whose fields it gets as `[rows, ...]`.
    """
    job.require_actions("dqn", discrete=True)
    new_network = network_builder(job, network)
    q_network = new_network(job.rng, job.layer_sizes(config))
    target_network = make_target(q_network)
    optimizer = job.adam(q_network, lr=config.lr, max_norm=config.max_grad_norm)

    capacity = job.buffer_size(config.capacity)
    slot_for = {"fifo": None, "random": random_slot, "reservoir": reservoir_slot}[config.eviction]
    replay = Replay(job.rng, capacity, slot_for, stride=job.num_envs, frames=job.frames)
    second_replay = Replay(job.rng, capacity, reservoir_slot, frames=job.frames)
    if config.replay == "prioritized":
        replay = PrioritizedReplay(
            job.rng, capacity, config.alpha, stride=job.num_envs, frames=job.frames
        )
    if old_data is not None:
        if config.replay != "mixed":
            raise ValueError("old_data is used only with replay='mixed'.")
        second_replay = as_replay(job, old_data, config.n_step)

    def act(obs: Tensor) -> Tensor:
        remaining = max(1 - job.progress / config.explore, 0) if config.explore else 0
        epsilon = config.epsilon + (1 - config.epsilon) * remaining
        u, v = job.rng.uniform(2, job.num_envs).unbind(1)
        random_action = (v * job.action_space.size).long()
        return torch.where(u < epsilon, random_action, q_network(obs).argmax(-1))

    @job.cuda_graph
    def update(batch: Batch) -> Batch:
        with torch.no_grad():
            targets = n_step_returns(
                batch["reward"] if relabel is None else _relabelled(batch, relabel),
                next_values(q_network, target_network, batch["next_obs"], config.double),
                terminated=batch["terminated"],
                truncated=batch["truncated"],
                gamma=config.gamma,
                n=config.n_step,
            )[0]  # of each window's first step
        values = gather_actions(q_network(batch["obs"][0]), batch["action"][0])
        optimizer.minimize(td_loss=td_loss(values, targets, batch.get("weight", 1.0), config.huber))
        job.log(value=values.mean(-1))
        return {"td_error": values.detach() - targets}

    for i in job.iterations(
        q_network=q_network, target_network=target_network, optimizer=optimizer,
        replay=replay, second_replay=second_replay,
    ):  # fmt: skip
        if window := job.collect_window(act, config.n_step):
            replay.add(window)
            if config.replay == "mixed" and old_data is None:
                second_replay.add(window)
        if job.step < config.warmup or not len(replay):
            continue

        if isinstance(replay, PrioritizedReplay):
            beta = config.beta + (1 - config.beta) * job.progress
            batch = replay.sample_by_priority(config.batch, beta)
        elif config.replay == "mixed":
            batch = sample_mixed(replay, second_replay, config.batch, config.mix)
        else:
            batch = replay.sample(config.batch)

        optimizer.lr = config.lr * (1 - job.progress if config.anneal else 1)
        td_errors = update(batch)["td_error"]

        if isinstance(replay, PrioritizedReplay):
            replay.update_priorities(batch["index"], td_errors)
        if i % config.target_period == 0:
            soft_update(target=target_network, source=q_network, tau=config.tau)

    return Policy._from_job(job, "scores", q_network)


def _relabelled(batch: Batch, relabel: Callable[[Batch], Tensor]) -> Tensor:
    rows = {name: x.flatten(0, 2) for name, x in batch.items() if name not in ("index", "weight")}
    (reward,) = as_floats(relabel=relabel(dict(rows)))
    same_shape(reward=rows["reward"], **{"relabel's result": reward})
    return reward.to(batch["reward"]).view(batch["reward"].shape)

"""DQN (Mnih et al. 2015): learn action values from replay, against a slow copy of themselves."""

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
from ._actors import pick
from ._job import Job
from ._layers import Mlp, target_of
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
    alpha: Fraction = 0.6  # prioritized: how much surprise counts
    beta: Fraction = 0.4  # prioritized: how much of its bias is removed, rising to 1
    mix: Fraction = 0.8  # mixed: the share of a batch that comes from the first buffer

    def __post_init__(self) -> None:
        check_settings(self)
        if self.replay == "prioritized" and self.eviction != "fifo":
            raise ValueError("Prioritized replay is first in, first out: leave eviction at 'fifo'.")


def next_values(online: Mlp, target: Mlp, next_obs: Tensor, double: bool) -> Tensor:
    """Double DQN lets one network choose and the other judge, so that luck is not counted twice."""
    judged = target(next_obs)
    return pick(judged, online(next_obs).argmax(-1)) if double else judged.amax(-1)


def td_loss(values: Tensor, targets: Tensor, weight: Tensor | float, huber: float) -> Tensor:
    """Half the squared error, which grows only in a straight line beyond `huber`."""
    return (weight * huber_loss(values, targets, reduction="none", delta=min(huber, 1e30))).mean(-1)


def train(
    job: Job,
    config: Config,
    *,
    n_step_returns: Callable[..., Tensor] = n_step_returns,
    soft_update: Callable[..., None] = soft_update,
    reservoir_slot: SlotFor = reservoir_slot,
    old_data: ReplayBuffer | None = None,
    relabel: Callable[[Batch], Tensor] | None = None,
) -> Policy:
    """Mixed replay's second buffer is `old_data`, or else a reservoir of the agent's whole life.

    `relabel(batch)` replaces the rewards of every batch, whose fields it gets as `[rows, ...]`.
    """
    job.require_actions("dqn", discrete=True)
    online = Mlp.new(job.rng, job.sizes(config))
    target, adam = target_of(online), job.adam(online, lr=config.lr, max_norm=config.max_grad_norm)

    capacity = job.room(config.capacity)
    rule = {"fifo": None, "random": random_slot, "reservoir": reservoir_slot}[config.eviction]
    replay, second = Replay(job.rng, capacity, rule), Replay(job.rng, capacity, reservoir_slot)
    if config.replay == "prioritized":
        replay = PrioritizedReplay(job.rng, capacity, config.alpha)
    if old_data is not None:
        if config.replay != "mixed":
            raise ValueError("old_data is used only with replay='mixed'.")
        second = as_replay(job, old_data, config.n_step)

    def act(obs: Tensor) -> Tensor:
        left = max(1 - job.progress / config.explore, 0) if config.explore else 0
        coin, dice = job.rng.uniform(2, job.envs).unbind(1)
        exploring = coin < config.epsilon + (1 - config.epsilon) * left
        return torch.where(exploring, (dice * job.actions.size).long(), online(obs).argmax(-1))

    @job.update
    def update(batch: Batch) -> Batch:
        with torch.no_grad():
            targets = n_step_returns(
                batch["reward"] if relabel is None else _relabelled(batch, relabel),
                next_values(online, target, batch["next_obs"], config.double),
                terminated=batch["terminated"],
                truncated=batch["truncated"],
                gamma=config.gamma,
                n=config.n_step,
            )[0]  # of each window's first step
        values = pick(online(batch["obs"][0]), batch["action"][0])
        adam.minimize(td_loss=td_loss(values, targets, batch.get("weight", 1.0), config.huber))
        job.log(value=values.mean(-1))
        return {"error": values.detach() - targets}

    for i in job.iterations(online=online, target=target, adam=adam, replay=replay, second=second):
        if window := job.windows(act, config.n_step):
            replay.add(window)
            if config.replay == "mixed" and old_data is None:
                second.add(window)
        if job.step < config.warmup or not len(replay):
            continue

        if isinstance(replay, PrioritizedReplay):
            beta = config.beta + (1 - config.beta) * job.progress
            batch = replay.sample_by_priority(config.batch, beta)
        elif config.replay == "mixed":
            batch = sample_mixed(replay, second, config.batch, config.mix)
        else:
            batch = replay.sample(config.batch)

        adam.lr = config.lr * (1 - job.progress if config.anneal else 1)
        errors = update(batch)["error"]

        if isinstance(replay, PrioritizedReplay):
            replay.update_priorities(batch["index"], errors)
        if i % config.target_period == 0:
            soft_update(target=target, source=online, tau=config.tau)

    return Policy._of(job, "scores", online)


def _relabelled(batch: Batch, relabel: Callable[[Batch], Tensor]) -> Tensor:
    rows = {name: x.flatten(0, 2) for name, x in batch.items() if name not in ("index", "weight")}
    (reward,) = as_floats(relabel=relabel(dict(rows)))
    same_shape(reward=rows["reward"], **{"relabel's result": reward})
    return reward.to(batch["reward"]).view(batch["reward"].shape)

"""DAgger (Ross et al. 2011): the learner acts, and an expert says what it should have done.

Cloning learns only the states that the expert visits, and one slip leaves them. Here the labels are
for the learner's own states, and every round learns from all the labels so far.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ..blocks.buffers._fields import Batch
from ._expert import labels
from ._job import TrainingJob
from ._networks import MakeNet
from ._normalizers import ObsMeanStd
from ._policy import Policy
from ._replay import Replay
from ._settings import Capacity, Count, Depth, Positive, Steps, Width, check_settings
from .bc import Clone, cloning_loss

__all__ = ["Config", "train"]


@dataclass(frozen=True, kw_only=True)
class Config:
    envs: Count = 4
    rollout: Count = 32  # steps of each environment in a round
    updates: Count = 32  # after each round
    batch: Count = 128
    hidden: Width = 64
    depth: Depth = 2
    lr: Positive = 3e-3
    anneal: bool = True  # the learning rate, in a straight line to 0
    capacity: Capacity = 1_000_000
    expert_steps: Steps = 0  # for so long the expert acts, and the curve shows its returns
    normalize_obs: bool = True

    def __post_init__(self) -> None:
        check_settings(self)


def train(
    job: TrainingJob,
    config: Config,
    *,
    expert: Callable[[Any], Any] | None = None,
    cloning_loss: Callable[..., Tensor] = cloning_loss,
    network: MakeNet | None = None,
) -> Policy:
    """`expert` maps a tensor of raw observations to actions, in the environment's units."""
    if expert is None:
        raise ValueError(
            "dagger needs expert=, a function from a batch of observations to actions. In a "
            "command, that is --expert FILE.py:NAME."
        )
    clone = Clone(job, config, cloning_loss, network)
    optimizer = job.adam(clone, lr=config.lr)
    labelled = Replay(job.rng, job.buffer_size(config.capacity), frames=job.frames)
    parts: dict[str, Any] = {"clone": clone, "optimizer": optimizer, "labelled": labelled}
    if config.normalize_obs and not job.observation_space._discrete:
        parts["obs_rms"] = ObsMeanStd(job, None)
    obs_rms = parts.get("obs_rms")

    def normalized(obs: Tensor) -> Tensor:
        return obs_rms.normalize_batched(obs) if obs_rms else obs

    def act(obs: Tensor) -> Batch:
        label = labels(job, expert)
        action = label if job.step < config.expert_steps else clone.act(normalized(obs))
        return {"action": action, "label": label}

    @job.cuda_graph
    def update(batch: Batch) -> None:
        optimizer.minimize(cloning_loss=clone.loss(batch["obs"], batch["label"]))

    for _ in job.iterations(**parts):
        optimizer.lr = config.lr * (1 - job.progress if config.anneal else 1)
        rollout = job.collect(act, config.rollout)
        for t in range(len(rollout["obs"])):
            labelled.add({name: rollout[name][t : t + 1] for name in ("obs", "label")})
        if obs_rms:
            obs_rms.update_batched(rollout["obs"])
        for _ in range(config.updates):
            rows = labelled.sample(config.batch)
            update({"obs": normalized(rows["obs"][0]), "label": rows["label"][0]})

    return clone.policy(obs_rms)

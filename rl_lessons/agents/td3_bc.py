"""TD3+BC (Fujimoto and Gu 2021): TD3 on a fixed data set, with its actor held near the data.

A critic knows nothing of actions that the data lacks, and the actor seeks out those that it
overrates. Online, trying them would correct it. Here nothing does, so the actor also clones.
"""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from ..blocks.buffers._fields import Batch
from ..blocks.targets import soft_update
from ..envs.datasets.dataset import Dataset
from ._job import Transitions
from ._layers import TwinCritics, make_target
from ._networks import MakeNet, network_builder
from ._offline import DatasetBuffer, OfflineConfig, OfflineJob
from ._policy import Policy
from ._settings import Count, Depth, Fraction, Positive, Weight, Width
from .td3 import critic_loss, td_targets

__all__ = ["Config", "train"]


@dataclass(frozen=True, kw_only=True)
class Config(OfflineConfig):
    batch: Count = 128
    hidden: Width = 64
    depth: Depth = 2
    lr: Positive = 1e-3
    gamma: Fraction = 0.98
    tau: Fraction = 0.01
    alpha: Weight = 0.3  # of the value, against cloning. The paper's 2.5 needs more varied data
    cloning: bool = True  # without it, this is plain TD3 on the same data
    target_noise: Weight = 0.2
    target_noise_clip: Weight = 0.5
    delay: Count = 2  # updates of the critics for each of the actor
    normalize_obs: bool = True  # by the data's mean and std


def td3_bc_loss(q: Tensor, policy_actions: Tensor, data_actions: Tensor, *, alpha: float) -> Tensor:
    """-lambda mean Q + mean (pi(s) - a)^2, for `[batch]` values of `[batch, size]` actions.

    lambda = alpha / mean |Q| frees the balance from the rewards' units. It has no gradient: with
    one, the first term would be constant wherever Q keeps its sign.
    """
    weight = alpha / q.detach().abs().mean(-1).clamp(min=1e-8)
    return -weight * q.mean(-1) + (policy_actions - data_actions).square().mean((-2, -1))


def train(
    job: OfflineJob,
    config: Config,
    *,
    data: Dataset | None = None,
    td3_bc_loss: Callable[..., Tensor] = td3_bc_loss,
    soft_update: Callable[..., None] = soft_update,
    network: MakeNet | None = None,
) -> Policy:
    """A step is an update of the critics."""
    if job.action_space._discrete or not job.action_space.bounded:
        raise ValueError("td3_bc needs Box actions with finite bounds. For others, try bc.")
    buffer = DatasetBuffer(job, "td3_bc", data, config.normalize_obs)
    new_network = network_builder(job, network, normalized=config.normalize_obs)
    critic_inputs = job.observation_space.size + job.action_space.size
    actor = new_network(job.rng, job.layer_sizes(config))
    critics = TwinCritics(job.rng, job.layer_sizes(config, critic_inputs, 1), new_network)
    target_actor, target_critics = make_target(actor), make_target(critics)
    actor_optimizer = job.adam(actor, lr=config.lr)
    critic_optimizer = job.adam(critics, lr=config.lr)

    @job.cuda_graph
    def update_critics(fields: Batch) -> None:
        batch = Transitions(**fields)
        targets = td_targets(job, config, target_actor, target_critics, batch)
        critic_optimizer.minimize(critic_loss=critic_loss(critics, batch, targets))

    @job.cuda_graph
    def update_actor(batch: Batch) -> None:
        action = actor(batch["obs"]).tanh()
        q = critics.q1(batch["obs"], action)[..., 0]
        if config.cloning:
            loss = td3_bc_loss(q, action, batch["action"], alpha=config.alpha)
        else:
            loss = -q.mean(-1)
        actor_optimizer.minimize(actor_loss=loss)
        job.log(value=q.mean(-1), action_gap=(action - batch["action"]).abs().mean((1, 2)))
        soft_update(target=target_actor, source=actor, tau=config.tau)
        soft_update(target=target_critics, source=critics, tau=config.tau)

    def act(obs: Tensor) -> Tensor:
        return actor(buffer.normalize(obs)).tanh()

    for i in job.updates(
        act, config.evaluations,
        actor=actor, critics=critics, target_actor=target_actor, target_critics=target_critics,
        actor_optimizer=actor_optimizer, critic_optimizer=critic_optimizer,
    ):  # fmt: skip
        update_critics(batch := buffer.sample(config.batch))
        if i % config.delay == 0:
            update_actor(batch)

    return Policy._from_job(job, "pre_tanh", actor, [critics.q1, critics.q2], buffer.obs_rms)

"""Meta-Critic (Zhou et al. 2020) on TD3: a second loss for the actor, learned as it trains."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import softplus

from ..blocks.buffers._fields import Batch
from ..blocks.hotplug import hot_plug, sgd_step
from ..blocks.targets import soft_update
from . import td3
from ._job import Job, Transitions
from ._layers import Mlp, Twins, target_of
from ._policy import Policy
from ._replay import Replay
from ._settings import Positive
from ._streams import Streams
from .td3 import actor_loss, critic_loss, explore, td_targets

__all__ = ["Config", "train"]


@dataclass(frozen=True, kw_only=True)
class Config(td3.Config):
    meta_lr: Positive = 1e-3


def losses(
    actor: Mlp,
    critics: Twins,
    meta: Mlp,
    obs: Tensor,
    unseen: Tensor,
    step: Callable[..., dict[str, Tensor]],
) -> tuple[Tensor, Tensor, Tensor]:
    """The actor's own loss L, the auxiliary loss A, and the meta-loss that trains A.

    The meta-loss asks whether a step on L + A does better on `unseen` states than one on L alone.
    """
    hidden = actor.hidden(obs)
    own, auxiliary = (
        actor_loss(critics, obs, actor.head(hidden)),
        softplus(meta(hidden)).mean((1, 2)),
    )

    weights = dict(actor.named_parameters())
    old, new = step(weights, own.sum()), step(weights, (own + auxiliary).sum())
    with torch.no_grad(), hot_plug(actor, old):
        without = actor_loss(critics, unseen, actor(unseen))
    with hot_plug(actor, new):
        helped = actor_loss(critics, unseen, actor(unseen))
    return own, auxiliary, torch.tanh(helped - without)


def train(
    job: Job,
    config: Config,
    *,
    sgd_step: Callable[..., dict[str, Tensor]] = sgd_step,
    soft_update: Callable[..., None] = soft_update,
) -> Policy:
    job.require_actions("meta_critic", discrete=False)
    actor = Mlp.new(job.rng, job.sizes(config))
    critics = Twins(job.rng, job.sizes(config, job.observations.size + job.actions.size, 1))
    slow_actor, slow_critics = target_of(actor), target_of(critics)
    actor_adam, critic_adam = job.adam(actor, lr=config.lr), job.adam(critics, lr=config.lr)
    replay = Replay(job.rng, job.room(config.capacity))

    # A stream of its own, so that a seed has the same luck here as in td3.
    rng = Streams(job.collector.seeds, job.device, purpose=1)
    meta = Mlp.new(rng, job.sizes(config, config.hidden, 1))
    meta_adam, lr = job.adam(meta, lr=config.meta_lr), torch.tensor(config.lr, device=job.device)

    @job.update
    def update_critics(rows: Batch) -> None:
        batch = Transitions.of(rows)
        targets = td_targets(job, config, slow_actor, slow_critics, batch)
        critic_adam.minimize(critic_loss=critic_loss(critics, batch, targets))

    @job.update
    def update_actor(states: Batch) -> None:
        own, auxiliary, meta_loss = losses(
            actor,
            critics,
            meta,
            states["obs"],
            states["unseen"],
            lambda weights, loss: sgd_step(weights, loss, lr),
        )
        # Both gradients before either step, since each loss was computed from both networks.
        meta_gradients = meta_adam.gradients(meta_loss=meta_loss, keep_graph=True)
        actor_adam.minimize(actor_loss=own, auxiliary_loss=auxiliary)
        meta_adam.step(meta_gradients)
        job.log(meta_gradient=torch.cat([g.flatten(1) for g in meta_gradients], 1).norm(dim=1))

        soft_update(target=slow_actor, source=actor, tau=config.tau)
        soft_update(target=slow_critics, source=critics, tau=config.tau)

    for i in job.iterations(
        actor=actor, critics=critics, slow_actor=slow_actor, slow_critics=slow_critics,
        actor_adam=actor_adam, critic_adam=critic_adam, replay=replay,
        meta=meta, meta_adam=meta_adam, meta_rng=rng,
    ):  # fmt: skip
        replay.add(job.collect(lambda obs: explore(job, config, actor, obs), 1))
        if job.step < config.warmup:
            continue
        update_critics(rows := replay.sample(config.batch))
        if i % config.delay == 0:
            unseen = replay.sample(config.batch, rng)
            update_actor({"obs": rows["obs"][0], "unseen": unseen["obs"][0]})

    return Policy._of(job, "pre_tanh", actor, [critics.first, critics.second])

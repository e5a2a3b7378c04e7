"""SAC with one optimizer and one `backward`, so that its losses alone decide who learns."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from rl_lessons.agents._actors import SquashedGaussianActor
from rl_lessons.agents._job import TrainingJob, Transitions
from rl_lessons.agents._layers import TwinCritics, make_target
from rl_lessons.agents._policy import Policy
from rl_lessons.agents._replay import Replay
from rl_lessons.agents._rng import BatchedRng
from rl_lessons.agents.sac import Config
from rl_lessons.blocks.squashed import squashed_log_prob
from rl_lessons.blocks.targets import soft_update

__all__ = ["Config", "train"]


class Networks(nn.Module):
    """All that SAC learns, with an axis for seeds."""

    def __init__(self, rng: BatchedRng, observations: int, actions: int, config: Config) -> None:
        super().__init__()
        hidden = [config.hidden] * config.depth
        self.actor = SquashedGaussianActor(rng, [observations, *hidden, actions], squashed_log_prob)
        self.critics = TwinCritics(rng, [observations + actions, *hidden, 1])
        self.targets = make_target(self.critics)
        start = torch.full((len(rng), 1), math.log(config.alpha), device=rng.device)
        self.log_alpha = nn.Parameter(start, requires_grad=config.tune_alpha)
        self.gamma = config.gamma


Losses = Callable[[Networks, Transitions], dict[str, Tensor]]


def train(job: TrainingJob, config: Config, *, losses: Losses | None = None) -> Policy:
    """`losses(networks, batch)` gives named `[seeds]` losses, and every step is on their sum."""
    if losses is None:
        raise ValueError("This agent has no losses of its own. Pass a function as losses=.")
    job.require_actions("sac", discrete=False)
    sac = Networks(job.rng, job.observation_space.size, job.action_space.size, config)
    replay = Replay(job.rng, job.buffer_size(config.capacity))
    optimizer = job.adam(*(p for p in sac.parameters() if p.requires_grad), lr=config.lr)

    def act(obs: Tensor) -> Tensor:
        return job.random_actions() if job.step < config.warmup else sac.actor.sample(obs)

    for _ in job.iterations(sac=sac, optimizer=optimizer, replay=replay):
        replay.add(job.collect(act, 1))
        if job.step < config.warmup:
            continue
        batch = Transitions.first_step(replay.sample(config.batch))
        optimizer.minimize(**losses(sac, batch))
        soft_update(target=sac.targets, source=sac.critics, tau=config.tau)
        job.log(alpha=sac.log_alpha.detach().exp()[:, 0])
        if job.iteration % 8 == 0:  # a forward pass that only the log needs
            with torch.no_grad():
                job.log(value=sac.critics(batch.obs, batch.action).mean((0, 2)))

    return Policy._from_job(job, "pre_tanh", sac.actor.net, [sac.critics.q1, sac.critics.q2])

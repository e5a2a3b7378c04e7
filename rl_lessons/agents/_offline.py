"""Training from a data set: steps are updates, and the environment only draws the curve."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..blocks._devices import upload
from ..blocks._nested import each
from ..blocks.buffers._fields import Batch
from ..envs._episodes import longest_episode, play
from ..envs.datasets.dataset import Dataset
from ._job import TrainingJob
from ._normalizers import ObsMeanStd, normalize_obs
from ._settings import Count, check_settings

_MOST_BYTES = 32 * 10**9


@dataclass(frozen=True, kw_only=True)
class OfflineConfig:
    """What marks an agent as offline."""

    envs: Count = 20  # episodes at each point of the curve. A run's score is over its last 20
    evaluations: Count = 10  # points of the curve

    def __post_init__(self) -> None:
        check_settings(self)


class OfflineJob(TrainingJob):
    """`step` counts updates. Nothing that happens in the environment reaches the agent."""

    def updates(self, act: Callable[[Tensor], Tensor], points: int, **parts: Any) -> Iterator[int]:
        """As `iterations`. At evenly spaced `points`, the last at the end, `act` is played."""
        for i in self.iterations(**parts):
            yield i
            self.collector.steps += 1
            if self.step * points % self.steps < points:
                self._evaluate(act)

    @torch.no_grad()
    def _evaluate(self, act: Callable[[Tensor], Tensor]) -> None:
        def policy(obs: Any, _: np.ndarray) -> Tensor:
            return self.action_scale(act(self._features(obs)).nan_to_num(0, 0, 0))

        collector = self.collector
        collector._copies.restart(self.step << 48)  # new starts, which depend only on the step
        healthy = np.array([seed not in self.logger.diverged for seed in collector.seeds])
        going = healthy[:, None].repeat(self.num_envs, 1)
        returns, lengths = np.zeros((2, *going.shape))
        for playing, _, outcome in play(collector, policy, going, longest_episode(collector)):
            returns += np.where(playing, outcome.reward.numpy(force=True), 0)
            lengths += playing
        collector._last_lengths[:] = lengths
        self.logger.check_finite({"reward": torch.from_numpy(returns)[None]})
        for episodes, own in zip(collector.episodes, returns.tolist(), strict=True):
            episodes += [(self.step, total) for total in own]

    def load_state_dict(self, state: Mapping[str, Any]) -> bool:
        super().load_state_dict(state)
        return True  # no episode is ever under way


class DatasetBuffer:
    """A data set as an agent sees it. Every seed draws from the one copy."""

    def __init__(self, job: TrainingJob, agent: str, data: Dataset | None, normalize: bool) -> None:
        from ..envs.datasets._arrays import require_same_spaces
        from ..envs.datasets._origin import origin_of

        if data is None:
            raise ValueError(
                f"{agent} learns from recorded steps. Pass data=, an rl.Dataset or a Minari id or "
                "folder. In a command, that is --data ID."
            )
        require_same_spaces(data._origin[:2], origin_of(job.collector)[:2])
        self._rng, self._obs_rows, arrays = job.rng, data._obs_rows(), data._arrays
        space, self.obs_rms = job.observation_space, None
        if (size := len(data) * (space.size + 3 * space._floats)) > _MOST_BYTES:
            raise ValueError(
                f"The data's observations would take {size // 10**9:,} GB as a network's inputs, "
                f"and the limit is {_MOST_BYTES // 10**9}. Use fewer episodes."
            )
        obs = job._features(each(torch.from_numpy, arrays["obs"]))
        if normalize and space._floats and not space._discrete:
            self.obs_rms = rms = _statistics(job, space._vector(obs))
            obs = space._map_vector(lambda x: normalize_obs(x, rms.mean[0], rms.var[0]), obs)
        self._obs = obs.to(job.device)
        self._steps = {
            "action": unscaled(job, arrays["action"]),
            "reward": upload(arrays["reward"], job.device, torch.get_default_dtype()),
            "terminated": upload(arrays["terminated"], job.device),
        }

    def normalize(self, obs: Tensor) -> Tensor:
        """An observation from the environment, as those in a batch are."""
        return self.obs_rms.normalize_batched(obs) if self.obs_rms else obs

    def sample(self, batch_size: int, *, next_obs: bool = True) -> Batch:
        """`[seeds, batch, ...]`."""
        steps = self._rng.integers(len(self._obs_rows), batch_size)
        index, rows = (upload(x, self._obs.device) for x in (steps, self._obs_rows[steps]))
        batch = {"obs": self._obs[rows], **{name: x[index] for name, x in self._steps.items()}}
        return {**batch, "next_obs": self._obs[rows + 1]} if next_obs else batch


def unscaled(job: TrainingJob, actions: np.ndarray) -> Tensor:
    """`[n, ...]` actions in the environment's units, in the agent's: `job.action_scale` undone."""
    space, scale = job.action_space, job.action_scale
    if space._discrete:
        indices = (actions - space.low).astype(np.int64)
        return upload(indices if space.n else indices.reshape(len(actions), -1), job.device)
    units = (actions - scale.middle) / np.where(scale.radius > 0, scale.radius, 1)
    return upload(units.reshape(len(actions), -1), job.device, torch.get_default_dtype())


def _statistics(job: TrainingJob, obs: Tensor) -> ObsMeanStd:
    """Of the whole data set. A feature that is one-hot, or never varies, keeps its scale: divided
    by a std near 0, a value that the data lacks would swamp all the others."""
    var, mean = torch.var_mean(obs, 0, correction=0)
    binary, constant = ((obs == 0) | (obs == 1)).all(0), (obs == obs[0]).all(0)
    statistics = ObsMeanStd(job, None)
    statistics.mean.copy_(torch.where(binary, 0, mean))
    statistics.var.copy_(torch.where(binary | constant, 1, var))
    return statistics

"""Lesson 24's task, the gauges that are read on it, and where a critic settles on the probes."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from rl_lessons.blocks.returns import gae
from rl_lessons.course.kit.practice import mistake
from rl_lessons.envs.collector import Collector
from rl_lessons.envs.probes import PROBES
from rl_lessons.envs.spaces import Space
from rl_lessons.envs.world import TimeLimited
from rl_lessons.experiments.runs import Run

# For `rl.train` on the tightrope: a PPO small enough to train 16 seeds in seconds.
SETTINGS: Mapping[str, Any] = MappingProxyType(
    {"steps": 7680, "hidden": 16, "envs": 16, "rollout": 16, "epochs": 8, "lr": 0.01, "gamma": 0.9}
)
GAUGES = ("return", "value", "entropy", "kl")
VALUE_PROBES = ("value", "discount", "time limit")


@dataclass(frozen=True)
class Tightrope(TimeLimited):
    """A lean that grows by a tenth each step unless it is pushed back. Past 1, the walker falls.

    A step pays 1 less the size of the lean.
    """

    time_limit: int | None = 20

    observation_space = Space(low=[-2], high=[2])
    action_space = Space(low=[-1], high=[1])
    draws = 1

    def start(self, rng: np.random.Generator) -> ArrayLike:
        return [rng.uniform(-0.9, 0.9)]

    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        state = 1.1 * state + 0.2 * action + 0.02 * noise
        lean = state[..., 0].abs()
        return state, (1 - lean).clamp(min=0), lean > 1


def readings(run: Run) -> dict[str, float]:
    """Each gauge's mean over the run, for the median seed. NaN if a seed diverged."""
    if run.diverged:
        return dict.fromkeys(GAUGES, np.nan)
    return {name: float(np.median(np.nanmean(run.curves(name).values, 1))) for name in GAUGES}


def abnormal(got: Mapping[str, float], healthy: Mapping[str, float]) -> list[str]:
    """The gauges that differ by more than two sets of 16 healthy seeds do."""
    tolerance = {"return": 0.4, "value": 0.25, "entropy": 0.08, "kl": healthy["kl"]}
    return [name for name in GAUGES if not abs(got[name] - healthy[name]) <= tolerance[name]]


@functools.cache
def _rows(probe: str) -> dict[str, Tensor]:
    rows = Collector(PROBES[probe](), envs=8).collect(lambda obs: 0 * obs[..., 0].long(), 32)
    return {name: x.flatten(1) for name, x in rows.items()}


def fixed_point_values(
    probe: str, mistake_name: str | None, gamma: float, rollout: int
) -> np.ndarray:
    """Where a table of the two values ends up, if its targets are values + this `gae`.

    The targets are linear in the table, so three trial tables give the whole update as a matrix.
    """
    block = mistake("gae", mistake_name) if mistake_name else gae
    rows = {name: x[:rollout] for name, x in _rows(probe).items()}
    obs, next_obs = ((rows[name] > 0).long() for name in ("obs", "next_obs"))
    ends = {name: rows[name] for name in ("terminated", "truncated")}
    moves = []
    for table in torch.eye(3, 2, dtype=torch.float64):
        advantages = block(
            rows["reward"].double(), table[obs], table[next_obs], **ends, gamma=gamma, lam=0.9
        )
        moves.append([float(advantages[obs == state].mean()) for state in (0, 1)])
    first, second, constant = np.array(moves)
    update = np.eye(3)
    update[:2] += 0.05 * np.stack([first - constant, second - constant, constant], axis=1)
    return np.linalg.matrix_power(update, 4096)[:2, 2]

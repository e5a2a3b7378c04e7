"""A frozen lake, and exactly what each way of drawing windows would teach about it."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from rl_lessons.blocks._inputs import number
from rl_lessons.blocks.buffers.episodes import EpisodeStore
from rl_lessons.blocks.buffers.sequence import SequenceBuffer
from rl_lessons.envs.spaces import Space
from rl_lessons.envs.world import World
from rl_lessons.reference import path_start_probabilities

WIDTH = 20
INSIDE, BALANCED, ACROSS = SAMPLERS = ("inside one episode", "balanced ends", "across episodes")
SLOTS = 14
LAST_STEPS = (5, 14, 17, 28)  # of the episodes in the small ring


@dataclass(frozen=True)
class Ice(World):
    """Walk from cell 0 to the shore at cell 20, which pays 1. There is only one action.

    On every step the ice breaks with the chance `risk`, which terminates and pays nothing.
    """

    risk: float = 0.05

    observation_space = Space(WIDTH + 1)
    action_space = Space(1)
    draws = 1

    def __post_init__(self) -> None:
        number("risk", self.risk, high=0.5)

    def start(self, rng: np.random.Generator) -> ArrayLike:
        return [0]

    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        breaks = noise[..., 0] < (NormalDist().inv_cdf(self.risk) if self.risk else -np.inf)
        ashore = (state[..., 0] == WIDTH - 1) & ~breaks
        return state + ~breaks[..., None], ashore.to(state), breaks | ashore


def exact_coverage(steps: int, length: int, balance_ends: bool) -> np.ndarray:
    """For each step of an episode, the chance that a window drawn from that episode holds it."""
    starts = path_start_probabilities(steps, length, balance_ends=balance_ends)
    return np.convolve(starts, np.ones(length))


def drawn_coverage(steps: int, length: int, balance_ends: bool, draws: int = 1000) -> np.ndarray:
    """The same, counted in the paths of a real store."""
    store = EpisodeStore(1, seed=0)
    store.add(obs=np.arange(steps + 1), step=np.arange(steps))
    paths = store.sample_paths(draws, length, balance_ends=balance_ends, fields=["step"])
    return np.bincount(paths["step"].flatten(), minlength=steps) / draws


def apparent_risk(risk: float, length: int, sampler: str) -> np.ndarray:
    """For each cell, the share of its sampled steps on which the ice breaks, given endless data."""
    # Episode k < WIDTH breaks through in cell k, and episode WIDTH gets across.
    seen = np.zeros((WIDTH + 1, WIDTH))
    for k in range(WIDTH + 1):
        steps = min(k + 1, WIDTH)
        probability = (1 - risk) ** k * (risk if k < WIDTH else 1)
        if sampler == ACROSS:
            seen[k, :steps] = probability
        elif steps >= length:
            # A buffer draws evenly from all windows, and a store evenly from all episodes.
            weight = steps - length + 1 if sampler == INSIDE else 1
            seen[k, :steps] = (
                probability * weight * exact_coverage(steps, length, sampler == BALANCED)
            )
    return seen.diagonal() / seen.sum(0)


def values(risks: np.ndarray) -> np.ndarray:
    """The chance of reaching the shore from each cell."""
    return np.cumprod(1 - risks[::-1])[::-1]


def small_ring(added: int, length: int) -> tuple[np.ndarray, list[int]]:
    """The step in each slot of a real buffer, and the steps at which its windows start."""
    buffer, step = SequenceBuffer(SLOTS, seed=0), torch.arange(added)
    ends = torch.isin(step, torch.tensor(LAST_STEPS))
    buffer.extend(step=step, terminated=ends, truncated=torch.zeros_like(ends))
    starts = buffer.sample(300, length)["step"][0].unique().tolist()
    return buffer.state_dict()["rows"]["step"].numpy(), starts

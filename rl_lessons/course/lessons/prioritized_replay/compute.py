"""The numbers behind lesson 08's pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from rl_lessons.envs.spaces import Space
from rl_lessons.envs.world import World

ROWS, UPDATES = 200, 1000
REWARDED_ROWS = np.arange(20, ROWS, 40)  # the rows that pay 1
SURE = 1.5


def replay_sparse_rewards(alpha: float, seeds: int = 16) -> tuple[np.ndarray, np.ndarray]:
    """Learn each row's reward, a row at a time. Gives the `[seeds, updates]` draws and errors."""
    rng, seed = np.random.default_rng(0), np.arange(seeds)
    td_errors, priorities = np.zeros((seeds, ROWS)), np.ones((seeds, ROWS))
    td_errors[:, REWARDED_ROWS] = 1
    draws, errors = [], []
    for u in rng.random((UPDATES, seeds, 1)):
        sums = priorities.cumsum(1)
        row = (sums <= u * sums[:, -1:]).sum(1)
        priorities[seed, row] = (td_errors[seed, row] + 1e-3) ** alpha
        td_errors[seed, row] *= 0.9
        draws.append(row)
        errors.append(td_errors[:, REWARDED_ROWS].mean(1))
    return np.array(draws).T, np.array(errors).T


def fixed_point(p_win: float, alpha: float, beta: ArrayLike) -> np.ndarray:
    """The value learned for a ticket that pays 1 / `p_win` with that chance, and so is worth 1."""
    odds = ((1 - p_win) / p_win) ** (1 / (1 + alpha * (1 - np.asarray(beta))))
    return 1 / p_win / (1 + odds)


def winners_share(p_win: float, value: float, power: float) -> float:
    """Of the total, when each row counts as its error to this power."""
    won = p_win * (1 / p_win - value) ** power
    return float(won / (won + (1 - p_win) * value**power))


def descent_path(leaves: Sequence[float], mass: float) -> tuple[np.ndarray, dict[int, float]]:
    """A sum tree's nodes, from 1; and the mass that is left at each node on the way to a leaf."""
    nodes = np.concatenate([np.zeros(len(leaves)), leaves])
    for node in range(len(leaves) - 1, 0, -1):
        nodes[node] = nodes[2 * node] + nodes[2 * node + 1]
    node, path = 1, {1: mass}
    while node < len(leaves):
        node *= 2
        if mass >= nodes[node]:
            mass, node = mass - nodes[node], node + 1
        path[node] = mass
    return nodes, path


@dataclass(frozen=True)
class Lottery(World):
    """One step. Action 0 pays 1.5. Action 1 is a ticket, which pays 10 one time in ten."""

    observation_space = Space(1)
    action_space = Space(2)
    draws = 1

    def start(self, rng: np.random.Generator) -> ArrayLike:
        return [0]

    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        won = noise[..., 0] > NormalDist().inv_cdf(0.9)
        reward = torch.where(action == 1, 10 * won.to(state), SURE)
        return state, reward, torch.ones_like(won)

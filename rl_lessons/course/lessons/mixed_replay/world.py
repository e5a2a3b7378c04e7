"""A warehouse whose charger can move, and the log of a robot that learned to find it."""

import functools
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from rl_lessons.blocks._inputs import Seed, generator, number
from rl_lessons.blocks.buffers._fields import Batch
from rl_lessons.envs.maze import Maze
from rl_lessons.envs.spaces import Space
from rl_lessons.envs.world import World

FLOOR = Maze("""
G....#.....
.....#.....
...S.......
.....#.....
.....#.....
""")
MOVES: Tensor = FLOOR._next_cell
START, OLD, NEW = (FLOOR.cells.index(cell) for cell in ((2, 3), (0, 0), (4, 10)))
EPISODE, EPISODES, GAMMA = 50, 400, 0.9


@dataclass(frozen=True)
class Warehouse(World):
    """Go up (0), right, down or left. Every step that ends on the cell `charger` pays 1.

    Walking into a wall leaves the robot where it is. Only the clock ends an episode.
    """

    charger: int

    observation_space = Space(len(MOVES))
    action_space = Space(4)
    time_limit = EPISODE

    def __post_init__(self) -> None:
        if self.charger not in range(len(MOVES)):
            raise ValueError(
                f"charger must be a cell from 0 to {len(MOVES) - 1}, got {self.charger!r}."
            )

    def start(self, rng: np.random.Generator) -> ArrayLike:
        return [START]

    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        cell = MOVES.to(state.device)[state[..., 0].long(), action]
        never = torch.zeros_like(cell, dtype=torch.bool)
        return cell[..., None].to(state), (cell == self.charger).to(state), never


def solve(reward: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Where Q-learning settles, given each `[cell, action]`'s mean reward. Unknown pairs stay 0."""
    q, moves = np.zeros(reward.shape), MOVES.numpy()
    for _ in range(150):
        q = known * (reward + GAMMA * q.max(1)[moves])
    return q


@functools.cache
def best_values(charger: int) -> np.ndarray:
    """The exact action values."""
    return solve(MOVES.numpy() == charger, np.ones(MOVES.shape))


def robot_log(charger: int, *, randomness: float | None = None, seed: Seed = 0) -> Batch:
    """20,000 steps in order, as `[steps]` of obs, action, reward, next_obs and terminated.

    The robot acts at random with the chance `randomness`, and otherwise takes a best action. By
    default it stands in for a learner: the chance falls from 1 to 0.05 over its 400 episodes.
    """
    rng, moves = generator(seed), MOVES.numpy()
    q = best_values(Warehouse(charger).charger)
    falling = np.linspace(1, 0.05, EPISODES)
    epsilon = falling if randomness is None else number("randomness", randomness)
    cell, steps = np.full(EPISODES, START), []
    for _ in range(EPISODE):
        best = (q[cell] + 1e-6 * rng.random((EPISODES, 4))).argmax(1)  # ties are broken by luck
        action = np.where(rng.random(EPISODES) < epsilon, rng.integers(4, size=EPISODES), best)
        steps.append((cell, action, cell := moves[cell, action]))
    obs, actions, next_obs = torch.from_numpy(np.array(steps)).permute(1, 2, 0).flatten(1)
    return {
        "obs": obs,
        "action": actions,
        "reward": (next_obs == charger).float(),
        "next_obs": next_obs,
        "terminated": torch.zeros_like(obs, dtype=torch.bool),
    }

"""The numbers behind lesson 03's pictures."""

import functools

import numpy as np

from rl_lessons.envs.exact import Corridor

CELLS, GAMMA = 20, 0.95
AS_TERMINAL, RESET_OBSERVATION, EXTRA_ROW = FAULTS = (
    "time limit as terminal",
    "reset observation (same-step)",
    "extra row (next-step)",
)


def treadmill_estimates(first: float, discount: float, updates: int) -> np.ndarray:
    """V before and after each update V <- 1 + discount * V."""
    settled = 1 / (1 - discount)
    return settled + (first - settled) * discount ** np.arange(updates + 1)


def leaky_discount(gamma: float, limit: float) -> float:
    """The discount that is left if one target in `limit` loses its bootstrap."""
    return gamma * (1 - 1 / limit)


@functools.cache
def corridor_values(limit: int, fault: str | None) -> np.ndarray:
    """Where TD settles on 20,000 steps of the corridor, if the rows are stored with this fault."""
    world = Corridor(CELLS, noise=0, time_limit=limit)
    rows = {name: x.numpy() for name, x in world.rollout(20_001, seed=0).items()}
    shown_next = rows["state"][1:]  # after an episode's end, the first cell of the next
    state, reward, reached, terminated, truncated = (x[:-1] for x in rows.values())
    ended = terminated | truncated
    if fault == AS_TERMINAL:
        terminated = ended
    elif fault == RESET_OBSERVATION:
        reached = shown_next
    elif fault == EXTRA_ROW:
        state, reached = np.r_[state, reached[ended]], np.r_[reached, shown_next[ended]]
        reward, terminated = (np.pad(x, (0, ended.sum())) for x in (reward, terminated))

    # Each cell's value is the mean of its targets, which is one linear equation a cell.
    moves = np.zeros((CELLS + 1, CELLS + 1))
    np.add.at(moves, (state, reached), ~terminated)
    visits = np.bincount(state, minlength=CELLS + 1).clip(min=1)
    paid = np.bincount(state, reward, CELLS + 1)
    return np.linalg.solve(np.diag(visits) - GAMMA * moves, paid)[:CELLS]

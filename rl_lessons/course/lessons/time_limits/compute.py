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
    fixed_point = 1 / (1 - discount)
    return fixed_point + (first - fixed_point) * discount ** np.arange(updates + 1)


def effective_discount(gamma: float, limit: float) -> float:
    """The discount that is left if one target in `limit` loses its bootstrap."""
    return gamma * (1 - 1 / limit)


@functools.cache
def corridor_values(limit: int, fault: str | None) -> np.ndarray:
    """Where TD settles on 20,000 steps of the corridor, if the rows are stored with this fault."""
    world = Corridor(CELLS, noise=0, time_limit=limit)
    rows = {name: x.numpy() for name, x in world.rollout(20_001, seed=0).items()}
    shown_next = rows["state"][1:]  # after an episode's end, the first cell of the next
    state, reward, next_state, terminated, truncated = (x[:-1] for x in rows.values())
    ended = terminated | truncated
    if fault == AS_TERMINAL:
        terminated = ended
    elif fault == RESET_OBSERVATION:
        next_state = shown_next
    elif fault == EXTRA_ROW:
        state, next_state = np.r_[state, next_state[ended]], np.r_[next_state, shown_next[ended]]
        reward, terminated = (np.pad(x, (0, ended.sum())) for x in (reward, terminated))

    # Each cell's value is the mean of its targets, which is one linear equation a cell.
    transitions = np.zeros((CELLS + 1, CELLS + 1))
    np.add.at(transitions, (state, next_state), ~terminated)
    visits = np.bincount(state, minlength=CELLS + 1).clip(min=1)
    reward_sums = np.bincount(state, reward, CELLS + 1)
    return np.linalg.solve(np.diag(visits) - GAMMA * transitions, reward_sums)[:CELLS]

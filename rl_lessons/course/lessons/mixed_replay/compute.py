"""Exactly what Q-learning would make of the robots' logs."""

import functools
import math

import numpy as np

from .world import EPISODE, EPISODES, MOVES, NEW, OLD, START, robot_log, solve

NEXT_CELL = MOVES.numpy()
LOGS, UPDATES = 16, 1000


@functools.cache
def visits(charger: int, randomness: float | None = None, seed: int = 0) -> np.ndarray:
    """The share of a robot's log that each `[cell, action]` makes up."""
    log = robot_log(charger, randomness=randomness, seed=seed)
    pairs = (4 * log["obs"] + log["action"]).numpy()
    return np.bincount(pairs, minlength=NEXT_CELL.size).reshape(-1, 4) / (EPISODE * EPISODES)


def blend(share: float, relabel: bool, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The old rows' share of each cell, and each `[cell, action]`'s mean reward and value."""
    old, new = share * visits(OLD, None, seed), (1 - share) * visits(NEW, None, seed + 1)
    reward_sums = old * np.equal(NEXT_CELL, NEW if relabel else OLD) + new * np.equal(
        NEXT_CELL, NEW
    )
    drawn = (old + new).clip(1e-30)
    return old.sum(1) / drawn.sum(1), reward_sums / drawn, solve(reward_sums / drawn, old + new > 0)


def route(q: np.ndarray) -> list[int]:
    """The cells of one greedy episode, from the start."""
    cells = [START]
    for _ in range(EPISODE):
        cells.append(int(NEXT_CELL[cells[-1], q[cells[-1]].argmax()]))
    return cells


@functools.cache
def offline_route(randomness: float, seed: int = 0) -> list[int]:
    """The route that is learned from one relabelled log alone."""
    return route(solve(np.equal(NEXT_CELL, NEW), visits(OLD, randomness, seed) > 0))


@functools.cache
def returns(randomness: float) -> np.ndarray:
    """`[2, LOGS]`: what each old robot earned, and what its log teaches another to earn."""
    behaviour = [EPISODE * visits(OLD, randomness, s)[NEXT_CELL == OLD].sum() for s in range(LOGS)]
    return np.array([behaviour, [offline_route(randomness, s).count(NEW) for s in range(LOGS)]])


def second_rows(batch_size: int, p: float, fallback: bool) -> np.ndarray:
    """The second buffer's rows in each batch, if it gains one row before every update."""
    rest = batch_size - math.floor(p * batch_size + 0.5)
    return np.where(np.arange(1, UPDATES + 1) >= rest * fallback, rest, 0)


def replays(rows: np.ndarray) -> np.ndarray:
    """How often each row of that buffer is drawn, on average, oldest first."""
    return (rows / np.arange(1, len(rows) + 1))[::-1].cumsum()[::-1]

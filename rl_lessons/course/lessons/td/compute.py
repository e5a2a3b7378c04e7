"""The numbers behind lesson 04's pictures. All are for the random walk, without a discount."""

import functools

import numpy as np
import torch
from torch import Tensor

from rl_lessons.envs.exact import RandomWalk

WORLD = RandomWalk()
MIDDLE, EXIT = 10, 20
CELLS = np.arange(1, EXIT)
TRUE_VALUES = WORLD.values(1.0).numpy()
WHOLE = 10_000  # an n that no episode reaches
N_STEPS = (1, 2, 4, 8, 16, 32, 64, 128, 256, WHOLE)
STAGES = (3, 10, 30, 100)  # episodes
SEEDS = range(32)
STEP_SIZES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.7, 1.0)


@functools.cache
def paths(seed: int, count: int) -> list[np.ndarray]:
    """The cells of `count` episodes, each from the middle to its exit."""
    rng, found = np.random.default_rng(seed), []
    for _ in range(count):
        path = np.array([MIDDLE])
        while (path % EXIT).all():
            path = np.append(path, path[-1] + rng.choice([-1, 1], 500).cumsum())
        found.append(path[: np.flatnonzero(path % EXIT == 0)[0] + 1])
    return found


def _side_by_side(seeds: range, count: int) -> list[np.ndarray]:
    """For each episode, `[T + 1, seeds]` cells. A walk that is over stays in its exit."""
    tables = []
    for own in zip(*(paths(seed, count) for seed in seeds), strict=True):
        rows = max(map(len, own))
        tables.append(np.stack([np.pad(p, (0, rows - len(p)), "edge") for p in own], axis=1))
    return tables


def episodes(seeds: range, count: int) -> list[dict[str, Tensor]]:
    """`count` episodes of the walk, as `[T, seeds]` state, reward, next_state and the two flags.

    A column that ends early is filled with rows that stay in the exit, terminate and pay nothing.
    """
    found = []
    for cells in map(torch.from_numpy, _side_by_side(seeds, count)):
        state, next_state = cells[:-1], cells[1:]
        ended = next_state % EXIT == 0
        found.append(
            {
                "state": state,
                "reward": ((next_state - state) * ended).float(),
                "next_state": next_state,
                "terminated": ended,
                "truncated": torch.zeros_like(ended),
            }
        )
    return found


def with_terminal_values(table: np.ndarray) -> np.ndarray:
    """With each exit's reward as its value, an n-step return is the entry for n steps later."""
    table = table.copy()
    table[0], table[EXIT] = -1, 1
    return table


def after_one_walk(path: np.ndarray, n: int, step_size: float) -> np.ndarray:
    """A table of zeros, once each visit has moved its cell toward its n-step return."""
    table = np.zeros(EXIT + 1)
    known = with_terminal_values(table)
    for t, cell in enumerate(path[:-1]):
        table[cell] += step_size * (known[path[min(t + n, len(path) - 1)]] - table[cell])
    return table


@functools.cache
def learned(seeds: range = SEEDS, count: int = STAGES[-1]) -> dict[int, np.ndarray]:
    """The lesson's learner at every setting at once: `[cell, seed, n, step size]` at each stage."""
    table, stages = np.zeros((EXIT + 1, len(seeds), len(N_STEPS), len(STEP_SIZES))), {}
    sizes, seed, n_index = np.array(STEP_SIZES), np.arange(len(seeds)), np.arange(len(N_STEPS))
    for done, cells in enumerate(_side_by_side(seeds, count), 1):
        known = with_terminal_values(table)
        for t, row in enumerate(cells[:-1]):
            on = seed[row % EXIT > 0]
            ahead = cells[np.minimum(t + np.array(N_STEPS), len(cells) - 1)][:, on].T
            table[row[on], on] += sizes * (known[ahead, on[:, None], n_index] - table[row[on], on])
        if done in STAGES:
            stages[done] = table.copy()
    return stages


def settled(seeds: range, count: int, n: int) -> Tensor:
    """`[seeds, 21]` tables in which each cell equals the mean of its own n-step returns.

    Endless passes over the same `count` episodes would end here. A cell never visited stays at 0.
    """
    tables = []
    for seed in seeds:
        transitions = np.zeros((EXIT + 1, EXIT + 1))
        for path in paths(seed, count):
            ahead = np.minimum(np.arange(len(path) - 1) + n, len(path) - 1)
            np.add.at(transitions, (path[:-1], path[ahead]), 1)
        probs = (transitions / transitions.sum(1, keepdims=True).clip(1))[CELLS]
        inside = np.linalg.solve(np.eye(len(CELLS)) - probs[:, CELLS], probs[:, EXIT] - probs[:, 0])
        tables.append(np.pad(inside, 1))
    return torch.tensor(np.array(tables), dtype=torch.float32)


def rms_error(tables: np.ndarray) -> np.ndarray:
    """Over the first axis, which counts cells."""
    return np.sqrt(np.mean((tables[CELLS].T - TRUE_VALUES[CELLS]) ** 2, axis=-1)).T


@functools.cache
def state_distribution(cell: int, n: int) -> np.ndarray:
    """The exact chance of being in each cell or exit, n steps after `cell`."""
    transitions = np.eye(EXIT + 1)
    transitions[CELLS] = (transitions[CELLS - 1] + transitions[CELLS + 1]) / 2
    return np.linalg.matrix_power(transitions, n)[cell]


def bias_and_variance(cell: int, n: int, known: float) -> tuple[float, float]:
    """Of the n-step return, exactly, when the table holds the share `known` of every value."""
    probs, targets = state_distribution(cell, n), with_terminal_values(known * TRUE_VALUES)
    mean = probs @ targets
    return float(mean - TRUE_VALUES[cell]), float(probs @ (targets - mean) ** 2)

"""Lesson 27's road, its drivers, and the exact cost of each."""

import functools

import numpy as np
import torch
from torch import Tensor

LANES, CENTRE = 7, 3
LEFT, STRAIGHT, RIGHT = 0, 1, 2
COSTS = (np.arange(LANES) != CENTRE).astype(float)
BEST = STRAIGHT - np.sign(np.arange(LANES) - CENTRE)
EXPERT, ALWAYS_STRAIGHT = np.eye(3)[BEST], np.eye(3)[[STRAIGHT] * LANES]

HORIZON, ERROR_RATE, ROUNDS, SEEDS = 100, 0.02, 8, 64


def _transitions(wind: float = 0.0, ditch: bool = False) -> np.ndarray:
    """`[lane, action, next lane]`. With chance `wind`, a gust then moves the car one lane."""
    lanes = np.arange(LANES)
    steered = np.eye(LANES)[np.clip(lanes[:, None] + [-1, 0, 1], 0, LANES - 1)]
    table = steered @ (
        (1 - wind) * np.eye(LANES) + wind * (steered[:, LEFT] + steered[:, RIGHT]) / 2
    )
    if ditch:
        table[lanes != CENTRE] = np.eye(LANES)[lanes != CENTRE, None]
    return table


def _erring(policy: np.ndarray, error_rate: float) -> np.ndarray:
    return (1 - error_rate) * policy + error_rate * np.array([0.5, 0, 0.5])


def road() -> tuple[Tensor, Tensor]:
    """The transition probabilities `[lane, action, next lane]`, and the cost of each lane."""
    return torch.tensor(_transitions()), torch.tensor(COSTS)


def expert(lanes: Tensor) -> Tensor:
    """The action that steers toward the centre, or keeps to it."""
    return torch.from_numpy(BEST)[lanes]


def with_errors(policy: Tensor, error_rate: float) -> Tensor:
    """The policy that, with this chance, swerves left or right whatever it meant to do."""
    return torch.from_numpy(_erring(np.asarray(policy), error_rate))


def lane_shares(policy: np.ndarray, table: np.ndarray, horizon: int) -> np.ndarray:
    """`[horizon, ..., lane]`: the exact chance of each lane after each step."""
    moves = np.einsum("...sa,sav->...sv", policy, table)
    shares = [moves[..., CENTRE : CENTRE + 1, :]]
    for _ in range(horizon - 1):
        shares.append(shares[-1] @ moves)
    return np.array(shares)[..., 0, :]


@functools.cache
def drifting(error_rate: float, horizon: int = 1000) -> np.ndarray:
    """`lane_shares` of the clone, and of a learner with a label in every lane."""
    learners = _erring(np.array([ALWAYS_STRAIGHT, EXPERT]), error_rate)
    return lane_shares(learners, _transitions(), horizon)


def _episodes(
    policies: np.ndarray, table: np.ndarray, horizon: int, rng: np.random.Generator
) -> np.ndarray:
    """`[horizon, drivers]`: the lanes of one episode of each policy."""
    below = np.einsum("nsa,sav->nsv", policies, table).cumsum(-1)[..., :-1]
    lanes, drivers = np.full((horizon, len(policies)), CENTRE), np.arange(len(policies))
    for t, draws in enumerate(rng.random((horizon - 1, len(policies), 1))):
        lanes[t + 1] = (draws > below[drivers, lanes[t]]).sum(-1)
    return lanes


def drive(
    policy: Tensor, rng: np.random.Generator, horizon: int = HORIZON
) -> tuple[Tensor, Tensor]:
    """One episode of a `[lane, action]` policy: the lanes that it was in, and its actions."""
    below, lane, steps = np.asarray(policy).cumsum(-1)[:, :-1].tolist(), CENTRE, []
    for draw in rng.random(horizon).tolist():
        action = sum(draw > edge for edge in below[lane])
        steps.append((lane, action))
        lane = min(max(lane + action - STRAIGHT, 0), LANES - 1)
    lanes, actions = torch.tensor(steps).T
    return lanes, actions


def sample_paths(error_rate: float, cars: int) -> np.ndarray:
    policy = _erring(ALWAYS_STRAIGHT, error_rate)
    return _episodes(np.array([policy] * cars), _transitions(), HORIZON, np.random.default_rng(0))


def cloned(visits: np.ndarray) -> np.ndarray:
    """The exercise's `clone_policy`, from `[..., lane]` counts of the expert's labels."""
    overall = visits @ EXPERT / visits.sum(-1, keepdims=True)
    return np.where(visits[..., None] > 0, EXPERT, overall[..., None, :])


@functools.cache
def by_round(
    learner_drives: bool, error_rate: float, wind: float = 0.0, ditch: bool = False, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The labels in each lane, `[round, seed, lane]`, and the exact cost of what is fitted to them.

    Round 0 is one episode of the expert's, and each further round adds one episode.
    """
    rng, table = np.random.default_rng(seed), _transitions(wind, ditch)
    drivers, visits = np.array([EXPERT] * SEEDS), [np.zeros((SEEDS, LANES))]
    for _ in range(ROUNDS + 1):
        visits.append(visits[-1] + np.eye(LANES)[_episodes(drivers, table, HORIZON, rng)].sum(0))
        if learner_drives:
            drivers = _erring(cloned(visits[-1]), error_rate)
    labels = np.array(visits[1:])
    return labels, lane_shares(_erring(cloned(labels), error_rate), table, HORIZON).sum(0) @ COSTS


def least_cost(error_rate: float, wind: float = 0.0, ditch: bool = False) -> float:
    """Of a learner with a label in every lane. At an error rate of 0, that is the expert."""
    shares = lane_shares(_erring(EXPERT, error_rate), _transitions(wind, ditch), HORIZON)
    return float(shares.sum(0) @ COSTS)

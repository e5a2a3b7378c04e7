"""Lesson 28's town, its couriers' data set, and Q-learning on it beside the exact values."""

import functools
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from rl_lessons import MDP, Maze, policy_values

from .exercises import constrained_target

# What a courier does in each cell. At S and J, the two couriers differ.
_ARROWS = """
>>>v#####
^##v#####
^##v#####
S>>>>J>>G
#####v##^
#####v##^
#####>>>^
"""
TOWN = Maze(_ARROWS.translate(str.maketrans("^>vJ", "....")))
_MARKS = "".join(_ARROWS.split()).replace("#", "")
STATES, (START, JUNCTION, GOAL) = len(_MARKS), map(_MARKS.index, "SJG")
UP, RIGHT, DOWN = 0, 1, 2
GAMMA, EPISODES, TIME_LIMIT, SWEEPS, SEEDS = 0.95, 20, 50, 60, 32

_PAID = (np.arange(STATES) != GOAL)[:, None].repeat(4, 1)
_MDP = MDP(TOWN.mdp(GAMMA).transitions, -1.0 * _PAID, GAMMA)
_cells = torch.arange(STATES)[:, None, None].expand(-1, 4, 1)
NEXT = TOWN.step(_cells, torch.arange(4), torch.empty(0))[0][..., 0].numpy()


def courier(at_start: int, at_junction: int) -> np.ndarray:
    actions = np.array([max("^>v".find(mark), 0) for mark in _MARKS])
    actions[[START, JUNCTION]] = at_start, at_junction
    return actions


NORTH, SOUTH = courier(UP, RIGHT), courier(RIGHT, DOWN)


def steps_value(steps: float) -> float:
    """The value of a route that reaches the goal in so many steps."""
    return -(1 - GAMMA**steps) / (1 - GAMMA)


def true_value(actions: Tensor | np.ndarray) -> float:
    """The exact value, from the start, of taking `actions[state]` in each state."""
    return float(policy_values(_MDP, np.eye(4)[np.asarray(actions)])[START])


def route(actions: np.ndarray) -> list[int]:
    """The states from the start, until the goal or until one comes round again."""
    states = [START]
    while states[-1] != GOAL and states[-1] not in states[:-1]:
        states.append(int(NEXT[states[-1], actions[states[-1]]]))
    return states


def deliveries(randomness: float, seed: int, cut_every: int = TIME_LIMIT) -> dict[str, Tensor]:
    """Twenty episodes, twelve of them the north courier's. `randomness` is their ε.

    A recording is truncated every `cut_every` steps, and the episode goes on in the next one.
    """
    rng, rows = np.random.default_rng(seed), []
    for episode in range(EPISODES):
        usual, state = NORTH if episode % 5 < 3 else SOUTH, START
        random = rng.random(TIME_LIMIT) < randomness
        for t, other in enumerate(rng.integers(4, size=TIME_LIMIT)):
            action = other if random[t] else usual[state]
            reached = NEXT[state, action]
            ended = reached == GOAL
            cut = (t + 1) % cut_every == 0 or t + 1 == TIME_LIMIT
            rows.append((state, action, reached, ended, cut and not ended))
            if ended:
                break
            state = reached
    obs, action, next_obs, terminated, truncated = torch.tensor(np.array(rows)).T
    return {
        "obs": obs,
        "action": action,
        "reward": -torch.ones(len(obs), dtype=torch.float64),
        "next_obs": next_obs,
        "terminated": terminated.bool(),
        "truncated": truncated.bool(),
    }


def totals(data: Mapping[str, Tensor], values: Tensor) -> Tensor:
    """`[state, action]`: the sum of the values of the data's rows with that state and action."""
    pairs = 4 * data["obs"] + data["action"]
    return pairs.bincount(values.double(), 4 * STATES).view(STATES, 4)


def counts_of(data: Mapping[str, Tensor]) -> Tensor:
    return totals(data, torch.ones(len(data["obs"])))


def fit(targets: Tensor, counts: Tensor, errors: Tensor) -> Tensor:
    """A table that guesses as a network must, from the sum and the number of each entry's targets.

    An action that the data lacks gets the mean target of its state, plus an error. In a state that
    the data lacks, it gets the mean of all targets, plus an error.
    """
    overall = targets.sum((-2, -1), keepdim=True) / counts.sum((-2, -1), keepdim=True)
    visits = counts.sum(-1, keepdim=True)
    guesses = torch.where(visits > 0, targets.sum(-1, keepdim=True) / visits, overall) + errors
    return torch.where(counts > 0, targets / counts, guesses)


def guess_errors(seed: int) -> Tensor:
    return torch.from_numpy(np.random.default_rng([seed, 1]).normal(size=(STATES, 4)))


def offline_q_learning(
    data: Mapping[str, Tensor],
    *,
    weight: float,
    seed: int,
    target: Callable[..., Tensor] = constrained_target,
) -> tuple[Tensor, float]:
    """The action that it learns for each state, and the value that it believes the start has."""
    counts, errors = counts_of(data), guess_errors(seed)
    behaviour = counts / counts.sum(1, keepdim=True).clamp(min=1)
    flags = {name: data[name] for name in ("terminated", "truncated")}
    q, reached = torch.zeros_like(counts), data["next_obs"]
    for _ in range(SWEEPS):
        y = target(
            data["reward"], q[reached], behaviour[reached], **flags, weight=weight, gamma=GAMMA
        )
        q = fit(totals(data, y), counts, errors)
    actions = (q + weight * behaviour).argmax(1)
    return actions, float(q[START, actions[START]])


@functools.cache
def counted(randomness: float, first: int = 0) -> Tensor:
    """`[seed, state, action]`: the counts of each seed's data set."""
    return torch.stack([counts_of(deliveries(randomness, first + i)) for i in range(SEEDS)])


def coverage(randomness: float) -> float:
    """The share of the states' actions that a data set holds, on average."""
    return float((counted(randomness)[:, _PAID] > 0).double().mean())


@functools.cache
def learned(
    randomness: float, weight: float, error: float = 1.0, first: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`offline_q_learning` for all seeds at once: actions, believed values and true values.

    The town has no chance in it, so the rows with one state and action all have the same target.
    """
    counts, reached = counted(randomness, first), torch.from_numpy(NEXT)
    errors = error * torch.stack([guess_errors(first + i) for i in range(SEEDS)])
    bonus = weight * counts / counts.sum(-1, keepdim=True).clamp(min=1)
    q, discounts = torch.zeros_like(counts), GAMMA * (reached != GOAL).double()
    for _ in range(SWEEPS):
        values = q.gather(-1, (q + bonus).argmax(-1, keepdim=True))[..., 0]
        q = fit(counts * (discounts * values[:, reached] - 1), counts, errors)
    actions = (q + bonus).argmax(-1).numpy()
    believed = q[np.arange(SEEDS), START, actions[:, START]].numpy()
    lengths = [len(x) - 1 if x[-1] == GOAL else np.inf for x in map(route, actions)]
    return actions, believed, np.array([steps_value(length) for length in lengths])


DATA_ACTIONS = np.linspace(-0.6, 0, 7)


def one_state(actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The true values, and the values and slopes of a critic that is straight past its data."""
    nearest = actions.clip(DATA_ACTIONS[0], DATA_ACTIONS[-1])
    true, known = (-10 - 8 * (a - 0.3) ** 2 for a in (actions, nearest))
    slopes = -16 * (nearest - 0.3)
    return true, known + slopes * (actions - nearest), slopes


def critic(actions: Tensor) -> Tensor:
    """The values that `one_state`'s critic gives to `[batch, 1]` actions, with their gradient."""
    _, q, slopes = map(torch.from_numpy, one_state(actions.detach().numpy()))
    return (q + slopes * (actions - actions.detach()))[:, 0]


def settled_action(alpha: float) -> float:
    """Where gradient descent on TD3+BC's loss comes to rest, from the data's mean action."""
    actions = np.linspace(DATA_ACTIONS.mean(), 1, 1301)
    _, q, slopes = one_state(actions)
    at_rest = 2 * (actions - DATA_ACTIONS.mean()) >= alpha * slopes / abs(q)
    return float(actions[at_rest][0]) if at_rest.any() else 1.0

"""The numbers behind lesson 05's pictures."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_lessons import reference
from rl_lessons.blocks.returns import gae, lambda_returns
from rl_lessons.envs.exact import Corridor

WORLD = Corridor()
IMPLEMENTATIONS = ("two flags", "one done flag", "no stop at time limits")


def _advantages(
    implementation: str, *series: Any, terminated: Any, truncated: Any, **rest: Any
) -> Tensor:
    if implementation == "one done flag":
        terminated = terminated | truncated
    elif implementation == "no stop at time limits":
        truncated = truncated & False
    return gae(*series, terminated=terminated, truncated=truncated, **rest)


def trained_critic(implementation: str) -> Tensor:
    """A table of values after 80 updates toward values + advantages, with a time limit of 8."""
    world, table = Corridor(time_limit=8), torch.zeros(WORLD.length + 1, dtype=torch.float64)
    for seed in range(80):
        d = world.rollout(200, seed=seed)
        series = d["reward"], table[d["state"]], table[d["next_state"]]
        flags = {name: d[name] for name in ("terminated", "truncated")}
        advantages = _advantages(implementation, *series, **flags, gamma=0.99, lam=0.9)
        visits = torch.bincount(d["state"])[d["state"]]
        table.index_add_(0, d["state"], 0.3 * advantages / visits)
    return table[:-1]


def mixture_weights(lam: Any, steps: int) -> np.ndarray:
    """The weight on each n-step return, n = 1..steps, along the last axis."""
    lam = np.asarray(lam, dtype=float)[..., None]
    weights = lam ** np.arange(steps) * (1 - lam)
    weights[..., -1:] = lam ** (steps - 1)
    return weights


def n_step_moments(steps: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and std of each n-step return at gamma 1, for a critic at half the truth."""
    n = np.arange(1, steps + 1)
    return n + 0.5 * (steps - n), WORLD.noise * np.sqrt(n)


def both_ways(
    lam: float, ending: str, implementation: str, varying_gamma: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Over 12 rows with a poor critic: values, values + GAE, and the mixture of n-step returns."""
    rng = np.random.default_rng(5)
    rewards, values = rng.normal(1, 0.5, 12), rng.uniform(3, 8, 13)
    next_values, at_row_5 = values[1:].copy(), np.arange(12) == 5
    if ending != "nothing":
        next_values[5] = 7  # the state that was reached; row 6 is the next episode's start
    flags = {name: at_row_5 & (ending == name) for name in ("terminated", "truncated")}
    gamma = rng.uniform(0.5, 1, 12) if varying_gamma else np.full(12, 0.9)
    exact = reference.lambda_returns(rewards, next_values, **flags, gamma=gamma, lam=lam)
    series = rewards, values[:-1], next_values
    advantages = _advantages(implementation, *series, **flags, gamma=gamma, lam=lam)
    return values[:-1], values[:-1] + advantages.numpy(), exact


def exact_errors(lam: Any, error: float, shared: bool) -> tuple[np.ndarray, np.ndarray]:
    """The RMS error of cell 0's lambda-return at gamma 1: the critic's part, and the noise's.

    The critic is off by `error` in every cell (`shared`), or by independent draws of that size.
    """
    weights = mixture_weights(lam, WORLD.length)
    on_critic = weights[..., :-1]  # the longest return never asks the critic
    bias = error * (on_critic.sum(-1) if shared else np.sqrt((on_critic**2).sum(-1)))
    on_rewards = np.asarray(lam, dtype=float)[..., None] ** np.arange(WORLD.length)
    return bias, WORLD.noise * np.sqrt((on_rewards**2).sum(-1))


def sampled_errors(lam: float, error: float, shared: bool, episodes: int = 3000) -> np.ndarray:
    """The same by simulation: the lambda-return minus the truth, with a new critic an episode."""
    noise, critic_errors = np.random.default_rng(0).standard_normal((2, WORLD.length, episodes))
    truth = WORLD.values(1.0).numpy()
    next_values = truth[1:, None] + error * (
        np.ones_like(critic_errors) if shared else critic_errors
    )
    last = np.zeros(noise.shape, dtype=bool)
    last[-1] = True
    returns = lambda_returns(
        1 + WORLD.noise * noise, next_values, terminated=last, truncated=last, gamma=1, lam=lam
    )
    return returns[0].numpy() - truth[0]

"""The agents that learn from data or from an expert, at a size that takes a moment."""

import numpy as np

import rl_lessons as rl
from tests.agents.cases import CASES, SMALL


def balance(obs):
    return obs[..., 2] + 0.5 * obs[..., 3] + 0.03 * obs[..., 0] + 0.1 * obs[..., 1] > 0


def damp(obs):
    return -0.5 * obs[..., 2:]


def made_up(env, size, expert, seed=0):
    rng, never = np.random.default_rng(seed), np.zeros(50, bool)
    obs = rng.uniform(-1, 1, (51, size))
    episode = {"obs": obs, "action": expert(obs[:-1]), "reward": rng.normal(size=50)}
    return rl.Dataset(env, [episode | {"terminated": never, "truncated": never}])


CART, PENDULUM = rl.CartPole(12), rl.Pendulum(12)
OFFLINE = SMALL | {"envs": 2, "evaluations": 4}
IMITATION_CASES = {
    "bc": ("bc", CART, OFFLINE | {"data": made_up(CART, 4, balance)}),
    "dagger": ("dagger", CART, SMALL | {"rollout": 2, "updates": 2, "expert": balance}),
    "td3_bc": ("td3_bc", PENDULUM, OFFLINE | {"data": made_up(PENDULUM, 3, damp)}),
}
EVERY_CASE = CASES | IMITATION_CASES

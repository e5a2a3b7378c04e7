"""The numbers behind lesson 00's pictures."""

import gymnasium as gym
import numpy as np

from rl_lessons.blocks.returns import discounted_returns
from rl_lessons.envs.exact import Corridor
from rl_lessons.envs.random_policy import RandomPolicy

PLAN = 8


def episode(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A random CartPole episode: every observation, and the plan that the policy had at each."""
    env = gym.make("CartPole-v1")
    policy = RandomPolicy(env.action_space, seed=seed)
    observations, plans, over = [env.reset(seed=seed)[0]], [policy.peek(PLAN)], False
    while not over:
        obs, _, terminated, truncated, _ = env.step(policy())
        observations.append(obs)
        plans.append(policy.peek(PLAN))
        over = terminated or truncated
    return np.array(observations), np.array(plans)


def corridor_returns(gamma: float, episodes: int) -> tuple[np.ndarray, np.ndarray]:
    """The return from each cell in whole walks, `[cell, episode]`, and each cell's exact value."""
    world = Corridor()
    noise = np.random.default_rng(0).standard_normal((episodes, world.length)).T
    never = np.zeros(noise.shape, dtype=bool)
    returns = discounted_returns(
        1 + world.noise * noise, terminated=never, truncated=never, gamma=gamma
    )
    return returns.numpy(), world.values(gamma)[:-1].numpy()

import numpy as np
import torch

import rl_lessons as rl


def by_multiplying(rewards, next_values, terminated, truncated, gamma):
    return rewards + gamma * next_values * ~terminated


def by_choosing(rewards, next_values, terminated, truncated, gamma):
    return torch.where(terminated, rewards, rewards + gamma * next_values)


def by_the_library(rewards, next_values, **rest):
    return rl.n_step_returns(rewards, next_values, n=1, **rest)


def by_a_loop(terminated, truncated):
    rows = [torch.ones_like(terminated[0])]
    rows += [~(terminated[t] | truncated[t]) for t in range(len(terminated) - 1)]
    return torch.stack(rows)


def by_rolling(terminated, truncated):
    extra = (terminated | truncated).roll(1, 0)
    extra[0] = False
    return ~extra


def in_numpy(terminated, truncated):
    ended = np.asarray(terminated) | np.asarray(truncated)
    return np.concatenate([np.ones_like(ended[:1]), ~ended[:-1]])


RIGHT = {
    "td_target": [by_multiplying, by_choosing, by_the_library],
    "real_rows": [by_a_loop, by_rolling, in_numpy],
}
INPUTS = {
    "td_target": lambda d: d.rollout("values", "lam"),
    "real_rows": lambda d: {"terminated": d.flags(), "truncated": d.flags()},
}
TESTED_IN = {"td_target": None, "real_rows": None}

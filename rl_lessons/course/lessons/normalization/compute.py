"""The numbers behind lesson 13's pictures."""

import numpy as np

from rl_lessons.blocks.normalization import RewardForwardFilter, RunningMeanStd
from rl_lessons.blocks.returns import discounted_returns

EPISODE = 100


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape)


def running(
    x: np.ndarray, batch: int, *, prior_count: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """The library's mean and variance after each batch. `prior_count` is a weight for its start."""
    stats, history = RunningMeanStd(), []
    stats.count.fill_(prior_count)
    for rows in x.reshape(-1, batch):
        stats.update(rows)
        history.append((stats.mean.item(), stats.var.item()))
    mean, var = np.array(history).T
    return mean, var


def raw_squares(x: np.ndarray, batch: int, dtype: str) -> tuple[np.ndarray, np.ndarray]:
    """The same from running sums of x and of x squared, kept in `dtype`."""
    rows = x.astype(dtype)
    n = np.arange(1, len(x) + 1, dtype=dtype)
    mean = rows.cumsum() / n
    return mean[batch - 1 :: batch], ((rows**2).cumsum() / n - mean**2)[batch - 1 :: batch]


def two_groups(gap: float, share: float) -> tuple[np.ndarray, RunningMeanStd]:
    """2,000 rows in two groups of variance exactly 1, and their separate statistics merged."""
    merged, groups = RunningMeanStd(), []
    for centre, rows in zip(
        (0, gap), np.split(noise(2000), [round(2000 * (1 - share))]), strict=True
    ):
        groups.append(centre + (rows - rows.mean()) / rows.std())
        part = RunningMeanStd()
        part.update(groups[-1])
        merged.merge(part)
    return np.concatenate(groups), merged


def after_a_jump(jump: float, when: int, steps: np.ndarray) -> np.ndarray:
    """Where normalized inputs are centred after `steps`, if the mean jumps by `jump` at `when`."""
    old = np.minimum(when / steps, 1)
    return np.where(steps > when, old * jump / np.sqrt(1 + old * (1 - old) * jump**2), 0)


def exact_return_std(gamma: float, mean: float) -> float:
    """The std of the return over all steps of an episode, for rewards of this mean and std 1."""
    powers = gamma ** np.arange(EPISODE)
    return float(np.sqrt(np.var(mean * powers.cumsum()) + np.mean((powers**2).cumsum())))


def sums_and_returns(gamma: float, mean: float) -> tuple[np.ndarray, np.ndarray]:
    """The running sum and the true return, `[step, episode]`, in 300 episodes."""
    rewards, forward = mean + noise(EPISODE, 300), RewardForwardFilter(gamma)
    never = np.zeros(rewards.shape, dtype=bool)
    returns = discounted_returns(rewards, terminated=never, truncated=never, gamma=gamma)
    return np.array([forward.update(row).numpy() for row in rewards]), returns.numpy()

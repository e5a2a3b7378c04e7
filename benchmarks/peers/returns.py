"""GAE. Each library gets the same rollout in its own layout, ready beforehand."""

from functools import partial

import numpy as np
import torch
from numpy.testing import assert_allclose

import rl_lessons as rl

from .race import LIMIT, OURS, Call, Entry, Race

GAMMA, LAM = 0.99, 0.95


class Rollout:
    """Episodes end only by termination, since Stable-Baselines3's buffer knows no other end."""

    def __init__(self, steps: int, columns: int) -> None:
        rng = np.random.default_rng(0)
        self.shape = steps, columns
        self.rewards = rng.standard_normal(self.shape, dtype=np.float32)
        values = rng.standard_normal((steps + 1, columns), dtype=np.float32)
        self.values, self.next_values = values[:-1].copy(), values[1:].copy()
        self.ended = rng.random(self.shape) < 0.01

    def entry(self, work: Call, advantages: Call) -> Entry:
        def verify() -> None:
            some = np.s_[:, :: max(1, self.shape[1] // 8)]
            series = (x[some] for x in (self.rewards, self.values, self.next_values))
            ends = {"terminated": self.ended[some], "truncated": np.zeros_like(self.ended[some])}
            expected = rl.reference.gae(*series, **ends, gamma=GAMMA, lam=LAM)
            assert_allclose(np.asarray(advantages())[some], expected, atol=1e-3)

        return Entry(work, verify)


def ours(r: Rollout) -> Entry:
    *series, ended = map(torch.from_numpy, (r.rewards, r.values, r.next_values, r.ended))
    cut = torch.zeros_like(ended)
    work = partial(rl.gae, *series, terminated=ended, truncated=cut, gamma=GAMMA, lam=LAM)
    return r.entry(work, work)


def sb3(r: Rollout) -> Entry:
    from gymnasium.spaces import Discrete
    from stable_baselines3.common.buffers import RolloutBuffer

    steps, columns = r.shape
    buffer = RolloutBuffer(steps, Discrete(2), Discrete(2), "cpu", LAM, GAMMA, columns)
    buffer.rewards, buffer.values, buffer.episode_starts[1:] = r.rewards, r.values, r.ended[:-1]
    last = torch.from_numpy(r.next_values[-1])
    work = partial(buffer.compute_returns_and_advantage, last, r.ended[-1])
    return r.entry(work, lambda: work() or buffer.advantages)


def torchrl(r: Rollout, vectorized: bool) -> Entry:
    from torchrl.objectives.value import functional as f

    given = (r.values, r.next_values, r.rewards, r.ended, r.ended)
    tensors = [torch.from_numpy(x.T.copy())[..., None] for x in given]
    gae = f.vec_generalized_advantage_estimate if vectorized else f.generalized_advantage_estimate
    work = partial(gae, GAMMA, LAM, *tensors)
    return r.entry(work, lambda: work()[0][..., 0].T)


def tianshou(r: Rollout) -> Entry:
    from tianshou.algorithm import Algorithm
    from tianshou.data import Batch, ReplayBuffer

    rewards, values, next_values, ended = (
        x.T.flatten() for x in (r.rewards, r.values, r.next_values, r.ended)
    )
    cut = np.zeros_like(ended)
    cut[r.shape[0] - 1 :: r.shape[0]] = True
    buffer = ReplayBuffer.from_data(rewards, rewards, rewards, ended, cut, ended | cut, rewards)
    batch = Batch(rew=rewards, terminated=ended, truncated=cut)
    rows = np.arange(len(rewards))
    work = partial(
        Algorithm.compute_episodic_return, batch, buffer, rows, next_values, values, GAMMA, LAM
    )
    return r.entry(work, lambda: work()[1].reshape(r.shape[::-1]).T)


def one_pass(r: Rollout) -> Entry:
    """The three series read once and one written, with next to no arithmetic."""
    a, b, c = map(torch.from_numpy, (r.rewards, r.values, r.next_values))
    return Entry(partial(torch.addcmul, a, b, c), lambda: None)


def races() -> list[Race]:
    found = []
    for shape, target in {(2048, 1): 150, (128, 8): 15, (128, 1024): 3, (1024, 4096): 1.5}.items():
        r = Rollout(*shape)
        wide = shape[1] > 8
        # TorchRL has a loop and a vectorized form. It gets the one that is faster at this shape.
        entrants = {OURS: ours, "SB3": sb3, "TorchRL": partial(torchrl, vectorized=not wide)}
        entrants |= {"Tianshou": tianshou} | ({LIMIT: one_pass} if wide else {})
        name = "GAE, {} x {}".format(*shape)
        found.append(Race(name, {k: partial(enter, r) for k, enter in entrants.items()}, target))
    return found

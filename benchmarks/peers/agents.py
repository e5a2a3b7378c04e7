"""Sixteen seeds at once, against Stable-Baselines3's one after another.

Both sides have the same settings, and are timed from building the agent to the end of training.
In each round they train a share of their seeds, and we train all of ours.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

import rl_lessons as rl

from .race import LIMIT, OURS, Race, installed, peak_megabytes, seconds_per_call

SEEDS, WIDTH = 16, 64
LAST = 5  # a seed's score is the mean of so many episodes


def _networks() -> dict[str, Any]:
    return {"policy_kwargs": {"net_arch": [WIDTH, WIDTH]}, "device": "cpu"}


def their_ppo(seed: int) -> Any:
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    env = make_vec_env("CartPole-v1", 8, seed=seed)
    same = {"n_steps": 32, "batch_size": 256, "n_epochs": 10, "gae_lambda": 0.9}
    return PPO("MlpPolicy", env, learning_rate=1e-3, seed=seed, **same, **_networks())


def their_sac(seed: int) -> Any:
    from stable_baselines3 import SAC

    same = {"batch_size": 128, "learning_starts": 100, "buffer_size": 100_000}
    return SAC("MlpPolicy", "Pendulum-v1", learning_rate=1e-3, seed=seed, **same, **_networks())


def products(batch: int, count: int) -> Callable[[], float]:
    """The time of so many products of every seed's batch with a 64 x 64 layer."""
    layer, rows = torch.ones(SEEDS, WIDTH, WIDTH), torch.ones(SEEDS, WIDTH, batch)
    return lambda: count * seconds_per_call(lambda: layer.bmm(rows), 1000)


@dataclass(kw_only=True)
class Training(Race):
    agent: str
    env: str
    steps: int
    theirs: Callable[[int], Any]
    limit: Callable[[], float]
    """The seconds that no library could save."""
    seeds: int = SEEDS
    rounds: int = 4
    settings: dict[str, Any] = field(default_factory=dict)

    def run(self, rounds: int, turn: float) -> None:
        raced = installed("SB3")
        self.train(256)  # neither side is charged for its imports
        if raced:
            self.theirs(0).learn(256)
        times: dict[str, list[float]] = {OURS: [], LIMIT: [], **({"SB3": []} if raced else {})}
        scores: dict[str, list[float]] = {name: [] for name in times if name != LIMIT}
        for share in np.arange(self.seeds).reshape(self.rounds, -1).tolist():
            scores[OURS], seconds = self._measured(OURS, self._ours, self.steps)
            times[OURS].append(seconds)
            times[LIMIT].append(self.limit())
            if raced:
                results = np.array([self._measured("SB3", self._theirs, seed) for seed in share])
                scores["SB3"] += results[:, 0].tolist()
                times["SB3"].append(self.rounds * results[:, 1].sum())
        self.seconds = {name: np.array(own) for name, own in times.items()}
        self.returns = {name: rl.iqm(own) for name, own in scores.items()}

    def train(self, steps: int) -> rl.Run:
        return rl.train(
            self.agent, self.env, seeds=self.seeds, steps=steps, progress=False, **self.settings
        )

    def _ours(self, steps: int) -> list[float]:
        return [episodes[-LAST:, 1].mean() for episodes in self.train(steps).episodes.values()]

    def _theirs(self, seed: int) -> float:
        episodes = self.theirs(seed).learn(self.steps).ep_info_buffer
        return np.mean([episode["r"] for episode in episodes][-LAST:])

    def _measured(self, name: str, work: Callable[[int], Any], argument: int) -> tuple[Any, float]:
        def timed() -> tuple[Any, float]:
            start = time.perf_counter()
            return work(argument), time.perf_counter() - start

        result, megabytes = peak_megabytes(timed)
        self.megabytes[name] = max(megabytes, self.megabytes.get(name, 0))
        return result


PLAIN_PPO = dict.fromkeys(["anneal", "normalize_obs", "normalize_rewards"], False)
# PPO's two networks each take three products an epoch, and a rollout takes three more.
PPO = Training(
    "PPO on CartPole, 16 seeds of 30,720 steps", {}, 10, agent="ppo", env="CartPole-v1",
    steps=30_720, theirs=their_ppo, limit=products(256, 120 * 63), settings=PLAIN_PPO,
)  # fmt: skip
# A SAC update takes 8 forward, 5 back to a layer's input, and 3 back to its weights.
SAC = Training(
    "SAC on Pendulum, 16 seeds of 5,000 steps", {}, 10, agent="sac", env="Pendulum-v1",
    steps=5000, theirs=their_sac, limit=products(128, 4900 * 16),
)  # fmt: skip


def races() -> list[Race]:
    return [PPO, SAC]

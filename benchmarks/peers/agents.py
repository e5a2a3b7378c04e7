"""Sixteen seeds at once, against Stable-Baselines3: python -m benchmarks.throughput

It runs their seeds one after another. Both sides have the same
settings and one thread, and are timed from building the agent to the end of training.
They take turns, so that a busy machine slows both.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.env_util import make_vec_env

import rl_lessons as rl

SEEDS = 16
NETWORKS = {"policy_kwargs": {"net_arch": [64, 64]}, "device": "cpu"}


def their_ppo(seed: int) -> sb3.PPO:
    env = make_vec_env("CartPole-v1", 8, seed=seed)
    same = {"n_steps": 32, "batch_size": 256, "n_epochs": 10, "gae_lambda": 0.9}
    return sb3.PPO("MlpPolicy", env, learning_rate=1e-3, seed=seed, **same, **NETWORKS)


def their_sac(seed: int) -> sb3.SAC:
    same = {"batch_size": 128, "learning_starts": 100, "buffer_size": 100_000}
    return sb3.SAC("MlpPolicy", "Pendulum-v1", learning_rate=1e-3, seed=seed, **same, **NETWORKS)


PLAIN = {"anneal": False, "normalize_obs": False, "normalize_rewards": False}
RACES = [
    ("ppo", "CartPole-v1", 10_240, PLAIN, their_ppo),
    ("sac", "Pendulum-v1", 1_000, {}, their_sac),
]


def race(
    agent: str, env: str, steps: int, settings: dict[str, bool], theirs: Callable[[int], object]
) -> tuple[float, float, float, float]:
    """Our seconds and theirs, then our return and theirs. We run before, amid and after them."""

    def ours() -> tuple[float, rl.Run]:
        start = time.perf_counter()
        run = rl.train(agent, env, seeds=SEEDS, steps=steps, progress=False, **settings)
        return time.perf_counter() - start, run

    our_times, their_time, their_scores = [], 0.0, []
    for seed in range(SEEDS):
        if seed in (0, SEEDS // 2):
            our_times.append(ours()[0])
        start = time.perf_counter()
        model = theirs(seed).learn(steps)
        their_time += time.perf_counter() - start
        their_scores.append(np.mean([episode["r"] for episode in model.ep_info_buffer][-20:]))
    seconds, run = ours()
    scores = (rl.iqm(x).value for x in (run.scores(), their_scores))
    return statistics.mean([*our_times, seconds]), their_time, *scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    torch.set_num_threads(1)
    print(f"Stable-Baselines3 {sb3.__version__}, torch {torch.__version__}, {rounds} rounds\n")
    print("| work | steps a seed | ours | theirs | times as fast [range] | return: ours, theirs |")
    print("|:--|--:|--:|--:|--:|--:|")
    for agent, env, steps, settings, theirs in RACES:
        theirs(0).learn(256)  # neither side is charged for its imports
        rl.train(agent, env, steps=256, progress=False)
        results = np.array([race(agent, env, steps, settings, theirs) for _ in range(rounds)])
        our_time, their_time, our_score, their_score = np.median(results, 0)
        ratios = results[:, 1] / results[:, 0]
        print(
            f"| {agent} on {env} | {steps:,} | {our_time:.1f} s | {their_time:.0f} s "
            f"| {np.median(ratios):.1f} [{ratios.min():.1f}, {ratios.max():.1f}] "
            f"| {our_score:.0f}, {their_score:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()

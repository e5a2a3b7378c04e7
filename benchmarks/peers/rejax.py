"""The races of `agents.py` against rejax, which compiles a whole training run with JAX.

    python -m benchmarks.peers.rejax [--rounds N] [--profile] [--one-flag]

Install it with: pip install -e '.[rejax]'. Both sides are held to one core, and take turns.
rejax records no training episodes, so each side's score is that of its last policy, without noise.
"""

import os

if hasattr(os, "sched_setaffinity"):  # XLA starts a thread for each core that it may use
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import argparse
import cProfile
import importlib.metadata
import pstats
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import jax
import numpy as np
import rejax
import torch
from rejax.evaluate import evaluate

import rl_lessons as rl
from rl_lessons.experiments.timing import duration, processor

from .agents import PPO, SAC, Training
from .race import show, spread

EPISODES = 10


class Theirs(NamedTuple):
    algorithm: Any
    settings: dict[str, Any]
    action: Callable[[Any, Any], Any]
    """From their actor and its distribution, the action that our `evaluate` would take."""


def their_ppo() -> Theirs:
    settings = {
        "num_envs": 8, "num_steps": 32, "num_minibatches": 1, "num_epochs": 10, "gae_lambda": 0.9,
        "ent_coef": 0.0, "max_grad_norm": 0.5, "agent_kwargs": {"activation": "tanh"},
    }  # fmt: skip
    return Theirs(rejax.PPO, settings, lambda _, distribution: distribution.mode())


def their_sac() -> Theirs:
    def action(actor: Any, distribution: Any) -> Any:
        return actor.action_loc + actor.action_scale * jax.numpy.tanh(distribution.mean())

    settings = {"batch_size": 128, "fill_buffer": 100, "buffer_size": SAC.steps, "polyak": 0.995}
    return Theirs(rejax.SAC, settings, action)


def compiled(race: Training, theirs: Theirs) -> tuple[Callable[[], Any], Callable[[Any], Any]]:
    """A call that trains all their seeds, and one that scores what it returns."""
    agent = theirs.algorithm.create(
        env=race.env, total_timesteps=race.steps, eval_freq=race.steps, learning_rate=1e-3,
        skip_initial_evaluation=True, **theirs.settings,
    ).replace(eval_callback=lambda *_: ())  # fmt: skip
    keys = jax.random.split(jax.random.PRNGKey(0), race.seeds)
    train = jax.jit(jax.vmap(lambda key: agent.train(key)[0].actor_ts.params)).lower(keys).compile()

    def score(weights: Any, key: Any) -> Any:
        def act(obs: Any, _: Any) -> Any:
            distribution = agent.actor.apply(weights, obs[None], method="_action_dist")
            return theirs.action(agent.actor, distribution)[0]

        return evaluate(act, key, agent.env, agent.env_params, EPISODES)[1].mean()

    return lambda: jax.block_until_ready(train(keys)), lambda each: jax.vmap(score)(each, keys)


class OneFlag(gymnasium.Wrapper[Any, Any, Any, Any]):
    """The task as rejax sees it, where a time limit is a termination."""

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return obs, reward, terminated or truncated, False, info


def our_one_flag_return(race: Training) -> str:
    run = rl.train(
        race.agent, lambda: OneFlag(gymnasium.make(race.env)),
        seeds=race.seeds, steps=race.steps, progress=False, **race.settings,
    )  # fmt: skip
    return with_interval(run.evaluate(episodes=EPISODES).mean(1))


def with_interval(scores: np.ndarray) -> str:
    iqm = rl.iqm(scores)
    return f"{iqm.value:.0f} [{iqm.low:.0f}, {iqm.high:.0f}]"


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def run(race: Training, theirs: Theirs, rounds: int) -> list[str]:
    _, loading = timed(lambda: race.train(256))
    (train, score), compiling = timed(lambda: compiled(race, theirs))
    seconds = np.zeros((2, rounds))
    for turn in seconds.T:
        our_run, turn[0] = timed(lambda: race.train(race.steps))
        weights, turn[1] = timed(train)
    ours, others = np.median(seconds, 1)
    scores = our_run.evaluate(episodes=EPISODES).mean(1), np.asarray(score(weights))
    return [
        race.name,
        *map(duration, (ours, ours + loading, others, others + compiling)),
        spread(seconds[1] / seconds[0]),
        *map(with_interval, scores),
    ]


def profile(race: Training) -> None:
    profiler = cProfile.Profile()
    profiler.runcall(race.train, race.steps // 4)
    print(f"\nA quarter of {race.name}:")
    pstats.Stats(profiler).strip_dirs().sort_stats("tottime").print_stats(15)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--profile", action="store_true", help="also show where our time goes")
    parser.add_argument("--one-flag", action="store_true", help="also train our SAC with one flag")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    versions = (f"{name} {importlib.metadata.version(name)}" for name in ("torch", "jax", "rejax"))
    print(processor(), *versions, sep=", ", end="\n\n")
    times = ["ours", "with loading", "rejax", "with compiling", "rejax's over ours"]
    show(["work", *times, "our return", "rejax's"])
    show([":--", *["--:"] * 7])
    for race, theirs in ((PPO, their_ppo()), (SAC, their_sac())):
        show(run(race, theirs, arguments.rounds))
    if arguments.one_flag:
        print(f"\nOur SAC, with a time limit as a termination: {our_one_flag_return(SAC)}")
    for race in (PPO, SAC) if arguments.profile else ():
        profile(race)


if __name__ == "__main__":
    main()

"""Scoring and watching the policies that a function returned, one observation at a time."""

import itertools
import math
import random
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import numpy as np
import torch

from ..blocks._inputs import count
from ..blocks.interop import set_seed_everywhere, to_numpy
from ..envs._copies import copy_seed
from ..envs._episodes import SHORTEST_CUT
from ..envs._wrappers import load_statistics, read_statistics, statistics_restored, time_limit
from ..envs.collector import resolved
from ..envs.world import World
from .evaluation import (
    LONGEST_CUT,
    MOST_FRAMES,
    UNSEEN,
    first_seed,
    require_watchable,
    warn_of_cuts,
)
from .logs import LOGGER
from .run_policies import FunctionPolicy, require_seed


def evaluate(
    policy: FunctionPolicy,
    env: Any,
    episodes: int,
    seed: int,
    max_steps: int | None,
    diverged: Collection[int],
) -> np.ndarray:
    from ._function_envs import new_env

    first, shape = first_seed(seed), (len(policy.seeds), count("episodes", episodes))
    returns, cut = np.full(shape, np.nan), np.zeros(shape, bool)
    length = max((own["episode_length"] for own in policy._saved.values()), default=0)
    limit = 0 if max_steps is None else count("max_steps", max_steps)
    for i, own in enumerate(policy.seeds):
        if own in diverged:
            continue
        with closing(new_env(env)) as copy, _as_in_training(policy, own, copy, first + i) as act:
            limit = limit or min(time_limit(copy) or max(SHORTEST_CUT, 2 * length), LONGEST_CUT)
            for episode in range(episodes):
                steps = _episode(copy, act, copy_seed(first + i, episode))
                *_, (returns[i, episode], ended) = itertools.islice(steps, limit + 1)
                cut[i, episode] = not ended
    warn_of_cuts(cut, policy.seeds, len(policy.seeds) - len(diverged), limit)
    return returns


def watch(policy: FunctionPolicy, seed: int, env: Any, steps: int) -> Any:
    from ..drawing.animation import Animation, camera
    from ..envs._gymnasium import renderable
    from ..envs._world_env import WorldEnv

    require_watchable(steps)
    with ExitStack() as stack:
        played: Any
        if isinstance(env := resolved(env), World):
            played = WorldEnv(env)
        else:
            played, made = renderable(env)
            stack.enter_context(closing(played) if made else statistics_restored(played))
        act = stack.enter_context(_as_in_training(policy, seed, played, UNSEEN))
        (shoot, seconds), frames = camera(env if isinstance(env, World) else played), []
        every = max(round(0.04 / seconds), math.ceil(steps / MOST_FRAMES), 1)
        episode = itertools.islice(_episode(played, act, copy_seed(UNSEEN, 0)), steps + 1)
        for step, (total, ended) in enumerate(episode):
            if step % every == 0 or ended or step == steps:
                state = played.state[0, 0].tolist() if isinstance(env, World) else []
                frames.append(shoot(state, f"seed {seed}, step {step}, return {total:.0f}"))
    alt = f"An animation of seed {seed}'s policy, which earns {total:.4g} in {step} steps."
    return Animation(frames, round(1000 * seconds * every), alt)


@contextmanager
def _as_in_training(policy: FunctionPolicy, seed: int, env: Any, noise: int) -> Iterator[Any]:
    """The seed's function, with its wrappers' statistics in `env`.

    It may draw from the global generators. They are seeded for it, and then put back.
    """
    require_seed(policy, seed)
    saved = policy._saved[seed]["wrapper_statistics"]
    normalizes = "obs_rms" in read_statistics([env])
    if "obs_rms" in saved and not normalizes:
        raise ValueError(
            "The policy was trained under NormalizeObservation. Pass an env= that is wrapped as "
            "it was in training."
        )
    if normalizes and "obs_rms" not in saved:
        LOGGER.warning(
            "This run has no statistics for this environment's NormalizeObservation, so the policy "
            "sees other observations than it did in training."
        )
    load_statistics([env], saved, frozen=True)
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.enter_context(torch.random.fork_rng())
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        act = policy._load(seed)
        set_seed_everywhere(noise % 2**32)
        yield act


def _episode(env: Any, act: Any, seed: int) -> Iterator[tuple[float, bool]]:
    """The return so far and whether it has ended: at the start, and after each step."""
    (obs, _), total, ended = env.reset(seed=seed), 0.0, False
    yield total, ended
    while not ended:
        obs, reward, terminated, truncated, _ = env.step(_action(act(obs), env.action_space))
        total, ended = total + np.asarray(reward).item(), bool(terminated or truncated)
        yield total, ended


def _action(given: Any, space: Any) -> Any:
    if space.shape is None:  # a Dict or a Tuple
        return given
    try:
        action = to_numpy(given).reshape(space.shape)
    except (TypeError, ValueError):
        action = np.array(None)
    if action.dtype.kind not in "biuf":
        raise ValueError(
            f"The agent's policy gave {given!r:.60}, but must give one action in {space}. "
            "For Stable-Baselines3, return `lambda obs: model.predict(obs)[0]`."
        )
    return action if action.ndim else action.item()

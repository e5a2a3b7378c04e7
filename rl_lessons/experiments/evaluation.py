"""A trained policy in an environment: to score it, or to see it."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from ..agents._policy import Policy
from ..blocks._inputs import count
from ..blocks.buffers._fields import Batch
from ..envs._copies import WorldCopies
from ..envs._episodes import SHORTEST_CUT, longest_episode, play
from ..envs._wrappers import statistics_restored
from ..envs.collector import Collector, resolved
from ..envs.world import World
from .logs import LOGGER

UNSEEN = 2**31  # seeds from here on start episodes that training has not met
LONGEST_CUT = 100_000
MOST_FRAMES = 500


def evaluate(
    policy: Policy,
    env: Any,
    episodes: int,
    seed: int,
    max_steps: int | None,
    diverged: Collection[int],
) -> np.ndarray:
    first = first_seed(seed)
    healthy = np.array([own not in diverged for own in policy.seeds])
    with _as_in_training(policy, env, first, min(count("episodes", episodes), 32)) as collector:
        limit = _limit(policy, collector) if max_steps is None else count("max_steps", max_steps)
        # One episode from every copy at a time. Taking the first to finish would favour short ones.
        rounds = [_play(policy, collector, healthy, limit)]
        while len(rounds) * collector.envs < episodes:
            collector._copies.restart(len(rounds) << 48)
            rounds.append(_play(policy, collector, healthy, limit))
    returns, cut = (np.hstack(parts)[:, :episodes] for parts in zip(*rounds, strict=True))
    warn_of_cuts(cut, policy.seeds, healthy.sum(), limit)
    return np.where(healthy[:, None], returns, np.nan)


def first_seed(seed: int) -> int:
    return UNSEEN + count("seed", seed, least=0) % 2**20 * 1024


def warn_of_cuts(cut: np.ndarray, seeds: Sequence[int], healthy: int, limit: int) -> None:
    if cut.any():
        LOGGER.warning(
            "%s",
            f"{cut.sum():,} of {healthy * cut.shape[1]:,} episodes had not ended after {limit:,} "
            f"steps, and were cut there with the return so far. They belong to the seeds "
            f"{np.array(seeds)[cut.any(1)].tolist()}. To wait, pass max_steps=.",
        )


def require_watchable(steps: int) -> None:
    if steps > 5000:
        raise ValueError(f"steps must be at most 5,000, got {steps:,}.")


def _limit(policy: Policy, collector: Collector) -> int:
    """The environment's time limit, or else twice the length of training's last episodes."""
    otherwise = max(SHORTEST_CUT, 2 * policy._state.get("episode_length", 0))
    return min(longest_episode(collector, otherwise), LONGEST_CUT)


def _play(
    policy: Policy, collector: Collector, healthy: np.ndarray, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """The return of each copy's next episode, and whether it was cut."""
    going = healthy[:, None].repeat(collector.envs, 1)
    returns, act = np.zeros(going.shape), _from_the_start(policy, collector)
    for playing, _, outcome in play(collector, lambda obs, _: act(obs), going, limit):
        returns += np.where(playing, outcome.reward.numpy(force=True), 0)
        going &= ~(playing & (outcome.terminated | outcome.truncated).numpy())
    return returns, going


def _from_the_start(policy: Policy, collector: Collector) -> Callable[[Any], Batch]:
    """The policy, for a collector whose episodes have just begun. Any memory starts empty."""
    collector._begin_hidden(policy._hidden_size)

    def act(obs: Any) -> Batch:
        chosen = policy._step(obs, collector._hidden)
        return {**chosen, "action": chosen["action"].nan_to_num()}  # a diverged seed's is NaN

    return act


@contextmanager
def _as_in_training(policy: Policy, env: Any, first: int, envs: int) -> Iterator[Collector]:
    """A collector in which each seed's wrappers hold the statistics that it was trained with."""
    seeds = range(first, first + len(policy.seeds))
    with statistics_restored(env), Collector(env, seeds=seeds, envs=envs) as collector:
        _check_spaces(policy, collector)
        saved = policy._state.get("wrapper_statistics")
        normalizes = "obs_rms" in collector._statistics()[0]
        if saved is None and normalizes:
            LOGGER.warning(
                "This run was saved without the statistics of its NormalizeObservation, so the "
                "policy sees other observations than it did in training. Train it again."
            )
        if saved and normalizes != ("obs_rms" in saved[0]):
            raise ValueError(
                f"The policy was trained {'without' if normalizes else 'under'} "
                "NormalizeObservation. Pass an env= that is wrapped as it was in training."
            )
        if saved and any(saved):
            collector._load_statistics(saved, frozen=True)
            collector._copies.restart(0)
        yield collector


def watch(policies: Policy, seed: int, env: Any, steps: int) -> Any:
    from ..drawing.animation import Animation, camera

    require_watchable(steps)
    policy = policies[seed]
    with ExitStack() as stack:
        if not isinstance(env := resolved(env), World):
            from ..envs._gymnasium import renderable

            env, made = renderable(env)
            if made:
                stack.callback(env.close)
        collector = stack.enter_context(_as_in_training(policy._policy, env, UNSEEN, 1))
        copies, (shoot, seconds) = collector._copies, camera(env)
        every = max(round(0.04 / seconds), math.ceil(steps / MOST_FRAMES), 1)
        act, frames, total, step = _from_the_start(policy._policy, collector), [], 0.0, 0
        while True:
            state = copies.state[0, 0] if isinstance(copies, WorldCopies) else torch.empty(0)
            if step % every == 0:
                frames.append(
                    shoot(state.tolist(), f"seed {seed}, step {step}, return {total:.0f}")
                )
            row = collector.collect(act, 1)
            total, step = total + row["reward"].item(), step + 1
            if collector.episodes[0] or step == steps:
                break
        if isinstance(env, World):  # the collector has reset it, so take that last step again
            noise = state.new_zeros(env.draws)
            state = state if env.draws else env.step(state, row["action"][0, 0, 0], noise)[0]
            frames.append(shoot(state.tolist(), f"seed {seed}, step {step}, return {total:.0f}"))
    alt = f"An animation of seed {seed}'s policy, which earns {total:.4g} in {step} steps."
    return Animation(frames, round(1000 * seconds * every), alt)


def _check_spaces(policy: Policy, collector: Collector) -> None:
    ours, theirs = (f"{x.observation_space} to {x.action_space}" for x in (policy, collector))
    if ours != theirs:
        raise ValueError(f"The policy maps {ours}, but this environment needs {theirs}.")

    def check(part: Any, name: str, given: np.dtype[Any]) -> None:
        if part._images and given.kind == "f":
            raise ValueError(
                f"The policy was trained on an image of bytes, but this environment's {name} holds "
                f"{given}. Leave out the wrapper that scales it: the network does that."
            )

    policy.observation_space._each(check, collector.observation_space._each(lambda x, _: x._dtype))

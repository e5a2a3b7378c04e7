"""A Gymnasium vector environment, with every autoreset mode undone. Imported only when used."""

import copy
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import iterate

from ..blocks._nested import Nested, each, leaves
from .spaces import Space


class _Vector:
    """One seed's vector environment."""

    def __init__(self, env: VectorEnv[Any, Any, Any], space: Space) -> None:
        self.env, self.envs, self.n, self.arrays = env, [env], env.num_envs, space._arrays
        # The attribute first: in older releases, vector environments share one `metadata`.
        declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self.mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", declared))
        # Resetting by mask keeps the copies in step. Only these two are known to honour a mask in
        # next-step mode: others reset every copy, or reset the masked ones a second time.
        self.masks = self.mode is AutoresetMode.DISABLED or (
            self.mode is AutoresetMode.NEXT_STEP
            and (type(env) is SyncVectorEnv or (type(env) is AsyncVectorEnv and env.shared_memory))
        )
        if self.mode is AutoresetMode.SAME_STEP and isinstance(env.unwrapped, AsyncVectorEnv):
            _refuse_reused_array(env.unwrapped.env_fns[0]())

    def reset(self, seed: int) -> None:
        self.resetting, inner = np.zeros(self.n, dtype=bool), self.env.unwrapped
        next_step = self.mode is AutoresetMode.NEXT_STEP
        if next_step and isinstance(inner, AsyncVectorEnv) and not inner.shared_memory:
            self.resetting = _pending_resets(inner, seed)
        self.obs = self.arrays(self.env.reset(seed=seed)[0])

    def step(self, actions: np.ndarray) -> tuple[Any, ...]:
        obs, *results, info = self._step(actions)
        self.obs, (reward, terminated, truncated) = self.arrays(obs), map(np.array, results)
        terminated, truncated = terminated.astype(bool), truncated.astype(bool)
        next_obs, real, ended = self.arrays(obs), ~self.resetting, terminated | truncated
        if self.mode is AutoresetMode.SAME_STEP:
            for i in np.flatnonzero(ended):
                _set_rows(next_obs, i, self.arrays(info["final_obs"][i]))
        elif not self.masks:
            self.resetting = ended
        elif ended.any():
            starts = self.arrays(self.env.reset(options={"reset_mask": ended.copy()})[0])
            _set_rows(self.obs, ended, each(operator.itemgetter(ended), starts))
        return reward, next_obs, terminated, truncated, real

    def _step(self, actions: np.ndarray) -> tuple[Any, ...]:
        if self.mode is not AutoresetMode.SAME_STEP:
            return self.env.step(actions)
        with _unwrapped_ends(self.env.unwrapped) as ends:
            obs, *results, info = self.env.step(actions)
        if isinstance(info, list):  # as DictInfoToList gives it
            info = {"final_obs": [own.get("final_obs") for own in info]}
        for i, start, final, values in ends:
            untouched = info["final_obs"][i] is final and _equal(final, values)
            if untouched and not _equal(_row(self.env.observation_space, obs, i), start):
                raise ValueError(
                    "A wrapper changes the observations but not info['final_obs'], where same-step "
                    "mode keeps an episode's last one. Use another autoreset_mode."
                )
        return obs, *results, info


def _set_rows(batch: Nested, rows: Any, values: Nested) -> None:
    each(lambda x, own: operator.setitem(x, rows, own), batch, values)


def _row(batch_space: gymnasium.Space[Any], batch: Nested, i: int | np.integer) -> Nested:
    return list(iterate(batch_space, batch))[i]


def _equal(first: Nested, second: Nested) -> bool:
    a, b = ([np.asarray(x) for x in leaves(own)] for own in (first, second))
    return len(a) == len(b) and all(
        np.array_equal(x, y, equal_nan=x.dtype.kind == y.dtype.kind == "f")
        for x, y in zip(a, b, strict=True)
    )


@contextmanager
def _unwrapped_ends(inner: Any) -> Iterator[list[tuple[Any, ...]]]:
    """For each copy whose episode ends: its index, its next start, its "final_obs" and a copy of
    that, all as they were before any vector wrapper."""
    step, before, ends = inner.step, dict(vars(inner)), []

    def noted(actions: Any) -> Any:
        obs, _, terminated, truncated, info = results = step(actions)
        for i in np.flatnonzero(np.logical_or(terminated, truncated)):
            start, final = _row(inner.observation_space, obs, i), info["final_obs"][i]
            ends.append((i, copy.deepcopy(start), final, copy.deepcopy(final)))
        return results

    inner.step = noted
    if isinstance(inner, SyncVectorEnv):
        # "final_obs" is not a copy, so an environment that reuses its array would overwrite it.
        inner.envs = [_Copying(env) for env in inner.envs]
    try:
        yield ends
    finally:
        del inner.step
        vars(inner).update({name: before[name] for name in ("step", "envs") if name in before})


def _pending_resets(env: AsyncVectorEnv, seed: int) -> np.ndarray:
    """Which workers will spend their next step on a reset. Without shared memory, `reset` does not
    make a worker forget that its last episode ended. Only a step does."""
    space = copy.deepcopy(env.action_space)
    space.seed(0)
    for _ in range(2):  # again if that step was itself the end of an episode
        env.reset(seed=seed)
        _, _, terminated, truncated, _ = env.step(space.sample())
        if not (ended := terminated | truncated).any():
            break
    return ended


class _Copying(gymnasium.ObservationWrapper[Any, Any, Any]):
    def observation(self, observation: Any) -> Any:
        return copy.deepcopy(observation)


def _refuse_reused_array(env: gymnasium.Env[Any, Any]) -> None:
    try:
        env.reset(seed=0)
        last = env.step(env.action_space.sample())[0]
        before = copy.deepcopy(last)
        env.reset(seed=1)
    finally:
        env.close()
    if not _equal(before, last):
        raise ValueError(
            "This environment writes every observation into one array, so in same-step mode its "
            "worker overwrites an episode's last one. Use another autoreset_mode, or return copies."
        )

"""Copies of a Gymnasium environment, plain or vector. Imported only when used."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.vector import VectorEnv
from torch import Tensor

from ..blocks._devices import moved
from ..blocks._nested import Nested, stacked
from ._cloning import clone
from ._copies import Outcome, copy_seed
from ._ids import make_by_id
from ._old_gym import OldGym
from ._space_conversion import action_space_of, observation_space_of, stated_channels
from ._vector import _Vector
from ._wrappers import layers
from .spaces import Space


def make(name: str, **keywords: Any) -> gymnasium.Env[Any, Any]:
    if ".py:" in name:
        raise ValueError(
            f"{name!r} names a file, where an id is needed. In Python, pass the function itself. "
            "In a YAML file, write MODULE:ID, for an id that the module registers."
        )
    try:
        return make_by_id(name, **keywords)
    except (gymnasium.error.Error, ImportError) as error:
        raise ValueError(
            f"Gymnasium cannot make {name!r}: {error} "
            "Our own worlds are Maze, Corridor, RandomWalk, Treadmill and CartPoleNoVelocity-v1."
        ) from error


def renderable(env: Any) -> tuple[gymnasium.Env[Any, Any], bool]:
    """One environment that draws into arrays, and whether it was made here."""
    made = _is_id_or_factory(env)
    if made:
        env = make(env, render_mode="rgb_array") if isinstance(env, str) else env()
    if isinstance(env := _as_gymnasium(env), VectorEnv) or env.render_mode != "rgb_array":
        raise ValueError("To watch, pass a single env= that was made with render_mode='rgb_array'.")
    return env, made


class _EnvList:
    """One seed's ordinary environments, which wait to be reset."""

    def __init__(self, envs: Sequence[Any], space: Space) -> None:
        self.envs, self.n, self.arrays = envs, len(envs), space._arrays

    def reset(self, seed: int) -> None:
        starts = [self.arrays(env.reset(seed=seed + i)[0]) for i, env in enumerate(self.envs)]
        self.obs = stacked(np.array, starts)

    def step(self, actions: np.ndarray) -> tuple[Any, ...]:
        rows, start_obs = [], []
        for env, action in zip(self.envs, actions, strict=True):
            obs, reward, terminated, truncated, _ = env.step(action)
            obs = self.arrays(obs)  # now, since the reset may write into the same array
            reward = np.asarray(reward).item()
            rows.append((reward, obs, bool(terminated), bool(truncated), True))
            start_obs.append(self.arrays(env.reset()[0]) if terminated or truncated else obs)
        self.obs = stacked(np.array, start_obs)
        return stacked(np.array, rows)


class GymnasiumCopies:
    def __init__(self, env: Any, seeds: Sequence[int], envs: int, device: torch.device) -> None:
        self.seeds, self.device, self._source = seeds, device, env
        self._made: list[Any] = []
        self._layers: set[int] = set()
        try:
            first = self._new() if _is_id_or_factory(env) else self._unshared(_as_gymnasium(env))
            self.observation_space, self.action_space = _spaces(first)  # before making many
            space = self.observation_space
            if isinstance(first, VectorEnv):
                vectors = [first, *(self._new() for _ in seeds[1:])]
                self.groups: Sequence[_EnvList | _Vector] = [_Vector(one, space) for one in vectors]
            else:
                every = [first, *(self._new() for _ in range(len(seeds) * envs - 1))]
                starts = range(0, len(every), envs)
                self.groups = [_EnvList(every[i : i + envs], space) for i in starts]
            self.envs = self.groups[0].n
            self.wrapped: Sequence[Sequence[Any]] = [group.envs for group in self.groups]
            self.restart(0)
        except BaseException:
            self.close()
            raise

    def _new(self) -> Any:
        source = self._source
        if _is_id_or_factory(source):
            env = make(source) if isinstance(source, str) else source()
        else:
            try:
                env = clone(source, check=not self._made)
            except Exception as error:
                raise ValueError(
                    f"Several copies of this environment are needed, but it cannot be copied "
                    f"({error}). Pass a function that makes one, such as lambda: gym.make(...)."
                ) from error
        self._made.append(_as_gymnasium(env))
        return self._unshared(self._made[-1])

    def _unshared(self, env: Any) -> Any:
        for layer in layers(env):
            if id(layer) in self._layers:
                raise ValueError(
                    f"Two copies would step the same {type(layer).__name__}. A function must make "
                    "a new environment each time it is called, and not only new wrappers."
                )
            self._layers.add(id(layer))
        return env

    def restart(self, offset: int) -> None:
        for seed, group in zip(self.seeds, self.groups, strict=True):
            group.reset(copy_seed(seed, 0) + offset)
        self.obs = self._observations(stacked(np.array, [group.obs for group in self.groups]))

    def step(self, action: Tensor, wanted: np.ndarray | None) -> Outcome:
        actions, rows = self.action_space._cast(action.numpy(force=True)), []
        for i, (group, own) in enumerate(zip(self.groups, actions, strict=True)):
            if wanted is None or wanted[i]:
                rows.append(group.step(own))
            else:
                never = np.zeros(self.envs, dtype=bool)
                rows.append((np.zeros(self.envs), group.obs, never, never, never))
        reward, next_obs, terminated, truncated, real = stacked(np.array, rows)
        self.obs = self._observations(stacked(np.array, [group.obs for group in self.groups]))
        return Outcome(
            self._tensor(reward.astype(np.float64)),
            self._observations(next_obs),
            self._tensor(terminated),
            self._tensor(truncated),
            None if real.all() else real,
        )

    def _observations(self, arrays: Nested) -> Nested:
        return self.observation_space._each(self._part, arrays, name="observation_space")

    def _part(self, space: Space, name: str, given: np.ndarray) -> Tensor:
        stored = given.astype(np.int64 if space.n else space._dtype, copy=False)
        if stored is not given and stored.dtype.kind != "f" and (stored != given).any():
            raise ValueError(
                f"{name} holds {stored.dtype}, but the environment gave "
                f"{given[stored != given][0]}. Give its outermost wrapper the right space."
            )
        return self._tensor(stored.reshape(len(self.seeds), self.envs, *space.shape))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return moved(torch.from_numpy(array), self.device)

    def close(self) -> None:
        while self._made:
            self._made.pop().close()


def _spaces(env: Any) -> tuple[Space, Space]:
    """Those of one copy."""
    prefix = "single_" if isinstance(env, VectorEnv) else ""
    observations, actions = (getattr(env, f"{prefix}{x}_space") for x in ("observation", "action"))
    return observation_space_of(observations, stated_channels(env)), action_space_of(actions)


def _is_id_or_factory(env: Any) -> bool:
    return isinstance(env, str | type) or (callable(env) and not hasattr(env, "step"))


def _as_gymnasium(env: Any) -> Any:
    if isinstance(env, gymnasium.Env | VectorEnv):
        return env
    if all(hasattr(env, name) for name in ("reset", "step", "observation_space", "action_space")):
        if hasattr(env, "num_envs"):
            raise ValueError(
                f"{type(env).__name__} is not one of Gymnasium's vector environments. "
                "Pass a function that makes a single environment instead."
            )
        return OldGym(env)
    raise TypeError(
        "env must be an id such as 'CartPole-v1', a World, a Gymnasium environment, or a function "
        f"that makes one; got {env!r:.60}."
    )

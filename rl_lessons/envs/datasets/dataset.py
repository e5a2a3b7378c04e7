"""Episodes that were recorded once, for agents that learn without acting."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from ...blocks._nested import each, leaves
from ._nests import joined, rows_of

__all__ = ["Dataset"]

_FIELDS = ("obs", "action", "reward", "terminated", "truncated")


class Dataset:
    """Recorded episodes, with actions in the environment's own units. It never changes.

    An episode is a dict of obs, action, reward, terminated and truncated. Its obs has one more row
    than the others: what the last step led to. An episode that stops with neither flag is marked as
    truncated, since it could have gone on. `env` is the environment that they came from, or
    Gymnasium's `(observation_space, action_space)`.
    """

    def __init__(self, env: Any, episodes: Iterable[Mapping[str, Any]]) -> None:
        from ._origin import origin_of

        self._origin, checked = origin_of(env), []
        if isinstance(episodes, Mapping | str) or not isinstance(episodes, Iterable):
            raise ValueError(
                "episodes must be a list with a dict for each. For one dict of all the steps, use "
                "Dataset.from_transitions(env, **arrays)."
            )
        for i, episode in enumerate(episodes):
            try:
                checked.append(self._checked_episode(episode))
            except ValueError as error:
                raise type(error)(f"Episode {i}: {error}") from None
        if not checked:
            raise ValueError("A Dataset needs at least one episode.")
        self._keep(joined(checked), np.array([len(x["reward"]) for x in checked]))

    @classmethod
    def collect(
        cls,
        env: Any,
        policy: Callable[[Any], Any],
        *,
        episodes: int,
        seed: int = 0,
        max_steps: int | None = None,
        batched: bool = False,
    ) -> Self:
        """Play `policy`, which maps one observation, as Gymnasium gives it, to an action.

        With `batched` it maps a tensor of them to as many actions, which is quicker. A World's
        episodes are played side by side, unless the policy has a `reset()`, which is then called
        before each. A Box action is kept as it was sent: clipped to its bounds. Episodes are cut at
        `max_steps`: by default the time limit, or 1,000 if there is none.
        """
        from ._collecting import collected

        batched = batched or getattr(policy, "_takes_batches", False)
        return cls(*collected(env, policy, episodes, seed, max_steps, batched))

    @classmethod
    def from_transitions(
        cls,
        env: Any,
        *,
        obs: Any,
        action: Any,
        reward: Any,
        next_obs: Any,
        terminated: Any,
        truncated: Any,
    ) -> Self:
        """From `[steps, ...]` arrays. `next_obs` is what each step led to, before any reset.

        An episode ends at either flag, and is truncated wherever the next row starts elsewhere.
        """
        from ._arrays import elements
        from ._origin import origin_of

        data = cls.__new__(cls)
        data._origin = origin_of(env)
        steps = data._checked_steps(action, reward, terminated, truncated)
        n, space = len(steps["reward"]), data.observation_space
        obs, next_obs = elements("obs", obs, space, n), elements("next_obs", next_obs, space, n)
        last = steps["terminated"] | steps["truncated"] | (np.arange(n) == n - 1)
        for before, after in zip(leaves(obs), leaves(next_obs), strict=True):
            last[:-1] |= (before[1:] != after[:-1]).any(tuple(range(1, before.ndim)))
        (ends,) = last.nonzero()
        obs = each(lambda x, y: np.insert(x, ends + 1, y[ends], axis=0), obs, next_obs)
        data._keep({"obs": obs, **steps}, np.diff(ends, prepend=-1))
        return data

    @classmethod
    def from_minari(cls, id_or_folder: str | os.PathLike[str]) -> Self:
        """A Minari data set that is on this machine. Nothing is downloaded."""
        from ._minari import read

        origin, episodes = read(id_or_folder)
        try:
            return cls(origin, episodes)
        except ValueError as error:
            raise type(error)(f"{id_or_folder} cannot be used. {error}") from None

    def to_minari(self, dataset_id: str, **details: str) -> Path:
        """Store it under a new id, such as "pendulum/expert-v0", and return its folder.

        `details` are Minari's algorithm_name, author, author_email, code_permalink and description.
        """
        from ._minari import write

        return write(dataset_id, self._episodes(), self._origin, details)

    @property
    def observation_space(self) -> Any:
        return self._origin.observation_space

    @property
    def action_space(self) -> Any:
        return self._origin.action_space

    @property
    def returns(self) -> np.ndarray:
        """Each episode's sum of rewards."""
        return np.add.reduceat(self._arrays["reward"], self._lengths.cumsum() - self._lengths)

    def __len__(self) -> int:
        return len(self._arrays["reward"])

    def __repr__(self) -> str:
        counts = {"episode": len(self._lengths), "step": len(self)}
        sizes = ", ".join(f"{n:,} {unit}{'s' * (n > 1)}" for unit, n in counts.items())
        return f"<Dataset of {sizes}, mean return {self.returns.mean():.4g}>"

    def episodes(self) -> list[dict[str, Any]]:
        """Copies, as tensors, in the form that the constructor takes."""
        return [each(torch.tensor, episode) for episode in self._episodes()]

    def transitions(self) -> dict[str, Any]:
        """`[steps, ...]` tensors of obs, action, reward, next_obs, terminated and truncated."""
        obs, rows = self._arrays["obs"], self._obs_rows()
        steps = {**self._arrays, "obs": rows_of(obs, rows), "next_obs": rows_of(obs, rows + 1)}
        order = (*_FIELDS[:3], "next_obs", *_FIELDS[3:])
        tensors = {name: each(torch.tensor, steps[name]) for name in order}
        return {**tensors, "reward": tensors["reward"].to(torch.get_default_dtype())}

    def _content(self) -> list[Any]:
        """All that an agent can learn from, by which a run's folder knows it."""
        return [self._lengths, self._arrays]

    def _obs_rows(self) -> np.ndarray:
        """Where each step's observation is. Its next one is in the next row."""
        return np.arange(len(self)) + np.arange(len(self._lengths)).repeat(self._lengths)

    def _episodes(self) -> Iterator[dict[str, Any]]:
        for i, (end, length) in enumerate(zip(self._lengths.cumsum(), self._lengths, strict=True)):
            own = rows_of(self._arrays, slice(end - length, end))
            yield {**own, "obs": rows_of(self._arrays["obs"], slice(end - length + i, end + i + 1))}

    def _keep(self, arrays: dict[str, Any], lengths: np.ndarray) -> None:
        last = lengths.cumsum() - 1
        arrays["truncated"][last] |= ~arrays["terminated"][last]
        self._arrays, self._lengths = arrays, lengths

    def _checked_steps(
        self, action: Any, reward: Any, terminated: Any, truncated: Any
    ) -> dict[str, np.ndarray]:
        from ._arrays import elements, flags, numbers

        if not (n := len(reward := numbers("reward", reward, None))):
            raise ValueError("reward is empty, but there must be at least one step.")
        return {
            "action": elements("action", action, self.action_space, n, bounded=True),
            "reward": reward.astype(np.float64),
            "terminated": flags("terminated", terminated, n),
            "truncated": flags("truncated", truncated, n),
        }

    def _checked_episode(self, episode: Mapping[str, Any]) -> dict[str, Any]:
        from ._arrays import elements

        if not isinstance(episode, Mapping) or not episode.keys() >= {*_FIELDS}:
            found = list(episode) if isinstance(episode, Mapping) else type(episode).__name__
            raise ValueError(
                f"it must be a dict of {', '.join(_FIELDS)}; got {found}. A time limit is "
                "`truncated`, and only an end after which nothing can follow is `terminated`."
            )
        steps = self._checked_steps(*(episode[name] for name in _FIELDS[1:]))
        if (early := (steps["terminated"] | steps["truncated"])[:-1]).any():
            raise ValueError(
                f"it ends in row {early.argmax()}, and yet goes on. Split it there, or use "
                "Dataset.from_transitions."
            )
        name, rows = "obs (with what the last step led to)", len(early) + 2
        return {"obs": elements(name, episode["obs"], self.observation_space, rows), **steps}

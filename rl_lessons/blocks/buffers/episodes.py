"""Replay of whole episodes, and of paths cut from them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from .._devices import upload
from .._inputs import Seed, count
from ..errors import NotEnoughData, ShapeError
from ._fields import Batch
from ._store import Store

__all__ = ["EpisodeStore"]


class EpisodeStore(Store):
    """Up to `capacity` episodes, evicted as `ReplayBuffer` evicts rows.

    Episodes are drawn uniformly, so a step of a short one is seen more often than one of a long.
    """

    _kind = "EpisodeStore"

    def __init__(
        self,
        capacity: int | None,
        *,
        eviction: str = "fifo",
        device: str | torch.device = "cpu",
        seed: Seed = None,
        dtypes: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(capacity, eviction, device, seed, dtypes)
        self._episodes: list[Batch] = []

    def add(self, /, *, obs: Any, **fields: Any) -> None:
        """Store one episode: `[T + 1, ...]` observations, and `[T, ...]` of every other field."""
        columns = self._fields.convert({"obs": obs, **fields}, batched=True, longer="obs")
        episode = self._checked(columns)
        slot = self._slots(1)[0]
        if slot >= 0:
            self._episodes[slot : slot + 1] = [episode]  # one past the end appends
        self._seen += 1

    def _checked(self, episode: Batch) -> Batch:
        first = next(filter(self._is_obs, episode), "obs")
        shape, steps = list(episode[first].shape), len(episode[first]) - 1
        if steps < 1:
            raise ShapeError(f"{first} has shape {shape}, but even one step has two observations.")
        for name, value in episode.items():
            if len(value) != steps + self._is_obs(name):
                raise ShapeError(
                    f"{first} has shape {shape} but {name} has shape {list(value.shape)}. obs "
                    "needs exactly one row more: include the observation that the last step led to."
                )
        # Observations come first, where `_steps` looks.
        episode = {first: episode[first], **episode}
        self._fields.fix(episode)
        return {name: value.clone() for name, value in episode.items()}

    def _is_obs(self, column: str) -> bool:
        return self._fields.field_of(column) == "obs"

    def sample_paths(
        self,
        n_paths: int,
        length: int,
        *,
        balance_ends: bool = True,
        fields: Iterable[str] | None = None,
    ) -> Batch:
        """`[length, n_paths, ...]` paths, with one row more of "obs". Short episodes are left out.

        Only one window holds an episode's last step. `balance_ends` draws the start from 0..T
        and caps it at T - length, so that ends are seen about as often as other steps.
        """
        n_paths, length = count("n_paths", n_paths), count("length", length)
        episodes = [episode for episode in self._episodes if _steps(episode) >= length]
        if not episodes:
            raise NotEnoughData(f"No stored episode has {length} steps. Ask for shorter paths.")
        names = self._fields.select(fields)
        chosen = [episodes[i] for i in self._rng.integers(len(episodes), size=n_paths)]
        steps = np.array([_steps(episode) for episode in chosen])
        starts = self._rng.integers((steps if balance_ends else steps - length) + 1)
        paths = list(zip(chosen, np.minimum(starts, steps - length), strict=True))
        rows = {name: length + self._is_obs(name) for name in self._fields.columns_of(names)}
        return self._fields.nested(
            {
                name: torch.stack([episode[name][t : t + n] for episode, t in paths], dim=1)
                for name, n in rows.items()
            }
        )

    def sample_episodes(self, n_episodes: int, *, fields: Iterable[str] | None = None) -> Batch:
        """Whole episodes as `[T, n_episodes, ...]`, padded with zeros to the longest drawn.

        "mask" is `[T, n_episodes]`, and True on real steps. "obs" has T + 1 rows.
        """
        n_episodes = count("n_episodes", n_episodes)
        self._require_items()
        names = self._fields.select(fields)
        if "mask" in names:
            raise ValueError("sample_episodes adds 'mask' itself: leave yours out with fields=.")
        chosen = [self._episodes[i] for i in self._rng.integers(len(self), size=n_episodes)]
        steps = np.array([_steps(episode) for episode in chosen])
        mask = upload(np.arange(steps.max())[:, None] < steps, self.device)
        columns = self._fields.columns_of(names)
        padded = {name: pad_sequence([episode[name] for episode in chosen]) for name in columns}
        return {**self._fields.nested(padded), "mask": mask}

    def _contents(self) -> dict[str, Any]:
        copies = [{n: v.to("cpu", copy=True) for n, v in e.items()} for e in self._episodes]
        return {"episodes": copies}

    def _restore(self, state: Mapping[str, Any]) -> None:
        self._episodes = [self._checked(self._fields.convert_columns(x)) for x in state["episodes"]]
        if len(self._episodes) != len(self):
            raise ValueError(f"expected {len(self)} episodes, found {len(self._episodes)}")


def _steps(episode: Batch) -> int:
    return len(next(iter(episode.values()))) - 1

"""Replay of whole episodes, and of paths cut from them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from .._devices import upload
from .._inputs import Seed, count
from ..errors import NotEnoughData, ShapeError
from ._fields import Batch, Fields
from ._images import Images
from ._store import Store, rewound_on_error

__all__ = ["EpisodeStore"]


class EpisodeStore(Store):
    """Up to `capacity` episodes, evicted as `ReplayBuffer` evicts rows.

    Episodes are drawn uniformly, so a step of a short one is seen more often than one of a long.
    A frame that several images share is stored once.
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

    @property
    def nbytes(self) -> int:
        """The bytes of the fields, with the images' frames and all their indices."""
        frames = sum(images.frames.nbytes for images in self._images)
        return frames + sum(x.nbytes for episode in self._episodes for x in episode.values())

    def add(self, /, *, obs: Any, **fields: Any) -> None:
        """Store one episode: `[T + 1, ...]` observations, and `[T, ...]` of every other field."""
        columns = self._fields.convert({"obs": obs, **fields}, batched=True, longer="obs")
        self._fix(episode := self._checked(columns))
        with rewound_on_error(self._rng):  # memory for frames can run out
            if (slot := self._slots(1)[0]) >= 0:
                self._put(slot, self._stored(episode))
        self._seen += 1
        self._tidy()

    def _put(self, slot: int, episode: Batch) -> None:
        if slot < len(self._episodes):
            for images in self._images:
                images.frames.expect_unused(_steps(self._episodes[slot]))
        self._episodes[slot : slot + 1] = [episode]  # one past the end appends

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
        return {first: episode[first], **episode}

    def _fix(self, episode: Batch) -> None:
        if not self._fields.shapes:
            self._images = Images.among(episode, None)
            self._fields.fix(episode)

    def _stored(self, episode: Batch) -> Batch:
        return {name: value.clone() for name, value in self._with_ids(episode).items()}

    def _column(self, name: str) -> Iterable[Tensor]:
        return (episode[name] for episode in self._episodes)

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
        batch = {
            name: torch.stack([episode[name][t : t + n] for episode, t in paths], dim=1)
            for name, n in rows.items()
        }
        return self._fields.nested(self._with_images(batch))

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
        whole = [self._with_images({name: episode[name] for name in columns}) for episode in chosen]
        padded = {name: pad_sequence([episode[name] for episode in whole]) for name in columns}
        return {**self._fields.nested(padded), "mask": mask}

    def _contents(self) -> dict[str, Any]:
        copies = [{n: v.to("cpu", copy=True) for n, v in e.items()} for e in self._episodes]
        return {"episodes": copies}

    def _restore(self, state: Mapping[str, Any]) -> None:
        if "frames" in state or "shapes" in state:
            self._fix(blank := self._blank_row(state))
            stored = Fields(device=self.device)  # with ids for images
            stored.fix(self._with_ids(blank))
            episodes = (self._checked(stored.convert_columns(x)) for x in state["episodes"])
            self._episodes = [{name: x.clone() for name, x in e.items()} for e in episodes]
            self._restore_frames(state)
        else:  # any images are whole, as version 1 saved them
            for saved in state["episodes"]:
                self._fix(episode := self._checked(self._fields.convert_columns(saved)))
                self._episodes.append(self._stored(episode))
                self._tidy()
        if len(self._episodes) != len(self):
            raise ValueError(f"expected {len(self)} episodes, found {len(self._episodes)}")


def _steps(episode: Batch) -> int:
    return len(next(iter(episode.values()))) - 1

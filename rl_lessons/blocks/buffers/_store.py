"""What every buffer shares: a capacity, a generator, an eviction rule, frames, a saved state."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from .._devices import upload, usable_device
from .._inputs import Seed, count, generator, option
from ..errors import NotEnoughData
from ._fields import Batch, Fields
from ._images import Images

STATE_VERSION = 2
"""Version 2 adds "layouts" and "frames". A buffer that needs neither is still written as 1."""


@contextmanager
def rewound_on_error(*generators: np.random.Generator) -> Iterator[None]:
    """A call that fails must not have used up random numbers."""
    states = [rng.bit_generator.state for rng in generators]
    try:
        yield
    except BaseException:
        for rng, state in zip(generators, states, strict=True):
            rng.bit_generator.state = state
        raise


class Store:
    """Slots for items, which are rows or whole episodes. An image's column holds ids."""

    _kind: ClassVar[str]
    _reserved: ClassVar[tuple[str, ...]] = ()
    _images: Sequence[Images] = ()

    def __init__(
        self,
        capacity: int | None,
        eviction: str,
        device: str | torch.device,
        seed: Seed,
        dtypes: Mapping[str, Any] | None,
    ) -> None:
        option("eviction", eviction, ("fifo", "random", "reservoir"))
        self.capacity = None if capacity is None else count("capacity", capacity)
        self.eviction = eviction
        self.device = usable_device(device)
        self._fields = Fields(dtypes, device=self.device, reserved=self._reserved)
        # Always our own PCG64, which is what the saved state describes.
        shared = isinstance(seed, np.random.Generator)
        self._rng = generator(int(generator(seed).integers(2**63)) if shared else seed)
        self._seen = 0

    def __len__(self) -> int:
        return self._held(self._seen)

    def __repr__(self) -> str:
        return f"<{self._kind}: {len(self)} of {self.capacity}, fields {self._fields.names}>"

    def _held(self, seen: int) -> int:
        return seen if self.capacity is None else min(seen, self.capacity)

    def _slots(self, n: int) -> np.ndarray:
        """Where each of the next `n` items goes. -1 means that it is not kept."""
        slots = np.arange(self._seen, self._seen + n)  # until it is full: the next free slot
        if self.capacity is None:
            return slots
        if self.eviction == "fifo":
            return slots % self.capacity
        late = slots >= self.capacity
        tickets = self.capacity if self.eviction == "random" else slots[late] + 1
        drawn = (self._rng.random(late.sum()) * tickets).astype(np.int64)
        slots[late] = np.where(drawn < self.capacity, drawn, -1)
        return slots

    def _require_items(self) -> None:
        if not len(self):
            raise NotEnoughData(f"The {self._kind} is empty. Add to it before you sample.")

    def _with_ids(self, rows: Batch, kept: np.ndarray | None = None) -> Batch:
        """Store the frames of the rows, or of those `kept`, and put an id in each image's place."""
        ids = {x: images.add(rows[x], kept) for images in self._images for x in images.names}
        return rows | {name: upload(own, self.device) for name, own in ids.items()}

    def _with_images(self, batch: Batch) -> Batch:
        """The inverse of `_with_ids`, for ids of any shape."""
        return batch | {
            name: upload(images.get(batch[name].cpu().numpy()), self.device)
            for images in self._images
            for name in batch.keys() & images.names
        }

    def _tidy(self) -> None:
        """After a write, drop the frames that nothing needs any longer."""
        for images in self._images:
            images.frames.tidy(ids for name in images.names for ids in self._column(name))

    def state_dict(self) -> dict[str, Any]:
        """A copy of everything, the generator included, that `torch.load` reads safely."""
        state = {
            "kind": self._kind,
            "version": 1,
            **self._settings(),
            "seen": self._seen,
            "generator": self._rng.bit_generator.state,
            "dtypes": dict(self._fields.dtypes),
            **self._contents(),
        }
        if self._images:
            state["shapes"] = {name: tuple(shape) for name, shape in self._fields.shapes.items()}
            state["frames"] = [images.frames.state_dict() for images in self._images]
        layouts = dict(self._fields.layouts) if self._fields.shapes else {}
        if layouts or self._images:
            state |= {"version": STATE_VERSION, "layouts": copy.deepcopy(layouts)}
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Become the saved buffer, on this one's device. The settings must be the same."""
        if not isinstance(state, Mapping) or state.get("kind") != self._kind:
            raise ValueError(f"This is not the result of {self._kind}.state_dict().")
        if state.get("version") not in (1, STATE_VERSION):
            raise ValueError(
                f"The state has format version {state.get('version')!r}, and this release reads "
                f"up to version {STATE_VERSION}. Upgrade rl_lessons."
            )
        for name, own in self._settings().items():
            if state.get(name, "nothing") != own:
                raise ValueError(
                    f"The state was saved with {name}={state.get(name)!r}, but this buffer has "
                    f"{name}={own!r}. Make the buffer with the saved value."
                )
        # Restore into a new buffer, so that a damaged state leaves this one as it was.
        loaded = type(self)(**self._settings(), device=self.device)
        try:
            loaded._rng.bit_generator.state = state["generator"]
            loaded._seen = count("seen", state["seen"], least=0)
            loaded._fields.dtypes = dict(state["dtypes"])
            if state["version"] > 1:
                loaded._fields.layouts = copy.deepcopy(dict(state["layouts"]))
            loaded._restore(state)
            loaded._fields.nested(dict.fromkeys(loaded._fields.shapes, torch.empty(0)))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise ValueError(f"The state is damaged, so nothing was loaded: {error!r}") from error
        vars(self).update(vars(loaded))

    def _blank_row(self, state: Mapping[str, Any]) -> Batch:
        """Zeros, in the shapes and types that the saved buffer was given."""
        zeros = {name: torch.zeros(1, *shape) for name, shape in state["shapes"].items()}
        return self._fields.convert_columns(zeros)

    def _restore_frames(self, state: Mapping[str, Any]) -> None:
        """Once the columns hold their ids."""
        for images, saved in zip(self._images, state["frames"], strict=True):
            images.frames.load_state_dict(saved)
            for name in images.names:
                for ids in self._column(name):
                    images.frames.check(ids.cpu().numpy())

    def _settings(self) -> dict[str, Any]:
        """The constructor's arguments that give the saved contents their meaning."""
        return {"capacity": self.capacity, "eviction": self.eviction}

    def _column(self, name: str) -> Iterable[Tensor]:
        """Views of all that is stored in it."""
        raise NotImplementedError

    def _contents(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore(self, state: Mapping[str, Any]) -> None:
        raise NotImplementedError

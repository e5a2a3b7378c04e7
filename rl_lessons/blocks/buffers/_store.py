"""What every buffer shares: a capacity, a generator, an eviction rule and a saved state."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import torch

from .._devices import usable_device
from .._inputs import Seed, count, generator, option
from ..errors import NotEnoughData
from ._fields import Fields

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
    """Slots for items, which are rows or whole episodes."""

    _kind: ClassVar[str]
    _reserved: ClassVar[tuple[str, ...]] = ()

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
        layouts = dict(self._fields.layouts) if self._fields.shapes else {}
        if layouts or "frames" in state:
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

    def _settings(self) -> dict[str, Any]:
        """The constructor's arguments that give the saved contents their meaning."""
        return {"capacity": self.capacity, "eviction": self.eviction}

    def _contents(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore(self, state: Mapping[str, Any]) -> None:
        raise NotImplementedError

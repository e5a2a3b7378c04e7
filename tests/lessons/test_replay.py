"""Lesson 06's widgets against exact answers, and the figures that it quotes."""

import collections

import numpy as np
import pytest
import torch
from pytest import approx

import rl_lessons as rl
from rl_lessons.blocks._inputs import as_tensor
from rl_lessons.blocks.buffers._store import Store
from rl_lessons.course import lesson06 as lesson
from rl_lessons.course.lessons.replay import compute
from tests.checking.plugs import method
from tests.course.cells import suspect


@pytest.mark.parametrize(
    ("rho", "capacity", "replace", "worth"),
    [(0.99, 32, False, 1.1), (0.99, 4096, True, 13.0), (0, 32, True, 16.3), (0, 4096, True, 31.8)],
)
def test_what_a_batch_is_worth(rho, capacity, replace, worth):
    assert compute.exact_effective_size(rho, capacity, replace) == approx(worth, abs=0.06)
    assert compute.simulated_effective_size(rho, capacity, replace)[0] == approx(worth, rel=0.12)


def as_a_buffer(buffer):
    return type(
        "Counted",
        (buffer,),
        {"__len__": lambda self: len(self.rows), "add": lambda self, x: buffer.add(self, x)},
    )


def test_the_checker_names_the_suspects_mistake_as_the_answer_does():
    report = rl.check("ReplayBuffer", as_a_buffer(suspect("06")))
    assert f"The checker calls this `{report.mistake}`" in lesson.hunt().markdown, report


# The exercises, for tests/checking: see tables.py there.


def ring_by_indexing(slots, added, items):
    out, order = slots.numpy().copy(), np.arange(added, added + len(items))
    out[order[-len(out) :] % len(out)] = items[-len(out) :]
    return out


class ByDeque(collections.deque):
    def __init__(self, capacity):
        super().__init__(maxlen=capacity)

    def add(self, item):
        self.appendleft(item.tolist())

    def sample(self, n, rng):
        return torch.tensor([self[int(u * len(self))] for u in rng.random(n)])


class ByArray:
    def __init__(self, capacity):
        self.capacity, self.n, self.rows = capacity, 0, None

    def __len__(self):
        return min(self.n, self.capacity)

    def add(self, item):
        if self.rows is None:
            self.rows = np.empty((self.capacity, *item.shape), np.float32)
        self.rows[self.n % self.capacity] = item.astype(np.float32)
        self.n += 1

    def sample(self, n, rng):
        return self.rows[rng.choice(len(self), n)]


class ByTheLibrary(rl.ReplayBuffer):
    def add(self, item):
        super().add(x=item)

    def sample(self, n, rng):
        return rl.sample_mixed(self, self, n, p=1, seed=rng)["x"]


@method(rl.ReplayBuffer, "_write")
def plug_ring_write(answer, real, self, fields, *, batched):
    if self.eviction != "fifo" or self.capacity is None:
        return real(self, fields, batched=batched)
    before, seen = {name: column.clone() for name, column in self._data.items()}, self._seen
    real(self, fields, batched=batched)
    for name, rows in (
        self._fields.convert(fields, batched=batched).items() if self._seen > seen else ()
    ):
        self._data[name] = answer(before.get(name, torch.zeros_like(self._data[name])), seen, rows)


@method(Store, "_slots")
def plug_reservoir_slot(answer, real, self, n):
    if self.eviction != "reservoir":
        return real(self, n)
    return np.array([answer(self._seen + k, self.capacity, self._rng.random()) for k in range(n)])


def plug_replay_buffer(patch, answer):
    class Plugged:
        def __init__(self, capacity, seed=None):
            self.inner, self.rng = answer(capacity or 999), np.random.default_rng(seed)

        def __len__(self):
            return len(self.inner)

        def add(self, x):
            self.inner.add(as_tensor("x", x).detach())

        def extend(self, x):
            for row in x:
                self.add(row)

        def sample(self, n):
            return {"x": self.inner.sample(n, self.rng)}

    patch.setattr(rl, "ReplayBuffer", Plugged)


RIGHT = {
    "ring_write": [
        ring_by_indexing,
        lambda s, added, items: torch.cat([s.roll(-added), items])[-len(s) :].roll(
            added + len(items)
        ),
        lambda s, added, items: list(
            (
                dict(enumerate(s.tolist()))
                | {(added + k) % len(s): x for k, x in enumerate(items.tolist())}
            ).values()
        ),
    ],
    "reservoir_slot": [
        lambda n, c, u: n if n < c else np.floor(u * (n + 1)) if u < c / (n + 1) else -1,
        lambda n, c, u: n if n < c else next((k for k in range(c) if u < (k + 1) / (n + 1)), -1),
        lambda n, c, u: torch.tensor(n if n < c else [*range(c), *[-1] * n][int(u * (n + 1))]),
    ],
    "ReplayBuffer": [ByDeque, ByArray, ByTheLibrary],
}
INPUTS = {
    "ring_write": lambda d: {
        "slots": d.real(shape=d.int(1, 6)),
        "added": d.int(0, 20),
        "items": d.real(shape=d.int(0, 9)),
    },
    "reservoir_slot": lambda d: {
        "seen": d.int(0, 12),
        "capacity": d.int(1, 6),
        "u": d.rng.random(),
    },
}
ALIKE = {
    "ReplayBuffer": ["return torch.stack([self.slots[i] for i in rng.integers(len(self), size=n)])"]
}
PLUGS = {
    "ring_write": plug_ring_write,
    "reservoir_slot": plug_reservoir_slot,
    "ReplayBuffer": plug_replay_buffer,
}
TESTED_IN = {
    "ring_write": "blocks.buffers.test_replay",
    "reservoir_slot": "blocks.buffers.test_replay",
    "ReplayBuffer": "blocks.buffers.test_replay",
}

"""The lesson's exercises: solutions, cases and known mistakes."""

import itertools
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_lessons.blocks.interop import to_numpy
from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, floats, script


def ring_write(slots: Tensor, added: int, items: Tensor) -> Tensor:
    slots = slots.clone()
    for item in items:
        slots[added % len(slots)] = item
        added += 1
    return slots


def reservoir_slot(seen: int, capacity: int, u: float) -> int:
    if seen < capacity:
        return seen
    ticket = int(u * (seen + 1))  # one ticket for each item so far, this one included
    return ticket if ticket < capacity else -1


def _ring_cases(rng: np.random.Generator) -> Iterator[Case]:
    for capacity, n, added in itertools.product((2, 3, 1, 5), (1, 2, 7), (0, 1, 2, 4, 11)):
        slots = ring_write(floats([0] * capacity), 0, floats(range(1, added + 1)))
        yield Case({"slots": slots, "added": added, "items": floats(range(101, 101 + n))})


def _reservoir_cases(rng: np.random.Generator) -> Iterator[Case]:
    for capacity, seen in itertools.product((2, 1, 3, 10), (0, 1, 2, 3, 4, 10, 25)):
        tickets = {0, capacity - 1, capacity, seen, int(rng.integers(seen + 1))}
        # Both halves of a ticket's share, but not its edges, where rounding could go either way.
        for ticket, within in itertools.product(sorted(tickets), (0.25, 0.75)):
            if ticket <= seen:
                u = round((ticket + within) / (seen + 1), 3)
                yield Case({"seen": seen, "capacity": capacity, "u": u})


def _writing_at(slot_of: Callable[[int, int, int], int]) -> Answer:
    """A ring whose k-th new item goes to slot_of(added, k, capacity), if that slot exists."""

    def wrong(slots: Tensor, added: int, items: Tensor) -> Tensor:
        slots = slots.clone()
        for k, item in enumerate(items):
            if (slot := slot_of(added, k, len(slots))) < len(slots):
                slots[slot] = item
        return slots

    return wrong


def _once_full(slot_of: Callable[[int, int, float], int]) -> Answer:
    return lambda seen, capacity, u: seen if seen < capacity else slot_of(seen, capacity, u)


def _if_below(ticket: int, limit: int) -> int:
    return ticket if ticket < limit else -1


def _shifted(slots: Tensor, added: int, items: Tensor) -> Tensor:
    return torch.cat([slots, items])[-len(slots) :]


class ReplayBuffer:
    def __init__(self, capacity: int) -> None:
        self.capacity, self.added = capacity, 0
        self.slots: dict[int, Tensor] = {}

    def __len__(self) -> int:
        return len(self.slots)

    def add(self, item: Tensor) -> None:
        self.slots[self.added % self.capacity] = item.clone()
        self.added += 1

    def sample(self, n: int, rng: np.random.Generator) -> Tensor:
        return torch.stack([self.slots[i] for i in rng.integers(len(self), size=n).tolist()])


def _drawn(buffer: Any, n: int, seed: int = 0) -> np.ndarray:
    return np.array(to_numpy(buffer.sample(n, np.random.default_rng(seed))), dtype=np.float64)


def _held(buffer: Any) -> np.ndarray:
    return np.unique(_drawn(buffer, 200), axis=0)


def _is_even(buffer: Any) -> bool:
    counts = np.unique(_drawn(buffer, 1500), return_counts=True)[1]
    return bool(abs(counts / 1500 - 1 / len(counts)).max() < 0.07)  # over five standard errors


def _follows_rng(buffer: Any) -> bool:
    first, again, other = (_drawn(buffer, 40, seed) for seed in (1, 1, 2))
    return bool((first == again).all() and (first != other).any())


def _repeats(buffer: Any) -> bool:
    return any(len(np.unique(_drawn(buffer, 2, seed))) == 1 for seed in range(40))


def _cases(rng: np.random.Generator) -> Iterator[Case]:
    look = ("? len(buffer)", "? held(buffer)")
    for capacity, n in ((2, 1), (2, 2), (2, 3), (1, 2), (3, 4), (3, 8), (5, 3)):
        adding = f"for i in range(1, {n + 1}): buffer.add(tensor([i]))"
        yield script(f"buffer = ReplayBuffer({capacity})", adding, *look)
    start, two = "buffer = ReplayBuffer(3)", "buffer.add(tensor([1])); buffer.add(tensor([2]))"
    yield script(
        start,
        two,
        "buffer.sample(4, rng)",
        "buffer.add(tensor([3]))",
        *look,
        "? is_even(buffer) is True",
    )
    yield script(
        start, "? len(buffer)", "buffer.add(tensor([[1, 2], [3, 4.5]]))", "? buffer.sample(3, rng)"
    )
    yield script(
        start, two, "other = ReplayBuffer(3)", "other.add(tensor([9]))", *look, edge="two buffers"
    )
    yield script(start, two, "? can_draw_one_item_twice(buffer) is True")
    yield script(start, two, "? only_rng_decides_the_sample(buffer) is True")
    for dtype in ("", ", torch.float32"):  # a conversion copies, unless the type is right already
        reused = f"item = tensor([1]{dtype}); buffer.add(item)", "item[0] = 2; buffer.add(item)"
        yield script(start, *reused, *look, edge="an array that the caller reuses")
    changed = "buffer.add(tensor([1]))", "buffer.sample(1, rng)[0][0] = 7"
    yield script(start, *changed, *look, edge="a sample that the caller changes")
    mixed = "buffer.add(tensor([0], torch.int64))", "buffer.add(tensor([0.5]))"
    advice = "after an integer first item, as a reward often is, fractions are lost or refused."
    yield script(start, *mixed, *look, advice=advice)


def _storing_views(*dtypes: torch.dtype) -> Answer:
    class Wrong(ReplayBuffer):
        def add(self, item: Tensor) -> None:
            super().add(item)
            if item.dtype in dtypes:
                self.slots[(self.added - 1) % self.capacity] = item

    return Wrong


class _SamplesAView(ReplayBuffer):
    def sample(self, n: int, rng: np.random.Generator) -> Tensor:
        return self.slots[int(rng.integers(len(self)))][None] if n == 1 else super().sample(n, rng)


class _OneTooMany(ReplayBuffer):
    def __init__(self, capacity: int) -> None:
        super().__init__(capacity + 1)


class _StopsWhenFull(ReplayBuffer):
    def add(self, item: Tensor) -> None:
        if self.added < self.capacity:
            super().add(item)


class _CountsForEver(ReplayBuffer):
    def __len__(self) -> int:
        return self.added

    def sample(self, n: int, rng: np.random.Generator) -> Tensor:
        return _from_slots(self, len(self.slots), n, rng)


class _SamplesEmptySlots(ReplayBuffer):
    def sample(self, n: int, rng: np.random.Generator) -> Tensor:
        return _from_slots(self, self.capacity, n, rng)


def _from_slots(buffer: ReplayBuffer, slots: int, n: int, rng: np.random.Generator) -> Tensor:
    return torch.stack(
        [buffer.slots.get(i, 0 * buffer.slots[0]) for i in rng.integers(slots, size=n).tolist()]
    )


class _Shared(ReplayBuffer):
    """As a list on the class would be, but only among the buffers of one sequence of calls."""

    newest: Any = staticmethod(lambda: None)

    def __init__(self, capacity: int) -> None:
        super().__init__(capacity)
        if (other := _Shared.newest()) is not None:
            self.__dict__ = other.__dict__
        _Shared.newest = weakref.ref(self)


EXERCISES = (
    Exercise(
        name="ring_write",
        prompt="`slots` is a ring's storage, `[capacity]`, and `added` items have been written to "
        "it before. Return a copy with `items`, `[N]`, written in order. N may exceed capacity.",
        solution=ring_write,
        cases=_ring_cases,
        hints=(
            "The very first item goes to slot 0. Where does item number `capacity` go?",
            "Start from `slots.clone()`, and write one item at a time.",
        ),
        mistakes=(
            Mistake(
                "write_head_off_by_one",
                "Every item lands one slot too far: the head moved before the write.",
                "until the ring is full, an empty slot is sampled and the newest item is not.",
                (_writing_at(lambda added, k, capacity: (added + k + 1) % capacity),),
                hint="Follow the very first item into an empty ring.",
            ),
            Mistake(
                "write_head_sticks",
                "Once the ring is full, every new item goes to the same slot.",
                "learning stalls when the buffer fills, because its data stops changing.",
                (
                    _writing_at(lambda added, k, capacity: min(added + k, capacity - 1)),
                    _writing_at(lambda added, k, capacity: min(added + k, capacity) % capacity),
                ),
                hint="Write two more items into a full ring. Which two should be gone?",
            ),
            Mistake(
                "no_wrap_within_batch",
                "Items that run past the last slot are dropped, when they should go on at slot 0.",
                "a few transitions vanish on every lap, and nothing shows it.",
                (_writing_at(lambda added, k, capacity: added % capacity + k),),
                hint="Start one slot from the end, and write two items.",
            ),
            Mistake(
                "write_head_never_moves",
                "All the new items go to one slot.",
                "most of each batch of experience is lost.",
                (_writing_at(lambda added, k, capacity: added % capacity),),
                hint="Write two items in one call, and look for both.",
            ),
            Mistake(
                "write_head_forgotten",
                "Writing always starts at slot 0, whatever was `added` before.",
                "each batch overwrites the one before, and most slots are never used.",
                (_writing_at(lambda added, k, capacity: k % capacity),),
                hint="One of the three arguments has no effect on your result.",
            ),
            Mistake(
                "queue_not_ring",
                "This keeps the right items, but by shifting all of them. In a ring nothing moves.",
                "every add copies the whole buffer, and stored indices go stale.",
                (_shifted,),
                hint="Should an item that is already stored ever change its slot?",
            ),
        ),
    ),
    Exercise(
        name="reservoir_slot",
        prompt="`seen` items came before this one. Return the slot for it, or -1 to drop it. While "
        "there is room, use the next free slot. After that, let `u`, which is uniform on [0, 1), "
        "pick a ticket: number the tickets from 0, and give each an equal share of that interval.",
        solution=reservoir_slot,
        cases=_reservoir_cases,
        hints=(
            "How many items have there been, counting this one? That is the number of tickets.",
            "`int(u * n)` is uniform on 0, ..., n - 1. Which tickets are also slots?",
        ),
        mistakes=(
            Mistake(
                "always_kept",
                "Every new item gets a slot. That is random eviction: a reservoir turns most away.",
                "old experience fades exponentially, though the buffer was meant to keep it.",
                (
                    _once_full(lambda seen, capacity, u: int(u * capacity)),
                    _once_full(lambda seen, capacity, u: int(u * (seen + 1)) % capacity),
                ),
                hint="When should the answer be -1?",
            ),
            Mistake(
                "ticket_off_by_one",
                "There are `seen` tickets, so the new item has not been counted.",
                "the first items are kept slightly too rarely, which matters only in tiny buffers.",
                (_once_full(lambda seen, capacity, u: _if_below(int(u * seen), capacity)),),
                hint="With one slot, and the second item arriving, what should its chance be?",
            ),
            Mistake(
                "ticket_rounded",
                "Rounding to the nearest ticket gives ticket 0 only half a share. Round down.",
                "the item in slot 0 stays twice as long as the others.",
                (_once_full(lambda seen, cap, u: _if_below(round(u * (seen + 1)), cap)),),
                hint="For which values of u do you get ticket 0, and for which ticket 1?",
            ),
            Mistake(
                "full_one_item_late",
                "When `seen` equals `capacity` there is no free slot left.",
                "an IndexError at the moment that the buffer fills.",
                (lambda seen, cap, u: seen if seen == cap else reservoir_slot(seen, cap, u),),
                hint="Try `seen` equal to `capacity`.",
            ),
            Mistake(
                "slot_past_the_end",
                "The ticket `capacity` is accepted, but slots stop at `capacity - 1`.",
                "a rare IndexError, or a list that grows one item too long.",
                (_once_full(lambda seen, cap, u: _if_below(int(u * (seen + 1)), cap + 1)),),
                hint="What is the largest slot that you can return, and the largest that exists?",
            ),
            Mistake(
                "lottery_before_full",
                "Tickets are drawn while there is still room, so items are overwritten early.",
                "some slots stay empty, and are sampled as rows of zeros.",
                (lambda seen, capacity, u: _if_below(int(u * (seen + 1)), capacity),),
                hint="Should luck play any part while a slot is empty?",
            ),
        ),
    ),
    Exercise(
        name="ReplayBuffer",
        prompt="Write a class `ReplayBuffer(capacity)` that keeps the latest `capacity` items. "
        "`add(item)` stores one tensor, and `len()` counts them. `sample(n, rng)` stacks `n` drawn "
        "uniformly with replacement, by the numpy generator `rng`. Nothing that the caller "
        "later does to an item or a sample may change what is stored.",
        solution=ReplayBuffer,
        cases=_cases,
        helpers={
            "held": _held,
            "is_even": _is_even,
            "can_draw_one_item_twice": _repeats,
            "only_rng_decides_the_sample": _follows_rng,
        },
        setting="held(buffer) is the different items in a large sample, in order.",
        hints=(
            "Count the items that were ever added. That gives the slot for the next.",
            "`rng.integers(high, size=n)` never gives `high`.",
        ),
        mistakes=(
            Mistake(
                "stores_a_view",
                "The buffer keeps the caller's own array, and not a copy. `torch.as_tensor` and "
                "`np.asarray` copy nothing if they can help it.",
                "with an environment that reuses its array, every stored observation is "
                "the latest one.",
                (
                    _storing_views(torch.float32, torch.float64),
                    _storing_views(torch.float32),
                    _storing_views(torch.float64),
                ),
                hint="How many arrays does the caller make here, and how many does your buffer?",
            ),
            Mistake(
                "samples_a_view",
                "A sample can share its memory with the store.",
                "normalizing a batch in place rewrites the past, again and again.",
                (_SamplesAView,),
                hint="Whose memory is the result of `sample`?",
            ),
            Mistake(
                "one_too_many",
                "It holds one item more than its capacity.",
                "nothing shows, until something else relies on the capacity.",
                (_OneTooMany,),
                hint="Do you test for being full before the item goes in, or after?",
            ),
            Mistake(
                "stops_when_full",
                "Once it is full, new items are dropped and the old ones stay.",
                "learning stalls when the buffer fills.",
                (_StopsWhenFull,),
                hint="Which item is missing from the sample?",
            ),
            Mistake(
                "length_counts_for_ever",
                "`len` counts every item that was ever added, even those that are gone.",
                "anything that samples by the length runs past the end.",
                (_CountsForEver,),
                hint="Can the length be more than the capacity?",
            ),
            Mistake(
                "samples_empty_slots",
                "It draws from the whole capacity, before every slot has been written.",
                "early batches are mostly zeros, and the critic learns that nothing pays.",
                (_SamplesEmptySlots,),
                hint="Where did the item come from that you never added?",
            ),
            Mistake(
                "shared_between_buffers",
                "All buffers use one store, as they do with a list on the class or in "
                "a default argument.",
                "evaluation or another agent's data turns up in training.",
                (_Shared,),
                hint="When is the object made that holds your items: once, or for each buffer?",
            ),
        ),
    ),
)

"""Graded problems on where a ring and a reservoir put things.

Capacities share no factor with 10, so a share with three decimals never makes a whole number of
slots, where rounding could go either way. One is so large that every share gives another number.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist

_LARGE = 1009


def ring_write(slots: Tensor, added: int, items: Tensor) -> Tensor:
    slots, capacity = slots.clone(), len(slots)
    for number, item in enumerate(items, added):
        slot = number % capacity
        slots[slot] = item
    return slots


def reservoir_slots(seen: int, capacity: int, u: Tensor) -> Tensor:
    slots = []
    for before, luck in enumerate(u.tolist(), seen):
        if before < capacity:
            slots.append(before)
            continue
        tickets = before + 1
        ticket = int(luck * tickets)
        slots.append(ticket if ticket < capacity else -1)
    return torch.tensor(slots)


def _ring_cases(rng: np.random.Generator) -> Iterator[Case]:
    sizes = itertools.product((3, 1, 7), (0, 2, 7, 17), (1, 2, 8))
    for capacity, added, n in (*sizes, (11, 9, 5), (_LARGE, _LARGE, 3)):
        slots = rng.integers(1, 10, capacity) * (np.arange(capacity) < added)
        items = -rng.permutation(9)[:n] - 1
        yield Case({"slots": floats(slots), "added": added, "items": floats(items)})


def _reservoir_cases(rng: np.random.Generator) -> Iterator[Case]:
    """No `u` is rounded, since a round one could sit on the border between two tickets."""
    for capacity, seen, n in itertools.product((3, 1, 7, 11), (0, 3, 10), (4, 40)):
        yield Case({"seen": seen, "capacity": capacity, "u": floats(rng.random(n))})
    each = np.arange(_LARGE)
    in_turn = (each + rng.uniform(0.1, 0.9, _LARGE)) / (_LARGE + each + 1)
    for seen, u in ((_LARGE, in_turn), (20 * _LARGE, rng.uniform(0, 0.5, 100))):
        yield Case({"seen": seen, "capacity": _LARGE, "u": floats(u)})


_WRITE = "        slots[slot] = item\n"
_DRAW = "        ticket = "

PROBLEMS = (
    Problem(
        replace(
            find("ring_write"),
            solution=ring_write,
            cases=_ring_cases,
            prompt="`slots` is a ring's storage, `[capacity]`, and `added` items have been written "
            "to it before, starting at slot 0. Return a copy with `items`, `[N]`, written one at a "
            "time, in order. N may exceed the capacity.",
        ),
        twists=(
            Twist(
                "Old items fade. A write to a slot that has been written before, in this call or "
                "earlier, leaves there $keep times what it held plus `1 - $keep` times the new "
                "item. A slot's first write stores the item as it is.",
                {
                    _WRITE: "        if number >= capacity:\n"
                    "            item = $keep * slots[slot] + (1 - $keep) * item\n" + _WRITE
                },
                {"keep": (0.1, 0.9)},
            ),
            Twist(
                "The earliest experience is kept for good. The first `floor($share * capacity)` "
                "slots are written only once. When the ring is full, writing goes on at the first "
                "of the other slots, and from then on goes round only those. The `added` earlier "
                "items followed this rule too.",
                {
                    "        slot = number % capacity\n": "        kept = int($share * capacity)\n"
                    "        slot = number if number < kept else "
                    "kept + (number - kept) % (capacity - kept)\n"
                },
                {"share": (0.15, 0.9)},
            ),
            Twist(
                "The ring stores a trace. Each write stores its item plus $carry times the value "
                "that the write before it stored, whether that was in this call or earlier. The "
                "very first item that the ring ever gets is stored as it is.",
                {
                    _WRITE: "        if number > 0:\n"
                    "            item = item + $carry * slots[slot - 1]\n" + _WRITE
                },
                {"carry": (0.1, 0.9)},
            ),
        ),
        mistakes={
            "write_head_off_by_one": {"(items, added)": "(items, added + 1)"},
            "write_head_sticks": {"number % capacity": "min(number, capacity - 1)"},
            "write_head_never_moves": {"enumerate(items, added)": "((added, x) for x in items)"},
            "write_head_forgotten": {"(items, added)": "(items)"},
        },
    ),
    Problem(
        replace(
            find("reservoir_slot"),
            name="reservoir_slots",
            solution=reservoir_slots,
            cases=_reservoir_cases,
            prompt="A reservoir has been offered `seen` items, and N more now arrive in turn. Each "
            "has its own entry of `u`, `[N]`, which is uniform on [0, 1). Return a tensor `[N]` of "
            "their slots, with -1 for an item that is dropped. While there is room, an item takes "
            "the next free slot. After that there is one ticket for every item so far, itself "
            "included, and it draws ticket number `floor(u * tickets)`. It takes the slot of that "
            "number, if there is one. Work in Python's floats or in float64.",
        ),
        repair=True,
        twists=(
            Twist(
                "Favour recent items. Each item after the first `capacity` adds only $rate of a "
                "ticket. The number of tickets need not be whole, and is not rounded.",
                {_DRAW: "        tickets = capacity + $rate * (tickets - capacity)\n" + _DRAW},
                {"rate": (0.1, 0.9)},
            ),
            Twist(
                "Never stop listening. An item's chance of being kept must not fall below $least, "
                "so the number of tickets stops growing at `capacity / $least`. That need not be "
                "whole, and is not rounded.",
                {_DRAW: "        tickets = min(tickets, capacity / $least)\n" + _DRAW},
                {"least": (0.1, 0.8)},
            ),
            Twist(
                "The first `floor($share * capacity)` slots are never overwritten. An item whose "
                "ticket names one of them is dropped.",
                {
                    "        slots.append(ticket ": "        if ticket < int($share * capacity):\n"
                    "            slots.append(-1)\n"
                    "            continue\n"
                    "        slots.append(ticket "
                },
                {"share": (0.15, 0.9)},
            ),
        ),
        mistakes={
            "always_kept": {"ticket if ticket < capacity else -1": "ticket % capacity"},
            "ticket_off_by_one": {"before + 1": "before"},
            "ticket_rounded": {"int(luck": "round(luck"},
            "full_one_item_late": {"before < capacity": "before <= capacity"},
            "slot_past_the_end": {"ticket < capacity": "ticket <= capacity"},
        },
    ),
)

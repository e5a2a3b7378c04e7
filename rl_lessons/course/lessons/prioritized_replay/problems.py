"""Graded problems on prioritized replay."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Case, Mistake, floats
from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist


def sum_tree_draws(weights: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
    size = len(weights)
    nodes = [0.0] * (2 * size)

    def put(row: int, weight: float) -> None:
        node = size + row
        nodes[node] = weight
        while node > 1:
            node //= 2
            nodes[node] = nodes[2 * node] + nodes[2 * node + 1]

    for row, weight in enumerate(weights.tolist()):
        put(row, weight)
    rows, chances = [], []
    for luck in u.tolist():
        total = nodes[1]
        node, mass = 1, luck * total
        while node < size:
            node = 2 * node
            if mass >= nodes[node]:
                mass -= nodes[node]
                node += 1
        row, weight = node - size, nodes[node]
        rows.append(row)
        chances.append(weight / total)
    return torch.tensor(rows), torch.tensor(chances, dtype=weights.dtype)


def _weight_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _WEIGHTS.cases(rng)
    for alpha, beta in ((1.0, 1.0), (0.7, 0.5)):
        priorities = floats([*rng.uniform(0.1, 5, 5).round(1), 0, 9])
        index = torch.tensor([6, 0, 6, 3, 6, 3, 6, 1])
        yield Case({"priorities": priorities, "index": index, "alpha": alpha, "beta": beta})


def _draw_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Only a first draw, or a `u` of 0, is on a border: there the arithmetic is exact."""
    for weights, draws in (([3], 2), ([1, 4], 4), ([1, 0, 8, 3], 6), ([0, 1, 0, 9], 12)):
        yield Case({"weights": floats(weights), "u": floats(rng.random(draws))})
    for size in (8, 8, 16):
        drawn = rng.choice([0, 0.5, 1, 2, 9], size)
        drawn[rng.integers(1, size)] = 20
        yield Case({"weights": floats(drawn), "u": floats(rng.random(20))})
    for weights, first in (([0, 1, 0, 1], 0.0), ([0, 1, 0, 1], 0.5), ([1, 1, 4, 2], 0.75)):
        inputs = {"weights": floats(weights), "u": floats([first])}
        yield Case(inputs, edge="a mass that is exactly on a border")


_WEIGHTS, _TREE = find("priority_weights"), find("SumTree")
_CHANCES = "    chances = masses / masses.sum()\n"
_NOTED = "        chances.append(weight / total)\n"
_TREE_MISTAKES = (
    Mistake(
        "wrong_child_subtracted",
        "Going right subtracts the right child's weight. It is the left child that was passed.",
        "rows in the right half of any subtree are drawn at the wrong rates.",
        (),
        hint="Inside the right half, where does the running sum start?",
    ),
    Mistake(
        "total_read_once",
        "The total is read before the first draw, and the weights change after that.",
        "the last rows are drawn too often or never, and the chances do not add up to 1.",
        (),
        hint="Your first draw is right. What has changed by the second?",
    ),
    Mistake(
        "node_for_row",
        "It returns the leaf's place in the tree, which is `size` more than its row.",
        "an IndexError, or priorities that are given to the wrong rows.",
        (),
        hint="What is the largest row that you return, and the largest that exists?",
    ),
)

PROBLEMS = (
    Problem(
        replace(_WEIGHTS, cases=_weight_cases),
        twists=(
            Twist(
                "With the chance $share, a draw ignores the priorities' sizes and picks evenly "
                "among the rows whose priority is above 0. Return each row's overall chance, and "
                "make the weights from those.",
                {
                    _CHANCES: _CHANCES + "    even = (masses > 0).to(masses.dtype)\n"
                    "    chances = (1 - $share) * chances + $share * even / even.sum()\n"
                },
                {"share": (0.1, 0.9)},
            ),
            Twist(
                "No row may stand out too far. After the priorities are raised to the power "
                "`alpha`, each is capped at $share times the largest of those powers. The chances "
                "are in proportion to the capped numbers, and the weights come from those chances.",
                {_CHANCES: "    masses = masses.clamp(max=$share * masses.max())\n" + _CHANCES},
                {"share": (0.1, 0.8)},
            ),
            Twist(
                "Repeats count for less. If a row is in `index` `k` times, each of its weights is "
                "divided by `k ** $power`. Do that first, and then divide all the weights by the "
                "largest that results.",
                {
                    "    return ": "    copies = index.bincount()[index].to(weights.dtype)\n"
                    "    weights = weights / copies**$power\n"
                    "    return "
                },
                {"power": (0.2, 1.0)},
            ),
        ),
        mistakes={
            "alpha_ignored": {"priorities**alpha": "priorities"},
            "weights_favour_the_frequent": {"** -beta": "** beta"},
            "weights_from_priorities": {"chances[index]": "priorities[index]"},
            "zero_priority_drawn": {"priorities > 0": "priorities >= 0"},
            "weights_not_normalized": {"weights / weights.max()": "weights"},
        },
    ),
    Problem(
        replace(
            _TREE,
            name="sum_tree_draws",
            solution=sum_tree_draws,
            cases=_draw_cases,
            outputs=("rows", "chances"),
            mistakes=(*_TREE.mistakes, *_TREE_MISTAKES),
            prompt="`weights`, `[size]`, are the leaves of a sum tree, and `size` is a power of 2. "
            "Draw one row for each entry of `u`, `[N]`, in turn: the first row at which the "
            "running sum of the weights is above `u` times their total. Return `(rows, chances)`, "
            "both `[N]`, where a chance is the drawn row's weight over the total. Each draw, and "
            "its chance, uses the weights as they stand at that moment. Leave the inputs "
            "unchanged.",
        ),
        repair=True,
        twists=(
            Twist(
                "A row that has been learned from is less surprising. After each draw, the drawn "
                "row's weight is multiplied by $decay.",
                {_NOTED: _NOTED + "        put(row, $decay * weight)\n"},
                {"decay": (0.1, 0.9)},
            ),
            Twist(
                "Surprise flows back in time. After each draw, the row just before the drawn one "
                "has its weight raised, even from 0, to at least $decay times the drawn row's. "
                "Row 0 has no row before it.",
                {
                    _NOTED: _NOTED + "        if row > 0:\n"
                    "            put(row - 1, max(nodes[node - 1], $decay * weight))\n"
                },
                {"decay": (0.2, 0.9)},
            ),
            Twist(
                "Rows grow stale as they wait. After each draw, $bonus is added to the weight of "
                "every row but the drawn one, except that a weight of 0 stays 0.",
                {
                    _NOTED: _NOTED + "        for other, own in enumerate(nodes[size:]):\n"
                    "            if other != row and own > 0:\n"
                    "                put(other, own + $bonus)\n"
                },
                {"bonus": (0.1, 0.8)},
            ),
        ),
        mistakes={
            "border_goes_left": {"mass >= nodes": "mass > nodes"},
            "mass_not_reduced": {"                mass -= nodes[node]\n": ""},
            "wrong_child_subtracted": {
                "mass -= nodes[node]\n                node += 1": "node += 1\n"
                "                mass -= nodes[node]"
            },
            "total_read_once": {
                "    for luck in u.tolist():\n        total = nodes[1]\n": "    total = nodes[1]\n"
                "    for luck in u.tolist():\n"
            },
            "node_for_row": {"rows.append(row)": "rows.append(node)"},
        },
    ),
)

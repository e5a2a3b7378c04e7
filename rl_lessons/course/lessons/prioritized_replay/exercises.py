"""Exercises on prioritized replay."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, floats, script


def priority_weights(
    priorities: Tensor, index: Tensor, alpha: float, beta: float
) -> tuple[Tensor, Tensor]:
    masses = torch.where(priorities > 0, priorities**alpha, 0.0)
    chances = masses / masses.sum()
    weights = chances[index] ** -beta
    return chances, weights / weights.max()


class SumTree:
    def __init__(self, size: int) -> None:
        self.size, self.nodes = size, [0.0] * (2 * size)  # node i sums nodes 2i and 2i + 1

    def total(self) -> float:
        return self.nodes[1]

    def set(self, index: int, weight: float) -> None:
        node = self.size + index
        self.nodes[node] = weight
        while node := node // 2:
            self.nodes[node] = self.nodes[2 * node] + self.nodes[2 * node + 1]

    def find(self, mass: float) -> int:
        node = 1
        while node < self.size:
            node = 2 * node
            if mass >= self.nodes[node]:
                mass, node = mass - self.nodes[node], node + 1
        return node - self.size


def _weight_cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(priorities: Any, index: list[int], alpha: float, beta: float, edge: str = "") -> Case:
        return Case(
            {
                "priorities": floats(priorities),
                "index": torch.tensor(index),
                "alpha": alpha,
                "beta": beta,
            },
            edge=edge,
        )

    yield case([1, 9], [0, 1], 0.5, 0.5)
    for alpha, beta in ((0.5, 0.4), (1.0, 1.0), (0.0, 1.0), (0.6, 0.0)):
        yield case([0.25, 4, 9, 1], [2, 1, 1], alpha, beta)
        yield case([0, 4, 9], [2, 1], alpha, beta, edge="a priority of 0")
    yield case([1e-12, 4e-12], [0, 1], 1.0, 0.5, edge="tiny priorities")


def _weighted_by(weigh: Callable[[Tensor, Tensor, float], Tensor]) -> Answer:
    def wrong(
        priorities: Tensor, index: Tensor, alpha: float, beta: float
    ) -> tuple[Tensor, Tensor]:
        chances, _ = priority_weights(priorities, index, alpha, beta)
        return chances, weigh(chances, chances[index], beta)

    return wrong


def _zero_priority_drawn(
    priorities: Tensor, index: Tensor, alpha: float, beta: float
) -> tuple[Tensor, Tensor]:
    return priority_weights(priorities**alpha, index, 1, beta)


def _weights_from_priorities(
    priorities: Tensor, index: Tensor, alpha: float, beta: float
) -> tuple[Tensor, Tensor]:
    chances, _ = priority_weights(priorities, index, alpha, beta)
    return chances, priority_weights(priorities, index, 1, beta)[1]


def _tree_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield script(
        "tree = SumTree(1)",
        "? tree.total()",
        "tree.set(0, 3.0)",
        "? tree.total()",
        "? tree.find(2.0)",
    )
    pair = ("tree = SumTree(2)", "tree.set(0, 1.0)", "tree.set(1, 2.0)")
    yield script(
        *pair,
        "? tree.total()",
        "? tree.find(0.5)",
        "? tree.find(1.5)",
        "tree.set(0, 4.0)",
        "? tree.total()",
        "? tree.find(1.5)",
    )
    weights = "for i, weight in enumerate([1.0, 2.0, 0.0, 4.0, 3.0, 0.0, 1.0]): tree.set(i, weight)"
    yield script(
        "tree = SumTree(8)", weights, "? tree.total()", "? [tree.find(k + 0.5) for k in range(11)]"
    )
    yield script(
        "tree = SumTree(4)",
        "tree.set(1, 1.0)",
        "tree.set(3, 1.0)",
        "? tree.find(0.0)",
        "? tree.find(1.0)",
        edge="a mass that is exactly on a border",
    )
    yield script(
        *pair,
        "tree.set(1, 2.0**60)",
        "tree.set(1, 0.0)",
        "? tree.total()",
        edge="a huge weight that is then removed",
        strains=True,
    )


class _AddsDifferences(SumTree):
    def set(self, index: int, weight: float) -> None:
        node = self.size + index
        change = weight - self.nodes[node]
        while node:
            self.nodes[node] += change
            node //= 2


class _BorderGoesLeft(SumTree):
    def find(self, mass: float) -> int:
        return super().find(math.nextafter(mass, -math.inf))


class _MassNotReduced(SumTree):
    def find(self, mass: float) -> int:
        node = 1
        while node < self.size:
            node = 2 * node + (mass >= self.nodes[2 * node])
        return node - self.size


EXERCISES = (
    Exercise(
        name="priority_weights",
        prompt="Return `(chances, weights)`. Every row's chance is in proportion to its priority "
        "to the power `alpha`, and is 0 for a priority of 0. The tensor `index` lists the rows "
        "that were drawn. Give one weight for each: its chance to the power `-beta`, divided by "
        "the largest of these weights.",
        solution=priority_weights,
        cases=_weight_cases,
        outputs=("chances", "weights"),
        hints=("The chances must sum to 1.", "What is `0 ** 0`?"),
        mistakes=(
            Mistake(
                "alpha_ignored",
                "Rows are drawn in proportion to the priorities themselves.",
                "a few surprising rows fill every batch, and tuning alpha changes nothing.",
                (
                    lambda priorities, index, alpha, beta: priority_weights(
                        priorities, index, 1, beta
                    ),
                ),
                hint="Which `alpha` should give uniform replay? Try it.",
            ),
            Mistake(
                "weights_favour_the_frequent",
                "The exponent is beta, where it should be minus beta.",
                "the bias of prioritizing is doubled, where it should be removed.",
                (
                    lambda priorities, index, alpha, beta: priority_weights(
                        priorities, index, alpha, -beta
                    ),
                ),
                hint="Should a row that is drawn often count for more each time, or less?",
            ),
            Mistake(
                "weights_from_priorities",
                "The weights are made from the priorities, and not from the chances, so they leave "
                "out alpha.",
                "the weights correct too much, and rare outcomes count for too little.",
                (_weights_from_priorities,),
                hint="At `alpha = 0` the draws are uniform. What should the weights be?",
            ),
            Mistake(
                "zero_priority_drawn",
                "`0 ** 0` is 1, so at alpha = 0 a row of priority 0 gets a chance like any other.",
                "at alpha = 0, slots that were never filled are drawn.",
                (_zero_priority_drawn,),
                hint="What is `0 ** 0`?",
            ),
            Mistake(
                "weights_not_normalized",
                "The weights are not divided by their largest.",
                "one rare row makes a huge step.",
                (
                    _weighted_by(lambda chances, drawn, beta: drawn**-beta),
                    _weighted_by(lambda chances, drawn, beta: (len(chances) * drawn) ** -beta),
                ),
                hint="What is the largest weight that you return?",
            ),
            Mistake(
                "largest_of_the_buffer",
                "The weights are divided by the largest in the whole buffer, and not in the batch.",
                "one row of tiny priority shrinks every step, as a lower learning rate would.",
                (
                    _weighted_by(
                        lambda chances, drawn, beta: (drawn / chances[chances > 0].min()) ** -beta
                    ),
                ),
                hint="Does a row that was not drawn affect your weights?",
                kind="convention",
            ),
        ),
    ),
    Exercise(
        name="SumTree",
        prompt="Write a class `SumTree(size)` of weights that start at 0, where `size` is a power "
        "of 2. It has `set(index, weight)` and `total()`. `find(mass)`, for a mass of at least "
        "0 and below the total, gives the first index at which the running sum of weights is "
        "above that mass.",
        solution=SumTree,
        cases=_tree_cases,
        hints=(
            "Keep the root in node 1, and the leaves from node `size` on.",
            "On the way down, going right uses up the left child's weight.",
        ),
        mistakes=(
            Mistake(
                "adds_differences",
                "Each parent is adjusted by the change. A huge weight rounds the small ones away, "
                "and they do not come back when it goes.",
                "the total drifts from the sum of the leaves, until rows that are empty are drawn.",
                (_AddsDifferences,),
                hint="In floats, what is 1 + 2 ** 60 - 2 ** 60?",
                kind="precision",
            ),
            Mistake(
                "border_goes_left",
                "A mass that is exactly on a border goes left, where the weight may be 0.",
                "now and then a row of priority 0 is drawn, and its weight is infinite.",
                (_BorderGoesLeft,),
                hint="Follow a mass of exactly 0 down a tree whose first leaf is empty.",
            ),
            Mistake(
                "mass_not_reduced",
                "Going right does not subtract the left child's weight.",
                "rows in the last slots are drawn far too often.",
                (_MassNotReduced,),
                hint="Inside the right half, where does the running sum start?",
            ),
        ),
    ),
)

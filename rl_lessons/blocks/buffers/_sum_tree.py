"""Drawing in proportion to weights that change, in logarithmic time."""

from typing import Any

import numpy as np

from .._fast import sum_tree as _fast
from .._fast.shortcuts import shortcut
from .._fast.sum_tree import GROUP


class SumTree:
    """Node i holds the sum of nodes 2i and 2i + 1, and the root is node 1.

    Each node of the lowest level sums a group of 8 leaves. They lie side by side in memory, so
    reading all 8 is quick, and the nodes take a quarter of the memory that the leaves do.
    """

    def __init__(self) -> None:
        self.leaves, self._nodes = np.zeros(GROUP), np.zeros(2)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "leaves" in state:
            vars(self).update(state)
            return
        # A pickle with no groups has its leaves in the second half of the nodes.
        SumTree.__init__(self)
        leaves = state["_nodes"][len(state["_nodes"]) // 2 :]
        self.set(np.arange(len(leaves)), leaves)

    @property
    def total(self) -> float:
        return float(self._nodes[1])

    def reserve(self, leaves: int) -> None:
        if leaves > len(old := self.leaves):
            size = 1 << (leaves - 1).bit_length()
            self.leaves, self._nodes = np.zeros(size), np.zeros(2 * size // GROUP)
            self.set(np.arange(len(old)), old)

    @shortcut(_fast.set_leaves)  # the same walk, as a compiled loop
    def set(self, index: np.ndarray, weights: np.ndarray) -> None:
        """Set distinct leaves, growing the tree if need be."""
        self.reserve(int(index.max(initial=0)) + 1)
        self.leaves[index] = weights
        groups = self.leaves.reshape(-1, GROUP)
        node = len(groups) + index // GROUP
        self._nodes[node] = groups[index // GROUP].sum(-1)
        for _ in range(len(groups).bit_length() - 1):
            # Sum afresh. Adding differences would let a huge weight swallow a small one for good.
            node = node // 2
            self._nodes[node] = self._nodes[2 * node] + self._nodes[2 * node + 1]

    @shortcut(_fast.find)  # the same walk, as a compiled loop
    def find(
        self, fractions: np.ndarray, *, first: np.ndarray | int = 0, span: int | None = None
    ) -> np.ndarray:
        """The leaves at these fractions of the total. A leaf of weight 0 is never returned.

        With `span`, a power of 2 and at least a group, the total is that of the branch whose
        leaves begin at `first`.
        """
        span = span or len(self.leaves)
        node = np.broadcast_to((len(self.leaves) + first) // span, fractions.shape)
        mass = fractions * self._nodes[node]
        for _ in range((span // GROUP).bit_length() - 1):
            left = self._nodes[2 * node]
            right = (mass >= left) & (self._nodes[2 * node + 1] > 0)
            mass, node = mass - left * right, 2 * node + right
        found = start = GROUP * node - len(self.leaves)
        for offset in range(GROUP):
            weight = self.leaves[start + offset]
            found = np.where((mass >= 0) & (weight > 0), start + offset, found)
            mass = mass - weight
        return found

"""Drawing in proportion to weights that change, in logarithmic time."""

import numpy as np

from .._fast import sum_tree as _fast_tree
from .._fast.shortcuts import shortcut


class SumTree:
    """Node i holds the sum of nodes 2i and 2i + 1; the root is node 1; the leaves come last."""

    def __init__(self) -> None:
        self._nodes = np.zeros(2)

    @property
    def total(self) -> float:
        return float(self._nodes[1])

    @property
    def leaves(self) -> np.ndarray:
        return self._nodes[len(self._nodes) // 2 :]

    def reserve(self, leaves: int) -> None:
        if leaves > len(old := self.leaves):
            self._nodes = np.zeros(2 << (leaves - 1).bit_length())
            self.set(np.arange(len(old)), old)

    @shortcut(_fast_tree.set_leaves)
    def set(self, index: np.ndarray, weights: np.ndarray) -> None:
        """Set distinct leaves, growing the tree if need be."""
        self.reserve(int(index.max(initial=0)) + 1)
        node = index + len(self.leaves)
        self._nodes[node] = weights
        for _ in range(len(self.leaves).bit_length() - 1):
            # Sum afresh. Adding differences would let a huge weight swallow a small one for good.
            node = node // 2
            self._nodes[node] = self._nodes[2 * node] + self._nodes[2 * node + 1]

    @shortcut(_fast_tree.find)
    def find(
        self, fractions: np.ndarray, *, first: np.ndarray | int = 0, span: int | None = None
    ) -> np.ndarray:
        """The leaves at these fractions of the total. A leaf of weight 0 is never returned.

        With `span`, a power of 2, the total is that of the branch whose leaves begin at `first`.
        """
        span = span or len(self.leaves)
        node = np.broadcast_to((len(self.leaves) + first) // span, fractions.shape)
        mass = fractions * self._nodes[node]
        for _ in range(span.bit_length() - 1):
            left = self._nodes[2 * node]
            right = (mass >= left) & (self._nodes[2 * node + 1] > 0)
            mass, node = mass - left * right, 2 * node + right
        return node - len(self.leaves)

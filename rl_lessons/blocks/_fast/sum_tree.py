"""The sum tree's two walks, and the checks on new priorities, as compiled loops."""

from typing import Any

import numpy as np

from .kernels import kernel, on_host, usable

LARGEST_WEIGHT = 1e250  # so that no sum over a buffer overflows float64
GROUP = 8  # leaves under each of the lowest nodes

# Both go a level at a time, so that the processor fetches many nodes from memory at once.


@kernel("(f8[::1], f8[::1], i8[::1], f8[::1])")
def _set_leaves(nodes: Any, leaves: Any, index: Any, weights: Any) -> bool:
    """Of an index given twice, the last counts. False, with nothing set, if one is no leaf."""
    for i in index:
        if not 0 <= i < len(leaves):
            return False
    for i in range(len(index)):
        leaves[index[i]] = weights[i]
    groups = len(leaves) // GROUP
    for i in index:
        total = 0.0
        for offset in range(GROUP):
            total += leaves[i - i % GROUP + offset]
        nodes[groups + i // GROUP] = total
    level = 1
    while groups >> level:
        for i in index:
            node = (groups + i // GROUP) >> level
            nodes[node] = nodes[2 * node] + nodes[2 * node + 1]
        level += 1
    return True


@kernel("(f8[::1], f8[::1], i8[::1], f8[::1], i8)")
def _find_leaves(nodes: Any, leaves: Any, node: Any, mass: Any, levels: int) -> None:
    """Turns each node into the leaf below it at which the weights pass `mass`."""
    for _ in range(levels):
        for i in range(len(node)):
            left = nodes[2 * node[i]]
            right = (mass[i] >= left) & (nodes[2 * node[i] + 1] > 0)
            mass[i], node[i] = mass[i] - left * right, 2 * node[i] + right
    start = GROUP * node - len(leaves)
    node[:] = start
    for offset in range(GROUP):
        for i in range(len(node)):
            weight = leaves[start[i] + offset]
            node[i] += ((mass[i] >= 0) & (weight > 0)) * (start[i] + offset - node[i])
            mass[i] -= weight


def set_leaves(self: Any, index: np.ndarray, weights: np.ndarray) -> Any:
    if not usable() or index.ndim != 1 or index.shape != weights.shape:
        return NotImplemented
    index, weights = index.astype(np.int64), weights.astype(np.float64)
    return None if _set_leaves.run(self._nodes, self.leaves, index, weights) else NotImplemented


def find(self: Any, fractions: np.ndarray, *, first: Any = 0, span: int | None = None) -> Any:
    if not usable():
        return NotImplemented
    node, span = np.empty(fractions.shape, np.int64), span or len(self.leaves)
    node[...] = (len(self.leaves) + first) // span
    mass, levels = fractions * self._nodes[node], (span // GROUP).bit_length() - 1
    _find_leaves.run(self._nodes, self.leaves, node.ravel(), mass.ravel(), levels)
    return node


@kernel("(i8[::1], f8[::1], i8, f8)")
def _to_weights(slots: Any, priorities: Any, size: int, alpha: float) -> float:
    """Turns priorities into weights, and gives the largest, or -1 if anything is out of range."""
    largest = 0.0
    for i in range(len(slots)):
        weight = priorities[i] ** alpha if priorities[i] > 0 else 0.0
        if not (0 <= slots[i] < size and 0 <= priorities[i] < np.inf and weight <= LARGEST_WEIGHT):
            return -1.0
        priorities[i], largest = weight, max(largest, weight)
    return largest


def update_priorities(self: Any, index: Any, priorities: Any) -> Any:
    if not usable():
        return NotImplemented
    slots, given = on_host(index), on_host(priorities)
    if slots is None or given is None or slots.shape != given.shape:
        return NotImplemented
    if slots.dtype != np.int64 or given.dtype.kind != "f":
        return NotImplemented
    slots, weights = slots.ravel(), given.astype(np.float64).ravel()
    if (largest := _to_weights.run(slots, weights, len(self), self.alpha)) < 0:
        return NotImplemented
    _set_leaves.run(self._tree._nodes, self._tree.leaves, slots, weights)
    self._highest = max(self._highest, largest)
    return None

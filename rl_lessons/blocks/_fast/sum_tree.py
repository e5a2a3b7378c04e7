"""The sum tree's two walks, and the checks on new priorities, as compiled loops."""

from typing import Any

import numpy as np

from .kernels import kernel, on_host

LARGEST_WEIGHT = 1e250  # so that no sum over a buffer overflows float64

# Both go a level at a time, so that the processor fetches many nodes from memory at once.


@kernel("(f8[::1], i8[::1], f8[::1])")
def _climb(nodes: Any, index: Any, weights: Any) -> bool:
    """Of an index given twice, the last counts. False, with nothing set, if one is no leaf."""
    leaves = len(nodes) // 2
    for i in index:
        if not 0 <= i < leaves:
            return False
    for i in range(len(index)):
        nodes[leaves + index[i]] = weights[i]
    level = 1
    while leaves >> level:
        for i in index:
            node = (leaves + i) >> level
            nodes[node] = nodes[2 * node] + nodes[2 * node + 1]
        level += 1
    return True


@kernel("(f8[::1], i8[::1], f8[::1], i8)")
def _descend(nodes: Any, node: Any, mass: Any, levels: int) -> None:
    for _ in range(levels):
        for i in range(len(node)):
            left = nodes[2 * node[i]]
            right = (mass[i] >= left) & (nodes[2 * node[i] + 1] > 0)
            mass[i], node[i] = mass[i] - left * right, 2 * node[i] + right


def set_leaves(self: Any, index: np.ndarray, weights: np.ndarray) -> Any:
    if index.ndim != 1 or index.shape != weights.shape:
        return NotImplemented
    fitted = _climb.run(self._nodes, index.astype(np.int64), weights.astype(np.float64))
    return None if fitted else NotImplemented


def find(self: Any, fractions: np.ndarray, *, first: Any = 0, span: int | None = None) -> Any:
    leaves = len(self._nodes) // 2
    node, span = np.empty(fractions.shape, np.int64), span or leaves
    node[...] = (leaves + first) // span
    mass = fractions * self._nodes[node]
    _descend.run(self._nodes, node.ravel(), mass.ravel(), span.bit_length() - 1)
    return node - leaves


@kernel("(i8[::1], f8[::1], i8, f8)")
def _raise(slots: Any, priorities: Any, held: int, alpha: float) -> float:
    """Turns priorities into weights, and gives the largest, or -1 if anything is out of range."""
    largest = 0.0
    for i in range(len(slots)):
        weight = priorities[i] ** alpha if priorities[i] > 0 else 0.0
        if not (0 <= slots[i] < held and 0 <= priorities[i] < np.inf and weight <= LARGEST_WEIGHT):
            return -1.0
        priorities[i], largest = weight, max(largest, weight)
    return largest


def update_priorities(self: Any, index: Any, priorities: Any) -> Any:
    slots, given = on_host(index), on_host(priorities)
    if slots is None or given is None or slots.shape != given.shape:
        return NotImplemented
    if slots.dtype != np.int64 or given.dtype.kind != "f":
        return NotImplemented
    slots, weights = slots.ravel(), given.astype(np.float64).ravel()
    if (largest := _raise.run(slots, weights, len(self), self.alpha)) < 0:
        return NotImplemented
    _climb.run(self._tree._nodes, slots, weights)
    self._highest = max(self._highest, largest)
    return None

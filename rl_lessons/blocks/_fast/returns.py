"""The returns' recursions with no Python loop over time.

CPU data with boolean flags and no gradient takes one pass over the memory. Any other takes a
scan, unless it is short and on the CPU.
"""

from typing import Any

import numpy as np
import torch

from .._rollout import Rollout
from .kernels import kernel, on_host, usable
from .scan import scan

_DISCOUNTED, _LAMBDA, _GAE = range(3)
_SHORT = 32  # steps, over which the Python loop is quick enough
_FLOATS, _FLAG = (np.dtype(np.float32), np.dtype(np.float64)), np.dtype(bool)


@kernel("(i8, i8, real[::1], real[::1], real[::1], b1[::1], b1[::1], f8, f8, real[::1])")
def _backward_pass(
    kind: int, steps: int, rewards: Any, values: Any, next_values: Any, terminated: Any,
    truncated: Any, given_gamma: float, given_lam: float, out: Any,
) -> None:  # fmt: skip
    """Selections and unsigned indices let the CPU work on many columns at once."""
    real = rewards.dtype.type
    zero, gamma, lam = real(0), real(given_gamma), real(given_lam)
    within = gamma * (real(1) - lam) if kind == _LAMBDA else gamma

    def total(i: Any, last: bool, later: Any) -> Any:
        stop, value, baseline = terminated[i] | truncated[i] | last, next_values[i], values[i]
        value = zero if terminated[i] | ((kind == _DISCOUNTED) & ~stop) else value
        term = rewards[i] + (gamma if stop else within) * value
        return term - (baseline if kind == _GAE else zero) + gamma * lam * (zero if stop else later)

    columns = len(rewards) // steps
    if columns == 1:
        later = zero
        for t in range(steps - 1, -1, -1):
            out[t] = later = total(np.uint64(t), t == steps - 1, later)
        return
    row = np.zeros(columns, rewards.dtype)
    firsts = (np.arange(steps) * columns).astype(np.uint64)
    for t in range(steps - 1, -1, -1):
        first = firsts[t]  # looked up: LLVM gives up its vectors if it sees the index run backward
        for b in range(np.uint64(columns)):
            out[first + b] = row[b] = total(first + b, t == steps - 1, row[b])


def _fused(kind: int, given: tuple[Any, ...], gamma: Any, lam: Any) -> Any:
    """`given` is rewards, values, next values and the two flags."""
    for rate in (gamma, lam):
        if not (isinstance(rate, (float, int)) and 0 <= rate <= 1):
            return None
    first = on_host(given[0])
    if first is None or first.dtype not in _FLOATS or not first.ndim or not first.size:
        return None
    shape, dtype, flat = first.shape, first.dtype, [first.ravel()]
    for x in given[1:]:
        array, wanted = on_host(x), dtype if len(flat) < 3 else _FLAG
        if array is None or array.shape != shape or array.dtype is not wanted:
            return None
        flat.append(array.ravel())
    out = np.empty(shape, dtype)
    _backward_pass.run(kind, shape[0], *flat, float(gamma), float(lam), out.ravel())
    return torch.from_numpy(out)


def _scanned(kind: int, given: tuple[Any, ...], gamma: Any, lam: Any) -> Any:
    rewards, values, next_values, terminated, truncated = given
    series = {"rewards": rewards, "values": values, "next_values": next_values}
    if kind != _GAE:
        del series["values"]
    if kind == _DISCOUNTED and next_values is None:
        del series["next_values"]
    r = Rollout(terminated, truncated, gamma, lam, **series)
    if len(r.rewards) <= _SHORT and r.rewards.device.type == "cpu":
        return NotImplemented
    weight = 1 if kind == _GAE else torch.where(r.stop, 1, 1 - r.lam)
    if kind == _DISCOUNTED:  # selected, since a value that is not used may be NaN
        r.next_values = torch.where(r.stop, r.next_values, 0)
    terms = r.rewards + r.discount * weight * r.next_values - r.values
    return scan(terms, r.discount * r.lam, r.stop).to(r.dtype)


def _returns(kind: int, given: tuple[Any, ...], gamma: Any, lam: Any) -> Any:
    out = _fused(kind, given, gamma, lam) if usable() else None
    return _scanned(kind, given, gamma, lam) if out is None else out


def discounted_returns(
    rewards: Any, next_values: Any = None, *, terminated: Any, truncated: Any, gamma: Any
) -> Any:
    if next_values is None and usable() and (array := on_host(rewards)) is not None:
        next_values = np.zeros_like(array)
    return _returns(_DISCOUNTED, (rewards, rewards, next_values, terminated, truncated), gamma, 1.0)


def lambda_returns(
    rewards: Any, next_values: Any, *, terminated: Any, truncated: Any, gamma: Any, lam: Any
) -> Any:
    return _returns(_LAMBDA, (rewards, rewards, next_values, terminated, truncated), gamma, lam)


def gae(
    rewards: Any, values: Any, next_values: Any, *, terminated: Any, truncated: Any,
    gamma: Any, lam: Any,
) -> Any:  # fmt: skip
    return _returns(_GAE, (rewards, values, next_values, terminated, truncated), gamma, lam)

"""Counting and timing work, and the numbers behind lesson 23's pictures."""

import functools
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from rl_lessons.blocks._fast.kernels import switched_off
from rl_lessons.envs.control import CartPole
from rl_lessons.experiments.timing import gpu, seconds_per_call

CPU = torch.device("cpu")
STEPS = 64


class Work(NamedTuple):
    calls: int
    numbers: int


class Cost(NamedTuple):
    """Seconds for a call on n items, as `fixed + n * each`."""

    fixed: float
    each: float


class _Counter(TorchDispatchMode):
    calls = numbers = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not func.is_view:
            parts = result if isinstance(result, tuple | list) else [result]
            self.calls += 1
            self.numbers += sum(x.numel() for x in parts if isinstance(x, Tensor))
        return result


def operations(function: Callable[..., object], *args: Any, **kwargs: Any) -> Work:
    """The tensor operations that one call makes, and the numbers that they write.

    Views, such as slices, compute nothing and are not counted. The library's compiled loops are
    switched off meanwhile, since their work would go uncounted.
    """
    with switched_off(), (counter := _Counter()):
        function(*args, **kwargs)
    return Work(counter.calls, counter.numbers)


def costs(prepare: Callable[[int, torch.device], Callable[[], object]]) -> dict[str, Cost]:
    """For "cpu", and for "gpu" if there is one: the line through a small and a large timing.

    `prepare` is as for `course.throughput`. A GPU needs the larger batch to be kept busy.
    """
    found = {}
    for name, device, many in (("cpu", CPU, 2**15), ("gpu", gpu(), 2**22)):
        if device is not None:
            one, all_ = (seconds_per_call(prepare(n, device), device) for n in (1, many))
            found[name] = Cost(one, max(all_ - one, one / 100) / many)  # noise must not make it 0
    return found


def break_even(cpu: Cost, other: Cost) -> float:
    """The batch above which `other` is faster, if its fixed cost is the larger."""
    saved = cpu.each - other.each
    return (other.fixed - cpu.fixed) / saved if saved > 0 else math.inf


class PretendGpu:
    """Keeps a GPU's queue, and does no work. It is for finding mistakes in timing code."""

    def __init__(self) -> None:
        self._free_at = 0.0

    def run(self, seconds: float) -> None:
        """Stands for tensor operations that keep the device busy for this long."""
        self._free_at = max(self._free_at, time.perf_counter()) + seconds

    def synchronize(self) -> None:
        """Wait until the queue is empty, as `torch.cuda.synchronize()` does."""
        while (left := self._free_at - time.perf_counter()) > 0:
            time.sleep(left)

    def item(self) -> float:
        """Stands for `loss.item()`."""
        self.synchronize()
        return 0.0


def seconds_in_a_batch(carts: int) -> float:
    state, action = torch.zeros(carts, 4), torch.ones(carts, dtype=torch.int64)
    step = functools.partial(CartPole().step, state, action, torch.zeros(carts, 0))
    return seconds_per_call(step, CPU, budget=0.03)


def seconds_in_a_loop(carts: int) -> float:
    import gymnasium

    env: Any = gymnasium.make("CartPole-v1").unwrapped

    def step_all() -> None:
        for _ in range(carts):
            env.state = (0.0, 0.0, 0.0, 0.0)  # so that the pole never falls
            env.step(1)

    return seconds_per_call(step_all, CPU, budget=0.03)


def rollout(gamma: float, two_episodes: bool) -> tuple[np.ndarray, np.ndarray]:
    """Rewards, and each step's discount, which is 0 where an episode ends."""
    rewards, discounts = np.zeros(STEPS), np.full(STEPS, gamma)
    rewards[[39, -1]] = 1
    discounts[[39, -1] if two_episodes else -1] = 0
    return rewards, discounts


def after_passes(rewards: np.ndarray, discounts: np.ndarray, passes: int) -> np.ndarray:
    """Each step's sum over the next `2 ** passes` rewards, by doubling."""
    total, discounts = rewards.copy(), discounts.copy()
    for k in 2 ** np.arange(passes):
        total[:-k] += discounts[:-k] * total[k:]
        discounts[:-k] = discounts[:-k] * discounts[k:]
    return total


def after_turns(rewards: np.ndarray, discounts: np.ndarray, turns: int) -> np.ndarray:
    """What the backward loop has after this many of its `len(rewards) - 1` turns."""
    total = rewards.copy()
    for t in range(len(total) - 2, -1, -1)[:turns]:
        total[t] += discounts[t] * total[t + 1]
    return total

"""Which work is timed at which sizes, and the record that a run leaves."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from .. import __version__
from ..experiments.timing import device_name, seconds_per_call
from . import workloads
from .training import seconds_per_iteration

FORMAT = 1
STORED = Path(__file__).with_name("stored.json")
"""A record from a machine with a GPU, if one has been kept, for readers who have none."""


class Benchmark(NamedTuple):
    about: str
    unit: str
    sizes: Sequence[int]
    seconds: Callable[[int, torch.device], float]
    code: Any = None
    only_with_cuda: bool = False


def _timed(prepare: Any, about: str, unit: str, *sizes: int) -> Benchmark:
    def seconds(size: int, device: torch.device) -> float:
        return seconds_per_call(prepare(size, device), device)

    return Benchmark(about, unit, sizes, seconds, prepare)


def _trained(agent: str, about: str, *, graphs: bool) -> Benchmark:
    def seconds(seeds: int, device: torch.device) -> float:
        return seconds_per_iteration(agent, seeds, device, graphs=graphs)

    return Benchmark(about, "seeds", (1, 4, 16, 64), seconds, only_with_cuda=not graphs)


_w = workloads
BENCHMARKS = {
    "gae": _timed(_w.advantages, "GAE over 128 steps", "transitions", 128, 8192, 524_288),
    "replay": _timed(_w.replay, "A sample from 200,000 transitions", "rows", 1, 32, 256, 16_384),
    "prioritized": _timed(_w.prioritized, "A prioritized draw and update", "rows", 32, 256, 16_384),
    "windows": _timed(_w.windows, "Windows of 32 steps, within episodes", "windows", 1, 32, 1024),
    "crossing_windows": _timed(
        _w.crossing_windows, "Windows that may cross", "windows", 1, 32, 1024
    ),
    "moments": _timed(_w.moments, "Running statistics of 64 features", "rows", 1, 64, 16_384),
    "squashed": _timed(_w.squashed, "A squashed draw and its gradient", "states", 1, 256, 65_536),
    "contrastive": _timed(
        _w.contrastive, "The contrastive loss's gradient", "pairs", 8, 32, 256, 2048
    ),
    "meta_gradient": _timed(
        _w.meta_gradient, "A two-step meta-gradient", "tasks", 1, 16, 256, 1024
    ),
    "carts": _timed(_w.carts, "A step of CartPole", "carts", 1, 128, 16_384, 262_144),
    "ppo": _trained("ppo", "PPO on CartPole: 256 steps and 10 updates", graphs=True),
    "ppo_without_graphs": _trained("ppo", "The same PPO, kernel by kernel", graphs=False),
    "sac": _trained("sac", "SAC on Pendulum: a step and an update", graphs=True),
    "sac_without_graphs": _trained("sac", "The same SAC, kernel by kernel", graphs=False),
}


def measure(name: str, devices: Sequence[torch.device]) -> dict[str, Any]:
    """One benchmark's part of a record: for each kind of device, the seconds at each size."""
    benchmark = BENCHMARKS[name]
    with torch.random.fork_rng([]), torch.enable_grad():
        seconds = {d.type: [benchmark.seconds(n, d) for n in benchmark.sizes] for d in devices}
    sizes = list(benchmark.sizes)
    return {"about": benchmark.about, "unit": benchmark.unit, "sizes": sizes, "seconds": seconds}


def machine(devices: Sequence[torch.device]) -> dict[str, Any]:
    """A record's heading."""
    return {
        "format": FORMAT,
        "rl_lessons": __version__,
        "torch": str(torch.__version__),
        "threads": torch.get_num_threads(),
        "devices": {device.type: device_name(device) for device in devices},
    }


def stored() -> dict[str, Any] | None:
    return json.loads(STORED.read_text()) if STORED.exists() else None

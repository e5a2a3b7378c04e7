"""Timing several libraries on the same work, in turns, once their results agree."""

import ctypes
import gc
import importlib.util
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Call = Callable[[], Any]
PEERS = {"SB3": "stable_baselines3", "TorchRL": "torchrl", "Tianshou": "tianshou", "cpprb": "cpprb"}
OURS, LIMIT = "ours", "limit"


class Entry(NamedTuple):
    """`work` is timed. `verify` raises unless that same work gives the right answer."""

    work: Call
    verify: Call


@dataclass
class Race:
    name: str
    entrants: dict[str, Callable[[], Entry]]
    target: float | None = None
    against: str = "SB3"
    seconds: dict[str, np.ndarray] = field(default_factory=dict)
    megabytes: dict[str, float] = field(default_factory=dict)
    returns: dict[str, Any] = field(default_factory=dict)
    """What each side's agents earned, with its interval."""

    def run(self, rounds: int, turn: float) -> None:
        entries = {}
        for name, enter in self.entrants.items():
            if not installed(name):
                continue
            try:
                enter().verify()  # which also loads and compiles, so that neither is counted
            except (RuntimeError, ImportError) as error:  # such as a build for another torch
                if name not in PEERS:
                    raise
                print(f"{name} cannot run {self.name!r} here: {error}", file=sys.stderr)
                continue
            entries[name], self.megabytes[name] = _with_peak(enter)
        calls = {
            name: max(1, int(turn / seconds_per_call(entry.work, 3)))
            for name, entry in entries.items()
        }
        times: dict[str, list[float]] = {name: [] for name in entries}
        for _ in range(rounds):
            for name, entry in entries.items():
                entry.work()  # each finds the caches as its own last call left them
                times[name].append(seconds_per_call(entry.work, calls[name]))
        self.seconds = {name: np.array(own) for name, own in times.items()}

    def ratios(self, peer: str) -> np.ndarray:
        """One a round."""
        return self.seconds[peer] / self.seconds[OURS]


def installed(name: str) -> bool:
    return name not in PEERS or importlib.util.find_spec(PEERS[name]) is not None


def seconds_per_call(work: Call, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) / calls


def _with_peak(enter: Callable[[], Entry]) -> tuple[Entry, float]:
    def first_call() -> Entry:
        entry = enter()
        entry.work()
        return entry

    return peak_megabytes(first_call)


def peak_megabytes(work: Call) -> tuple[Any, float]:
    """Its result, and how far resident memory rose. Only Linux can tell: elsewhere it is NaN."""

    def kilobytes(name: str) -> int:
        return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    try:
        gc.collect()
        ctypes.CDLL("libc.so.6").malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return work(), float("nan")
    before = kilobytes("VmRSS")
    return work(), (kilobytes("VmHWM") - before) * 1024 / 1e6


def spread(ratios: np.ndarray) -> str:
    middle, low, high = (
        f"{float(f'{x:.{3 if 9 < x < 20 else 2}g}'):,g}"
        for x in np.percentile(ratios, [50, 10, 90])
    )
    return f"{middle} [{low}, {high}]"


def show(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)

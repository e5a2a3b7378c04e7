"""What ten times the size costs, a buffer's bytes, and the import: python -m benchmarks.scaling"""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

import rl_lessons as rl
from rl_lessons.experiments.timing import duration, processor

from .peers.race import Call, peak_megabytes, seconds_per_call

SIZES, CHUNK, ROUNDS = (100_000, 1_000_000, 10_000_000), 10_000, 21
ROWS = {name: torch.rand(CHUNK, n) for name, n in {"obs": 17, "action": 6, "next_obs": 17}.items()}
ROWS |= {"reward": torch.rand(CHUNK), "terminated": torch.rand(CHUNK) < 0.01}
ROWS["truncated"] = torch.zeros(CHUNK, dtype=torch.bool)


def full(kind: Any, size: int) -> Any:
    buffer = kind(size, seed=0)
    for _ in range(size // CHUNK):
        buffer.extend(**ROWS)
    return buffer


def prioritized(buffer: rl.PrioritizedBuffer) -> Call:
    return lambda: buffer.update_priorities(buffer.sample(256)["index"], ROWS["reward"][:256])


def gae(size: int) -> Call:
    x, ends = torch.rand(3, size // 1000, 1000), torch.rand(size // 1000, 1000) < 0.01
    return partial(rl.gae, *x, terminated=ends, truncated=ends, gamma=0.99, lam=0.95)


def in_turns(label: str, calls: list[Call], shares: Any = 1, repeats: int = 200) -> None:
    rounds = [[seconds_per_call(call, repeats) for call in calls] for _ in range(ROUNDS)]
    print(f"| {label} |", " | ".join(map(duration, np.median(rounds, 0) / shares)), "|", flush=True)


def buffers(kind: Any, works: dict[str, Callable[[Any], Call]]) -> None:
    full(kind, CHUNK)  # loading the kernels is not the buffer's memory
    made, megabytes = zip(*(peak_megabytes(partial(full, kind, n)) for n in SIZES), strict=True)
    for label, work in works.items():
        in_turns(label, list(map(work, made)))
    row = sum(x[0].nbytes for x in ROWS.values())
    ratios = (f"{peak * 1e6 / (n * row):.3f}" for peak, n in zip(megabytes, SIZES, strict=True))
    print(f"| a full {kind.__name__}'s peak memory over its data's |", " | ".join(ratios), "|")


def main() -> None:
    torch.set_num_threads(1)
    print(f"{processor()}, torch {torch.__version__}. Medians of {ROUNDS} rounds.\n")
    print("| transitions |", " | ".join(f"{n:,}" for n in SIZES), "|\n|:--|--:|--:|--:|")
    row = {name: x[0].numpy() for name, x in ROWS.items()}
    works = {
        "sample 256": lambda b: partial(b.sample, 256),
        "add one": lambda b: partial(b.add, **row),
    }
    buffers(rl.ReplayBuffer, works)
    buffers(rl.PrioritizedBuffer, {"prioritized sample and update": prioritized})
    buffers(rl.SequenceBuffer, {"32 windows of 32 steps": lambda b: partial(b.sample, 32, 32)})
    in_turns("GAE, for each 100,000 steps", list(map(gae, SIZES)), np.array(SIZES) / 1e5, 10)

    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # as installed, with its bytecode cached
    timed = "import time, torch; {}; t = time.perf_counter(); {}; print(time.perf_counter() - t)"
    load = "from rl_lessons import *"
    first = "x = torch.ones(2); gae(x, x, x, terminated=x > 1, truncated=x > 1, gamma=1, lam=1)"
    steps = {"Importing all of rl_lessons after torch": ("pass", load)}
    for label, code in (steps | {"The first call, which loads numba": (load, first)}).items():
        command = [sys.executable, "-c", timed.format(*code)]
        seconds = statistics.median(float(subprocess.check_output(command)) for _ in range(7))
        print(f"\n{label}: {duration(seconds)}")


if __name__ == "__main__":
    main()

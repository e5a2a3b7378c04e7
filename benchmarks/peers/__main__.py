"""Us against the installed peers, in turns, on one thread: python -m benchmarks.peers

Install them with: pip install -e '.[peers]'. The exit status is 1 if a target is missed.
"""

import os

os.environ.update(
    dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
)

import argparse
import importlib.metadata
import logging

import numpy as np
import torch

from rl_lessons.experiments.timing import duration, processor

from . import agents, buffers, networks, returns, tasks
from .race import LIMIT, OURS, PEERS, Race, installed, show, spread

GROUPS = {
    "returns": returns,
    "buffers": buffers,
    "networks": networks,
    "agents": agents,
    "tasks": tasks,
}


def met(race: Race) -> bool:
    lead = {name: np.median(race.ratios(name)) for name in race.seconds if name in PEERS}
    fast = all(x > 1 for x in lead.values()) and lead.get(race.against, np.inf) >= race.target
    # Too few seeds give intervals of NaN, which rule nothing out.
    return fast and not any(race.returns[OURS].high < other.low for other in race.returns.values())


def speed_row(race: Race) -> list[str]:
    ours, limit = (race.seconds.get(name) for name in (OURS, LIMIT))
    target = f"{race.target:g} x {race.against}" + ("" if met(race) else " (missed)")
    peers = [spread(race.ratios(name)) if name in race.seconds else "" for name in PEERS]
    floor = "" if limit is None else duration(np.median(limit))
    return [race.name, duration(np.median(ours)), floor, *peers, target]


def memory_row(race: Race) -> list[str]:
    sizes = [race.megabytes.get(name) for name in (OURS, *PEERS)]
    return [race.name, *("" if size is None else f"{size:,.0f}" for size in sizes)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(GROUPS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=21)
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"there is no group {min(unknown)}")
    torch.set_num_threads(1)
    logging.disable(logging.INFO)  # TorchRL announces each storage that it makes
    packages = ["torch", "numba", *(package for name, package in PEERS.items() if installed(name))]
    print(processor(), *(f"{p} {importlib.metadata.version(p)}" for p in packages), sep=", ")
    if absent := [name for name in PEERS if not installed(name)]:
        print("Not installed, and left out:", ", ".join(absent))
    print("\nTheir time over ours: the median round [10th, 90th percentile].\n")
    show(["work", "ours", "limit", *PEERS, "target"])
    show([":--", *["--:"] * (len(PEERS) + 3)])
    races = []
    for group in arguments.groups or GROUPS:
        for race in GROUPS[group].races():
            race.run(arguments.rounds, turn=0.03)
            show(speed_row(race))
            races.append(race)
    print("\nPeak memory in MB, over setting up and one call. The inputs are not counted.\n")
    show(["work", OURS, *PEERS])
    show([":--", *["--:"] * (len(PEERS) + 1)])
    for race in races:
        show(memory_row(race))
    for race in races:
        if race.returns:
            earned = (
                f"{k} {x.value:.0f} [{x.low:.0f}, {x.high:.0f}]" for k, x in race.returns.items()
            )
            print(f"\nReturns of {race.name}:", ", ".join(earned))
    return 0 if all(map(met, races)) else 1


if __name__ == "__main__":
    raise SystemExit(main())

"""`rl-lessons bench`."""

import argparse
import json
from typing import Any

import torch

from ..bench.suite import BENCHMARKS, machine, measure
from ..blocks._devices import MPS_NOTE, usable_device
from ..experiments.tables import Table
from ..experiments.timing import duration, gpu


def bench(arguments: argparse.Namespace) -> int:
    device = usable_device(arguments.device or gpu() or "cpu")
    if device.type not in ("cpu", "cuda", "mps"):
        raise ValueError(f"--device must be cpu, cuda or mps, got {arguments.device!r}.")
    devices = list(dict.fromkeys([torch.device("cpu"), device]))
    record: dict[str, Any] = {**machine(devices), "benchmarks": {}}
    if not arguments.json:
        print(_heading(record), flush=True)
    for name, benchmark in BENCHMARKS.items():
        if device.type == "cuda" or not benchmark.only_with_cuda:
            result = record["benchmarks"][name] = measure(name, devices)
            if not arguments.json:
                print(f"\n{benchmark.about}\n{_table(result)}", flush=True)
    if arguments.json:
        print(json.dumps(record, indent=1))
    return 0


def _heading(record: dict[str, Any]) -> str:
    lines = [f"{kind}: {name}" for kind, name in record["devices"].items()]
    lines.append(f"torch {record['torch']}. CPU threads: {record['threads']}. Median times a call.")
    if len(record["devices"]) == 1:
        lines.append("No GPU was measured.")
    return "\n".join(lines + [MPS_NOTE] * ("mps" in record["devices"]))


def _table(result: dict[str, Any]) -> Table:
    compared = len(result["seconds"]) > 1
    rows = [
        [f"{size:,}", *map(duration, times), *[f"{times[0] / times[-1]:.2f}"] * compared]
        for size, *times in zip(result["sizes"], *result["seconds"].values(), strict=True)
    ]
    return Table([result["unit"], *result["seconds"], *["times as fast"] * compared], rows)

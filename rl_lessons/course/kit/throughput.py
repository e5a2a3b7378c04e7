"""The same work on the CPU and on the GPU, timed now."""

from collections.abc import Callable, Mapping, Sequence

import torch

from ...bench.suite import BENCHMARKS, measure, stored
from ...blocks._inputs import option
from ...drawing.outputs import Page, folded
from ...experiments.tables import markdown_table
from ...experiments.timing import device_name, gpu, seconds_per_call
from .practice import source


def throughput(
    prepare: Callable[[int, torch.device], Callable[[], object]],
    sizes: Sequence[int],
    *,
    unit: str,
) -> Page:
    """Time `prepare(size, device)()` on each device. `size` counts the `unit`s in one call.

    Preparing is not timed, so the data starts on the device. Without a GPU the table says so.
    """
    seconds = {d.type: [seconds_per_call(prepare(n, d), d) for n in sizes] for d in _devices()}
    return Page(_table(unit, sizes, seconds) + _machine())


def bench(name: str) -> Page:
    """One table of `rl-lessons bench`, timed now, with its code.

    Without a GPU, a stored table from a machine that had one follows, if the package holds one.
    """
    option("name", name, BENCHMARKS)
    benchmark, record = BENCHMARKS[name], stored()
    text = (
        _table(benchmark.unit, benchmark.sizes, measure(name, _devices())["seconds"]) + _machine()
    )
    if benchmark.code:
        text += "\n\n" + folded("The code that is timed", source(benchmark.code).markdown).rstrip()
    if gpu() is None and record and (kept := record["benchmarks"].get(name)):
        hardware = " and ".join(record["devices"].values())
        text += (
            f"\n\n**Stored, and not measured here:** on {hardware}, with torch {record['torch']}."
        )
        text += "\n\n" + _table(kept["unit"], kept["sizes"], kept["seconds"])
    return Page(text)


def _devices() -> list[torch.device]:
    return [torch.device("cpu"), *filter(None, [gpu()])]


def _table(unit: str, sizes: Sequence[int], seconds: Mapping[str, Sequence[float]]) -> str:
    header, rows = [f"{unit} a call"], [[f"{size:,}"] for size in sizes]
    for kind, times in seconds.items():
        header += [f"{kind.upper()}: time a call", f"{unit} a second"]
        for row, size, time in zip(rows, sizes, times, strict=True):
            row += [f"{time * 1e3:.3f} ms", f"{float(f'{size / time:.2g}'):,.0f}"]
    return markdown_table(header, rows, numeric=True)


def _machine() -> str:
    device = gpu()
    note = (
        f"GPU: {device_name(device)}."
        if device
        else "This machine has no GPU, so none was measured."
    )
    return f"\nMedian times. CPU threads: {torch.get_num_threads()}. {note}"

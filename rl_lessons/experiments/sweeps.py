"""Running a grid's cells, each in a run folder of its own, on local processes or a Dask cluster."""

import csv
import io
import json
import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ..blocks._devices import usable_device
from ..envs.collector import Collector
from .comparisons import Comparison, folder_name
from .logs import LOGGER
from .plans import Plan, make_plan
from .progress import progress_bar
from .run_folders import VERSION, RunFolder, read_json, write_table, write_text
from .timing import usable_cores
from .training import RunOptions, finished_run, run_plan

_DEATHS = 3  # of its worker, before a cell is given up


class Cell(NamedTuple):
    """All that a worker needs, as plain data."""

    config: dict[str, Any]
    folder: str
    device: str


def sweep(
    plans: Mapping[str, Plan], out: Path, *, workers: int | None, scheduler: str | None, device: str
) -> tuple[Comparison, dict[str, str]]:
    """The finished cells, and why each of the others failed."""
    folders = {name: out.resolve() / folder_name(name) for name in plans}
    waiting = {
        name: Cell(plan.description(), str(folders[name]), device)
        for name, plan in plans.items()
        if finished_run(plan, folders[name]) is None
    }
    if scheduler is None:  # a cluster may have environments and devices that this machine lacks
        usable_device(device)
        for env in {cell.config["env"] for cell in waiting.values()}:
            Collector(env).close()
    if (index := out / "sweep.json").exists():
        read_json(index)
    elif (out / "summary.csv").exists():
        raise ValueError(f"{out} has a summary.csv that is not a sweep's. Choose another folder.")
    cells = {name: folder.name for name, folder in folders.items()}
    write_text(index, json.dumps({"version": VERSION, "cells": cells}, indent=2) + "\n")

    LOGGER.info(
        "Cells: %d, of which %d are finished already.", len(plans), len(plans) - len(waiting)
    )
    failures = {}
    results = _on_dask(waiting, scheduler) if scheduler and waiting else _locally(waiting, workers)
    with progress_bar(len(waiting), "sweep", shown=True, unit="cell") as show:
        for done, (name, failure) in enumerate(results, 1):
            if failure:
                failures[name] = failure
                LOGGER.error("%s failed: %s", name, failure)
            else:
                LOGGER.info("%s is finished (%d of %d).", name, done, len(waiting))
            show(done)

    runs = {name: RunFolder(folders[name]).result() for name in plans if name not in failures}
    comparison = Comparison({name: run for name, run in runs.items() if run is not None})
    if warning := write_table(out / "summary.csv", _summary(plans, comparison)):
        LOGGER.warning("%s", warning)
    return comparison, failures


def _summary(plans: Mapping[str, Plan], comparison: Comparison) -> str:
    """A cell's name starts with a setting's, so no spreadsheet takes it for a formula."""
    file, findings = io.StringIO(), comparison.findings()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["cell", "status", "diverged", "iqm", "low", "high", "improvement", "verdict"])
    for name in plans:
        row: list[Any] = [name, "failed"]
        if name in comparison.runs:
            row[1:] = "finished", len(comparison.runs[name].diverged)
        if name in findings:
            iqm, chance, verdict = findings[name]
            row += [*(f"{x:.6g}" for x in iqm), f"{chance.value:.3f}" if chance else "", verdict]
        writer.writerow(row + [""] * (8 - len(row)))
    return file.getvalue()


def run_cell(cell: Cell) -> str:
    """What went wrong, or nothing. A cell that was cut short goes on from its last checkpoint."""
    torch.set_num_threads(1)  # cells run side by side, and a result must not depend on where
    config = cell.config
    try:
        if not (Path(cell.folder).parent / "sweep.json").is_file():
            return f"its worker cannot see {Path(cell.folder).parent}. Use a shared file system."
        agent, env, seeds, steps = (config[key] for key in ("agent", "env", "seeds", "steps"))
        plan = make_plan(agent, env, seeds, steps, config["settings"])
        # A worker that was given up for dead may hold the folder for a while yet.
        run = run_plan(
            plan, RunOptions(cell.device, cell.folder, progress=False, lock_wait=math.inf)
        )
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return "it was interrupted" if run.interrupted else ""


def _serve(pipe: Any) -> None:
    def leave_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    threading.Thread(target=leave_with_parent, daemon=True).start()
    while True:
        pipe.send(run_cell(pipe.recv()))


def _locally(cells: Mapping[str, Cell], workers: int | None) -> Iterator[tuple[str, str]]:
    """Not a ProcessPoolExecutor, which fails every cell when one worker dies."""
    context, workers = multiprocessing.get_context("spawn"), workers or usable_cores()
    queue, deaths = list(cells), dict.fromkeys(cells, 0)
    processes: list[Any] = []
    idle: list[Any] = []
    busy: dict[Any, str] = {}
    try:
        while queue or busy:
            while queue and len(busy) < workers:
                if not idle:
                    ours, theirs = context.Pipe()
                    processes.append(context.Process(target=_serve, args=[theirs], daemon=True))
                    processes[-1].start()
                    theirs.close()
                    idle.append(ours)
                busy[pipe := idle.pop()] = queue.pop(0)
                with suppress(OSError):  # a death shows when the answer is read
                    pipe.send(cells[busy[pipe]])
            ready: list[Any] = wait(list(busy))
            for pipe in ready:
                name = busy.pop(pipe)
                try:
                    failure = pipe.recv()
                    idle.append(pipe)
                except (EOFError, OSError):
                    deaths[name] += 1
                    if deaths[name] < _DEATHS:
                        LOGGER.warning("The process for %s died. It goes on in another.", name)
                        queue.append(name)
                        continue
                    failure = f"its process died {_DEATHS} times, perhaps for lack of memory."
                yield name, failure
    finally:
        for process in processes:
            process.kill()
            process.join()


def _on_dask(cells: Mapping[str, Cell], scheduler: str) -> Iterator[tuple[str, str]]:
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise ValueError(
            "--scheduler needs Dask, here and on the workers: pip install distributed"
        ) from None

    def task(*cell: Any) -> str:
        # Sent by value, with plain arguments: so the scheduler need not have this package, and
        # on a worker that lacks it, the cell fails with a message.
        from .sweeps import Cell, run_cell

        return run_cell(Cell(*cell))

    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one with `dask scheduler`."
        ) from error
    with client:
        if not client.nthreads():
            LOGGER.warning("The scheduler has no workers yet. Start some with `dask worker`.")
        futures = {client.submit(task, *cell, pure=False): name for name, cell in cells.items()}
        pending = as_completed(futures, loop=client.loop)
        for future in pending:
            try:
                failure = future.result()
            except Exception as error:  # its workers kept dying, or lack this package
                failure = f"{type(error).__name__}: {error}"
            yield futures.pop(future), failure
            future.release()  # or Dask would run it again if the worker that holds it died

"""Running a grid's cells, each in a run folder of its own, on local processes or a Dask cluster."""

import csv
import dataclasses
import io
import json
import math
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ..blocks._devices import usable_device
from ..envs.collector import Collector
from ..envs.language import is_language_world
from ._pickling import pickled
from ._seed_process import Task
from .comparisons import Comparison
from .function_training import EverySeedFailed, Packed, check_env_can_be_made, packed
from .logs import LOGGER
from .plans import FunctionPlan, Plan, make_plan
from .progress import progress_bar
from .run_folders import VERSION, RunFolder, folder_name, read_json, write_table, write_text
from .run_options import RunOptions
from .timing import usable_cores
from .training import finished_run, run_packed, run_plan

_DEATHS = 3  # of its worker, before a cell is given up


class Cell(NamedTuple):
    """All that a worker needs, as plain data. `code` is a function's task, or pickled blocks."""

    config: dict[str, Any]
    options: dict[str, Any]
    code: tuple[Any, ...] | bytes


def _cell(plan: Plan | FunctionPlan, options: RunOptions, seen: dict[bytes, bytes]) -> Cell:
    if isinstance(plan, Plan):
        code = pickled(plan.blocks) if plan.blocks else b""
        # One copy for all the cells that share it, since it may hold a large data set.
        return Cell(plan.description(), vars(options), seen.setdefault(code, code))
    config, task = packed(plan, options.device)
    return Cell(config, vars(options), tuple(task))


def sweep(
    plans: Mapping[str, Plan | FunctionPlan], common: RunOptions, *, scheduler: str | None
) -> tuple[Comparison, dict[str, str]]:
    """The finished cells, and why each of the others failed."""
    out, workers = Path(common.out or "").expanduser(), common.workers or usable_cores()
    folders = {name: out.resolve() / folder_name(name) for name in plans}
    if isinstance(events := common.tensorboard, str | os.PathLike):
        events = str(Path(events).expanduser().resolve())
    # A worker that was given up for dead may hold its folder for a while yet.
    common = dataclasses.replace(common, progress=False, lock_wait=math.inf, tensorboard=events)
    options = {
        name: dataclasses.replace(common, out=str(folders[name]), label=name, variant=name)
        for name in plans
    }
    names = [name for name, plan in plans.items() if finished_run(plan, options[name]) is None]
    # Cores that no cell would use go to the seeds of a function.
    each = 1 if scheduler else max(workers // max(len(names), 1), 1)
    seen: dict[bytes, bytes] = {}
    waiting = {
        x: _cell(plans[x], dataclasses.replace(options[x], workers=each), seen) for x in names
    }
    if scheduler is None:  # a cluster may have environments and devices that this machine lacks
        usable_device(common.device)
        for env, is_ours in {(plans[name].env, isinstance(plans[name], Plan)) for name in names}:
            if not is_language_world(env):
                Collector(env).close() if is_ours else check_env_can_be_made(env)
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
    for name, run in comparison.runs.items() if scheduler else ():  # a local worker has said so
        for seed, error in run.errors.items():
            LOGGER.warning("%s: seed %d failed: %s", name, seed, error)
    if warning := write_table(out / "summary.csv", _summary(plans, comparison)):
        LOGGER.warning("%s", warning)
    return comparison, failures


def _summary(plans: Collection[str], comparison: Comparison) -> str:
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
    config, options = cell.config, RunOptions(**cell.options)
    try:
        if not ((out := Path(cell.options["out"]).parent) / "sweep.json").is_file():
            return f"its worker cannot see {out}. Use a shared file system."
        if isinstance(cell.code, bytes):
            agent, env, seeds, steps = (config[key] for key in ("agent", "env", "seeds", "steps"))
            settings = config["settings"] | (pickle.loads(cell.code) if cell.code else {})
            run = run_plan(make_plan(agent, env, seeds, steps, settings), options)
        else:
            run = run_packed(Packed(config, Task(*cell.code)), options)
    except EverySeedFailed as error:
        return str(error)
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


def _locally(cells: Mapping[str, Cell], workers: int) -> Iterator[tuple[str, str]]:
    """Not a ProcessPoolExecutor, which fails every cell when one worker dies."""
    context = multiprocessing.get_context("spawn")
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

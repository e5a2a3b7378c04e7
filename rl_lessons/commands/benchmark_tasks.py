"""`rl-lessons benchmark`."""

import dataclasses
import textwrap
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .._files import write_whole
from ..bench.task_files import SHIPPED, Task, find_task, shipped_names
from ..bench.task_policies import SHOWN, store_policy
from ..bench.task_results import Result, measure, store, stored, table
from ..envs.language import is_language_world
from ..experiments.function_training import EverySeedFailed, check_env_can_be_made
from ..experiments.logs import LOGGER, log_to_console, printable
from ..experiments.run_options import RunOptions
from ..experiments.training import finished_run, run_plan


def benchmark(arguments: Namespace) -> int:
    tasks = [find_task(given) for given in dict.fromkeys(arguments.tasks or shipped_names())]
    names = [task.name.lower() for task in tasks]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"Two tasks are named {twice[0]}, and would share a folder. Rename one.")
    own = [task.path for task in tasks if task.path.resolve().parent != SHIPPED.resolve()]
    if own and (arguments.list or arguments.store):
        raise ValueError(f"Only the package's tasks have stored results, and {own[0]} is not one.")
    if arguments.copy is not None:
        _copy(tasks, Path(arguments.copy).expanduser())
    elif arguments.list:
        _show([(task, result) for task in tasks if (result := stored(task.name))])
    else:
        return _run(tasks, Path(arguments.out).expanduser(), arguments.device, arguments.store)
    return 0


def _copy(tasks: Sequence[Task], folder: Path) -> None:
    for task in tasks:
        if (target := folder / task.path.name).exists():
            print(printable(f"Kept {target}, which is there already."))
        else:
            write_whole(target, task.path.read_bytes())
            print(printable(f"Copied {target}"))
    print("Edit one, and run it with: rl-lessons benchmark FILE")


def _run(tasks: Sequence[Task], out: Path, device: str, stores: bool) -> int:
    options = [RunOptions(device, out / task.name, label=task.name) for task in tasks]
    for task, own in zip(tasks, options, strict=True):  # refuse now, and not after the first task
        if not is_language_world(task.plan.env):
            check_env_can_be_made(task.plan.env)
        try:
            finished_run(task.plan, own)
        except ValueError as error:
            raise ValueError(f"{error} To train it afresh, give another --out.") from error

    log_to_console()
    results = []
    try:
        for task, own in zip(tasks, options, strict=True):
            try:
                run = run_plan(task.plan, own)
            except EverySeedFailed as error:  # the other tasks still run
                run = error.run
            if run.interrupted:
                raise KeyboardInterrupt
            if earlier := run.config.get("earlier_steps"):
                if stores:
                    raise ValueError(f"The run in {own.out} was extended. Store a fresh one.")
                LOGGER.warning("%s was extended after %s steps.", task.name, earlier[-1])
            results.append((task, result := measure(task, run, out / task.name)))
            if stores:
                LOGGER.info("Stored %s", store(task.name, result))
            if stores and task.name in SHOWN:
                LOGGER.info("Stored %s", store_policy(task.name, run, result.scores))
    finally:
        if results:
            _show(results)
    if failed := sum(len(result.failed) for _, result in results):
        LOGGER.error("Seeds that failed: %d. The same command tries them again.", failed)
    return int(bool(failed) or any(np.isnan(result.iqm) for _, result in results))


def _show(results: Sequence[tuple[Task, Result]]) -> None:
    whole = table(results)
    print(dataclasses.replace(whole, notes=()))
    how = "A score is a seed's mean return after training, without exploration noise. The IQM is "
    how += "their interquartile mean, in which a seed that diverged or failed counts as the lowest."
    for note in [how, *whole.notes]:
        print("\n" + textwrap.fill(printable(note), 100, break_on_hyphens=False))

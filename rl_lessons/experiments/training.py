"""Training one agent: with a progress bar, and in a folder that it can be resumed from."""

import functools
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import torch

from ..envs.collector import Seeds
from .fingerprints import also_known_as
from .function_training import FunctionTraining, Packed, check_env_can_be_made, packed
from .functions import default_settings
from .interrupts import Interrupted, cell_runs, deferred_interrupt, notebook_shell
from .job_training import JobTraining
from .logs import LOGGER
from .plans import FunctionPlan, Plan, make_plan
from .run_folders import RunFolder
from .run_options import HANG_AFTER, RunOptions
from .runs import Run
from .tensorboard_logs import write_events

__all__ = ["train"]

_OUR_KEYWORDS = ("out", "checkpoint_every", "threads", "workers", "hang_after", "tensorboard")


def train(
    agent: Any,
    env: Any,
    *,
    steps: int,
    seeds: Seeds = 16,
    device: str | torch.device = "cpu",
    out: str | os.PathLike[str] | None = None,
    checkpoint_every: float = 10.0,
    progress: bool = True,
    threads: int = 1,
    workers: int | None = None,
    hang_after: float = HANG_AFTER,
    tensorboard: bool | str | os.PathLike[str] = False,
    **settings: Any,
) -> Run:
    """Train all the seeds at once, for `steps` environment steps each, or updates if offline.

    `agent` is a name in `rl.agents`, and `env` is anything that a `Collector` takes. `settings`
    are fields of the agent's `Config`, or functions to use as its blocks. With `out`, the run is
    kept in that folder, with a checkpoint about every `checkpoint_every` seconds. The same call
    resumes it, and one with more steps or seeds extends it. An interrupt stops at the end of an
    update: a script gets the partial run, and in a notebook the cell stops, and goes on from there
    when it is run again. `tensorboard` is a folder for its logs, or True to put them in `out`.

    `agent` may also be your own `function(make_env, *, steps, seed, **settings)` for one seed. Its
    seeds run in `workers` processes, by default one a core. A seed fails if it raises, dies, or
    neither steps nor logs for `hang_after` seconds.

    Small networks gain nothing from more `threads`, and slow down severalfold if a core is busy.
    """
    options = RunOptions(
        device, out, checkpoint_every, progress, threads=threads, workers=workers,
        hang_after=hang_after, tensorboard=tensorboard,
    )  # fmt: skip
    plan = make_plan(agent, env, seeds, steps, settings)
    require_distinct_keywords(plan, options)
    return run_plan(plan, options)


def require_distinct_keywords(plan: Plan | FunctionPlan, options: RunOptions) -> None:
    """A value that was meant for a function's setting must not be taken silently for ours."""
    own = default_settings(plan.agent) if isinstance(plan, FunctionPlan) else {}
    for name in _OUR_KEYWORDS:
        if name in own and getattr(options, name) != getattr(RunOptions, name):
            raise ValueError(
                f"{name}= is an option of the run, and also a setting of {plan.name}. "
                "Give the setting another name."
            )


def finished_run(plan: Plan | FunctionPlan, options: RunOptions) -> Run | None:
    """The plan's result, if it is in its folder. A folder with another plan's is refused."""
    if options.out is None:
        return None
    if (run := _finished(plan.description(), plan.defaults(), options)) is not None:
        run._env = plan.env
        if isinstance(plan, Plan):
            run.policy._use_network(plan.blocks.get("network"))
    return run


def _finished(
    config: Mapping[str, Any], defaults: Mapping[str, Any], options: RunOptions
) -> Run | None:
    folder = RunFolder(options.out or "")
    folder.require_same(config, defaults)
    if (run := folder.result()) is None or run.interrupted or run.errors:
        return None
    if (run.config["steps"], run.config["seeds"]) != (config["steps"], config["seeds"]):
        return None
    if events := options.events_folder(config):
        curves = {"episodes": [*run.episodes.values()], "metrics": run.metrics}
        write_events(events, run.seeds, {**curves, "diverged": run.diverged})
    return run


def run_plan(plan: Plan | FunctionPlan, options: RunOptions) -> Run:
    if (shell := notebook_shell()) is None:
        return _train(plan, options)
    if options.out is not None:
        run = _train(plan, options)
    else:
        runs, call = cell_runs(shell), (plan.description(), str(options.device))
        kept = runs.take(call)
        runs.add(call, run := kept or _train(plan, options))
        if kept:
            kept.resume()
    if run.interrupted:
        raise Interrupted(run)
    return run


def run_packed(work: Packed, options: RunOptions) -> Run:
    """For a sweep's worker, which need not be able to import the function."""
    finished = functools.partial(_finished, work.config, {}, options)
    return _unless_finished(finished, options, lambda x: FunctionTraining(work, options, x))[0]


def _train(plan: Plan | FunctionPlan, options: RunOptions, begun: Any = None) -> Run:
    def start(folder: RunFolder | None) -> JobTraining | FunctionTraining:
        if begun:
            return begun
        if isinstance(plan, Plan):
            return JobTraining(plan, options, folder)
        check_env_can_be_made(plan.env)
        return FunctionTraining(packed(plan, options.device), options, folder)

    before = plan.fingerprints()
    try:
        run, training = _unless_finished(lambda: finished_run(plan, options), options, start)
    finally:
        # What training itself changed, such as a count of calls, is no change of plan.
        for name, text in plan.fingerprints().items():
            also_known_as(text, before.get(name, text))
    run._env = plan.env
    if run.interrupted:  # a folder is checked again, and has all that is needed to go on
        run._resume = lambda: _train(plan, options, None if options.out else training)
    return run


def _unless_finished(
    finished: Callable[[], Run | None],
    options: RunOptions,
    start: Callable[[RunFolder | None], JobTraining | FunctionTraining],
) -> tuple[Run, JobTraining | FunctionTraining | None]:
    with ExitStack() as stack:
        folder = None if options.out is None else RunFolder(options.out)
        if (run := finished()) is None and folder:
            stack.enter_context(folder.locked(options.lock_wait))
            run = finished()  # another process may have got there first
        if run is not None:
            LOGGER.info("The run in %s is finished already.", options.out)
            return run, None
        training = start(folder)
        with deferred_interrupt() as interrupt:
            return training.run(interrupt), training

"""`rl-lessons train` and `rl-lessons sweep`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from .._loading import load_target
from ..experiments.function_training import EverySeedFailed
from ..experiments.logs import LOGGER, log_to_console, printable
from ..experiments.plans import plan_from_text
from ..experiments.run_options import RunOptions
from ..experiments.sweep_files import read_sweep, whole_number
from ..experiments.sweeps import sweep as run_sweep
from ..experiments.training import run_plan
from .settings import setting_texts


def _options(arguments: Namespace, **more: Any) -> RunOptions:
    workers = arguments.workers and whole_number("--workers", arguments.workers)
    return RunOptions(
        arguments.device, arguments.out, workers=workers or None, hang_after=arguments.hang_after,
        tensorboard=arguments.tensorboard, **more,
    )  # fmt: skip


def train(arguments: Namespace) -> int:
    options = _options(arguments, checkpoint_every=arguments.checkpoint_every)
    texts = setting_texts(arguments.set)
    texts |= {k: x for k in ("network", "data", "expert") if (x := getattr(arguments, k))}
    seeds = whole_number("--seeds", arguments.seeds)
    steps = whole_number("--steps", arguments.steps)
    # Without the .py, MODULE:ID is Gymnasium's way to name an id that a module registers.
    is_file = arguments.env.endswith(".py") or ".py:" in arguments.env
    env = load_target(arguments.env) if is_file else arguments.env
    plan = plan_from_text(arguments.agent, env, seeds, steps, texts)

    log_to_console()
    try:
        run = run_plan(plan, options)
    except EverySeedFailed:
        LOGGER.error("Every seed failed. Once that is mended, the same command starts again.")
        return 1
    print(printable(repr(run)))
    if run.interrupted:
        return 130
    if run.errors:
        failed = f"{len(run.errors)} of {len(run.seeds)} seeds failed"
        LOGGER.error("%s. The same command tries them again.", failed)
        return 1
    if len(run.diverged) == len(run.seeds):
        LOGGER.error("Every seed diverged. Try a lower lr, and check the environment's numbers.")
        return 1
    return 0


def sweep(arguments: Namespace) -> int:
    plans = read_sweep(Path(arguments.file).expanduser())
    options = _options(arguments)

    log_to_console()
    comparison, failures = run_sweep(plans, options, scheduler=arguments.scheduler)
    print(comparison)
    if failures:
        LOGGER.error(
            "%d of %d cells failed. The same command tries them again.", len(failures), len(plans)
        )
    if failed := sum(len(run.errors) for run in comparison.runs.values()):
        LOGGER.error("Seeds that failed: %d. The same command tries them again.", failed)
    return 1 if failures or failed else 0

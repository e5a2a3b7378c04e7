"""`rl-lessons train` and `rl-lessons sweep`."""

from argparse import Namespace
from pathlib import Path

from ..experiments.logs import LOGGER, log_to_console, printable
from ..experiments.plans import plan_from_text
from ..experiments.sweep_files import read_sweep, whole_number
from ..experiments.sweeps import sweep as run_sweep
from ..experiments.training import RunOptions, run_plan


def train(arguments: Namespace) -> int:
    texts: dict[str, str] = {}
    for pair in arguments.set:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or not key:
            raise ValueError(f"--set takes KEY=VALUE, such as lr=0.001; got {pair!r:.60}.")
        texts[key] = value
    seeds = whole_number("--seeds", arguments.seeds)
    steps = whole_number("--steps", arguments.steps)
    plan = plan_from_text(arguments.agent, arguments.env, seeds, steps, texts)

    log_to_console()
    run = run_plan(plan, RunOptions(arguments.device, arguments.out, arguments.checkpoint_every))
    print(printable(repr(run)))
    if run.interrupted:
        return 130
    if len(run.diverged) == len(run.seeds):
        LOGGER.error("Every seed diverged. Try a lower lr, and check the environment's numbers.")
        return 1
    return 0


def sweep(arguments: Namespace) -> int:
    plans = read_sweep(Path(arguments.file).expanduser())
    workers = arguments.workers and whole_number("--workers", arguments.workers)

    log_to_console()
    out = Path(arguments.out).expanduser()
    comparison, failures = run_sweep(
        plans, out, workers=workers, scheduler=arguments.scheduler, device=arguments.device
    )
    print(comparison)
    if failures:
        LOGGER.error(
            "%d of %d cells failed. The same command tries them again.", len(failures), len(plans)
        )
    return 1 if failures else 0

"""Training one of the library's agents: all of a group's seeds at once, with checkpoints."""

import copy
import dataclasses
import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..agents._job import BaseJob, TrainingJob
from ..agents._language_job import Completions, LanguageJob
from ..agents._offline import OfflineConfig, OfflineJob
from ..agents._policy import Policy
from ..blocks._devices import MPS_NOTE, unwatched
from ..envs._images import Image
from ..envs._wrappers import statistics_restored
from ..envs.collector import Collector
from ..envs.language import language_world
from . import extensions
from .interrupts import notebook_shell
from .logs import LOGGER
from .plans import Plan
from .progress import progress_bar
from .run_folders import RunFolder
from .run_options import RunOptions
from .runs import Run
from .tensorboard_logs import write_events


class JobTraining:
    """Runs a plan's jobs, which are one unless its folder was extended, and is their callback."""

    def __init__(self, plan: Plan, options: RunOptions, folder: RunFolder | None) -> None:
        self.plan, self.options, self.folder = plan, options, folder
        self.config = folder.config_for(plan.description()) if folder else plan.description()
        self.lengths, self.groups = extensions.lengths(self.config), extensions.groups(self.config)
        self.events = options.events_folder(self.config)
        self.checkpoint: dict[str, Any] | None = None
        self.damaged: list[Path] = []

    def run(self, interrupt: threading.Event) -> Run:
        self.interrupt, self.begun = interrupt, False
        earlier = self.folder.result_state() if self.folder else None
        earlier = earlier if earlier and not earlier["interrupted"] else None
        states = [earlier] if earlier and earlier["config"]["steps"] == self.plan.steps else []
        done = extensions.seeds_of(states[0]) if states else []
        for group, seeds in enumerate(self.groups):
            if seeds[0] not in done and not (states and states[-1]["interrupted"]):
                self.group = group
                states.append(self._train_group(seeds))

        run = Run(state := extensions.joined(states, self.config))
        if len(states) == 1:
            run.policy = self.policy  # it has the user's modules, where a state has only weights
        else:
            run.policy._use_network(self.plan.blocks.get("network"))
        if self.events:
            write_events(self.events, run.seeds, state)
        if self.folder and not (earlier and run.interrupted):  # a whole result is worth more
            self.folder.write_curves(list(run.seeds), state)
            self.folder.write_result(state)  # last, since it says that the rest is complete
        if run.interrupted and not notebook_shell():
            how = "Repeat the command" if self.folder else "Call .resume() on the result"
            self.log(
                logging.WARNING, f"Interrupted at step {run.step:,}, and kept. {how} to go on."
            )
        elif self.folder:
            self.folder.log("info", repr(run))
        return run

    def _train_group(self, seeds: list[int]) -> dict[str, Any]:
        reached = -1
        if self.folder:
            self.checkpoint, self.damaged = self.folder.latest_checkpoint(self.group)
        if self.checkpoint:
            reached = self.checkpoint["job"]["collector"]["steps"]
        for length in [x for x in self.lengths[:-1] if x > reached] + self.lengths[-1:]:
            state = self._train_job(dataclasses.replace(self.plan, seeds=(*seeds,), steps=length))
            if state["interrupted"]:
                return state
        self.checkpoint = None
        return state

    def _train_job(self, plan: Plan) -> dict[str, Any]:
        options = self.options
        with ExitStack() as stack:
            job = self._new_job(plan, stack)
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(options.threads)
            stack.enter_context(torch.enable_grad())
            stack.enter_context(torch.autocast(job.device.type, enabled=False))
            self.show: Callable[[int], None] = stack.enter_context(
                progress_bar(self.plan.steps, options.label or plan.name, shown=options.progress)
            )
            stack.enter_context(unwatched())  # the logger finds NaN, without a wait at every check
            self.started = False
            self.policy = plan.trainer()(job)
            return self._finish(job)

    def _new_job(self, plan: Plan, stack: ExitStack) -> BaseJob:
        options = self.options
        if world := language_world(plan.env):
            return LanguageJob(world, Completions(plan.seeds, options.device), plan.steps, self)
        if options.label or len(self.groups) > 1:  # each must get the environment as it is now
            stack.enter_context(statistics_restored(plan.env))
        collector = stack.enter_context(
            Collector(plan.env, seeds=plan.seeds, envs=plan.config.envs, device=options.device)
        )
        if isinstance(space := collector.observation_space, Image) and self._began_flat():
            collector.observation_space = space.flat()
        kind = OfflineJob if isinstance(plan.config, OfflineConfig) else TrainingJob
        job = kind(collector, plan.steps, self)
        # A graph would replay a block's kernels, and not its Python.
        job.use_cuda_graphs &= not plan.blocks.keys() - {"data", "expert"}
        return job

    def _began_flat(self) -> bool:
        """Version 1 gave images to an MLP. Such a run goes on that way, in any added seeds too."""
        first = self.checkpoint
        if first is None and self.folder and self.group:
            first, _ = self.folder.latest_checkpoint()
        return first is not None and not first["job"].get("images")

    def on_training_start(self, job: BaseJob) -> None:
        self.started = True
        if self.folder and not self.begun:
            self.config, self.begun = self.folder.begin(self.config, job.device), True
        while self.damaged:
            name = self.damaged.pop(0).name
            self.log(logging.WARNING, f"{name} is damaged, so an older one is used.")
        seeds = "seed" if job.num_seeds == 1 else "seeds"
        size = f"{job.num_seeds} {'more ' * bool(self.group)}{seeds} of {job.steps:,} steps"
        what = f"{self.plan.name} on {self.config['env']}, {size}"
        if self.checkpoint is None:
            self.log(logging.INFO, f"Training {what}.")
        else:
            self._resume(job, self.checkpoint, what)
            self.checkpoint = None
        if job.device.type == "mps":
            self.log(logging.WARNING, MPS_NOTE)
        self.tenths, self.reported = int(10 * job.progress), set(job.logger.diverged)
        self.due = time.monotonic() + self.options.checkpoint_every

    def _resume(self, job: BaseJob, checkpoint: dict[str, Any], what: str) -> None:
        # Sums are split among threads, so their number decides the last digit.
        torch.set_num_threads(checkpoint["threads"])
        exact = job.load_state_dict(checkpoint["job"])
        caveat = "" if exact else " Gymnasium's episodes cannot be saved, so new ones begin."
        self.log(logging.INFO, f"Resuming {what}, from step {job.step:,}.{caveat}")
        if (length := checkpoint.get("length", self.lengths[0])) != job.steps:
            job.logger.stretch_from(length)
            if not self.group:
                self.log(
                    logging.WARNING,
                    f"Going on from {length:,} steps to {job.steps:,}. Any schedule, such as a "
                    f"falling learning rate or epsilon, moves to where it would be "
                    f"{job.progress:.0%} of the way through the longer run. So the result differs "
                    "from that of a run that was this long from the start.",
                )

    def on_step(self, job: BaseJob) -> bool:
        self.show(job.step)
        for seed in sorted(job.logger.diverged.keys() - self.reported):
            step, reason = job.logger.diverged[seed]
            self.log(logging.WARNING, f"Seed {seed} diverged after step {step:,}: {reason}.")
            self.reported.add(seed)
        if self.tenths < (tenths := int(10 * job.progress)) < 10:
            latest = [own[-20:, 1].mean() for own in _curves(job)["episodes"] if len(own)]
            score = f"median return {np.median(latest):.4g}" if latest else "no episode has ended"
            self.log(logging.INFO, f"Step {job.step:,}: {score}.")
            self.tenths = tenths
        if (self.folder or self.events) and (began := time.monotonic()) >= self.due:
            self._save(job)
            now, wanted = time.monotonic(), self.options.checkpoint_every
            # A slow disk gets a twentieth of the time at most, unless every update is asked for.
            self.due = now + (max(wanted, 20 * (now - began)) if wanted else 0)
        return not self.interrupt.is_set()

    def _save(self, job: BaseJob) -> None:
        seeds, curves = list(job.collector.seeds), _curves(job)
        if self.folder:
            self.folder.save_checkpoint(job.step, _checkpoint(job), group=self.group)
            if len(self.groups) == 1:  # otherwise the other groups' rows would be lost
                self.folder.write_curves(seeds, curves)
        if self.events:
            write_events(self.events, seeds, curves, final=False)

    def _finish(self, job: BaseJob) -> dict[str, Any]:
        if not (self.started and isinstance(self.policy, Policy)):
            raise ValueError(
                f"{self.plan.name}.train must loop over job.iterations() and return a Policy, as "
                "the library's agents do. It is simpler to pass a function: "
                "`def my_agent(make_env, *, steps, seed)`."
            )
        stopped = job.step < job.steps and len(job.logger.diverged) < job.num_seeds
        if self.folder:
            keep = 2 if stopped else 1
            self.folder.save_checkpoint(job.step, _checkpoint(job), keep=keep, group=self.group)
        if stopped or job.steps < self.plan.steps:
            self.checkpoint = copy.deepcopy(_checkpoint(job))
        return {
            "config": self.config,
            "seeds": list(job.collector.seeds),
            "step": min(job.step, job.steps),
            "interrupted": stopped,
            "policy": self.policy._state,
            **_curves(job),
        }

    def log(self, level: int, message: str) -> None:
        LOGGER.log(
            level, "%s", f"{self.options.label}: {message}" if self.options.label else message
        )
        if self.folder:
            self.folder.log(logging.getLevelName(level).lower(), message)


def _checkpoint(job: BaseJob) -> dict[str, Any]:
    return {"threads": torch.get_num_threads(), "length": job.steps, "job": job.state_dict()}


def _curves(job: BaseJob) -> dict[str, Any]:
    episodes, diverged = [], job.logger.diverged
    for seed, own in zip(job.collector.seeds, job.collector.episodes, strict=True):
        rows = np.array(own, dtype=np.float64).reshape(-1, 2)
        last = min(job.steps, diverged[seed].step) if seed in diverged else job.steps
        episodes.append(rows[rows[:, 0] <= last])
    return {
        "episodes": episodes,
        "metrics": job.logger.means(),
        "diverged": {seed: tuple(found) for seed, found in diverged.items()},
    }

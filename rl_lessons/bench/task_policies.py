"""Trained policies that ship with the package, for lessons to show."""

from pathlib import Path
from typing import Any

import numpy as np

from ..agents._policy import Policy
from ..experiments import evaluation
from ..experiments.checkpoints import load, save
from ..experiments.runs import Run
from .task_files import SHIPPED

SHOWN = ("breakout-ppo",)


def store_policy(name: str, run: Run, scores: np.ndarray) -> Path:
    """Of the seed with the median score. Its actor alone, in float16, is a quarter of the size."""
    seed = run.seeds[np.argsort(scores)[max(np.isfinite(scores).sum() - 1, 0) // 2]]
    state = run.policy[seed]._policy._state
    state = {**state, "networks": [[x.half() for x in state["networks"][0]]], "has_values": False}
    save({"version": 1, "env": run.config["env"], "policy": state}, path := SHIPPED / f"{name}.pt")
    return path


def stored_policy(name: str) -> tuple[Policy, str]:
    """A policy of one seed, and its environment's id."""
    saved = load(SHIPPED / f"{name}.pt")
    (actor,) = saved["policy"]["networks"]
    return Policy({**saved["policy"], "networks": [[x.float() for x in actor]]}), saved["env"]


def watch_stored(name: str, steps: int = 500) -> Any:
    policy, env = stored_policy(name)
    return evaluation.watch(policy, policy.seeds[0], env, steps)

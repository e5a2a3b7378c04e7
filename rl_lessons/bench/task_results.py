"""What a benchmark's task reached, and the results that ship with the package."""

import json
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..experiments.curves import Curves, lowest
from ..experiments.run_folders import read_json, write_text
from ..experiments.runs import Run
from ..experiments.statistics import iqm
from ..experiments.tables import Table
from .task_files import SHIPPED, Task

_SIMULATORS = ("box2d", "box2d-py", "mujoco", "minatar")


class Result(NamedTuple):
    recipe: dict[str, Any]
    """All that was asked for: the agent, env, seeds, steps, episodes and every setting."""
    scores: np.ndarray
    """Each seed's mean return without exploration noise. NaN if it diverged."""
    curves: Curves
    """`[seeds, 50]` returns in training, each a mean of the last 100 episodes."""
    versions: dict[str, str]

    @property
    def iqm(self) -> float:
        if not (finite := np.isfinite(self.scores)).any():
            return np.nan
        return float(iqm(np.where(finite, self.scores, lowest(self.scores))).value)


def recipe(task: Task) -> dict[str, Any]:
    plan = task.plan
    return {
        "agent": plan.name, "env": plan.env, "seeds": list(plan.seeds), "steps": plan.steps,
        "episodes": task.episodes, "settings": plan.settings(),
    }  # fmt: skip


def measure(task: Task, run: Run, folder: Path) -> Result:
    steps, values = run.curves(last=100)
    versions = json.loads((folder / "versions.json").read_bytes())
    versions.pop("platform", None)
    for name in _SIMULATORS:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    curves = Curves(steps[::-2][::-1], values[:, ::-2][:, ::-1])  # every other, to the very end
    return Result(recipe(task), run.evaluate(task.episodes).mean(1), curves, versions)


def store(name: str, result: Result) -> Path:
    def plain(x: np.ndarray) -> Any:
        return np.where(np.isfinite(x), x.round(2), None).tolist()  # type: ignore[call-overload]

    parts = {
        "version": 1, "recipe": result.recipe, "versions": result.versions,
        "scores": plain(result.scores), "steps": result.curves.steps.tolist(),
        "returns": plain(result.curves.values),
    }  # fmt: skip
    lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(x)}" for key, x in parts.items())
    write_text(path := SHIPPED / f"{name}.json", f"{{\n{lines}\n}}\n")
    return path


def stored(name: str) -> Result | None:
    if not (path := SHIPPED / f"{name}.json").exists():
        return None
    parts = read_json(path)
    curves = Curves(np.array(parts["steps"]), np.array(parts["returns"], dtype=float))
    return Result(parts["recipe"], np.array(parts["scores"], float), curves, parts["versions"])


def table(results: Sequence[tuple[Task, Result]]) -> Table:
    header = ["task", "env", "steps", "IQM", "published", "seeds", "each seed's score"]
    rows = [
        [
            task.name, result.recipe["env"], f"{result.recipe['steps']:,}", _figure(result.iqm),
            _figure(task.published.score) if task.published else "none",
            "{} to {}".format(result.recipe["seeds"][0], result.recipe["seeds"][-1]),
            "; ".join(map(_figure, result.scores)),
        ]
        for task, result in results
    ]  # fmt: skip
    notes = [
        f"{task.name}: {_figure(known.score)} is from {known.source}. {known.differs}"
        for task, _ in results
        if (known := task.published)
    ]
    return Table(header, rows, notes)


def _figure(x: float) -> str:
    return "diverged" if not np.isfinite(x) else f"{x:,.0f}" if abs(x) >= 99.95 else f"{x:.1f}"

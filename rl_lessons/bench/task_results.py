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
    """Each seed's mean return without exploration noise. NaN if it diverged or failed."""
    curves: Curves
    """`[seeds, 50]` returns in training, each a mean of the last 100 episodes."""
    versions: dict[str, str]
    failed: tuple[int, ...] = ()
    """The seeds in which an agent of the user's own crashed or hung."""

    @property
    def iqm(self) -> float:
        if not (finite := np.isfinite(self.scores)).any():
            return np.nan
        scores = np.where(finite, self.scores, lowest(self.scores))
        return float(iqm(scores).value if len(scores) > 1 else scores[0])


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
    scores = run.evaluate(task.episodes).mean(1)
    return Result(recipe(task), scores, curves, versions, failed=tuple(run.errors))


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
    rows = [_row(task, result) for task, result in results]
    notes = [
        f"{task.name}: {_figure(known.score)} is from {known.source}. {known.differs}"
        for task, _ in results
        if (known := task.published)
    ]
    return Table(header, rows, notes)


def _row(task: Task, result: Result) -> list[str]:
    seeds = result.recipe["seeds"]
    scores = [
        "failed" if seed in result.failed else _figure(score)
        for seed, score in zip(seeds, result.scores, strict=True)
    ]
    return [
        task.name,
        result.recipe["env"],
        f"{result.recipe['steps']:,}",
        "none" if np.isnan(result.iqm) else _figure(result.iqm),
        _figure(task.published.score) if task.published else "none",
        f"{seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else str(seeds[0]),
        "; ".join(scores),
    ]


def _figure(x: float) -> str:
    if not np.isfinite(x):
        return "diverged"
    return f"{x:,.0f}" if abs(x) >= 99.95 else f"{x:.1f}" if abs(x) >= 2 else f"{x:.3g}"

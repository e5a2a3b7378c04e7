"""What a training run gives back."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..agents._language_policy import LanguagePolicy
from ..agents._logger import Divergence
from ..blocks._inputs import count, option
from . import evaluation, function_evaluation, language_evaluation
from .curves import Curves, lowest, on_grid, summarized
from .extensions import seeds_of
from .run_policies import FunctionPolicy, policy_from
from .statistics import FEWEST_SEEDS, iqm, with_intervals

__all__ = ["Run"]


class Run:
    """One agent's training, over all its seeds. `rl.train` and `rl.load_run` make one.

    `episodes[seed]` is `[n, 2]`: the step at which each episode ended, and its return.
    `diverged[seed]` has that seed's last good `step`, and the `reason`. Its episodes stop there.
    A function's seed that crashed or hung is among them, and `errors[seed]` has its traceback.
    `metrics[name]` holds a loss or other figure, as its mean over each hundredth of the run.
    """

    def __init__(self, state: Mapping[str, Any]) -> None:
        self.config: dict[str, Any] = state["config"]
        self.seeds: tuple[int, ...] = tuple(seeds_of(state))
        self.step: int = state["step"]
        self.interrupted: bool = state["interrupted"]
        self.episodes: dict[int, np.ndarray] = dict(zip(self.seeds, state["episodes"], strict=True))
        self.diverged = {seed: Divergence(*found) for seed, found in state["diverged"].items()}
        self.errors: dict[int, str] = dict(state.get("errors", {}))
        self.metrics = {name: Curves(*pair) for name, pair in state["metrics"].items()}
        self.policy = policy_from(state["policy"])
        self._env: Any = None
        self._resume: Callable[[], Run] | None = None

    def __repr__(self) -> str:
        config, scores = self.config, self.scores()
        seeds = f"{len(scores)} seeds" if len(scores) != 1 else "1 seed"
        if len(scores) < len(config["seeds"]):
            seeds = f"{len(scores)} of {len(config['seeds'])} seeds"
        steps = f"{self.step:,} steps" if self.step != 1 else "1 step"
        text = f"{config['agent']} on {config['env']}: {seeds}, {steps}"
        if self.interrupted:
            text += f" of {config['steps']:,}" * (self.step < config["steps"]) + ", interrupted"
        elif earlier := config.get("earlier_steps"):
            text += f", extended after {' and '.join(f'{x:,}' for x in earlier)}"
        text += "."
        if np.isfinite(scores).any():
            scores = np.where(np.isfinite(scores), scores, lowest(scores))
            if len(scores) >= FEWEST_SEEDS:
                figure = "{:.4g} (IQM; 95% interval {:.4g} to {:.4g})".format(*iqm(scores))
            elif len(scores) > 1:
                figure = f"{iqm(scores).value:.4g} (IQM; too few seeds for an interval)"
            else:
                figure = f"{scores[0]:.4g}"
            text += f" Return over the last 20 episodes: {figure}."
        if diverged := sorted(self.diverged.keys() - self.errors):
            text += f" Seeds that diverged: {diverged}."
        return text + (f" Seeds that failed: {sorted(self.errors)}." if self.errors else "")

    def scores(self, last: int = 20) -> np.ndarray:
        """Each seed's mean return over its last episodes. NaN if it diverged, or finished none."""
        return self.curves(last=last).values[:, -1]

    def curves(self, metric: str = "return", *, last: int = 20) -> Curves:
        """`steps` and `[seeds, steps]` `values`: the mean of the `last` returns, or a metric."""
        option("metric", metric, ["return", *self.metrics])
        if metric == "return":
            grid = np.unique(np.ceil(np.linspace(0, self.step, 101))[1:]).astype(np.int64)
            steps, values = on_grid(list(self.episodes.values()), grid, count("last", last))
        else:
            steps, values = self.metrics[metric].steps, self.metrics[metric].values.copy()
        for seed, found in self.diverged.items():
            values[self.seeds.index(seed), steps >= min(found.step + 1, self.step)] = np.nan
        return Curves(steps, values)

    def plot(self, metric: str = "return", *, last: int = 20, **axes: Any) -> Any:
        """A picture of `curves`. Other arguments go to matplotlib's `Axes.set`."""
        return plot_runs({self.config["agent"]: self}, metric, last, axes)

    def evaluate(
        self, episodes: int = 10, *, env: Any = None, seed: int = 0, max_steps: int | None = None
    ) -> np.ndarray:
        """`[seeds, episodes]` returns without exploration noise, from starts that `seed` picks.

        An episode is cut at `max_steps`, with a warning. By default that is the environment's time
        limit or, if it has none, 1,000 or twice the length of training's last episodes.
        """
        env = self._env_or_default(env)
        return self._player().evaluate(self.policy, env, episodes, seed, max_steps, self.diverged)

    def watch(self, seed: int | None = None, *, env: Any = None, steps: int = 500) -> Any:
        """One episode as an animation, which a notebook plays and `.save(path)` writes.

        Without `seed` it shows the seed with the median score, which is the honest one to show.
        """
        if not self.seeds:
            raise ValueError("No seed has finished, so there is nothing to watch.")
        if seed is None:
            order = np.argsort(self.scores())  # NaN goes last
            seed = self.seeds[order[max(np.isfinite(self.scores()).sum() - 1, 0) // 2]]
        if seed in self.diverged:
            fate = "failed" if seed in self.errors else "diverged"
            raise ValueError(f"Seed {seed} {fate}, so it has no policy. Choose another.")
        env = self._env_or_default(env)
        return self._player().watch(self.policy, seed, env, count("steps", steps))

    def resume(self) -> "Run":
        """Go on from where an interrupt stopped this run. It is changed in place, and returned."""
        if self.interrupted and self._resume is None:
            raise ValueError("To go on with a run from a folder, repeat the call that began it.")
        if self._resume:
            vars(self).update(vars(self._resume()))
        return self

    def _player(self) -> Any:
        if isinstance(self.policy, LanguagePolicy):
            return language_evaluation
        return function_evaluation if isinstance(self.policy, FunctionPolicy) else evaluation

    def _env_or_default(self, env: Any) -> Any:
        if (env := self._env if env is None else env) is not None:
            return env
        # Gymnasium imports the module that an id names before its colon, which a file must not do.
        if set(self.config["env"]) & set(":("):
            raise ValueError(f"This run's environment was {self.config['env']}. Pass it as env=.")
        return self.config["env"]


def _unit(run: Run) -> str:
    offline = isinstance(run, Run) and run.config["agent"] in ("bc", "td3_bc")  # or it is a log
    return "updates" if offline else "environment steps"


def plot_runs(runs: Mapping[str, Run], metric: str, last: int, axes: Mapping[str, Any]) -> Any:
    from ..drawing.curves import Band, bands

    if not (runs := {name: run for name, run in runs.items() if run.seeds}):
        raise ValueError("No seed has finished, so there is nothing to plot. Call resume().")
    having = {k: run for k, run in runs.items() if metric == "return" or metric in run.metrics}
    curves = {name: run.curves(metric, last=last) for name, run in (having or runs).items()}
    worst = lowest(*(own.values for own in curves.values()))
    seeds = len(next(iter(runs.values())).seeds)
    labels = {
        "title": f"Interquartile mean of {seeds} seeds, {with_intervals(seeds)}"
        if seeds > 1
        else "One seed",
        "xlabel": " or ".join(sorted({_unit(run) for run in runs.values()})),
        "ylabel": f"return, last {last} episodes"
        if metric == "return"
        else metric.replace("_", " "),
    }
    if left_out := [name for name in runs if name not in curves]:
        labels["title"] += f" ({len(left_out)} without this metric left out)"
    drawn = {name: Band(*summarized(own, worst)) for name, own in curves.items()}
    return bands(drawn, **{**labels, **axes})

"""Lesson 24's pictures and widgets."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider
from rl_lessons.course.kit.panels import BARE, xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, RIGHT, THIRD, WRONG, picture
from rl_lessons.envs.probes import PROBES
from rl_lessons.experiments.runs import Run

from . import compute

_LEGEND = ("healthy", "this agent", "one seed", "ceiling")
_ON_THE_BENCH = (
    "last_row_as_terminal",
    "bootstrap_after_termination",
    "time_limit_as_terminal",
    "reset_observation_value",
    "returns_not_advantages",
    "trace_never_stops",
    "trace_without_gamma",
    "scan_runs_forward",
)

# For each probe: its question, and its paths as states with what each step between them pays.
_SKETCHES = {
    "value": ("Can it learn\na number?", ["-1|pays -1|end", "+1|pays 1|end"]),
    "discount": ("Does a reward\ntravel back?", ["-1|pays 0|+1|pays 1|end"]),
    "time limit": ("Does it look\npast the clock?", ["-1|pays 0|+1|pays 1|+1"]),
    "policy": ("Does it act on\nwhat it sees?", ["-1|left\nis best|end", "+1|right\nis best|end"]),
    "action scale": ("Does it use the\nright units?", ["±1|of 2 to 5,\n4 is best|end"]),
}


def opening() -> Picture:
    """The five probe worlds, whole."""

    def path(ax: Axes, x: float, parts: list[str]) -> None:
        heights = np.linspace(0.92, 0.27, len(parts))
        for state, y in zip(parts[::2], heights[::2], strict=True):
            ended = state == "end"
            ax.plot(x, y, "s" if ended else "o", ms=31, color=FAINT if ended else THIRD)
            ax.text(x, y, state, ha="center", va="center")
        for i in range(1, len(parts), 2):
            arrow = {"arrowstyle": "->", "shrinkA": 17, "shrinkB": 17, "lw": 1.5}
            ax.annotate("", (x, heights[i + 1]), (x, heights[i - 1]), arrowprops=arrow)
            ax.text(x + 0.04, heights[i], parts[i], va="center")

    def draw(*axes: Axes) -> None:
        for ax, (question, paths) in zip(axes, _SKETCHES.values(), strict=True):
            for column, parts in enumerate(paths):
                path(ax, 0.13 + 0.45 * column, parts.split("|"))
            ax.text(0, 0.01, question, color=RIGHT, weight="bold")
        axes[2].text(0.29, 0.27, "cut off here", va="center")

    bare = {**BARE, "xlim": (0, 1), "ylim": (0, 1)}
    return picture(
        draw,
        *({**bare, "title": f"{i}. {name}"} for i, name in enumerate(_SKETCHES, 1)),
        alt="Five worlds of one or two steps, drawn as states and arrows. They ask in turn about "
        "values, the discount, time limits, the policy and the scale of actions.",
        height=3.7,
    )


def bench() -> Explorer:
    """What a perfect critic would learn on the three probes of values, with a mistake in `gae`."""
    x = np.array([0, 1, 3, 4, 6, 7])

    def draw(ax: Axes, mistake: str, gamma: float, rollout: int) -> str:
        names = compute.VALUE_PROBES
        exact = np.array([PROBES[name]().answers(gamma) for name in names])
        got = np.array(
            [compute.fixed_point_values(name, mistake, gamma, rollout) for name in names]
        )
        ax.bar(x, got.ravel().clip(-6, 6), color=WRONG, label="with the mistake")
        ax.hlines(exact.ravel(), x - 0.48, x + 0.48, color=EXACT, label="exact")
        ax.axhline(0, color=FAINT, linewidth=0.8)
        wrong = np.flatnonzero((abs(got - exact) > 0.005).any(1))
        if not len(wrong):
            return "All six values are exactly right. These probes cannot see this mistake."
        low, high = got[wrong[0]]
        learned = "its values grow for ever" if abs(high) > 100 else f"{low:.2f} and {high:.2f}"
        return f"The first probe that is off is '{names[wrong[0]]}': {learned}."

    return Explorer(
        draw,
        xy(
            "probe, and observation",
            (-0.7, 7.7),
            "value",
            (-5.5, 5.5),
            xticks=x,
            xticklabels=[x for name in compute.VALUE_PROBES for x in (f"{name}: -1", "+1")],
        ),
        controls={
            "mistake": choice("mistake", _ON_THE_BENCH),
            "gamma": slider("γ", 0.2, 0.8, 0.1, 0.6),
            "rollout": notches("rollout", [2, 4, 8, 16, 32], 8),
        },
        alt="Bars for the six values that a critic settles on in three probes, beside marks at the "
        "exact values.",
    )


def dashboard(run: Run, healthy: Run) -> Explorer:
    """Four gauges of a PPO run on the tightrope, over the range of a healthy run's seeds."""
    for name, given in {"run": run, "healthy": healthy}.items():
        if not isinstance(given, Run) or not {*compute.GAUGES[1:]} <= given.metrics.keys():
            raise ValueError(f"{name} must be what rl.train returns, for PPO or for a Case.")
    own, normal = ([r.curves(name) for name in compute.GAUGES] for r in (run, healthy))
    spreads = [np.percentile(curves.values, [10, 50, 90], axis=0) for curves in normal]
    medians = [np.median(curves.values, axis=0) for curves in own]

    def draw(*axes: Axes, percent: int, seed: int) -> str:
        step, said = percent / 100 * run.step, []
        for i, (ax, name) in enumerate(zip(axes, compute.GAUGES, strict=True)):
            (steps, values), (low, middle, high) = own[i], spreads[i]
            labels = [text if i == j else None for j, text in enumerate(_LEGEND)]
            ax.fill_between(normal[i].steps, low, high, color=THIRD, lw=0, label=labels[0])
            ax.plot(steps, values[seed], color=FAINT, linewidth=1, label=labels[2])
            ax.plot(steps, medians[i], "--", color=WRONG, linewidth=1.8, label=labels[1])
            ax.axvline(step, color=EXACT, linewidth=0.6)
            got, usual = (
                np.interp(step, steps, medians[i]),
                np.interp(step, normal[i].steps, middle),
            )
            digits = {"return": 1, "value": 1, "entropy": 2, "kl": 3}[name]
            said.append(f"{name.replace('kl', 'KL')} {got:.{digits}f} ({usual:.{digits}f})")
        axes[0].axhline(20, color=EXACT, linewidth=1.5)
        axes[1].axhline(10, color=EXACT, linewidth=1.5)
        axes[3].plot([], [], color=EXACT, linewidth=1.5, label=_LEGEND[3])
        return f"Now, with healthy in brackets:  {', '.join(said)}"

    panel: dict[str, Any] = {"xlabel": "steps", "xlim": (0, run.step)}
    return Explorer(
        draw,
        {**panel, "ylabel": "return", "ylim": (0, 21)},
        {**panel, "ylabel": "value", "ylim": (0, 14)},
        {**panel, "ylabel": "entropy", "ylim": (-0.8, 1)},
        {**panel, "ylabel": "KL of an iteration", "yscale": "log", "ylim": (1e-3, 50)},
        controls={
            "percent": slider("% of training", 10, 100, 10, 30),
            "seed": slider("one seed", 0, len(run.seeds) - 1, 1, 0),
        },
        alt="Return, value, entropy and KL over training for one agent, each drawn over the band "
        "in which a healthy agent's seeds lie.",
    )

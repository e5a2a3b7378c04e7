"""Lesson 04's pictures and widgets."""

import itertools
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from torch import Tensor

from rl_lessons.course.kit.explorer import Control, Explorer, notches, slider
from rl_lessons.course.kit.panels import xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import (
    ALSO_WRONG,
    EXACT,
    FAINT,
    OTHER,
    RIGHT,
    THIRD,
    WRONG,
    picture,
    shade_interval,
)
from rl_lessons.experiments.statistics import interval

from . import compute
from .compute import CELLS, N_STEPS, STEP_SIZES, TRUE_VALUES, WHOLE

_VALUES = {"xlabel": "cell", "xlim": (0, 20), "xticks": [1, 5, 10, 15, 19], "ylabel": "value"}
_BY_N = {
    "xscale": "log",
    "xlabel": "n (the last point is the whole episode)",
    "xlim": (0.8, 640),
    "xticks": [1, 4, 16, 64, 256],
}
_PLACES = np.minimum(N_STEPS, 512)  # where each n is drawn


def _n_slider(value: int) -> Control:
    return notches("n", N_STEPS, value, names={WHOLE: "all"})


def opening() -> Picture:
    """One episode, and what three learners make of it."""
    path = next(p for p in compute.paths(0, 100) if p[-1] and 60 < len(p) < 120 and p.min() < 6)
    learners = {"n = 1": (1, OTHER), "n = 8": (8, RIGHT), "to the end": (WHOLE, THIRD)}

    def draw(left: Axes, right: Axes) -> None:
        left.plot(path, np.arange(len(path)), color=FAINT, linewidth=1.5)
        left.plot(path[-9:], np.arange(len(path))[-9:], color=RIGHT, label="the last 8 steps")
        left.plot(path[-2:], np.arange(len(path))[-2:], color=OTHER, lw=4, label="the last step")
        right.plot(CELLS, TRUE_VALUES[CELLS], color=EXACT, linewidth=1.5, label="exact")
        for label, (n, colour) in reversed(learners.items()):
            table = compute.after_one_walk(path, n, 0.3)
            right.plot(CELLS, table[CELLS], "o-", color=colour, markersize=4, label=label)

    return picture(
        draw,
        {**_VALUES, "ylabel": "step", "title": "one episode, which ends on the right and pays 1"},
        {**_VALUES, "ylim": (-1.05, 1.05), "title": "what it teaches, by how far you look ahead"},
        alt="A random walk wanders left and then leaves on the right. Looking one step ahead "
        "changes only the last cell's value. Looking to the end raises every cell that was "
        "visited, even those whose exact value is negative.",
        height=4.1,
    )


def targets() -> Explorer:
    """Every n-step return that cell 15 can get, with its exact chance."""
    cell = 15

    def draw(left: Axes, right: Axes, n: int, known: float, averaged: int) -> str:
        values, which = np.unique(
            compute.with_terminal_values(known * TRUE_VALUES).round(6), return_inverse=True
        )
        probs = np.bincount(which, compute.state_distribution(cell, n))
        left.vlines(values, 0, probs, color=RIGHT, linewidth=5, label="targets")
        left.axvline(TRUE_VALUES[cell], color=EXACT, linewidth=1.5, label="exact value")
        left.plot(probs @ values, 1.07, "v", color=RIGHT, label="their mean")
        bias, variance = np.array([compute.bias_and_variance(cell, k, known) for k in N_STEPS]).T
        total, at = bias**2 + variance / averaged, N_STEPS.index(n)
        right.plot(_PLACES, bias**2, color=OTHER, label="bias²")
        right.plot(_PLACES, variance / averaged, color=THIRD, label="variance")
        right.plot(_PLACES, total, ":", color=EXACT, label="sum")
        right.plot(_PLACES[at], total[at], "o", color=RIGHT, markersize=9)
        best = N_STEPS[int(total.round(9).argmin())]
        return (
            f"Bias² {bias[at] ** 2:.3f} + variance {variance[at] / averaged:.3f} = "
            f"{total[at]:.3f}.  The sum is least at n = {'all' if best == WHOLE else best}."
        )

    return Explorer(
        draw,
        xy("n-step return", (-1.1, 1.1), "probability", (0, 1.12)),
        {**_BY_N, "ylabel": "mean squared error", "ylim": (-0.01, 0.8)},
        controls={
            "n": _n_slider(16),
            "known": slider("share of the truth in the table", 0, 1, 0.25, 0.5),
            "averaged": notches("targets averaged", [1, 3, 10, 30, 100], 1),
        },
        alt="The probability of each possible target for one cell; and the target's bias, which "
        "falls as n grows, beside its variance, which rises.",
    )


def race() -> Explorer:
    """The learner at every n and step size, against the exact values."""
    stages = compute.learned()
    errors = {count: compute.rms_error(table) for count, table in stages.items()}
    bands = {count: interval(error) for count, error in errors.items()}

    def draw(left: Axes, right: Axes, n: int, step_size: float, count: int) -> str:
        i, j = N_STEPS.index(n), STEP_SIZES.index(step_size)
        lines = left.plot(CELLS, stages[count][CELLS, :8, i, j], color=RIGHT, lw=1, alpha=0.7)
        lines[0].set_label("eight of the seeds")
        left.plot(CELLS, TRUE_VALUES[CELLS], color=EXACT, linewidth=1.5, label="exact")
        mean, low, high = (np.asarray(x) for x in bands[count])
        shade_interval(right, _PLACES, low[:, j], high[:, j], RIGHT)
        right.plot(_PLACES, mean[:, j], color=RIGHT, label="this step size")
        right.plot(_PLACES, mean.min(1), ":", color=OTHER, label="each n's best step size")
        right.plot(_PLACES[i], mean[i, j], "o", color=RIGHT, markersize=9)
        return (
            f"Error {mean[i, j]:.2f}, over {len(compute.SEEDS)} seeds.  The best for this n is "
            f"{mean[i].min():.2f}, at step size {STEP_SIZES[mean[i].argmin()]:g}."
        )

    return Explorer(
        draw,
        {**_VALUES, "ylim": (-1.05, 1.05)},
        {**_BY_N, "ylabel": "RMS error", "ylim": (0, 1)},
        controls={
            "n": _n_slider(4),
            "step_size": notches("step size", STEP_SIZES, 0.2),
            "count": notches("episodes", compute.STAGES, 10),
        },
        alt="Eight learned tables around the exact straight line; and the error against n, which "
        "is lowest when n is a few steps.",
    )


def tables(learned: Mapping[str, Tensor], gamma: float) -> Picture:
    """The mean of each `[seeds, 21]` set of tables, in its 95% interval, and the exact values."""

    def draw(ax: Axes) -> None:
        cool, warm = itertools.cycle([RIGHT, OTHER, THIRD]), itertools.cycle([WRONG, ALSO_WRONG])
        for name, table in learned.items():
            colour, line = (next(warm), "--") if name.startswith("suspect") else (next(cool), "-")
            mean, low, high = interval(table[:, 1:-1])
            shade_interval(ax, CELLS, low, high, colour)
            ax.plot(CELLS, mean, line, color=colour, label=name)
        ax.plot(CELLS, compute.WORLD.values(gamma)[1:-1], color=EXACT, lw=1.5, label="exact")

    return picture(
        draw,
        {**_VALUES, "ylim": (-1, 1)},
        alt=f"The learned value of each cell beside the exact one, for: {'; '.join(learned)}.",
    )

"""Lesson 02's pictures and widgets."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from rl_lessons.blocks._inputs import TensorLike
from rl_lessons.blocks.interop import to_numpy
from rl_lessons.course.kit.explorer import Explorer, notches, slider, switch
from rl_lessons.course.kit.panels import xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import (
    EXACT,
    FAINT,
    OTHER,
    RIGHT,
    THIRD,
    WRONG,
    picture,
    shade_interval,
)
from rl_lessons.experiments.runs import Run
from rl_lessons.experiments.statistics import FEWEST_FOR_MEAN, interval, iqm

from . import compute

_SEEDS = [2, 3, 5, 8, 16, 32]


def opening(run: Run) -> Picture:
    """The two groups of three seeds that differ most, in twenty tries; and then all the seeds."""
    steps, values = run.curves()
    known = np.isfinite(values).all(0)
    steps, values = steps[known], values[:, known]
    groups = zip("AB", compute.luckiest_pair(values[:, -1]), (OTHER, RIGHT), strict=True)

    def draw(left: Axes, right: Axes) -> None:
        right.plot(steps, values.T, color=FAINT, linewidth=0.5, alpha=0.5)
        for name, seeds, colour in groups:
            mean, low, high = compute.plain_bootstrap(values[seeds])
            shade_interval(left, steps, low, high, colour)
            left.plot(steps, mean, color=colour, label=f"method {name}")
            right.plot(steps, values[seeds].T, color=colour, linewidth=1.5)

    panel = {
        "xlabel": "steps",
        "xticks": np.linspace(0, steps[-1], 5),
        "ylabel": "return, last 20 episodes",
        "ylim": (0, 1.04 * values.max()),
    }
    return picture(
        draw,
        {**panel, "title": "3 seeds each, with 95% intervals"},
        {**panel, "title": f"the same six runs, among {len(values)}"},
        alt="Two learning curves, of which B ends far above A. Beside them, the six runs behind "
        "them lie within one broad fan of runs of a single method.",
    )


def two_groups(scores: TensorLike) -> Explorer:
    """How far apart two groups of seeds of one method come out."""
    pool, edges, x = to_numpy(scores), np.linspace(-3, 3, 49), np.linspace(-3, 3, 200)

    def draw(ax: Axes, n: int) -> str:
        gaps = compute.gaps(pool, n)
        density = np.histogram(gaps, edges)[0] / len(gaps) / (edges[1] - edges[0])
        large = np.abs(edges[:-1] + edges[1:]) > 2
        ax.stairs(density * ~large, edges, fill=True, color=THIRD, label="5,000 comparisons")
        ax.stairs(density * large, edges, fill=True, color=WRONG, label="gap of over 1")
        normal = np.exp(-n * x**2 / 4) * np.sqrt(n / 4 / np.pi)
        ax.plot(x, normal, color=EXACT, linewidth=1.5, label="exact, for normal scores")
        return (
            f"The gap is over one standard deviation in {np.mean(abs(gaps) > 1):.1%} of comparisons"
            f" (normal scores: {compute.large_gap_probability(n):.1%})."
        )

    return Explorer(
        draw,
        xy(
            "B's mean minus A's, in standard deviations of one seed's score",
            (-3, 3),
            "density",
            (0, 1.75),
        ),
        controls={"n": notches("seeds in each group", _SEEDS, 3)},
        alt="A bell-shaped histogram of the gap between two groups of seeds of the same method, "
        "with its tails beyond one standard deviation marked.",
    )


def coverage(scores: TensorLike) -> Explorer:
    """How often a plain bootstrap interval holds the pool's mean, and how often the library's."""
    pool = to_numpy(scores)
    truth, spread = pool.mean(), pool.std()
    found = {n: compute.plain_bootstrap(compute.experiments(pool, n)) for n in _SEEDS}
    holds = {n: (low <= truth) & (truth <= high) for n, (_, low, high) in found.items()}
    offered = [n for n in _SEEDS if n >= FEWEST_FOR_MEAN]
    repaired = [interval(compute.experiments(pool, n)) for n in offered]
    kept = [100 * np.mean((low <= truth) & (truth <= high)) for _, low, high in repaired]

    def draw(left: Axes, right: Axes, n: int, page: int) -> str:
        shown, x = slice(40 * (page - 1), 40 * page), np.arange(1, 41)
        (mean, low, high), held = found[n][:, shown], holds[n][shown]
        for which, colour, name in ((held, RIGHT, "holds it"), (~held, WRONG, "misses")):
            left.vlines(x[which], low[which], high[which], color=colour)
            left.plot(x[which], mean[which], "o", color=colour, markersize=4, label=name)
        left.axhline(truth, color=EXACT, linewidth=1.5, label="true mean")
        right.axhline(95, color=EXACT, linewidth=1.5, label="promised")
        shares = [100 * holds[size].mean() for size in _SEEDS]
        right.plot(_SEEDS, shares, color=RIGHT, label="plain bootstrap")
        right.plot(offered, kept, "s-", color=OTHER, markersize=4, label="the library's")
        right.plot(n, 100 * holds[n].mean(), "o", color=RIGHT, markersize=10)
        return f"With {n} seeds, {holds[n].mean():.0%} of 1,000 intervals hold the true mean."

    return Explorer(
        draw,
        xy(
            "experiment",
            (0, 41),
            "mean score and its interval",
            (truth - 3.5 * spread, truth + 2 * spread),
        ),
        xy(
            "seeds", (1.8, 36), "intervals that hold it (%)", (40, 100), xscale="log", xticks=_SEEDS
        ),
        controls={"n": notches("seeds", _SEEDS, 3), "page": slider("which forty", 1, 25, 1, 1)},
        alt="Forty intervals, of which many miss the true mean; and the share that hold it, which "
        "climbs towards 95% as the number of seeds grows.",
    )


def smoothing() -> Explorer:
    """What a moving average does to when an agent seems to learn, and to its best score."""
    windows, x, run = [1, 5, 11, 21, 51, 101], compute.EPISODES, compute.noisy_runs()[0]
    best = [compute.best_point(window) for window in windows]

    def draw(left: Axes, right: Axes, window: int, centred: bool) -> str:
        curve = compute.smoothed(run, window, centred)
        left.plot(x, run, ".", color=FAINT, markersize=4)
        left.plot(x, curve, color=RIGHT, label="smoothed")
        left.plot(x, compute.TRUE_RETURN, color=EXACT, linewidth=1.5, label="exact")
        left.plot(np.nanargmax(curve), np.nanmax(curve), "v", color=WRONG, ms=10, label="best")
        right.axhline(150, color=EXACT, linewidth=1.5, label="exact best")
        right.plot(windows, best, color=WRONG, label="mean of 200 runs")
        right.plot(window, compute.best_point(window), "o", color=WRONG, markersize=10)
        seems = compute.onset(compute.smoothed(compute.TRUE_RETURN, window, centred))
        return (
            f"On average it takes off at episode {seems} (exact: "
            f"{compute.onset(compute.TRUE_RETURN)}), and its best return is "
            f"{compute.best_point(window):.0f} (exact: 150)."
        )

    return Explorer(
        draw,
        xy("episode", (0, 300), "return", (-50, 260)),
        xy(
            "window",
            (0.85, 120),
            "best point of the curve",
            (140, 240),
            xscale="log",
            xticks=windows,
        ),
        controls={"window": notches("window", windows, 11), "centred": switch("centred")},
        alt="Noisy returns round a known curve, with their moving average; and that average's "
        "highest point, which overstates the truth most when the window is short.",
    )


def every_seed(scores: Mapping[str, TensorLike]) -> Picture:
    """A row for each variant, with a dot for each seed, the mean and the interquartile mean."""
    rows = np.arange(len(scores))[::-1]

    def draw(ax: Axes) -> None:
        values = [to_numpy(own) for own in scores.values()]
        for row, own in zip(rows, values, strict=True):
            ax.plot(own, row + np.linspace(-0.2, 0.2, len(own)), "o", color=THIRD, alpha=0.7)
        means, middles = [own.mean() for own in values], [iqm(own).value for own in values]
        ax.vlines(means, rows - 0.35, rows + 0.35, color=OTHER, linestyles=":", label="mean")
        ax.vlines(middles, rows - 0.35, rows + 0.35, color=RIGHT, label="IQM")

    return picture(
        draw,
        {"xlabel": "each seed's score", "yticks": rows, "yticklabels": list(scores)},
        alt=f"The score of every seed as a dot, with the mean and IQM, for: {'; '.join(scores)}.",
        height=3.4,
    )

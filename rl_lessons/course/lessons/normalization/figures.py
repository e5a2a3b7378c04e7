"""Lesson 13's pictures and widgets."""

import numpy as np
from matplotlib.axes import Axes

from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider
from rl_lessons.course.kit.panels import xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import ALSO_WRONG, EXACT, FAINT, OTHER, RIGHT, THIRD, WRONG, picture

from . import compute


def opening() -> Picture:
    """One pressure sensor through three normalizers."""
    x = 101_325 + 2 * compute.noise(400)
    estimates = (
        (compute.running(x, 10), RIGHT),
        (compute.running(x, 10, prior_count=1e-4), WRONG),
        (compute.raw_squares(x, 10, "float32"), ALSO_WRONG),
    )

    def draw(*axes: Axes) -> None:
        for ax, ((mean, var), colour) in zip(axes, estimates, strict=True):
            z = (x - mean.repeat(10)) / np.sqrt(var.repeat(10).clip(min=0) + 1e-8)
            ax.plot(z.clip(-5, 5), ".", color=colour, markersize=4)

    panel = {"xlabel": "step", "ylim": (-5.5, 5.5)}
    return picture(
        draw,
        {**panel, "title": "A", "ylabel": "normalized, clipped to ±5"},
        {**panel, "title": "B"},
        {**panel, "title": "C"},
        alt="Normalizer A gives an even cloud of unit size, B a nearly flat line, and C jumps "
        "between a flat line and the clipping bounds.",
        height=2.9,
    )


def merging() -> Explorer:
    """Two groups' statistics merged, against the statistics of all their rows."""
    edges = np.linspace(-5, 15, 81)

    def draw(ax: Axes, gap: float, share: float) -> str:
        rows, merged = compute.two_groups(gap, share)
        density = np.histogram(rows, edges)[0] / len(rows) / 0.25
        ax.stairs(density, edges, fill=True, color=FAINT, label="the rows")
        mean, var = merged.mean.item(), merged.var.item()
        for height, centre, std, colour, label in (
            (0.6, rows.mean(), rows.std(), EXACT, "exact mean ± std"),
            (0.54, mean, var**0.5, RIGHT, "merged"),
            (0.48, mean, 1, WRONG, "variances averaged"),
        ):
            span = centre + std * np.array([-1, 0, 1])
            ax.plot(span, [height] * 3, "-|", color=colour, ms=12, mew=2, label=label)
        between = abs(var - 1)
        return f"Merged variance: 1 + {between:.2f} = {var:.2f}.  Exact: {rows.var():.2f}."

    return Explorer(
        draw,
        xy("value", (-5, 15), "density", (0, 0.65)),
        controls={
            "gap": slider("gap between means", 0, 10, 0.5, 6),
            "share": slider("share in the second", 0.05, 0.95, 0.05, 0.3),
        },
        alt="Two humps of data. The merged standard deviation matches the exact one and spans the "
        "gap; the averaged one is as narrow as a single hump.",
    )


def precision() -> Explorer:
    """Three estimates of a variance of 1, as the data moves away from 0."""
    seen, low, high = np.arange(25, 1001, 25), 2e-3, 5e6

    def draw(ax: Axes, offset: int, dtype: str) -> str:
        x = offset + compute.noise(1000)
        merged, with_prior = compute.running(x, 25)[1], compute.running(x, 25, prior_count=1e-4)[1]
        raw = compute.raw_squares(x, 25, dtype)[1]
        ax.plot(seen, [x[:n].var() for n in seen], color=EXACT, lw=1.2, zorder=4, label="exact")
        ax.plot(seen, merged, color=RIGHT, linewidth=5, alpha=0.6, label="merging")
        ax.plot(seen, with_prior, "--", color=WRONG, label="with a made-up sample")
        ax.plot(seen, raw.clip(low, high), "X", color=ALSO_WRONG, label="from sums of squares")
        return (
            f"Exact {x.var():.2f},  merging {merged[-1]:.2f},  "
            f"made-up sample {with_prior[-1]:,.2f},  sums of squares {raw[-1]:,.2f}"
        )

    return Explorer(
        draw,
        xy("rows seen", (0, 1020), "estimated variance", (1e-3, 1e7), yscale="log"),
        controls={
            "offset": notches("true mean", [0, 10, 100, 1000, 10_000, 100_000, 1_000_000], 10_000),
            "dtype": choice("sums kept in", ["float32", "float64"]),
        },
        alt="Merging follows the exact variance of 1. The made-up sample starts far above it and "
        "fades slowly, and the sums of squares scatter wildly.",
    )


def drift() -> Explorer:
    """What a normalizer makes of a mean that jumps."""
    step, ends = np.arange(1, 2001), np.arange(25, 2001, 25)

    def draw(left: Axes, right: Axes, jump: float, when: int) -> str:
        centre = jump * (step > when)
        x = centre + compute.noise(2000)
        mean, var = compute.running(x, 25)
        left.plot(step[::4], x[::4], ".", color=FAINT, markersize=3)
        left.plot(step, centre, color=EXACT, linewidth=1.5, label="true mean, now")
        left.plot(ends, mean, color=RIGHT, label="running mean")
        z = (x.reshape(-1, 25).mean(1) - mean) / np.sqrt(var)
        exact = compute.after_a_jump(jump, when, ends)
        right.axhline(0, color=FAINT, linewidth=1)
        right.plot(ends, exact, color=EXACT, linewidth=1.5, label="exact")
        right.plot(ends, z, "o", color=RIGHT, markersize=4, label="each batch of 25")
        return f"At step 2,000, normalized inputs are still centred on {exact[-1]:.2f}."

    along = {"xlabel": "step", "xlim": (0, 2020)}
    return Explorer(
        draw,
        {**along, "ylabel": "raw input", "ylim": (-4, 14)},
        {**along, "ylabel": "mean of normalized inputs", "ylim": (-1, 7)},
        controls={
            "jump": slider("jump", 0, 10, 0.5, 6),
            "when": slider("at step", 100, 1900, 100, 1000),
        },
        alt="After the input's mean jumps, the running mean creeps toward it, and the normalized "
        "inputs stay off centre.",
    )


def reward_scale() -> Explorer:
    """The size of value targets under two ways of scaling rewards."""
    gammas = [0, 0.5, 0.8, 0.9, 0.95, 0.99]
    horizons = 1 / (1 - np.array(gammas))

    def draw(left: Axes, right: Axes, gamma: float, mean: float) -> str:
        sums, returns = compute.sums_and_returns(gamma, mean)
        left.plot(returns[:, 0], color=EXACT, linewidth=1.5, label="return: looks ahead")
        left.plot(sums[:, 0], color=THIRD, label="running sum: looks back")
        exact, here = [compute.exact_return_std(g, mean) for g in gammas], 1 / (1 - gamma)
        right.plot(horizons, exact, color=EXACT, linewidth=1.5, label="exact")
        right.axhline(1, color=EXACT, linewidth=1.5)
        by_sum = returns.std() / sums.std()
        right.plot(here, returns.std(), "s", color=OTHER, markersize=10, label="÷ std of rewards")
        right.plot(here, by_sum, "o", color=RIGHT, markersize=10, label="÷ std of running sum")
        return (
            f"Returns have std {returns.std():.1f} if scaled by the rewards, "
            f"and {by_sum:.2f} by the running sum."
        )

    return Explorer(
        draw,
        xy("step of one episode", (0, 100), "discounted sum", (-20, 85)),
        xy(
            "horizon, 1 / (1 − γ)",
            (0.85, 120),
            "std of scaled returns",
            (0.7, 30),
            xscale="log",
            yscale="log",
        ),
        controls={"gamma": notches("γ", gammas, 0.95), "mean": slider("mean reward", 0, 1, 0.1, 1)},
        alt="The running sum rises as the return falls, like its mirror image. Scaling by its std "
        "keeps returns at std 1 for every horizon; scaling by the rewards' std does not.",
        height=4.5,
    )

"""Lesson 05's pictures and widgets."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from torch import Tensor

from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider, switch
from rl_lessons.course.kit.panels import xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, OTHER, RIGHT, THIRD, WRONG, picture

from . import compute


def critics(tables: Mapping[str, Tensor], gamma: float = 0.99) -> Picture:
    """Two learned tables against the corridor's exact values: a right one, then a suspect."""

    def draw(ax: Axes) -> None:
        ax.plot(compute.WORLD.values(gamma)[:-1], color=EXACT, linewidth=1.5, label="exact value")
        for (name, table), marker, colour in zip(tables.items(), "oX", (RIGHT, WRONG), strict=True):
            ax.plot(table[: compute.WORLD.length], marker, color=colour, markersize=8, label=name)

    return picture(
        draw,
        {"xlabel": "cell of the corridor", "ylabel": "value", "xticks": range(0, 20, 2)},
        alt=f"Exact values fall steadily along the corridor. Beside them: {'; '.join(tables)}.",
        height=3.1,
    )


def opening() -> Picture:
    """Two critics trained on the same steps, with GAEs that differ only at time limits."""
    names = {"critic trained with one GAE": "two flags", "with another": "one done flag"}
    return critics({name: compute.trained_critic(kind) for name, kind in names.items()})


def weights() -> Explorer:
    """The weight that lambda puts on each n-step return, and the average that results."""

    def draw(left: Axes, right: Axes, lam: float, steps: int) -> str:
        n, weight = np.arange(1, steps + 1), compute.mixture_weights(lam, steps)
        means, stds = compute.n_step_moments(steps)
        left.vlines(n[:-1], 0, weight[:-1], color=THIRD, linewidth=11, label="asks the critic")
        left.vlines(n[-1], 0, weight[-1], color=OTHER, linewidth=11, label="reaches the end")
        right.axhline(steps, color=EXACT, linewidth=1.5, label="exact value")
        right.axhline(weight @ means, color=RIGHT, label="mean λ-return")
        right.vlines(n, means - stds, means + stds, color=FAINT, label="± 1 std of noise")
        right.scatter(n, means, s=12 + 500 * weight, c=[THIRD] * (steps - 1) + [OTHER], zorder=3)
        return (
            f"The λ-return averages {weight @ means:.1f}; the exact value is {steps}.  "
            f"{weight[-1]:.0%} of the weight reaches the end."
        )

    along = {"xlabel": "n, the real rewards used", "xlim": (0, 21), "xticks": [1, 5, 10, 15, 20]}
    return Explorer(
        draw,
        {**along, "ylabel": "weight", "ylim": (0, 1.02)},
        {**along, "ylabel": "mean n-step return", "ylim": (-1, 23)},
        controls={"lam": slider("λ", 0, 1, 0.05, 0.8), "steps": slider("steps left", 1, 20, 1, 12)},
        alt="Weights that decay with n, with the remainder on the longest return; and the n-step "
        "returns, which climb from the critic's guess toward the exact value.",
    )


def identity() -> Explorer:
    """Value plus advantage against the lambda-return, across an episode's end."""

    def draw(ax: Axes, lam: float, ending: str, implementation: str, varying_gamma: bool) -> str:
        values, summed, exact = compute.both_ways(lam, ending, implementation, varying_gamma)
        row, off = np.arange(12), abs(summed - exact) > 1e-9
        if ending != "nothing":
            ax.axvline(5.5, color=FAINT, linestyle="--", linewidth=1.5)
            ax.text(5.58, 0.4, f"{ending}: row 6 starts a new episode", color="#555555")
        ax.vlines(row, values, summed, color=THIRD, linewidth=3, label="advantage A")
        ax.plot(row, values, "_", color="#666666", ms=18, mew=3, label="critic V")
        ax.plot(row[~off], summed[~off], "o", color=RIGHT, ms=8, label="V + A")
        ax.plot(row[off], summed[off], "X", color=WRONG, ms=10, label="V + A, off")
        ax.plot(row, exact, "o", color=EXACT, mfc="none", ms=15, label="λ-return")
        if not off.any():
            return "V + A is the λ-return on all 12 rows."
        return f"V + A misses on {off.sum()} of 12 rows, by up to {abs(summed - exact).max():.2f}."

    return Explorer(
        draw,
        xy("row t", (-0.5, 11.5), "value", (0, 12), xticks=range(12)),
        controls={
            "lam": slider("λ", 0, 1, 0.05, 0.8),
            "ending": choice("at row 5", ["truncated", "terminated", "nothing"]),
            "implementation": choice("GAE with", compute.IMPLEMENTATIONS),
            "varying_gamma": switch("γ varies by step"),
        },
        alt="On twelve rows, the critic's value plus the advantage lands inside the ring that "
        "marks the lambda-return, on both sides of an episode's end.",
    )


def bias_and_variance() -> Explorer:
    """The error of the lambda-return: simulated at one lambda, and exact at all."""
    grid, edges = np.linspace(0, 1, 101), np.linspace(-8, 8, 65)

    def draw(left: Axes, right: Axes, lam: float, error: float, pattern: str) -> str:
        shared = pattern == "the same in every cell"
        errors = compute.sampled_errors(lam, error, shared)
        share = np.histogram(errors, edges)[0] / len(errors)
        left.stairs(share, edges, fill=True, color=RIGHT, label="3,000 simulated targets")
        left.axvline(0, color=EXACT, linewidth=1.5, label="exact value")
        bias, noise = compute.exact_errors(grid, error, shared)
        total, measured = np.hypot(bias, noise), np.sqrt(np.mean(errors**2))
        right.plot(grid, bias, "--", color=OTHER, label="from the critic")
        right.plot(grid, noise, ":", color=THIRD, linewidth=3, label="from reward noise")
        right.plot(grid, total, color=EXACT, label="total, exact")
        right.plot(lam, measured, "o", color=RIGHT, ms=10, label="simulated")
        return (
            f"Error {measured:.2f} at this λ.  "
            f"The best λ is {grid[total.argmin()]:.2f}, with error {total.min():.2f}."
        )

    return Explorer(
        draw,
        xy("λ-return minus exact value", (-8, 8), "share", (0, 0.22)),
        xy("λ", (-0.02, 1.02), "root-mean-square error", (0, 5.4)),
        controls={
            "lam": slider("λ", 0, 1, 0.05, 0.6),
            "error": notches("critic's error", [0, 0.5, 1, 1.5, 2, 3, 5], 3),
            "pattern": choice("which is", ["different in each cell", "the same in every cell"]),
        },
        alt="A histogram of target errors; and error against lambda, where the critic's part "
        "falls, the noise's part rises, and their total has a minimum in between.",
        height=4.5,
    )

"""Lesson 06's pictures and widgets."""

import numpy as np
import torch
from matplotlib.axes import Axes

from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider, switch
from rl_lessons.course.kit.panels import BARE, xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, OTHER, RIGHT, THIRD, picture
from rl_lessons.reference import survival_probabilities

from . import compute

_RULES = ["fifo", "random", "reservoir"]


def opening() -> Picture:
    """What two learners know after the same walk, with buffers of the same size."""
    grid = torch.linspace(-1, 1, 200)

    def draw(*axes: Axes) -> None:
        for ax, rule, colour in zip(axes, ("fifo", "reservoir"), (OTHER, RIGHT), strict=True):
            fit, kept = compute.fit_after_a_walk(rule, grid)
            ax.plot(grid, torch.sin(3 * grid), color=EXACT, linewidth=1.5, label="exact")
            ax.plot(grid, fit, color=colour, label="learned")
            ax.plot(
                kept, torch.full_like(kept, -1.5), "|", color=colour, ms=11, label="in the buffer"
            )

    panel = {"xlabel": "position", "ylabel": "reward", "ylim": (-1.7, 2)}
    return picture(
        draw,
        {**panel, "title": "keeps the latest 100 steps"},
        {**panel, "title": "keeps 100 steps from its whole life"},
        alt="With only recent steps stored, the learned reward is right at the end of the walk and "
        "wrong elsewhere. With steps from the whole walk it is right everywhere.",
        height=3.5,
    )


def ring() -> Explorer:
    """Ten slots of a real buffer, beside each item's exact chance of being in one."""
    angle = np.pi / 2 - 2 * np.pi * np.arange(10) / 10
    x, y = np.cos(angle), np.sin(angle)

    def draw(left: Axes, right: Axes, added: int, eviction: str) -> str:
        held = compute.stored_items(added, 10, eviction)
        fills = [THIRD if item < 10 else "white" for item in held] + ["white"] * (10 - len(held))
        left.scatter(x, y, s=1150, c=fills, edgecolors=EXACT)
        for slot, item in enumerate(held):
            left.text(x[slot], y[slot], str(item), ha="center", va="center", size=13)
        newest = np.flatnonzero(held == added - 1)
        left.scatter(x[newest], y[newest], s=1150, c="none", edgecolors=RIGHT, linewidths=4)
        left.text(
            0, 0, "filled:\nthe first ten\n\nthick rim:\nthe newest", ha="center", va="center"
        )
        survival = survival_probabilities(added, 10, eviction)
        right.stairs(
            survival, np.arange(added + 1) - 0.5, color=EXACT, lw=1.5, label="exact probability"
        )
        right.plot(held, np.full(len(held), 1.1), "v", color=RIGHT, label="in this buffer")
        return f"Of the first ten, held: {(held < 10).sum()}.  Expected: {survival[:10].sum():.1f}."

    return Explorer(
        draw,
        {**BARE, "xlim": (-1.3, 1.3), "ylim": (-1.3, 1.3), "aspect": 1},
        xy("item", (-1, 40), "probability of being held", (0, 1.17)),
        controls={
            "added": slider("items added", 1, 40, 1, 13),
            "eviction": choice("eviction", _RULES),
        },
        play="added",
        alt="Ten slots in a ring, each showing the number of its item; and the chance that each "
        "item added so far is still held.",
    )


def ages() -> Explorer:
    """How old the rows of a buffer of 1,000 are."""
    edges = np.arange(0, 10_001, 250)

    def draw(ax: Axes, added: int, eviction: str) -> str:
        age = added - 1 - compute.stored_items(added, 1000, eviction)
        survival = survival_probabilities(added, 1000, eviction)[::-1]
        expected = np.histogram(np.arange(added), edges, weights=survival)[0]
        ax.stairs(
            np.histogram(age, edges)[0], edges, fill=True, color=THIRD, label="one real buffer"
        )
        ax.stairs(expected, edges, color=EXACT, linewidth=1.5, label="exact expectation")
        exact = survival @ np.arange(added) / 1000
        return (
            f"Mean age {age.mean():,.0f} steps (exact: {exact:,.0f}).  Oldest row: {age.max():,}."
        )

    return Explorer(
        draw,
        xy("age (steps)", (0, 10_000), "rows of that age", (0, 270)),
        controls={
            "added": slider("steps so far", 1000, 10_000, 500, 6000),
            "eviction": choice("eviction", _RULES, "random"),
        },
        alt="A histogram of ages in the buffer, which under random eviction falls exponentially.",
    )


def correlation() -> Explorer:
    """What a batch of 32 correlated steps is worth."""
    sizes = [32 * 2**k for k in range(8)]
    age = np.arange(compute.STREAM)

    def draw(left: Axes, right: Axes, capacity: int, rho: float, replace: bool) -> str:
        signal = compute.stream(rho)
        effective, indices = compute.simulated_effective_size(rho, capacity, replace)
        left.axvspan(-capacity, 0, color=THIRD, alpha=0.25, linewidth=0, label="in the buffer")
        left.plot(-age[::4], signal[::4], color=FAINT, linewidth=0.8)
        left.plot(-indices, signal[indices], "o", color=RIGHT, markersize=5, label="one batch")
        exact = [compute.exact_effective_size(rho, size, replace) for size in sizes]
        right.plot(sizes, exact, color=EXACT, linewidth=1.5, label="exact")
        right.plot(capacity, effective, "o", color=RIGHT, markersize=10, label="simulated")
        right.vlines(capacity, 0.93 * effective, 1.07 * effective, color=RIGHT)  # 2 standard errors
        return f"A batch of 32 is worth {exact[sizes.index(capacity)]:.1f} independent samples."

    return Explorer(
        draw,
        xy("step (0 is now)", (-4096, 60), "observation", (-4, 4)),
        xy(
            "capacity",
            (28, 4700),
            "independent samples a batch",
            (0, 37),
            xscale="log",
            xticks=sizes[::2],
        ),
        controls={
            "capacity": notches("capacity", sizes, 128),
            "rho": notches("correlation", [0, 0.5, 0.9, 0.95, 0.99], 0.99),
            "replace": switch("with replacement", True),
        },
        alt="A slowly wandering signal with one batch marked on it; and a batch's worth in "
        "independent samples, which rises with the buffer's capacity.",
    )

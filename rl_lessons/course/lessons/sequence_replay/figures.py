"""Lesson 09's pictures and widgets."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.scale import AsinhScale

from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider, switch
from rl_lessons.course.kit.panels import xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, RIGHT, THIRD, WRONG, picture
from rl_lessons.reference import path_start_probabilities, window_starts

from . import compute


def opening() -> Picture:
    """Every window of 8 steps in a short log of episodes."""
    episodes, length = (20, 5, 13, 9), 8

    def draw(ax: Axes) -> None:
        first = 0
        for steps in episodes:
            ax.plot(first + np.arange(steps - 1), np.zeros(steps - 1), "o", color=FAINT, ms=8)
            for start in range(steps - length + 1):
                ax.hlines(start + 1.5, first + start, first + start + length - 1, RIGHT, lw=5)
            first += steps
        ends = np.cumsum(episodes) - 1
        ax.plot([], [], "o", color=FAINT, ms=8, label="a step")
        ax.plot(ends[0], 0, "*", color=EXACT, ms=14, label="reaches the shore")
        ax.plot(ends[1:], np.zeros(3), "X", color=EXACT, ms=11, label="the ice breaks")
        ax.plot([], [], color=RIGHT, lw=5, label="a window of 8 steps")
        ax.vlines(ends + 0.5, -1, 14.5, FAINT, lw=1)

    panel = {"xlabel": "step in the buffer", "xlim": (-1, 47), "ylim": (-1, 14.5), "yticks": []}
    return picture(
        draw,
        {**panel, "ylabel": "every window that fits"},
        alt="Four episodes in a row, with every window of eight steps stacked above them. The "
        "longest has thirteen windows, and an episode of five steps has none.",
    )


def coverage() -> Explorer:
    """How often a window holds each step of an episode of 20."""
    steps = compute.WIDTH

    def draw(left: Axes, right: Axes, length: int, balance_ends: bool) -> str:
        probs = path_start_probabilities(steps, length, balance_ends=balance_ends)
        start = np.arange(len(probs))
        left.hlines(start, start - 0.4, start + length - 0.6, RIGHT, lw=4)
        last = f"{probs[-1]:.0%}"
        left.text(0, start[-1] + 1.2, f"the top window is {last} of the draws")
        exact, edges = compute.exact_coverage(steps, length, balance_ends), np.arange(21) - 0.5
        drawn = compute.drawn_coverage(steps, length, balance_ends)
        right.stairs(drawn, edges, fill=True, color=THIRD, label="1,000 real draws")
        right.stairs(exact, edges, color=EXACT, linewidth=1.5, label="exact")
        return (
            f"The first step is in {exact[0]:.0%} of the draws, step 10 is in {exact[10]:.0%}, "
            f"and the last is in {exact[-1]:.0%}."
        )

    along = {"xlabel": "step of the episode", "xlim": (-1, 20), "xticks": [0, 5, 10, 15, 19]}
    return Explorer(
        draw,
        {**along, "ylabel": "window's start", "ylim": (-1, 22), "yticks": [0, 5, 10, 15]},
        {**along, "ylabel": "probability of being drawn", "ylim": (0, 1.05)},
        controls={
            "length": slider("window length", 1, steps, 1, 8),
            "balance_ends": switch("balance the ends"),
        },
        alt="The windows of one episode as a staircase; and how often each step is drawn, which "
        "is highest in the middle and falls towards both ends.",
    )


def beliefs() -> Explorer:
    """Where learning from every step of every window settles, beside the truth."""
    cells = np.arange(compute.WIDTH)

    def draw(left: Axes, right: Axes, length: int, risk: float, sampler: str) -> str:
        true, apparent = np.full(len(cells), risk), compute.apparent_risk(risk, length, sampler)
        exact, learned = compute.values(true), compute.values(apparent)
        for ax, truth, belief, name in (
            (left, true, apparent, "in the batches"),
            (right, exact, learned, "where learning settles"),
        ):
            ax.plot(cells, truth, color=EXACT, linewidth=1.5, label="exact")
            ax.plot(cells, belief, "o", color=RIGHT, label=name)
        return (
            f"The learner puts its chance of getting across at {learned[0]:.0%}. "
            f"The truth is {exact[0]:.0%}."
        )

    along = {"xlabel": "cell", "xlim": (-1, 20), "xticks": [0, 5, 10, 15, 19]}
    ticks = [0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5]
    risks = {
        "yscale": AsinhScale(
            None, linear_width=0.015, subs=(1,)
        ),  # a log scale that has room for 0
        "yticks": ticks,
        "yticklabels": [f"{tick:.0%}" for tick in ticks],
        "ylim": (-0.002, 0.5),
    }
    return Explorer(
        draw,
        {**along, "ylabel": "probability of breaking", **risks},
        {**along, "ylabel": "value: probability of crossing", "ylim": (0, 1.05)},
        controls={
            "length": slider("window length", 1, 16, 1, 8),
            "risk": notches("risk a step", [0, 0.01, 0.02, 0.05, 0.1], 0.05),
            "sampler": choice("windows", compute.SAMPLERS),
        },
        alt="In windows that stay inside one episode, the ice seems safer than it is in every "
        "cell but the last, so the learned values lie far above the exact ones.",
    )


def write_head() -> Explorer:
    """The windows of a real ring of 14 slots, and those that only look like windows."""
    n = compute.SLOTS

    def draw(ax: Axes, added: int, length: int) -> str:
        held, starts = compute.small_ring(added, length)
        ends = np.isin(held, compute.LAST_STEPS)
        ax.scatter(range(n), [0] * n, s=700, marker="s", c=np.where(ends, THIRD, "white"), ec=EXACT)
        for slot, step in enumerate(held):
            ax.text(slot, 0, str(step), ha="center", va="center")
        windows = (np.arange(n)[:, None] + np.arange(length)) % n
        real = np.isin(held, starts)
        false = ~ends[windows[:, :-1]].any(1) & ~real
        for slots, colour in ((windows[real], RIGHT), (windows[false], WRONG)):
            x = slots.ravel()
            ax.hlines(2 + slots[:, 0].repeat(length), x - 0.5, x + 0.5, colour, lw=5)
        ax.axvline((added - 1) % n + 0.5, color=EXACT, linestyle=":", label="write head")
        ax.plot([], [], "s", color=THIRD, ms=11, label="ends an episode")
        ax.plot([], [], color=RIGHT, lw=5, label="drawn by the buffer")
        ax.plot([], [], color=WRONG, lw=5, label="jumps back in time")
        exact = len(window_starts(ends[held.argsort()].tolist(), length))
        return (
            f"Windows that really happened: {exact}.  The buffer draws: {len(starts)}.  "
            f"Windows that jump back in time: {false.sum()}."
        )

    return Explorer(
        draw,
        xy(
            "slot (each box shows the number of its step)",
            (-0.7, n - 0.3),
            "one window a line",
            (-1.5, n + 2),
            xticks=range(n),
            yticks=[],
        ),
        controls={
            "added": slider("steps added", n, 34, 1, 24),
            "length": slider("window length", 2, 5, 1, 4),
        },
        play="added",
        alt="Fourteen slots in a row, with windows above them. Those that cross the write head "
        "join the newest step to the oldest, and the buffer never draws them.",
    )

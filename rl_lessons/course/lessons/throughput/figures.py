"""Lesson 23's pictures and widgets."""

import numpy as np
from matplotlib.axes import Axes

from rl_lessons.course.kit.explorer import Explorer, notches, slider, switch
from rl_lessons.course.kit.panels import xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, OTHER, RIGHT, picture

from . import compute
from .compute import STEPS, Cost

_MOST = 900_000  # items on the crossover's axis


def opening() -> Picture:
    """The time of one step of many CartPoles, in a loop and in a batch, measured now."""
    sizes = [4**k for k in range(9)]

    def draw(ax: Axes) -> None:
        loop = [1e3 * compute.seconds_in_a_loop(n) for n in sizes[:7]]
        batch = [1e3 * compute.seconds_in_a_batch(n) for n in sizes]
        ax.plot(sizes[:7], loop, "s-", color=OTHER, label="Gymnasium's, one after another")
        ax.plot(sizes, batch, "o-", color=RIGHT, label="the library's, as one tensor")
        ax.set_xticks(sizes, [f"{n:,}" for n in sizes])
        ax.set_xticks([], minor=True)

    return picture(
        draw,
        {
            "title": "Measured on this CPU",
            "xscale": "log",
            "xlabel": "CartPoles",
            "yscale": "log",
            "ylabel": "milliseconds to step them all",
        },
        alt="The time of a loop over CartPoles grows in proportion to their number. That of one "
        "tensor starts higher, stays nearly flat up to hundreds of them, and only then rises.",
    )


def doubling() -> Explorer:
    """How far a loop and doubling have got towards the exact returns, after as many passes."""
    steps = np.arange(STEPS)

    def draw(left: Axes, right: Axes, passes: int, gamma: float, two_episodes: bool) -> str:
        data = compute.rollout(gamma, two_episodes)
        exact, done = compute.after_turns(*data, STEPS), []
        methods = (left, compute.after_turns, OTHER), (right, compute.after_passes, RIGHT)
        for ax, method, colour in methods:
            total = method(*data, passes)
            ax.stairs(total, np.arange(STEPS + 1) - 0.5, fill=True, color=colour, label="so far")
            ax.plot(steps, exact, ".", color=EXACT, markersize=5, label="exact return")
            done.append(np.isclose(total, exact).sum())
        return f"Returns that are right, of {STEPS}: {done[0]} by the loop, {done[1]} by doubling."

    panel = xy("step", (-1, STEPS), "return", (0, 2.1))
    return Explorer(
        draw,
        {**panel, "title": "the loop: one step a pass"},
        {**panel, "title": "doubling: every step in each pass"},
        controls={
            "passes": slider("passes", 0, 6, 1, 4),
            "gamma": notches("γ", [0.9, 0.95, 0.99, 1], 0.95),
            "two_episodes": switch("an episode ends at step 39"),
        },
        alt="Exact returns over 64 steps with two rewards. The loop has filled in only the last "
        "few, while doubling has spread each reward back over many steps.",
    )


def crossover(cpu: Cost) -> Explorer:
    """A model: the CPU's measured costs, beside those of a device that the reader describes."""
    n = np.geomspace(1, _MOST, 80)
    fixed, each = cpu

    def draw(ax: Axes, slower: float, faster: float, copying: float) -> str:
        device = Cost(slower * fixed, each / faster + copying * each)
        ax.plot(n, 1e3 * (fixed + n * each), color=RIGHT, label="this CPU, from two timings")
        line = 1e3 * (device.fixed + n * device.each)
        ax.plot(n, line, ":", color=OTHER, label="the device that you describe")
        ax.xaxis.set_major_formatter("{x:,.0f}")
        even = compute.break_even(Cost(fixed, each), device)
        if np.isinf(even):
            return "In this model the device never wins."
        ax.axvline(even, color=FAINT, linewidth=1.2, zorder=0)
        return (
            f"In this model the device wins above about {float(f'{even:.2g}'):,.0f} items, and by "
            f"a factor of {round(each / device.each, 1):g} at most."
        )

    return Explorer(
        draw,
        xy(
            "items in a batch",
            (1, _MOST),
            "milliseconds a call",
            (500 * fixed, 2e3 * (20 * fixed + _MOST * each)),
            title="A model, and not a measurement of any GPU",
            xscale="log",
            yscale="log",
        ),
        controls={
            "slower": notches("fixed cost, × the CPU's", [1.5, 2, 3, 5, 10, 20], 3),
            "faster": notches("speed an item, × the CPU's", [2, 10, 100, 1000], 100),
            "copying": notches("copying an item, × CPU's p", [0, 0.01, 0.1, 0.5, 1], 0),
        },
        alt="Two modelled curves of time against batch size. The device's starts higher and stays "
        "flat for longer, so the two cross at some batch size.",
    )

"""Lesson 03's pictures and widgets."""

import numpy as np
from matplotlib.axes import Axes

from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider
from rl_lessons.course.kit.panels import xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, RIGHT, WRONG, picture
from rl_lessons.envs.exact import Corridor

from . import compute

_GAMMAS = [0.9, 0.95, 0.98, 0.99]


def opening() -> Picture:
    """Two episodes with the same fifty rewards, and what would have come after each."""
    edges = np.arange(301)
    discounts = 0.99 ** edges[:-1]

    def draw(left: Axes, right: Axes) -> None:
        for ax in (left, right):
            ax.stairs(discounts[:50], edges[:51], fill=True, color=RIGHT)
            ax.text(25, 0.25, f"seen\n{discounts[:50].sum():.1f}", color="white", ha="center")
            ax.axvline(50, color=EXACT, linewidth=1.5)
        left.text(60, 0.04, "nothing follows")
        right.stairs(discounts[50:], edges[50:], fill=True, color=FAINT)
        right.text(60, 0.04, f"never seen\n{100 - discounts[:50].sum():.1f}")

    panel = xy("step", (0, 300), "discounted reward", (0, 1.05))
    return picture(
        draw,
        {**panel, "title": "terminated: the robot fell"},
        {**panel, "title": "truncated: we stopped watching"},
        alt="Two episodes earn the same discounted 39.5 in fifty steps. After a fall nothing "
        "follows, but after a time limit a tail worth 60.5 goes unseen.",
        height=3.3,
    )


def guesses() -> Explorer:
    """A guess at the treadmill's value, replaced again and again by its own TD target."""

    def draw(ax: Axes, first: int, gamma: float, updates: int) -> str:
        values, exact = compute.treadmill_estimates(first, gamma, updates), 1 / (1 - gamma)
        ax.axhline(exact, color=EXACT, linewidth=1.5, label="exact value")
        ax.plot(values, "o-", color=RIGHT, markevery=[-1], label="the guess")
        return (
            f"Guess {values[-1]:.2f}, next target {1 + gamma * values[-1]:.2f}, exact {exact:.0f}."
            f"  Share of the first error that is left: {gamma**updates:.1%}."
        )

    return Explorer(
        draw,
        xy("updates", (-5, 505), "value", (-110, 210)),
        controls={
            "updates": slider("updates", 0, 500, 10, 300),
            "first": slider("first guess", -100, 200, 10, -60),
            "gamma": notches("γ", _GAMMAS, 0.99),
        },
        play="updates",
        alt="A guess that starts far from the treadmill's exact value closes in on it, by the "
        "same share at every update.",
        height=3.9,
    )


def leak() -> Explorer:
    """What the treadmill seems to be worth if its time limit is taken for a termination."""
    limits = [5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000]
    grid = np.geomspace(4, 6000, 80)

    def draw(left: Axes, right: Axes, limit: int, gamma: float) -> str:
        exact, discount = 1 / (1 - gamma), compute.effective_discount(gamma, limit)
        learned = 1 / (1 - discount)
        left.axhline(exact, color=EXACT, linewidth=1.5, label="exact")
        left.plot(compute.treadmill_estimates(0, gamma, 600), color=RIGHT, label="right")
        left.plot(compute.treadmill_estimates(0, discount, 600), "--", color=WRONG, label="mistake")
        shares = [100 / (1 - compute.effective_discount(gamma, x)) / exact for x in grid]
        right.axhline(100, color=EXACT, linewidth=1.5)
        right.plot(grid, shares, "--", color=WRONG)
        right.plot(limit, 100 * learned / exact, "o", color=WRONG, markersize=10)
        return (
            f"Worth {exact:.0f}, learned as {learned:.1f}.  "
            f"{100 / limit:g}% of the targets are wrong, and {1 - learned / exact:.0%} of the "
            "value is lost."
        )

    return Explorer(
        draw,
        xy("updates", (0, 600), "value", (0, 105)),
        xy("time limit", (4, 6000), "where it settles (% of exact)", (0, 105), xscale="log"),
        controls={"limit": notches("time limit", limits, 50), "gamma": notches("γ", _GAMMAS, 0.99)},
        alt="The right target climbs to the exact value and the mistaken one levels off far below "
        "it. The gap closes only when the time limit is many times the horizon.",
    )


def corridor() -> Explorer:
    """What each way to store an episode's end does to the values of twenty cells."""
    exact = Corridor(compute.CELLS).values(compute.GAMMA).numpy()[:-1]

    def draw(ax: Axes, limit: int, fault: str) -> str:
        wrong = compute.corridor_values(limit, fault)
        ax.plot(exact, color=EXACT, linewidth=1.5, label="exact")
        ax.plot(compute.corridor_values(limit, None), "o", color=RIGHT, label="right rows")
        ax.plot(wrong, "s--", color=WRONG, markersize=5, label="with the mistake")
        worst = abs(wrong - exact).argmax()
        if abs(wrong - exact)[worst] < 0.05:
            return "With this mistake, every cell is still within 0.05 of its exact value."
        return (
            f"The worst cell is {worst}: worth {exact[worst]:.1f}, learned as {wrong[worst]:.1f}."
        )

    return Explorer(
        draw,
        xy(
            "cell (the exit comes after 19)",
            (-0.5, 19.5),
            "value",
            (0, 15),
            xticks=[0, 5, 10, 15, 19],
        ),
        controls={
            "limit": slider("time limit", 2, 20, 1, 4),
            "fault": choice("mistake", compute.FAULTS, compute.RESET_OBSERVATION),
        },
        alt="Values along a corridor. Learned from the right rows they lie on the exact curve, and "
        "with a mistake at the time limit they leave it.",
    )

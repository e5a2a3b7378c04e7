"""Lesson 00's pictures and widgets."""

import numpy as np
from matplotlib.axes import Axes

from rl_lessons.course.kit.explorer import Explorer, notches, slider
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, OTHER, RIGHT, THIRD, WRONG, picture

from . import compute

_LIMIT = 12  # degrees of tilt at which CartPole terminates
_TILT = {"xlabel": "step", "ylabel": "tilt of the pole (degrees)", "ylim": (-17, 17)}


def opening() -> Picture:
    """The pole's tilt in thirty episodes under one random policy."""

    def draw(ax: Axes) -> None:
        for seed in range(30):
            tilt = np.degrees(compute.episode(seed)[0][:, 2])
            ax.plot(tilt, color=RIGHT, alpha=0.6, lw=1.3, label=None if seed else "one episode")
        ax.axhline(_LIMIT, color=EXACT, linewidth=1.2, label="past this line the episode is over")
        ax.axhline(-_LIMIT, color=EXACT, linewidth=1.2)

    alt = (
        "Thirty curves of a pole's tilt fan out from upright, and fall after very different times."
    )
    return picture(draw, _TILT, alt=alt, height=3.1)


def look_ahead() -> Explorer:
    """One episode, step by step, with the actions that are still to come."""

    def draw(scene: Axes, chart: Axes, seed: int, step: int) -> str:
        observations, plans = compute.episode(seed)
        now = min(step, len(observations) - 1)
        x, _, angle, _ = observations[now]
        fallen = now == len(observations) - 1
        scene.axhline(0, color=FAINT)
        scene.plot([x - 0.2, x + 0.2], [0.06, 0.06], color=EXACT, lw=16, solid_capstyle="butt")
        pole = [x, x + np.sin(angle)], [0.1, 0.1 + np.cos(angle)]
        scene.plot(*pole, color=WRONG if fallen else RIGHT, linewidth=7)
        for action, marker, colour, name in ((0, "<", THIRD, "left"), (1, ">", OTHER, "right")):
            turns = np.flatnonzero((plans[now] == action) & (not fallen))
            where = -0.45 + 0.2 * turns, np.full(len(turns), 1.32)
            scene.plot(*where, marker, color=colour, ms=12, label=f"push {name}")
        scene.text(-1.15, 1.32, "the pole has fallen" if fallen else "up next:", va="center")
        tilt = np.degrees(observations[: now + 1, 2])
        chart.hlines([-_LIMIT, _LIMIT], 0, 60, color=EXACT, linewidth=1.2, label="the limit")
        chart.plot(tilt, color=RIGHT, marker="o", markevery=[-1], label="this episode")
        if fallen:
            return f"Terminated after {now} steps, so the rewards add up to {now}."
        return f"Step {now}: the pole is still up."

    return Explorer(
        draw,
        {"xlabel": "position (m)", "xlim": (-1.2, 1.2), "ylim": (-0.1, 1.5), "yticks": []},
        {**_TILT, "xlim": (0, 60)},
        controls={"step": slider("step", 0, 60, 1, 5), "seed": slider("seed", 0, 9, 1, 0)},
        play="step",
        alt="A cart with a leaning pole under a row of planned pushes, and the tilt so far.",
    )


def discounting() -> Explorer:
    """Sampled returns and their mean, against exact values."""

    def draw(ax: Axes, gamma: float, episodes: int) -> str:
        returns, exact = compute.corridor_returns(gamma, episodes)
        ax.plot(returns[:, 0], color=FAINT, linewidth=1, label="single episodes")
        ax.plot(returns[:, :20], color=FAINT, linewidth=1)
        ax.plot(exact, color=EXACT, linewidth=1.5, label="exact value")
        ax.plot(returns.mean(1), "o", color=RIGHT, label="mean return")
        return f"Cell 0: mean return {returns[0].mean():.2f}, exact value {exact[0]:.2f}."

    cells = {"xlabel": "cell of the corridor", "xlim": (-0.5, 19.5), "xticks": range(0, 20, 2)}
    return Explorer(
        draw,
        {**cells, "ylabel": "return from this cell", "ylim": (-1, 26)},
        controls={
            "gamma": slider("γ", 0, 1, 0.05, 0.95),
            "episodes": notches("episodes", [1, 3, 10, 100, 1000], 3),
        },
        alt="Returns of single episodes scatter around the exact values, and their mean is closer.",
    )

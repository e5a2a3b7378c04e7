"""Lesson 10's pictures and widgets."""

import numpy as np
from matplotlib.axes import Axes

from rl_lessons.course.kit.explorer import Explorer, notches, slider, switch
from rl_lessons.course.kit.panels import BARE, shade_cells, xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, OTHER, RIGHT, THIRD, WRONG, picture

from . import compute
from .world import FLOOR, NEW, OLD, START, best_values

_ROW, _COLUMN = np.array(FLOOR.cells).T
_MAP = {**BARE, "xlim": (-0.5, 10.5), "ylim": (4.5, -0.5)}


def _floor(ax: Axes, shade: np.ndarray) -> None:
    """The warehouse, with each open cell shaded from 0 to 1."""
    shade_cells(ax, FLOOR, shade, THIRD)
    for cell, name in ((START, "start"), (OLD, "old"), (NEW, "new")):
        ax.text(_COLUMN[cell], _ROW[cell] + 0.42, name, ha="center", weight="bold")


def _routes(ax: Axes, learned: list[int]) -> int:
    """Draws a route beside the best one, and gives its return."""
    best = compute.route(best_values(NEW))
    x, y = _COLUMN[learned], _ROW[learned] - 0.2
    ax.plot(_COLUMN[best], _ROW[best], color=EXACT, linewidth=1.5, label="a best route")
    ax.plot(x, y, "-o", color=RIGHT, linewidth=3, markevery=[-1], ms=9, label="the learned route")
    return learned.count(NEW)


def opening() -> Picture:
    """Where the robot spent its time before the charger moved, and after."""

    def draw(*axes: Axes) -> None:
        for ax, charger, seed in zip(axes, (OLD, NEW), (0, 1), strict=True):
            share = compute.visits(charger, None, seed).sum(1)
            _floor(ax, np.zeros(len(share)))
            ax.scatter(_COLUMN, _ROW - 0.18, s=850 * share, color=RIGHT, linewidths=0)

    panel = {**_MAP, "xlabel": "a dot's area is the time spent in its cell"}
    return picture(
        draw,
        {**panel, "title": "the old log: the charger is at the top left"},
        {**panel, "title": "the new log: it has moved to the bottom right"},
        alt="Two maps of a warehouse with two rooms. Each log is crowded on its own charger and "
        "on the way there, and holds almost nothing about the other charger.",
        height=3.1,
    )


def stale_rewards() -> Explorer:
    """Where Q-learning settles on a mixture of the two logs."""
    shares = [0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5]
    blends = {(s, fix): compute.blend(s, fix) for s in shares for fix in (False, True)}

    def draw(left: Axes, right: Axes, share: float, relabel: bool) -> str:
        local, _, q = blends[share, relabel]
        _floor(left, local)
        earned = _routes(left, compute.route(q))
        mean_rewards = [blends[s, relabel][1][OLD].max() for s in shares]
        right.axhline(0, color=EXACT, linewidth=1.5, label="exact")
        right.plot(mean_rewards, color=RIGHT, label="learned")
        right.plot(at := shares.index(share), mean_rewards[at], "o", color=RIGHT, markersize=10)
        return f"{100 * share:g}% of each batch is old.  The robot earns {earned}; the best is 42."

    return Explorer(
        draw,
        {**_MAP, "xlabel": "the bluer a cell, the more of its rows are old"},
        xy(
            "old rows in a batch (%)",
            (-0.4, len(shares) - 0.6),
            "what the old charger pays",
            (-0.06, 1.06),
            xticks=range(len(shares)),
            xticklabels=[f"{100 * share:g}" for share in shares],
        ),
        controls={"share": notches("old share", shares, 0.05), "relabel": switch("relabel")},
        alt="With 5% of old rows in a batch, nearly all the rows at the old charger are old. The "
        "robot believes that it still pays, and goes there.",
    )


def teachers() -> Explorer:
    """What one relabelled log can teach, by how random its robot was."""
    levels = [0.05, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 1]
    behaviour, learned = np.array([compute.returns(level).mean(1) for level in levels]).T

    def draw(left: Axes, right: Axes, randomness: float) -> str:
        tried = compute.visits(OLD, randomness, 0) > 0
        _floor(left, tried.mean(1))
        earned = _routes(left, compute.offline_route(randomness, 0))
        right.axhline(42, color=EXACT, linewidth=1.5, label="best on the new task")
        right.plot(levels, behaviour, color=OTHER, label="teacher, old task")
        right.plot(levels, learned, color=RIGHT, label="pupil, new task")
        right.axvline(randomness, color=FAINT)
        return f"This log has tried {tried.sum()} of {tried.size} moves.  Its pupil earns {earned}."

    return Explorer(
        draw,
        {**_MAP, "xlabel": "the bluer a cell, the more of its moves were tried"},
        xy(
            "teacher's ε: share of random actions",
            (0, 1.03),
            f"return, mean of {compute.LOGS} logs",
            (-2, 50),
        ),
        controls={"randomness": notches("teacher's randomness", levels, 0.05)},
        alt="A skilled robot's log covers only the first room. As the teacher grows more random "
        "its own return falls, and what its log teaches about the new task rises to the best.",
    )


def fallback() -> Explorer:
    """How often the first rows of a growing buffer are replayed."""
    x = np.arange(1, compute.UPDATES + 1)

    def draw(left: Axes, right: Axes, p: float, batch_size: int) -> str:
        first = []
        for waits, colour, line, label in (
            (True, RIGHT, "-", "with the fallback"),
            (False, WRONG, "--", "without"),
        ):
            rows = compute.second_rows(batch_size, p, waits)
            left.plot(x, rows, line, color=colour, label=label)
            right.plot(x, drawn := compute.replays(rows), line, color=colour, label=label)
            first.append(drawn[0])
        return "Draws of the first new row: {:,.0f} with the fallback, {:,.0f} without.".format(
            *first
        )

    along = {"xscale": "log", "xlim": (1, compute.UPDATES)}
    return Explorer(
        draw,
        {**along, "xlabel": "update", "ylabel": "new rows in the batch", "ylim": (-8, 265)},
        {**along, "xlabel": "new row", "ylabel": "times drawn, on average", "ylim": (0, 2000)},
        controls={
            "p": slider("old share p", 0, 0.9, 0.1, 0.5),
            "batch_size": notches("batch size", [32, 64, 128, 256], 256),
        },
        alt="Without a fallback, the first rows of a growing buffer fill its whole part of every "
        "early batch, and are replayed several times as often as they are with one.",
    )

"""Values and policies, drawn on a grid of cells."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from rl_lessons.course.kit.panels import BARE
from rl_lessons.drawing.style import EXACT, FAINT, RIGHT, THIRD, Panel

from .compute import MOVES

_SHADES = LinearSegmentedColormap.from_list("", [FAINT, "white", THIRD])
MARKS = {1: "A", 21: "A′", 3: "B", 13: "B′"}  # of the gridworld


def grid_panel(title: str, rows: int = 5, columns: int = 5) -> Panel:
    limits = {"xlim": (-0.53, columns - 0.47), "ylim": (rows - 0.47, -0.53)}
    return {**BARE, **limits, "aspect": "equal", "title": title}


def _shape(ax: Axes) -> tuple[int, int]:
    return round(ax.get_ylim()[0] + 0.5), round(ax.get_xlim()[1] + 0.5)


def draw_values(
    ax: Axes, values: Any, limit: float, marks: Mapping[int, str] = MARKS, digits: int | None = 1
) -> None:
    """Blue at `limit`, and grey at minus that. A NaN is a dark cell, with no number."""
    values = np.asarray(values).reshape(_shape(ax))
    edges = (np.arange(n + 1) - 0.5 for n in values.shape[::-1])
    shades = _SHADES.with_extremes(bad="#555555")
    ax.pcolormesh(*edges, values, cmap=shades, vmin=-limit, vmax=limit, ec=FAINT, linewidth=0.5)
    for (row, column), value in np.ndenumerate(values):
        if digits is not None and not np.isnan(value):
            text = f"{value:z.{digits}f}".replace("-", "−")
            ax.text(column, row, text, ha="center", va="center", color=EXACT)
    for state, mark in marks.items():
        row, column = divmod(state, values.shape[1])
        colour = "white" if np.isnan(values[row, column]) else EXACT
        ax.text(column - 0.46, row - 0.44, mark, va="top", weight="bold", color=colour)


def draw_policy(ax: Axes, policy: Any, colour: str = RIGHT) -> None:
    """An arrowhead at the edge of a cell for each action: up, right, down and left.

    Its size follows the action's probability.
    """
    policy = np.asarray(policy)
    rows, columns = np.divmod(np.arange(len(policy)), _shape(ax)[1])
    for (down, across), marker, chances in zip(MOVES.values(), "^>v<", policy.T, strict=True):
        x, y = columns + 0.4 * across, rows + 0.34 * down
        ax.scatter(x, y, 65 * chances, colour, marker=marker, linewidths=0)

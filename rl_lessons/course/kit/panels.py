"""Panels that many lessons draw."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from rl_lessons.drawing.style import FAINT, Panel
from rl_lessons.envs.maze import Maze

BARE: Panel = {"xticks": [], "yticks": [], "frame_on": False}


def xy(xlabel: str, xlim: Any, ylabel: str, ylim: Any, **more: Any) -> Panel:
    """A panel with both axes named and fixed. `more` are other arguments of `Axes.set`."""
    scales = {name: scale for name, scale in more.items() if name.endswith("scale")}  # set first
    return {**scales, "xlabel": xlabel, "xlim": xlim, "ylabel": ylabel, "ylim": ylim, **more}


def shade_cells(ax: Axes, maze: Maze, shares: np.ndarray, colour: str) -> None:
    """Each open cell from white at 0 to `colour` at 1, between grey walls."""
    rows, columns = np.array(maze.cells).T
    grid = np.full((rows.max() + 1, columns.max() + 1), np.nan)
    grid[rows, columns] = shares
    shades = LinearSegmentedColormap.from_list("", ["white", colour]).with_extremes(bad="#555555")
    edges = (np.arange(n + 1) - 0.5 for n in grid.shape[::-1])
    ax.pcolormesh(*edges, grid, cmap=shades, vmin=0, vmax=1, edgecolors=FAINT, linewidth=0.5)

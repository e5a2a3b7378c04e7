"""MinAtar's Breakout: what it shows, and the long run that ships with the package."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rl_lessons.bench.task_files import find_task
from rl_lessons.bench.task_policies import watch_stored
from rl_lessons.bench.task_results import stored
from rl_lessons.drawing.outputs import Page, Picture
from rl_lessons.drawing.style import RIGHT, picture
from rl_lessons.envs._extras import MissingExtra, require

from .compute import first_move_of_breakout
from .figures import BLUES, paint, screen

_TASK = "breakout-ppo"
_NOT_STORED = Page(f"No run is stored. `rl-lessons benchmark {_TASK} --store` makes one.")


def has_minatar() -> bool:
    """If not, it prints how to get it."""
    try:
        require("pixels")
    except MissingExtra as error:
        print(error)
        return False
    return True


def breakout_channels() -> Picture:
    """One observation, channel by channel."""

    def draw(*axes: Axes) -> None:
        for ax, channel in zip(axes, first_move_of_breakout().unbind(-1), strict=True):
            paint(ax, channel, cmap=BLUES, vmin=0, vmax=1, edgecolors="white", linewidth=0.5)

    names = "paddle", "ball", "trail", "bricks"
    return picture(
        draw,
        *(screen(f"channel {i}: {name}") for i, name in enumerate(names)),
        alt="Four grids of 10 by 10. The paddle is one cell of the bottom row. The ball is one "
        "cell, and its trail the cell diagonally behind it. The bricks fill three rows at the top.",
        height=2.8,
    )


def breakout_settings() -> dict[str, Any]:
    """Those of the long run, with its steps."""
    plan = find_task(_TASK).plan
    return {"steps": plan.steps, **plan.settings()}


def breakout_curves() -> Picture | Page:
    """Each seed of the long run."""
    if (result := stored(_TASK)) is None:
        return _NOT_STORED
    steps, returns = result.curves

    def draw(ax: Axes) -> None:
        ax.plot(steps / 1e6, returns.T, color=RIGHT, linewidth=1.5, alpha=0.8)
        ax.set_ylim(bottom=0)

    median = np.nanmedian(result.scores)
    title = f"PPO, with a line for each seed. After training, the median seed scores {median:.1f}."
    return picture(
        draw,
        {"title": title, "xlabel": "millions of steps", "ylabel": "bricks an episode, in training"},
        alt=f"Learning curves on MinAtar's Breakout. {title}",
    )


def watch_breakout(steps: int) -> Any:
    """An episode of the long run's median seed."""
    if stored(_TASK) is None:
        return _NOT_STORED
    return watch_stored(_TASK, steps=steps) if has_minatar() else None

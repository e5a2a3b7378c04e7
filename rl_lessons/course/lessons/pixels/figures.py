"""Lesson 25's pictures and widgets."""

from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle

from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider
from rl_lessons.course.kit.panels import BARE, xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, OTHER, RIGHT, WRONG, Panel, picture

from .compute import HEADINGS, SIDE, best_with, detector, film, path, where_the_ball_is
from .exercises import convolve, network_input

_WAYS, _FRAMES = list(HEADINGS), (1, 2, 3, 4)
BLUES = LinearSegmentedColormap.from_list("", ["#f0f0f0", RIGHT])


def screen(title: str, width: float = SIDE, height: float = SIDE) -> Panel:
    """A panel of square pixels, with row 0 at the top."""
    return {**BARE, "title": title, "xlim": (0, width), "ylim": (height, 0), "aspect": "equal"}


def paint(ax: Axes, pixels: Any, left: float = 0, top: float = 0, **colours: Any) -> None:
    """`[height, width]` numbers or `[height, width, 3]` bytes, from this corner."""
    pixels = np.asarray(pixels)
    rows, columns = (np.arange(n + 1) for n in pixels.shape[:2])
    ax.pcolormesh(left + columns, top + rows, pixels, **colours)


def opening() -> Picture:
    """Two balls that the newest frame cannot tell apart."""

    def draw(*axes: Axes) -> None:
        for ax, heading in zip(axes, (1, 2), strict=True):
            for i, (frame, name) in enumerate(
                zip(film(path(4, 5, heading, 2)), ("a step ago", "now"), strict=True)
            ):
                paint(ax, frame, 11 * i, edgecolors="#ffffff30", linewidth=0.5)
                ax.text(11 * i + 5, 11.2, name, ha="center")

    return picture(
        draw,
        *(screen(f"this ball is rolling {way}", 21, 11.5) for way in ("to the right", "up")),
        alt="Two frames of each of two balls. The newer frames are the same. In the older ones, "
        "one ball is a cell further left, and the other a cell further down.",
        height=3.1,
    )


def frames_needed() -> Explorer:
    """The exact best return by the size of the stack, for slower and slower balls."""

    def draw(left: Axes, right: Axes, frames: int, pace: int) -> str:
        stack = film(path(4, 5, 1, 4, pace, pace - 1))[:, 2:7, 2:7]
        for i, frame in enumerate(stack):
            seen, corner = i >= 4 - frames, (6 * (i % 2), 6.6 * (i // 2))
            paint(left, frame, *corner, alpha=1 if seen else 0.15, edgecolors="#ffffff30", lw=0.5)
            name = ("3 steps ago", "2 steps ago", "a step ago", "now")[i]
            left.text(corner[0] + 2.5, corner[1] + 6.1, name, ha="center")
        best = [best_with(k, pace) for k in _FRAMES]
        right.plot(_FRAMES, best, "o-", color=EXACT, label="best, exact")
        right.axhline(0.25, color=FAINT, linestyle=":", label="guessing")
        right.plot(frames, best[frames - 1], "o", color=RIGHT, markersize=13)
        return f"With this many frames, the best return of any policy is {best[frames - 1]:.3g}."

    return Explorer(
        draw,
        screen("the worst case, close up", 11, 13),
        xy("frames in a stack", (0.7, 4.3), "mean return", (0, 1.08), xticks=_FRAMES),
        controls={
            "frames": notches("frames in a stack", _FRAMES, 2),
            "pace": notches("steps between the ball's moves", (1, 2, 3, 4), 1),
        },
        alt="The last four frames, with those outside the stack faded; and the best return, which "
        "rises from 0.25 with one frame to 1 when the stack is long enough to show a move.",
    )


def sliding() -> Explorer:
    """One kernel, and its feature map for a ball anywhere."""

    def draw(seen: Axes, weights: Axes, out: Axes, column: int, ball: str, kernel: str) -> str:
        places = path(4, column, _WAYS.index(ball), 2)
        found = convolve(where_the_ball_is(film(places)), detector(kernel), 1)
        paint(seen, torch.zeros(SIDE, SIDE), cmap=BLUES, edgecolors="white", linewidth=0.5)
        for (y, x), colour, name in zip(places, (FAINT, EXACT), ("old", "new"), strict=True):
            seen.plot(x + 0.5, y + 0.5, "o", color=colour, markersize=13, label=name)
        seen.add_patch(Rectangle((column - 1, 3), 3, 3, fill=False, color=OTHER, linewidth=2))
        for i, (channel, name) in enumerate(zip(detector(kernel), ("old", "new"), strict=True)):
            _numbers(weights, channel, 4 * i, 2, zeros=True)
            weights.text(4 * i + 1.5, 5.8, f"{name} frame", ha="center")
        _numbers(out, found, 0, 0)
        out.add_patch(Rectangle((column - 1, 3), 1, 1, fill=False, color=OTHER, linewidth=2))
        truth = "is" if ball == kernel else "is not"
        return f"The map's largest number is {found.max():.0f}.  The ball {truth} rolling {kernel}."

    return Explorer(
        draw,
        screen("the ball in both frames"),
        screen("the kernel", 7, 7),
        screen("its feature map", SIDE - 2, SIDE - 2),
        controls={
            "column": slider("ball's column", 3, 6, 1, 5),
            "ball": choice("ball rolls", _WAYS, "right"),
            "kernel": choice("kernel looks for", _WAYS, "right"),
        },
        alt="A ball's two places, a kernel of two 3 by 3 channels, and the feature map. The map "
        "has a 2 at the ball if the kernel matches its heading, and otherwise only 1s.",
    )


def _numbers(ax: Axes, grid: torch.Tensor, left: int, top: int, zeros: bool = False) -> None:
    paint(ax, grid, left, top, cmap=BLUES, vmin=0, vmax=2.8, edgecolors="white", linewidth=0.5)
    for (y, x), value in np.ndenumerate(grid.numpy()):
        if value or zeros:
            ax.text(left + x + 0.5, top + y + 0.55, f"{value:.0f}", ha="center", va="center")


def channel_order() -> Explorer:
    """The three channels of one frame, after `permute` and after `reshape`."""

    def draw(top: Axes, row: int, column: int) -> str:
        frame = film([(row, column)])
        right = network_input(frame[None])[0]
        wrong = frame.reshape(right.shape) / 255
        paint(top, frame[0], 0, 7)
        top.text(5, 6.3, "the frame", ha="center")
        for y, channels, name, colour in (
            (2, right, "permute", RIGHT),
            (13, wrong, "reshape", WRONG),
        ):
            top.text(19.3, y + 5, name, ha="right", va="center", color=colour, weight="bold")
            for i, channel in enumerate(channels):
                paint(top, channel, 20 + 11 * i, y, cmap="gray", vmin=0, vmax=1)
        for i in range(3):
            top.text(25 + 11 * i, 1.3, f"channel {i}", ha="center")
        channel, place = divmod(3 * (row * SIDE + column), SIDE**2)
        return (
            f"The ball is in row {row}, column {column}.  After reshape it begins in row "
            f"{place // SIDE}, column {place % SIDE}, of channel {channel}."
        )

    return Explorer(
        draw,
        screen("", 52, 23),
        controls={
            "row": slider("ball's row", 0, 9, 1, 4),
            "column": slider("ball's column", 0, 9, 1, 5),
        },
        alt="After permute, each channel shows the ball in its place on a plain background. After "
        "reshape, the background is striped, and the ball is a dash elsewhere in one channel.",
    )


def stored_once() -> Picture:
    """The stacks of a few steps, as frames' numbers, across the start of an episode."""
    stacks = [[max(i, 5 * (t >= 5)) for i in range(t - 3, t + 1)] for t in range(8)]

    def draw(ax: Axes) -> None:
        for t, stack in enumerate(stacks):
            for y, number in enumerate(stack):
                new = y == 3
                ax.add_patch(Rectangle((t - 0.4, y), 0.8, 0.9, color=RIGHT if new else "#e4e4e4"))
                colour = "white" if new else EXACT
                ax.text(t, y + 0.48, f"frame {number}", ha="center", va="center", color=colour)
        ax.axvline(4.5, color=EXACT, linestyle=":", linewidth=1.5)
        ax.text(4.6, -0.2, "a new episode begins")

    panel = xy("step", (-0.6, 7.6), "its stack", (4, -0.7), yticks=[], frame_on=False)
    return picture(
        draw,
        panel,
        alt="Eight stacks of four frames. Only the last frame of each is new. Where an episode "
        "begins, its first frame fills the whole stack.",
        height=2.8,
    )

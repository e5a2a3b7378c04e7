"""Lesson 22's pictures and widgets."""

import numpy as np
import torch
from matplotlib.axes import Axes

from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider, switch
from rl_lessons.course.kit.panels import xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, RIGHT, WRONG, picture

from . import compute
from .compute import AFTER, STOP

_ERROR = f"RMS error, mean of {compute.RUNS} runs"
_LATER = np.arange(STOP, STOP + AFTER + 1)
_MOST_HOURS = 100


def _mean_error(omitted: str) -> torch.Tensor:
    return compute.rms_error(compute.after(omitted)).mean(-1)


def opening() -> Picture:
    """A learner that is left alone, and one that is stopped and given its weights back."""

    def draw(ax: Axes) -> None:
        ax.plot(compute.rms_error(compute.before()[1]).mean(-1), color=RIGHT, label="never stopped")
        ax.plot(_LATER, _mean_error("nothing"), color=RIGHT)
        label = "stopped, and its weights loaded again"
        ax.plot(_LATER, _mean_error("all but values"), "--", color=WRONG, label=label)
        ax.axvline(STOP, color=FAINT, linewidth=1.2, zorder=0)
        ax.text(STOP - 5, 0.44, "saved and loaded here", ha="right")

    return picture(
        draw,
        xy("step", (0, STOP + AFTER), _ERROR, (0, 0.5)),
        alt="An error falls for 400 steps. Where the run is resumed from its weights alone, the "
        "error shoots up, and 200 steps later it is still far above that of the unbroken run.",
    )


def pieces() -> Explorer:
    """A resume that lacks one piece, beside the exact values and the unbroken run."""
    curves = {omitted: _mean_error(omitted) for omitted in compute.OMISSIONS}
    cells = np.arange(1, 6)

    def draw(left: Axes, right: Axes, omitted: str, steps: int) -> str:
        tables, unbroken = compute.after(omitted)[steps], compute.after("nothing")[steps]
        colour = RIGHT if omitted == "nothing" else WRONG
        # One line with gaps draws faster than a line for each run.
        gapped = np.vstack([tables, np.full(compute.RUNS, np.nan)]).T.ravel()
        left.plot(np.tile([*cells, np.nan], compute.RUNS), gapped, color=colour, alpha=0.5, lw=0.8)
        left.plot(cells, compute.EXACT_VALUES, "o-", color=EXACT, linewidth=1.5, label="exact")
        right.plot(_LATER, curves["nothing"], color=RIGHT, label="never stopped")
        right.plot(_LATER, curves[omitted], "--", color=WRONG, label="resumed")
        right.plot(STOP + steps, curves[omitted][steps], "o", color=colour, markersize=9)
        same = int((tables == unbroken).all(0).sum())
        return (
            f"Error {curves[omitted][steps]:.3f}, against {curves['nothing'][steps]:.3f} if never "
            f"stopped.  Runs with exactly the same values: {same} of {compute.RUNS}."
        )

    return Explorer(
        draw,
        xy("cell", (0.8, 5.2), "value, in each resumed run", (-1.3, 1.3), xticks=cells),
        xy("step", (STOP - 5, STOP + AFTER + 5), _ERROR, (0, 0.5)),
        controls={
            "omitted": choice("left out", list(compute.OMISSIONS), "values"),
            "steps": slider("steps since the resume", 0, AFTER, 1, 10),
        },
        alt="The values that 32 resumed runs hold, around the straight line of the exact values; "
        "and their mean error after the resume, beside that of the unbroken runs.",
    )


def crashes() -> Explorer:
    """How long a day's training takes on a machine that crashes, by how often it is saved."""
    intervals = [5, 10, 20, 40, 80, 160, 240, 480]
    grid = np.geomspace(5, 480, 60)

    def draw(left: Axes, right: Axes, interval: int, uptime: int, in_place: bool) -> str:
        colour = WRONG if in_place else RIGHT
        left.plot([0, 24], [0, 24], color=FAINT, linewidth=1.5, label="no saves, no crashes")
        left.plot(*compute.one_job(interval, 60 * uptime, in_place, 0, 72).T, color=colour, lw=1.5)
        for unsafe, style, shade, label in (
            (False, "-", RIGHT, "write, then rename"),
            (True, "--", WRONG, "overwrite"),
        ):
            hours = [compute.expected_hours(t, 60 * uptime, unsafe) for t in grid]
            right.plot(grid, hours, style, color=shade, label=label)
        expected = compute.expected_hours(interval, 60 * uptime, in_place)
        marker = "o" if expected <= _MOST_HOURS else "^"  # off the top of the axis
        right.plot(interval, min(expected, _MOST_HOURS), marker, color=colour, ms=10, clip_on=False)
        return f"24 hours of training are expected to take {expected:.1f} hours."

    return Explorer(
        draw,
        xy("hours on the clock", (0, 72), "hours of training done, in one job", (0, 25)),
        xy(
            "minutes between saves",
            (4.5, 530),
            "exact expected hours",
            (20, _MOST_HOURS),
            xscale="log",
            xticks=[5, 10, 20, 40, 80, 160, 480],
        ),
        controls={
            "interval": notches("minutes between saves", intervals, 240),
            "uptime": notches("hours between crashes", [3, 6, 12, 24], 6),
            "in_place": switch("overwrite the file"),
        },
        alt="One job's progress, which falls back at each crash; and the expected time to finish, "
        "which is lowest for a middling time between saves.",
    )

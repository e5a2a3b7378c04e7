"""Lesson 17's pictures and widgets."""

import numpy as np
from matplotlib.axes import Axes

from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider
from rl_lessons.course.kit.panels import BARE, shade_cells, xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, OTHER, RIGHT, THIRD, WRONG, Panel, picture

from . import compute

_ROWS, _COLUMNS = np.array(compute.MAZE.cells).T
_FLOOR: Panel = {
    **BARE,
    "xlim": (-0.5, _COLUMNS.max() + 0.5),
    "ylim": (_ROWS.max() + 0.5, -0.5),
    "aspect": 1,
}
_ENDINGS = ["stops with the episode", "goes on after it"]


def _paint(ax: Axes, shares: np.ndarray, colour: str) -> None:
    shade_cells(ax, compute.MAZE, shares, colour)
    for row, line in enumerate(compute.MAZE.layout.split()):
        for mark in sorted(set(line) & set("SG")):
            ax.text(line.index(mark) - 0.45, row - 0.45, mark, va="top", weight="bold")


def opening() -> Picture:
    """How often two walkers have stood on each cell."""

    def draw(*axes: Axes) -> None:
        for ax, curious in zip(axes, (False, True), strict=True):
            counts = compute.visits(compute.walk(curious))
            _paint(ax, np.sqrt(counts / 25), THIRD)
            for cell in np.flatnonzero(counts):
                ax.text(_COLUMNS[cell], _ROWS[cell] + 0.1, counts[cell], ha="center", va="center")
            ax.set_xlabel(f"visits in {compute.STEPS} steps: {(counts > 0).sum()} cells seen")

    return picture(
        draw,
        {**_FLOOR, "title": "moves at random"},
        {**_FLOOR, "title": "goes where it predicts worst"},
        alt="Two copies of a maze, with the visits to each cell. The random walker stays near the "
        "start, and the curious one covers the maze and reaches the goal.",
        height=4.5,
    )


def bonus_map() -> Explorer:
    """The predictor's error over the maze, beside what a count of visits would give."""
    path, n, least = compute.walk(True), np.arange(7), 1e-4

    def draw(left: Axes, right: Axes, steps: int, blur: float) -> str:
        errors, counts = compute.errors_left(blur)[steps], compute.visits(path[:steps])
        _paint(left, errors, RIGHT)
        here = path[max(steps - 1, 0)]
        left.plot(_COLUMNS[here], _ROWS[here], "o", color=EXACT, markersize=10)
        exact = (1 - compute.LR) ** (2 * n)
        right.plot(n, exact, color=EXACT, linewidth=1.5, label="exact, if no cells look alike")
        right.plot(counts, errors.clip(least), "o", color=RIGHT, alpha=0.6, label="a cell")
        if counts.all():
            return "Every cell has been visited."
        unseen = errors[counts == 0]
        return f"Cells never visited: {len(unseen)}.  Least error among them: {unseen.min():.0%}."

    return Explorer(
        draw,
        {
            **_FLOOR,
            "title": "error left",
            "xlabel": "blue: all;  blank: none;  dot: the walker",
        },
        xy(
            "visits to the cell",
            (-0.3, 6.3),
            "share of its first error",
            (0.7 * least, 2),
            yscale="log",
        ),
        controls={
            "steps": slider("steps", 0, 120, 2, 24),
            "blur": notches("blur (cells)", [0, 0.5, 1, 1.5, 2], 0),
        },
        play="steps",
        alt="A maze whose visited cells have lost their blue; and each cell's error "
        "against its visits, which falls along the exact line unless cells look alike.",
    )


def doorstep() -> Explorer:
    """The exact worth of entering the goal and of staying out, when every step pays a bonus."""
    distance = np.arange(1, 29)

    def draw(left: Axes, right: Axes, bonus: float, gamma: float, ending: str) -> str:
        go, stay = compute.go_and_stay_values(bonus, gamma, distance, ending == _ENDINGS[0])
        left.bar([0, 1], [go[0] - 1, stay], 0.6, color=THIRD, label="from the bonus")
        left.bar(0, 1, 0.6, bottom=go[0] - 1, color=RIGHT, label="from the goal")
        right.plot(distance, go, color=OTHER, label="walk to the goal")
        right.plot(distance, np.full(28, stay), "--", color=WRONG, label="stay out")
        best = "goes in" if go[0] > stay else "never goes in"
        return (
            f"Going in is worth {go[0]:.2f}, and staying out {stay:.2f}.  The best policy {best}."
        )

    value = {"ylabel": "exact value", "ylim": (0, 4.2)}
    return Explorer(
        draw,
        {
            **value,
            "xticks": [0, 1],
            "xticklabels": ["go in", "stay out"],
            "xlim": (-0.6, 1.6),
            "xlabel": "one step from the goal",
        },
        {**value, "xlabel": "steps from the goal", "xlim": (1, 28)},
        controls={
            "bonus": notches(
                "bonus a step", [0, 0.002, 0.005, 0.01, 0.012, 0.015, 0.02, 0.03], 0.02
            ),
            "gamma": notches("γ", [0.9, 0.95, 0.98, 0.99], 0.99),
            "ending": choice("the bonus", _ENDINGS),
        },
        alt="Bars for the value of entering the goal and of staying out, and the same two values "
        "at each distance. If the bonus stops with the episode, staying out can be worth more.",
    )

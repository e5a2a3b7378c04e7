"""Lesson 28's pictures and widgets."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from rl_lessons.course.kit.explorer import Explorer, notches
from rl_lessons.course.kit.panels import BARE, shade_cells, xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import (
    EXACT,
    FAINT,
    OTHER,
    RIGHT,
    THIRD,
    WRONG,
    Panel,
    picture,
    shade_interval,
)
from rl_lessons.experiments.statistics import interval

from . import compute
from .compute import DATA_ACTIONS, GOAL, JUNCTION, SEEDS, START, TOWN, steps_value

RANDOMNESS = (0.0, 0.05, 0.1, 0.2, 0.4, 0.5, 0.7)
WEIGHTS = (0, 1, 2, 3, 5, 10, 20, 50, 200)

_ROWS, _COLUMNS = np.array(TOWN.cells).T
_ARROWS = np.array([[0, -1], [1, 0], [0, 1], [-1, 0]])  # on the page


def _map(title: str) -> Panel:
    return {**BARE, "xlim": (-0.5, 8.5), "ylim": (6.5, -0.5), "title": title}


def _town(ax: Axes) -> None:
    shade_cells(ax, TOWN, np.zeros(len(_ROWS)), FAINT)
    for state, mark in ((START, "S"), (JUNCTION, "J"), (GOAL, "G")):
        ax.text(
            _COLUMNS[state] - 0.46, _ROWS[state] - 0.44, mark, va="top", weight="bold", zorder=5
        )


def _policy(ax: Axes, randomness: float, actions: np.ndarray) -> None:
    """The first seed's action in each cell, and the route that they make."""
    _town(ax)
    route, states = compute.route(actions), np.arange(len(actions))
    ax.plot(_COLUMNS[route], _ROWS[route], "o-", color=FAINT, linewidth=9, markersize=9, alpha=0.6)
    seen = compute.counted(randomness)[0].numpy()[states, actions] > 0
    for which, colour, name in ((seen, RIGHT, "in the data"), (~seen, WRONG, "only a guess")):
        ax.plot([], [], ">", color=colour, label=name)
        if (shown := which & (states != GOAL)).any():
            arrows = _COLUMNS[shown], _ROWS[shown], *(0.62 * _ARROWS[actions[shown]].T)
            units: Panel = {"angles": "xy", "scale_units": "xy", "scale": 1}
            ax.quiver(*arrows, color=colour, pivot="middle", width=0.009, zorder=4, **units)


def _values(ax: Axes, x: Sequence[float], found: list[tuple], at: int) -> str:
    means = []
    for part, name, colour, line in ((1, "believed", WRONG, "--"), (2, "true", EXACT, "-")):
        mean, low, high = interval(np.array([each[part] for each in found]).T)
        shade_interval(ax, x, low, high, colour)
        ax.plot(x, mean, line, color=colour, label=name, zorder=5 - part)
        ax.plot(x[at], mean[at], "o", color=colour, markersize=9)
        means.append(mean[at])
    ax.axhline(steps_value(8), color=RIGHT, linestyle=":", label="best")
    return f"On average it believes {means[0]:.1f}, and earns {means[1]:.1f}.".replace("-", "−")


def opening() -> Picture:
    """The two couriers' routes, and what Q-learning makes of their data."""
    _, believed, true = compute.learned(0.0, 0)
    points = {
        "the couriers earn": (steps_value(14), FAINT),
        "the best route earns": (steps_value(8), RIGHT),
        "Q-learning believes": (believed.mean(), WRONG),
        "Q-learning earns": (true.mean(), EXACT),
    }

    def draw(left: Axes, right: Axes) -> None:
        _town(left)
        couriers = ((compute.NORTH, "north", THIRD, 0.0), (compute.SOUTH, "south", OTHER, 0.18))
        for actions, name, colour, shift in couriers:
            route = compute.route(actions)
            x, y = _COLUMNS[route] + shift, _ROWS[route] + shift
            left.plot(x, y, color=colour, linewidth=3.5, label=f"{name} courier")
        for name, (value, colour) in points.items():
            right.plot([value], [name], "o", color=colour, markersize=14)
            text = f"{value:.1f}".replace("-", "−")
            right.annotate(text, (value, name), (0, 12), textcoords="offset points", ha="center")
        right.grid(axis="y", color=FAINT, linewidth=0.5)

    return picture(
        draw,
        _map("the data: two routes of 14 steps"),
        {"xlabel": "value of the start: higher is better", "xlim": (-22, 1), "ylim": (3.6, -0.6)},
        alt="Two couriers each take a different detour through a town. Q-learning on their data "
        "believes that it can beat the best possible route, and earns the worst possible value.",
        height=4.1,
    )


def coverage() -> Explorer:
    """Q-learning's believed and true value, as the data covers more of the actions."""
    errors = (0.1, 0.5, 1.0, 2.0)
    results = {error: [compute.learned(x, 0, error) for x in RANDOMNESS] for error in errors}
    covered = [compute.coverage(randomness) for randomness in RANDOMNESS]

    def draw(left: Axes, right: Axes, randomness: float, error: float) -> str:
        found, at = results[error], RANDOMNESS.index(randomness)
        _policy(left, randomness, found[at][0][0])
        return f"The data holds {covered[at]:.0%} of the actions.  " + _values(
            right, covered, found, at
        )

    return Explorer(
        draw,
        _map("one seed's policy"),
        xy("coverage", (0.22, 1), "value of the start", (-21, 21), title=f"mean of {SEEDS} seeds"),
        controls={
            "randomness": notches("couriers' randomness", RANDOMNESS, 0.0),
            "error": notches("size of a guess's error", errors, 1.0),
        },
        alt="With little coverage, most of the policy's actions are guesses, and its believed "
        "value is far above its true one. The two close in as coverage nears 1.",
    )


def constraint() -> Explorer:
    """From Q-learning to cloning, by the weight of the constraint."""
    places = range(len(WEIGHTS))
    results = {x: [compute.learned(x, weight) for weight in WEIGHTS] for x in (0.0, 0.2, 0.7)}

    def draw(left: Axes, right: Axes, weight: int, randomness: float) -> str:
        found, at = results[randomness], WEIGHTS.index(weight)
        _policy(left, randomness, found[at][0][0])
        text = _values(right, places, found, at)
        right.axhline(steps_value(14), color=OTHER, linestyle=":", label="14 steps")
        return text

    ticks = {"xticks": places, "xticklabels": WEIGHTS, "title": f"mean of {SEEDS} seeds"}
    return Explorer(
        draw,
        _map("one seed's policy"),
        xy("weight", (-0.3, places[-1] + 0.3), "value of the start", (-21, 2), **ticks),
        controls={
            "weight": notches("weight", WEIGHTS, 5),
            "randomness": notches("couriers' randomness", list(results), 0.0),
        },
        alt="With a middling weight the policy goes straight to the goal, and its believed value "
        "is true. With none it chases guesses, and with a large one it copies a courier's detour.",
    )


def tether() -> Explorer:
    """One state and a continuous action: where TD3+BC's actor settles."""
    actions = np.linspace(-1, 1, 101)
    true, believed, _ = compute.one_state(actions)

    def draw(ax: Axes, alpha: float) -> str:
        ax.plot(actions, true, color=EXACT, label="true value")
        ax.plot(actions, believed, "--", color=WRONG, label="the critic")
        known = compute.one_state(DATA_ACTIONS)[0]
        ax.plot(DATA_ACTIONS, known, "o", color=FAINT, markersize=9, label="the data")
        action = compute.settled_action(alpha)
        (earns,), (believes,), _ = compute.one_state(np.array([action]))
        ax.axvline(action, color=RIGHT, label="the actor")
        text = f"The actor takes {action:.2f}.  It believes {believes:.1f}, and earns {earns:.1f}."
        return text.replace("-", "−")

    return Explorer(
        draw,
        xy("action", (-1.03, 1.03), "action value", (-24, -4)),
        controls={"alpha": notches("α", (0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 5.0, 10.0), 1.0)},
        alt="The critic is right among the data's actions, and keeps rising beyond them where the "
        "true value falls. The actor settles between the data's mean and the critic's favourite.",
        height=3.9,
    )


def on_both(results: Mapping[str, Mapping[str, Mapping[str, Sequence[float]]]]) -> Picture:
    """Each seed's return, by data set and learner."""

    def draw(*axes: Axes) -> None:
        for ax, learners in zip(axes, results.values(), strict=True):
            for x, found in enumerate(learners.values()):
                returns = found["returns"]
                places = x + np.linspace(-0.2, 0.2, len(returns))
                ax.plot(places, returns, "o", color=RIGHT, alpha=0.6, label="a seed" * (x == 0))
                mean = np.mean(returns)
                ax.hlines(mean, x - 0.3, x + 0.3, color=EXACT, label="their mean" * (x == 0))

    panels = [
        xy(
            "",
            (-0.5, 3.5),
            "return",
            (-1750, 0),
            title=f"{name} data",
            xticks=range(4),
            xticklabels=list(learners),
        )
        for name, learners in results.items()
    ]
    return picture(
        draw,
        *panels,
        alt="On the expert's data, cloning and a small α do well, and a large α and plain TD3 "
        "fail. On the clumsy data it is the other way round.",
    )

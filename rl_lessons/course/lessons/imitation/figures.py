"""Lesson 27's pictures and widgets."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider, switch
from rl_lessons.course.kit.panels import BARE, xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, RIGHT, WRONG, Panel, picture, shade_interval
from rl_lessons.experiments.statistics import interval

from . import compute
from .compute import CENTRE, COSTS, ERROR_RATE, HORIZON, LANES, ROUNDS, SEEDS

_LANES = np.arange(LANES)
_LABELS = HORIZON * (1 + np.arange(ROUNDS + 1))
_METHODS = (("cloning", WRONG), ("DAgger", RIGHT))
_BY_LABELS = xy(
    "labels", (70, 930), "steps off the centre", (0, 72), title=f"exact cost, mean of {SEEDS} seeds"
)


def _road(xlabel: str, xlim: tuple[float, float], title: str) -> Panel:
    return xy(xlabel, xlim, "lane", (LANES - 0.5, -0.5), yticks=_LANES, title=title)


def opening() -> Picture:
    """The clone's paths, and its exact cost beside what its error rate seems to promise."""
    paths, steps = compute.sample_paths(ERROR_RATE, cars=8), np.arange(HORIZON + 1)
    costs = np.append(0, (compute.drifting(ERROR_RATE)[:HORIZON, 0] @ COSTS).cumsum())

    def draw(left: Axes, right: Axes) -> None:
        lines = left.plot(paths + np.linspace(-0.3, 0.3, 8), color=WRONG, linewidth=1.3)
        lines[0].set_label("eight drives of the copy")
        left.axhline(CENTRE, color=EXACT, label="the expert")
        right.plot(steps, costs, color=WRONG, label="the copy, exact")
        right.plot(steps, ERROR_RATE * steps, ":", color=EXACT, label="2% of the steps")

    return picture(
        draw,
        _road("step", (0, HORIZON), "a copy that is right 98% of the time"),
        xy("length of the drive", (0, HORIZON), "steps off the centre", (0, 52)),
        alt="The expert keeps to the centre lane. Its copy leaves it, one drive after another, and "
        "seldom comes back. In 100 steps it spends 48 off the centre, and not 2.",
        height=4.1,
    )


def drift() -> Explorer:
    """The exact state distribution, and the exact cost by horizon."""
    steps = np.arange(1, 1001)
    learners = ["the centre lane", "every lane"]

    def draw(left: Axes, right: Axes, horizon: int, error_rate: float, labelled: str) -> str:
        shares, which = compute.drifting(error_rate), learners.index(labelled)
        shades = LinearSegmentedColormap.from_list("", ["white", _METHODS[which][1]])
        edges, shown = np.linspace(0, 1, horizon + 1), shares[:horizon, which].T
        left.pcolormesh(edges, np.arange(LANES + 1) - 0.5, shown**0.5, cmap=shades, vmin=0, vmax=1)
        costs = (shares @ COSTS).cumsum(0)
        for own, name, (_, colour) in zip(costs.T, learners, _METHODS, strict=True):
            right.plot(steps, own, color=colour, label=name)
        right.plot(steps, error_rate * steps * (steps + 1) / 2, ":", color=EXACT, label="bound")
        now, before = costs[[horizon - 1, horizon // 2 - 1], which]
        right.plot(horizon, now, "o", color=_METHODS[which][1], markersize=9)
        return (
            f"{now:.3g} of {horizon:,} steps are off the centre: "
            f"{now / before:.1f} times as many as at half the horizon."
        )

    return Explorer(
        draw,
        _road("share of the drive", (0, 1), "where the car is: stronger is likelier"),
        xy(
            "horizon",
            (1, 1200),
            "steps off the centre",
            (1e-3, 2e3),
            xscale="log",
            yscale="log",
            title="exact cost, by where the labels are",
        ),
        controls={
            "horizon": notches("horizon", (10, 20, 50, 100, 200, 500, 1000), 100),
            "error_rate": notches("error rate", (0.001, 0.002, 0.005, 0.01, 0.02, 0.05), 0.001),
            "labelled": choice("labels in", learners),
        },
        alt="With labels in the centre lane only, the car spreads over the road, and its cost "
        "grows with the square of the horizon. With labels in every lane, it grows in proportion.",
    )


def _cost_curves(ax: Axes, error_rate: float, wind: float, ditch: bool, at: int) -> list[float]:
    means = []
    for learner_drives, (name, colour) in zip((False, True), _METHODS, strict=True):
        mean, low, high = interval(compute.by_round(learner_drives, error_rate, wind, ditch)[1].T)
        shade_interval(ax, _LABELS, low, high, colour)
        ax.plot(
            _LABELS,
            mean,
            "-" if learner_drives else "--",
            color=colour,
            label=name,
            zorder=4 - learner_drives,
        )
        ax.plot(_LABELS[at], mean[at], "o", color=colour, markersize=9)
        means.append(mean[at])
    return means


def _label_bars(ax: Axes, error_rate: float, wind: float, ditch: bool, at: int) -> None:
    for learner_drives, (name, colour) in zip((False, True), _METHODS, strict=True):
        labels = compute.by_round(learner_drives, error_rate, wind, ditch)[0][at]
        lanes = _LANES + (0.2 if learner_drives else -0.2)
        ax.barh(lanes, (labels > 0).mean(0), 0.38, color=colour, label=name)


_LABELLED = _road("share of seeds with a label there", (0, 1.02), "where the labels are")


def rounds() -> Explorer:
    """Cloning and DAgger, with the same number of labels."""

    def draw(left: Axes, right: Axes, done: int, error_rate: float) -> str:
        _label_bars(left, error_rate, 0.0, False, done)
        cloning, dagger = _cost_curves(right, error_rate, 0.0, False, done)
        right.axhline(
            compute.least_cost(error_rate), color=EXACT, linestyle=":", label="every lane"
        )
        return f"With {_LABELS[done]} labels, cloning costs {cloning:.1f} and DAgger {dagger:.1f}."

    return Explorer(
        draw,
        _LABELLED,
        _BY_LABELS,
        controls={
            "done": slider("rounds", 0, ROUNDS, 1, 3),
            "error_rate": notches("error rate", (0.005, 0.01, 0.02, 0.05), ERROR_RATE),
        },
        alt="Cloning's labels all lie in the centre lane, and more of them change nothing. "
        "DAgger's spread over the road, and its cost falls to that of knowing every lane.",
        play="done",
    )


def weather() -> Explorer:
    """Two roads on which DAgger gains little or nothing."""

    def draw(left: Axes, right: Axes, wind: float, ditch: bool) -> str:
        _label_bars(left, ERROR_RATE, wind, ditch, ROUNDS)
        cloning, dagger = _cost_curves(right, ERROR_RATE, wind, ditch, ROUNDS)
        expert = compute.least_cost(0.0, wind, ditch)
        right.axhline(expert, color=FAINT, label="the expert", clip_on=False)
        return (
            f"With {_LABELS[-1]} labels, cloning costs {cloning:.1f} and DAgger {dagger:.1f}.  "
            f"The expert costs {expert:.1f}."
        )

    return Explorer(
        draw,
        _LABELLED,
        {**_BY_LABELS, "ylim": (0, 100)},
        controls={
            "wind": notches("chance of a gust", (0.0, 0.001, 0.003, 0.01, 0.02, 0.05), 0.003),
            "ditch": switch("ditches"),
        },
        alt="In a wind the expert leaves the centre too, so cloning gets labels in other lanes, "
        "and its cost slowly comes down toward DAgger's.",
    )


def loop() -> Picture:
    """DAgger's three steps, and what each hands to the next."""
    boxes = (
        "the learner\ndrives",
        "the expert labels\nevery state",
        "fit to all the\nlabels so far",
    )
    frame = {"boxstyle": "round,pad=0.7", "facecolor": "white", "edgecolor": RIGHT, "linewidth": 2}
    arrow = {"arrowstyle": "-|>", "color": EXACT, "linewidth": 1.5, "mutation_scale": 18}

    def draw(ax: Axes) -> None:
        for x, text in enumerate(boxes):
            ax.text(x, 1, text, ha="center", va="center", size=13, bbox=frame)
        for x, text in enumerate(("its states", "states, labels")):
            ax.annotate("", (x + 0.73, 1), (x + 0.27, 1), arrowprops=arrow)
            ax.text(x + 0.5, 1.12, text, ha="center")
        ax.plot([2, 2, 0], [0.55, 0.1, 0.1], color=EXACT, linewidth=1.5)
        ax.annotate("", (0, 0.58), (0, 0.08), arrowprops=arrow)
        ax.text(1, 0.18, "a new policy, for the next round", ha="center")

    return picture(
        draw,
        {**BARE, "xlim": (-0.35, 2.35), "ylim": (0, 1.5)},
        alt="A loop of three steps: the learner drives, the expert labels every state that it "
        "visited, and a new policy is fitted to all the labels so far, to drive the next round.",
        height=1.8,
    )

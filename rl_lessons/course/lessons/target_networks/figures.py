"""Lesson 07's pictures and widgets."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from rl_lessons.course.kit.explorer import Explorer, notches, slider
from rl_lessons.course.kit.panels import xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import (
    EXACT,
    FAINT,
    OTHER,
    RIGHT,
    THIRD,
    WRONG,
    picture,
    shade_interval,
)
from rl_lessons.experiments.curves import lowest, summarized
from rl_lessons.experiments.runs import Run

from . import compute
from .compute import TRUE_VALUES, UPDATES

_TAUS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1]


def opening() -> Picture:
    """The same learner with and without a slow copy."""

    def draw(*axes: Axes) -> None:
        for ax, tau, colour in zip(axes, (1, 0.02), (WRONG, RIGHT), strict=True):
            ax.axhline(TRUE_VALUES[0], color=EXACT, linewidth=1.5, label="exact")
            ax.plot(compute.value_path(1.5, tau)[:, 0], color=colour, label="learned")

    panel = xy("update", (0, 400), "value of A", (-9, 11))
    return picture(
        draw,
        {**panel, "title": "targets from the network itself"},
        {**panel, "title": "targets from a slow copy of it"},
        alt="With targets from the network itself, a value swings ever more widely around the "
        "truth. With targets from a slow copy, it settles there.",
        height=3.5,
    )


def chase() -> Explorer:
    """Two values that share a weight, on their way to the truth or away from it."""

    def draw(left: Axes, right: Axes, overlap: float, tau: float) -> str:
        path = compute.value_path(overlap, tau)
        distance = np.linalg.norm(path - TRUE_VALUES, axis=1)
        left.plot(*path.clip(-1e3, 1e3).T, color=RIGHT, linewidth=1.5, label="learned")
        left.plot(0, 0, "o", color=RIGHT, label="start")
        left.plot(*TRUE_VALUES, "*", color=EXACT, markersize=13, label="exact")
        right.axhline(distance[0], color=FAINT, linewidth=1.5, label="at the start")
        right.plot(distance.clip(1e-9), color=RIGHT)
        end = f"{distance[-1]:,.0f}" if distance[-1] > 10 else f"{distance[-1]:.3f}"
        return f"Distance from the truth after {UPDATES:,} updates: {end}."

    return Explorer(
        draw,
        xy("value of A", (-4, 6), "value of B", (-4, 6)),
        xy("update", (0, UPDATES), "distance from the truth", (1e-3, 1e3), yscale="log"),
        controls={
            "overlap": slider("spill c", 0, 2, 0.25, 1.5),
            "tau": notches("τ", _TAUS, 1),
        },
        alt="The path of two learned values, which spirals away from the exact pair; and its "
        "distance from them, which grows with every turn.",
    )


def clock() -> Explorer:
    """How fast values can rise behind a soft or a hard target network."""
    updates = np.arange(0, 10_001, 5)

    def draw(ax: Axes, tau: float, gamma: float, n: int) -> str:
        period = round(1 / tau)
        hard = compute.target_value(updates // period, 1, gamma, n)
        ax.axhline(100, color=EXACT, linewidth=1.5, label="exact value")
        ax.plot(updates, 100 * (1 - gamma) * hard, color=OTHER, label="hard, every 1/τ updates")
        soft = compute.target_value(updates, tau, gamma, n)
        ax.plot(updates, 100 * (1 - gamma) * soft, "--", color=RIGHT, label="soft")
        share = (1 - gamma) * compute.target_value(1000, tau, gamma, n)
        needed = np.ceil(np.log(0.1) / np.log1p(-tau * (1 - gamma**n)))
        return f"After 1,000 updates: {share:.0%} of the value.  90% takes {needed:,.0f} updates."

    return Explorer(
        draw,
        xy("update", (0, 10_000), "% of the exact value", (0, 105)),
        controls={
            "tau": notches("τ", _TAUS, 0.01),
            "gamma": notches("γ", [0.9, 0.95, 0.99, 0.999], 0.99),
            "n": slider("n", 1, 10, 1, 1),
        },
        alt="The value held by a target network rises slowly toward the exact one, along the same "
        "curve for soft and for hard updates.",
    )


def values(runs: Mapping[str, Run]) -> Picture:
    """Each DQN run's mean Q, beside what its target network alone predicts for rewards of 1."""

    def draw(ax: Axes) -> None:
        for (name, run), colour in zip(runs.items(), (RIGHT, OTHER, THIRD), strict=False):
            curves, own = run.curves("value"), run.config["settings"]
            steps, middle, low, high = summarized(curves, lowest(curves.values))
            updates = (steps - own["warmup"]).clip(0) / own["envs"]
            shade_interval(ax, updates, low, high, colour)
            ax.plot(updates, middle, color=colour, label=name)
            gamma, n = own["gamma"], own["n_step"]
            lagged = compute.target_value(updates / own["target_period"], own["tau"], gamma, n)
            online = (1 - gamma**n) / (1 - gamma) + gamma**n * lagged
            (line,) = ax.plot(updates, online, ":", color=EXACT, linewidth=1.5)
        line.set_label("the formula")

    return picture(
        draw,
        {"xlabel": "update", "ylabel": "mean Q of a batch", "title": "IQM, with 95% intervals"},
        alt="The values that DQN learns at each setting of tau, close to the curves that the "
        "formula gives without knowing anything of the task.",
    )


def luckiest() -> Explorer:
    """The value given to the best-looking of several actions that are all worth 0."""
    edges = np.linspace(-4, 5, 37)

    def draw(left: Axes, right: Axes, actions: int, correlation: float) -> str:
        target, online = compute.estimates(actions, correlation)
        double = np.take_along_axis(target, online.argmax(1, keepdims=True), 1)[:, 0]
        places = (np.arange(actions) + 0.5) / actions
        left.axhline(0, color=EXACT, linewidth=1.5, label="exact")
        left.plot(places, target[0], "o", color=FAINT, label="target network")
        best, chosen = places[target[0].argmax()], places[online[0].argmax()]
        left.plot(best, target[0].max(), "o", color=WRONG, markersize=10, label="the max")
        ring = "online network's choice"
        left.plot(chosen, double[0], "o", mfc="none", color=RIGHT, ms=16, mew=2, label=ring)
        for label, found, colour in ("max", target.max(1), WRONG), ("double", double, RIGHT):
            shares = np.histogram(found, edges)[0] / len(found)
            right.stairs(shares, edges, color=colour, linewidth=2, label=label)
        right.axvline(0, color=EXACT, linewidth=1.5, label="exact")
        bias = compute.expected_max(actions)
        return f"Exact bias of the max: {abs(bias):.2f}.  Of double: {abs(correlation * bias):.2f}."

    return Explorer(
        draw,
        xy("the actions of one state", (0, 1), "estimated Q", (-3.2, 3.2), xticks=[]),
        xy("value used in the target", (-4, 5), "share of 4,000 states", (0, 0.27)),
        controls={
            "actions": notches("actions", [1, 2, 4, 10, 18, 50], 10),
            "correlation": slider("correlation of the errors", 0, 1, 0.1, 0),
        },
        alt="Noisy estimates of ten worthless actions, with the largest marked; and histograms in "
        "which the largest lies well above zero, while the double estimate is centred on it.",
    )

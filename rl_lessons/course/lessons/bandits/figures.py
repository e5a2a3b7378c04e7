"""Lesson F1's pictures and widgets."""

import functools
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from rl_lessons.course.kit.explorer import Explorer, notches, slider
from rl_lessons.course.kit.panels import xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, OTHER, RIGHT, WRONG, picture, shade_interval
from rl_lessons.experiments.statistics import interval

from . import compute
from .compute import CAFES, DRIFT_STEPS, EPSILONS, LIFETIMES, STEP_SIZES, Bandit
from .exercises import epsilon_greedy_agent, ucb_agent

_ARMS, _BEST, _DAYS = np.arange(len(CAFES)), int(np.argmax(CAFES)), 300
_PULLS = (*range(1, 21), *range(25, 100, 5), *range(100, _DAYS + 1, 20))
_BY_ARM = xy("arm", (-0.6, 4.6), "value", (-3.2, 5), xticks=_ARMS)
_BY_PULL = xy("pull", (-4, _DAYS + 4), "arm pulled", (-0.5, 4.5), yticks=_ARMS)


@functools.cache
def epsilon_greedy_run(epsilon: float, seed: int) -> Bandit:
    """The cafés, with the record of one agent's visits."""
    bandit = compute.cafes(seed)
    epsilon_greedy_agent(bandit.pull, len(CAFES), _DAYS, epsilon, np.random.default_rng(seed))
    return bandit


@functools.cache
def ucb_run(c: float, seed: int) -> Bandit:
    bandit = compute.cafes(seed)
    ucb_agent(bandit.pull, len(CAFES), _DAYS, c)
    return bandit


def _exact(ax: Axes, label: str) -> None:
    ax.hlines(CAFES, _ARMS - 0.35, _ARMS + 0.35, color=EXACT, label=label)


def _show_run(left: Axes, right: Axes, bandit: Bandit, pulls: int) -> str:
    Q, counts = compute.estimates_after(bandit, pulls)
    _exact(left, "exact value")
    left.plot(_ARMS, Q, "o", color=RIGHT, markersize=9, label="estimate")
    for arm, count in enumerate(counts):
        left.text(arm, -3.05, f"N = {count}", ha="center")
    right.axhspan(_BEST - 0.4, _BEST + 0.4, color=FAINT, alpha=0.3, lw=0, label="the best arm")
    right.plot(np.arange(pulls) + 1, bandit.pulled[:pulls], "|", color=RIGHT, markersize=14)
    return f"The best arm has had {counts[_BEST]} of {pulls} pulls."


def opening() -> Picture:
    """The five cafés, and where two diners eat."""
    diners = {"always the best so far": (0.0, WRONG), "1 day in 10 at random": (0.1, RIGHT)}

    def draw(left: Axes, right: Axes) -> None:
        rng = np.random.default_rng(0)
        lunches, offsets = rng.normal(CAFES, 1, (40, 5)), rng.uniform(-0.2, 0.2, (40, 5))
        left.plot(lunches.ravel(), (_ARMS + offsets).ravel(), ".", color=FAINT, label="one lunch")
        left.vlines(CAFES, _ARMS - 0.35, _ARMS + 0.35, color=EXACT, label="the café's mean")
        for shift, (label, (epsilon, colour)) in zip((0.15, -0.15), diners.items(), strict=True):
            visits = np.array(epsilon_greedy_run(epsilon, 4).pulled[:150]) + shift
            right.plot(np.arange(150) + 1, visits, "s", color=colour, markersize=3.5, label=label)

    rows = {"ylim": (-0.5, 4.5), "yticks": _ARMS, "ylabel": "café"}
    return picture(
        draw,
        {**rows, "xlabel": "how good the lunch is", "title": "what the diners don't know"},
        {**rows, "xlabel": "day", "title": "where two diners eat"},
        alt="Five cafés whose lunches vary widely, of which café 3 is best on average. A diner "
        "who always picks the best so far stays at café 1 for good. One who sometimes picks at "
        "random finds café 3 and moves there.",
        height=4.1,
    )


def one_run() -> Explorer:
    """One ε-greedy agent at the cafés, pull by pull."""

    def draw(left: Axes, right: Axes, epsilon: float, pulls: int, seed: int) -> str:
        return _show_run(left, right, epsilon_greedy_run(epsilon, seed), pulls)

    return Explorer(
        draw,
        _BY_ARM,
        _BY_PULL,
        controls={
            "epsilon": notches("ε", EPSILONS, 0.1),
            "pulls": notches("pulls", _PULLS, _DAYS),
            "seed": slider("seed", 1, 20, 1, 4),
        },
        play="pulls",
        alt="Each arm's estimate beside its exact value, and which arm was pulled at each step. "
        "The estimates are close for the arms that were pulled often.",
    )


def optimism() -> Explorer:
    """One UCB agent at the cafés, with each arm's bonus."""

    def draw(left: Axes, right: Axes, c: float, pulls: int, seed: int) -> str:
        bandit = ucb_run(c, seed)
        Q, counts = compute.estimates_after(bandit, pulls)
        bounds = Q + c * np.sqrt(np.log(pulls) / counts)
        left.vlines(_ARMS, Q, bounds, color=OTHER, linewidth=6, label="bonus")
        return f"{_show_run(left, right, bandit, pulls)}  Next comes arm {bounds.argmax()}."

    return Explorer(
        draw,
        _BY_ARM,
        _BY_PULL,
        controls={
            "c": notches("c", (0.0, 0.5, 1.0, 2.0), 1.0),
            "pulls": notches("pulls", _PULLS[len(CAFES) - 1 :], _DAYS),
            "seed": slider("seed", 1, 20, 1, 9),
        },
        play="pulls",
        alt="Each arm's estimate with its bonus on top, beside its exact value. The bonus is long "
        "for arms that were seldom pulled, and the pulls gather on the best arm.",
    )


def _show_regrets(ax: Axes, regrets: np.ndarray, at: int, start: int = 0) -> np.ndarray:
    """`[seeds, settings]` as a line in its band, from the setting `start` on."""
    mean, low, high = interval(regrets)
    places = np.arange(len(mean))
    shade_interval(ax, places[start:], low[start:], high[start:], RIGHT)
    ax.plot(places[start:], mean[start:], color=RIGHT, label=f"mean of {len(regrets)} seeds")
    ax.vlines(places[:start], low[:start], high[:start], color=RIGHT, alpha=0.2, linewidth=16)
    ax.plot(places[:start], mean[:start], "_", color=RIGHT, markersize=16, markeredgewidth=2.2)
    ax.plot(at, mean[at], "o", color=RIGHT, markersize=11)
    return mean


def _settings(name: str, labels: Sequence[str], top: float) -> dict[str, object]:
    ticks = {"xticks": range(len(labels)), "xticklabels": labels}
    return {**xy(name, (-0.3, len(labels) - 0.7), "regret per pull", (0, top)), **ticks}


def how_much() -> Explorer:
    """Regret on the testbed, by ε and by the length of the run."""
    regrets = compute.regret_by_epsilon()

    def draw(left: Axes, right: Axes, epsilon: float, pulls: int) -> str:
        i, j = EPSILONS.index(epsilon), LIFETIMES.index(pulls)
        mean, low, high = interval(regrets[:, i])
        shade_interval(left, LIFETIMES, low, high, RIGHT)
        left.plot(LIFETIMES, mean, color=RIGHT, label="this ε")
        left.plot(LIFETIMES, regrets[:, 0].mean(0), ":", color=FAINT, label="greedy")
        left.axhline(0, color=EXACT, linewidth=1.5, label="best arm")
        left.plot(pulls, mean[j], "o", color=RIGHT, markersize=11)
        best = EPSILONS[_show_regrets(right, regrets[:, :, j], i).argmin()]
        return f"Regret per pull {mean[j]:.2f}.  Over {pulls:,} pulls it is least at ε = {best:g}."

    return Explorer(
        draw,
        xy("pulls in the run", (8, 12_000), "regret per pull", (-0.05, 1.7), xscale="log"),
        {**_settings("ε", [f"{x:g}" for x in EPSILONS], 1.7), "ylim": (-0.05, 1.7)},
        controls={
            "epsilon": notches("ε", EPSILONS, 0.1),
            "pulls": notches("pulls in the run", LIFETIMES, 300),
        },
        alt="Regret per pull falls as a run grows longer, and levels off. Against ε it is a "
        "valley: both too little exploration and too much cost reward.",
    )


def drifting() -> Explorer:
    """Sample averages and constant step sizes, when the values wander."""
    names = {size: f"{size:g}" if size else "1/n" for size in STEP_SIZES}

    def draw(left: Axes, right: Axes, drift: float, step_size: float | None) -> str:
        values, estimated = compute.tracking(drift, step_size)
        left.plot(estimated, color=RIGHT, linewidth=1.5, label="estimate")
        left.plot(values, color=EXACT, linewidth=1.5, label="exact value")
        at = STEP_SIZES.index(step_size)
        mean = _show_regrets(right, compute.regret_by_step_size(drift), at, start=1)
        best = names[STEP_SIZES[mean.argmin()]]
        return f"Regret per pull {mean[at]:.2f}.  At this drift it is least with step size {best}."

    return Explorer(
        draw,
        xy(
            "pull",
            (0, DRIFT_STEPS),
            "value",
            (-4, 4),
            xticks=range(0, DRIFT_STEPS + 1, 500),
            title="one arm, pulled every time",
        ),
        {**_settings("step size", [*names.values()], 1.2), "title": "agents with ten such arms"},
        controls={
            "drift": notches("drift", compute.DRIFTS, compute.DRIFTS[-1]),
            "step_size": notches("step size", STEP_SIZES, None, names=names),
        },
        alt="An arm's value wanders, and its sample average falls far behind. Agents with a "
        "middling constant step size have less regret than those with the sample average.",
    )


def estimates(bandits: Sequence[Bandit], learned: Sequence[np.ndarray]) -> Picture:
    """Every arm's final estimate against its exact value, and the regret of each run."""
    exact = np.concatenate([bandit.values for bandit in bandits])
    mean, low, high = interval([bandit.regret() for bandit in bandits])

    def draw(left: Axes, right: Axes) -> None:
        left.plot(exact, np.concatenate(learned), ".", color=WRONG, markersize=4, label="one arm")
        left.plot([-3, 3], [-3, 3], color=EXACT, linewidth=1.5, label="estimate = value")
        shade_interval(right, np.arange(len(mean)), low, high, WRONG)
        right.plot(mean, color=WRONG, label=f"mean of {len(bandits)} seeds")

    return picture(
        draw,
        xy("exact value", (-3.2, 3.2), "final estimate", (-3.2, 3.2)),
        xy("pull", (0, len(mean)), "regret", (0, max(800, high.max()))),
        alt="The suspect's final estimate of every arm against its exact value, beside the line "
        "on which they should lie; and its regret as the pulls go by.",
    )

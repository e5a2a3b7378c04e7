"""Lesson F4's pictures and widgets."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

import rl_lessons as rl
from rl_lessons.course.kit.explorer import Explorer, choice, notches
from rl_lessons.course.kit.panels import BARE, xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, OTHER, RIGHT, picture, shade_interval
from rl_lessons.experiments.statistics import interval

from . import compute
from .compute import CAREFUL_ROUTE, COLUMNS, EPSILONS, GOAL, ROWS, STAGES, START, TD_STEP_SIZES

_MAP = {**BARE, "xlim": (-0.6, COLUMNS - 0.4), "ylim": (ROWS + 0.2, -0.6), "aspect": "equal"}
_COLOURS = {"SARSA": OTHER, "Q-learning": RIGHT}


def _places(states: object) -> np.ndarray:
    """As x and y."""
    return np.array(np.divmod(np.asarray(states), COLUMNS))[::-1]


def _draw_cliff(ax: Axes) -> None:
    ax.hlines(np.arange(ROWS + 1) - 0.5, -0.5, COLUMNS - 0.5, color=FAINT, linewidth=0.7)
    ax.vlines(np.arange(COLUMNS + 1) - 0.5, -0.5, ROWS - 0.5, color=FAINT, linewidth=0.7)
    ax.add_patch(Rectangle((0.5, ROWS - 1.5), COLUMNS - 2, 1, color="#555555", zorder=2))
    ax.text(5.5, ROWS - 1, "the cliff: −100", color="white", ha="center", va="center")
    for x, letter in ((0, "S"), (COLUMNS - 1, "G")):  # under the grid, where no route runs
        ax.text(x, ROWS - 0.35, letter, weight="bold", ha="center", va="top")


def opening() -> Picture:
    """A walker that knows nothing, and the same walker after 500 episodes."""
    rng, path = np.random.default_rng(0), [START]
    for action in rng.integers(4, size=200):
        path.append(compute.rules()[0][path[-1], action])
    route = compute.greedy_route(compute.learned("Q-learning", STAGES[-1]))

    def draw(left: Axes, right: Axes) -> None:
        for ax in (left, right):
            _draw_cliff(ax)
        left.plot(*_places(path) + rng.normal(0, 0.12, (2, len(path))), color=RIGHT, lw=0.8)
        right.plot(*_places(route), color=RIGHT, linewidth=3)

    return picture(
        draw,
        {**_MAP, "title": "200 steps at random"},
        {
            **_MAP,
            "title": f"after {STAGES[-1]} episodes of trial and error: {len(route) - 1} steps",
        },
        alt="A grid with a cliff between the start and the goal. A random walker scribbles about "
        "near the start. After learning, it walks straight along the edge of the cliff.",
        height=2.4,
    )


def two_estimates() -> Explorer:
    """Monte Carlo and TD value the careful policy, from the same episodes."""
    exact = np.asarray(rl.policy_values(compute.cliff(), compute.careful_policy()))[CAREFUL_ROUTE]
    tables = np.array([compute.evaluated(seed) for seed in range(16)])
    mean, low, high = interval(np.sqrt(((tables - exact) ** 2).mean(-1)))

    def draw(left: Axes, right: Axes, episodes: int, step_size: float) -> str:
        stage, td = STAGES.index(episodes), 1 + TD_STEP_SIZES.index(step_size)
        for i, name, colour in ((0, "Monte Carlo", OTHER), (td, "TD", RIGHT)):
            left.plot(tables[0, stage, i], "o-", color=colour, markersize=4, label=name)
            shade_interval(right, STAGES, low[:, i], high[:, i], colour)
            right.plot(STAGES, mean[:, i], color=colour, label=name)
            right.plot(episodes, mean[stage, i], "o", color=colour, markersize=9)
        left.plot(exact, color=EXACT, linewidth=1.5, label="exact")
        return f"Error, over 16 seeds: Monte Carlo {mean[stage, 0]:.1f}, TD {mean[stage, td]:.1f}."

    return Explorer(
        draw,
        xy("steps from the start, along the route", (-0.5, 14.5), "value, for one seed", (-30, 1)),
        xy("episodes", (0.9, 560), "RMS error along the route", (0, 15), xscale="log"),
        controls={
            "episodes": notches("episodes", STAGES, 20),
            "step_size": notches("TD's step size", TD_STEP_SIZES, 0.3),
        },
        alt="The values along a route as Monte Carlo and TD estimate them, beside the exact ones. "
        "TD is right near the goal first. Both errors fall as episodes are added.",
        play="episodes",
    )


def routes() -> Explorer:
    """One run of either learner: its greedy policy, and its values beside the optimal ones."""
    edge, cells = np.arange(24, 36), np.arange(START + 1)
    optimal = np.asarray(rl.optimal_values(compute.cliff()))
    moves = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])

    def draw(left: Axes, right: Axes, learner: str, episodes: int) -> str:
        Q = compute.learned(learner, episodes)
        route, colour = compute.greedy_route(Q), _COLOURS[learner]
        _draw_cliff(left)
        arrows = 0.55 * moves[Q[cells].argmax(1)].T
        left.quiver(
            *_places(cells), *arrows, pivot="mid", angles="xy", scale_units="xy", scale=1, zorder=3
        )
        left.plot(*_places(route), color=colour, linewidth=7, alpha=0.6)
        right.plot(Q[edge].max(1), "o", color=RIGHT, label="learned")
        right.plot(optimal[edge], color=EXACT, linewidth=1.5, label="exact V*")
        if route[-1] != GOAL:
            return f"{learner}'s greedy policy does not reach the goal."
        return f"{learner}'s greedy policy takes {len(route) - 1} steps. The fewest possible is 13."

    return Explorer(
        draw,
        {**_MAP, "title": "the greedy action in each cell"},
        xy("column, along the cliff's edge", (-0.5, 11.5), "largest Q in the cell", (-22, 0.5)),
        controls={
            "learner": choice("learner", ["Q-learning", "SARSA"]),
            "episodes": notches("episodes", STAGES, STAGES[-1]),
        },
        alt="Arrows show the greedy action in each cell, and the route that they make. Beside "
        "them, the learned values along the cliff's edge, against the optimal values.",
        height=3.8,
        play="episodes",
    )


def while_learning() -> Explorer:
    """What each learner earns as it explores, against what its policy should earn."""
    returns, block = compute.training_returns(), 10
    curves = interval(returns.reshape(*returns.shape[:3], -1, block).mean(-1))
    late = interval(returns[..., -100:].mean(-1))
    x = np.arange(block, compute.EPISODES + 1, block)
    best, shortest = np.array([compute.exact_returns(epsilon) for epsilon in EPSILONS]).T

    def draw(left: Axes, right: Axes, epsilon: float) -> str:
        j = EPSILONS.index(epsilon)
        for i, (name, colour) in enumerate(_COLOURS.items()):
            shade_interval(left, x, curves.low[i, j], curves.high[i, j], colour)
            left.plot(x, curves.mean[i, j], color=colour, label=name)
            shade_interval(right, EPSILONS, late.low[i], late.high[i], colour)
            right.plot(EPSILONS, late.mean[i], color=colour)
            right.plot(epsilon, late.mean[i, j], "o", color=colour, markersize=9)
        for exact, line, name in ((best, "-", "best ε-greedy"), (shortest, ":", "edge")):
            left.axhline(exact[j], color=EXACT, linestyle=line, linewidth=1.5)
            right.plot(EPSILONS, exact, line, color=EXACT, linewidth=1.5, label=f"exact: {name}")
        return (
            f"Last 100 episodes, {compute.SEEDS} seeds: SARSA {late.mean[0, j]:.0f} (exact best "
            f"{best[j]:.0f}), Q-learning {late.mean[1, j]:.0f} (exact edge {shortest[j]:.0f})."
        )

    return Explorer(
        draw,
        xy("episode", (0, compute.EPISODES), "return while exploring", (-150, 0)),
        xy("ε", (0, 0.21), "return in the last 100 episodes", (-150, 0)),
        controls={"epsilon": notches("ε", EPSILONS, 0.1)},
        alt="The return of each episode during training. SARSA earns much more than Q-learning, "
        "and the gap grows with the chance of a random action.",
    )

"""Lesson 01's pictures and widgets."""

import functools

import numpy as np
import torch
from matplotlib.axes import Axes

from rl_lessons.blocks.returns import discounted_returns
from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider, switch
from rl_lessons.course.kit.panels import BARE, xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, RIGHT, THIRD, WRONG, picture
from rl_lessons.envs.exact import Corridor

from . import compute

_PLANE = {"xlabel": "gradient in θ₀ (cross)", "ylabel": "gradient in θ₁ (the prize's door)"}


def _game(ax: Axes) -> None:
    start, doors = (0.3, 0.93), (0.66, 0.52)
    places = {
        start: "start",
        doors: "two doors",
        (0.1, 0.52): "home\n+1",
        (0.42, 0.08): "empty\n0",
        (0.88, 0.08): "prize\n+6",
    }
    box = {"boxstyle": "round,pad=0.4", "facecolor": "white", "edgecolor": EXACT}
    for i, (place, name) in enumerate(places.items()):
        if i:
            ax.plot(*zip(start if i < 3 else doors, place, strict=True), color=FAINT)
        ax.text(*place, name, ha="center", va="center", bbox=box)
    ax.text(0.54, 0.75, "cross: −1")
    ax.text(0.17, 0.75, "stay", ha="right")


def opening() -> Picture:
    """The bridge, and the same learners on it with and without a bonus for every episode."""

    def draw(game: Axes, *axes: Axes) -> None:
        _game(game)
        for ax, bonus, colour in zip(axes, (0.0, compute.BONUS), (RIGHT, WRONG), strict=True):
            seen = compute.paths(bonus)
            ax.plot(seen[..., 0], seen[..., 1], color=colour, linewidth=0.8, alpha=0.45)
            ax.plot(*seen[-1].T, "o", color=colour, markersize=7)
            ax.plot(0.5, 0.5, "o", color=EXACT, markerfacecolor="white")
            won = (compute.expected_return(seen[-1]) > 4).sum()
            rules = f"+{bonus:g} for every episode" if bonus else "as it is"
            ax.set_title(f"{rules}:\n{won} of 32 learn to win")

    square = xy(
        "probability of crossing", (-0.05, 1.05), "probability of the prize's door", (-0.05, 1.05)
    )
    blank = {**BARE, "xlim": (-0.05, 1.05), "ylim": (0, 1)}
    return picture(
        draw,
        {**blank, "title": "the toll bridge\n"},
        square,
        square,
        alt="A game of two choices, and the paths of 32 learners. They all head for the best "
        "policy, but with a bonus for every episode they scatter to the edges of the square.",
    )


def _draw_estimates(ax: Axes, points: np.ndarray, weights: np.ndarray, prize: float) -> np.ndarray:
    ax.axhline(0, color=FAINT, linewidth=0.8)
    ax.axvline(0, color=FAINT, linewidth=0.8)
    area = 260 * weights / weights.max()
    ax.scatter(points[:, 0], points[:, 1], s=area, color=THIRD, alpha=0.6, linewidths=0)
    ax.plot([], [], "o", color=THIRD, label="one batch")
    mean = weights @ points
    ax.plot(*mean, "o", color=RIGHT, ms=15, mfc="none", mew=2.5, label="their mean")
    ax.plot(*compute.exact_gradient(compute.EVEN, prize), "*", color=EXACT, ms=10, label="exact")
    return mean


def _pair(values: np.ndarray) -> str:
    return "({:.3f}, {:.3f})".format(*(values.round(9) + 0))


def constant_baseline() -> Explorer:
    """Every estimate of the gradient on the bridge with the bonus, as the baseline moves."""
    grid = np.arange(41.0)
    errors = np.array([compute.rms_error(1, b) for b in grid])

    def draw(left: Axes, right: Axes, b: int, n: int) -> str:
        mean = _draw_estimates(
            left, *compute.all_estimates(n, b, bonus=compute.BONUS), compute.PRIZE
        )
        size, error = np.hypot(*compute.exact_gradient(compute.EVEN)), compute.rms_error(n, b)
        right.axhline(size, color=EXACT, linewidth=1.5, label="the gradient's length")
        right.plot(grid, errors / n**0.5, color=RIGHT, label="typical error")
        right.plot(b, error, "o", color=RIGHT, markersize=10)
        return f"Mean estimate {_pair(mean)}.  Typical error of one batch: {error:.2f}."

    return Explorer(
        draw,
        {**_PLANE, "xlim": (-14, 14), "ylim": (-14, 14)},
        xy("baseline b", (-1, 41), "distance from exact (RMS)", (0.1, 20), yscale="log"),
        controls={
            "b": slider("baseline b", 0, 40, 1, 0),
            "n": notches("episodes a batch", [1, 2, 4, 8, 16, 32], 8),
        },
        alt="A wide cloud of gradient estimates whose mean is the exact gradient; and their error "
        "against the baseline, which has a sharp minimum near the mean return.",
    )


def estimated_baseline() -> Explorer:
    """What the gradient's mean becomes when the baseline is taken from the data."""
    prizes = np.arange(13.0)

    @functools.cache
    def door_gradients(n: int, source: str) -> list[float]:
        by_prize = (compute.all_estimates(n, source, prize) for prize in prizes)
        return [weights @ points[:, 1] for points, weights in by_prize]

    def draw(left: Axes, right: Axes, source: str, n: int, prize: int) -> str:
        mean = _draw_estimates(left, *compute.all_estimates(n, source, prize), prize)
        right.plot(prizes, door_gradients(n, source), color=RIGHT, lw=4, label="mean estimate")
        right.plot(prizes, prizes / 8, color=EXACT, linewidth=1.5, label="exact")
        right.plot(prize, mean[1], "o", color=RIGHT, markersize=10)
        exact = compute.exact_gradient(compute.EVEN, prize)
        return f"Mean estimate {_pair(mean)}.  Exact gradient {_pair(exact)}."

    return Explorer(
        draw,
        {**_PLANE, "xlim": (-2, 3), "ylim": (-1, 3.5)},
        xy("prize", (-0.4, 12.4), "gradient in θ₁", (-0.1, 1.6)),
        controls={
            "source": choice("b is the mean of", [compute.BATCH, compute.OTHERS, compute.OWN]),
            "n": notches("episodes a batch", [1, 2, 4, 8, 16, 32], 8),
            "prize": slider("prize", 0, 12, 1, 6),
        },
        alt="A cloud of gradient estimates round the exact gradient; and the mean gradient towards "
        "the prize's door, which should grow in proportion to the prize.",
    )


def rollout_returns() -> Explorer:
    """The return of each row of a rollout in the corridor, beside its cell's exact value."""
    world = Corridor(noise=0.1, time_limit=12)
    rollout = world.rollout(50, seed=0)
    flags = {name: rollout[name] for name in ("terminated", "truncated")}
    rows = np.arange(50)

    def draw(ax: Axes, gamma: float, bootstrap: bool) -> str:
        values = world.values(gamma)
        rest = values[rollout["next_state"]] if bootstrap else None
        returns = discounted_returns(rollout["reward"], rest, **flags, gamma=gamma)
        exact = values[rollout["state"]]
        ax.vlines(rows, 0, returns, color=THIRD, linewidth=9, label="return")
        ax.plot(rows, exact, "_", color=EXACT, ms=10, mew=2, label="exact value")
        for (name, flag), marker in zip(flags.items(), "Xv", strict=True):
            at = rows[flag.numpy()]
            ax.plot(at, np.full(len(at), -1.3), marker, color=EXACT, ms=8, label=name)
        return f"Return minus exact value, on average: {torch.mean(returns - exact):+.2f}."

    return Explorer(
        draw,
        xy("row t", (-1, 50), "return from that row", (-2.5, 23)),
        controls={
            "gamma": notches("γ", [0, 0.5, 0.8, 0.9, 0.95, 0.99, 1], 0.95),
            "bootstrap": switch("use next_values"),
        },
        alt="Returns over several episodes laid end to end. They match the exact values in "
        "episodes that terminate, and fall short in those that are cut off.",
    )

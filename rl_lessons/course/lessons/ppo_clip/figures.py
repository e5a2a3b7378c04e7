"""Lesson 12's pictures and widgets."""

import math
from typing import Any

import torch
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from rl_lessons.agents.ppo import clipped_objective
from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider
from rl_lessons.course.kit.panels import xy
from rl_lessons.course.kit.practice import mistake
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, OTHER, RIGHT, THIRD, WRONG, picture

from . import compute

_BAND: dict[str, Any] = {"color": THIRD, "alpha": 0.25, "linewidth": 0}


def opening() -> Picture:
    """The policies that long training makes of twenty batches, without the clip and with it."""
    grid = torch.linspace(-2, 3, 1500)
    old = torch.distributions.Normal(0, 1).log_prob(grid).exp()

    def draw(*axes: Axes) -> None:
        for ax, clip, colour in zip(axes, (math.inf, 0.2), (WRONG, RIGHT), strict=True):
            ax.fill_between(grid, old, color=FAINT, linewidth=0, label="before")
            new = old * compute.ratios(grid, *compute.overtrained(clip))
            ax.plot(grid, new.T, color=colour, linewidth=1)[0].set_label("after")
            ax.axvline(1, color=EXACT, linewidth=2, label="the best action")

    panel = xy("action", (-2, 3), "density", (0, 2))
    return picture(
        draw,
        {**panel, "title": "without the clip"},
        {**panel, "title": "with the clip"},
        alt="Without the clip, twenty Gaussian policies narrow to spikes, each at a different "
        "action. With it, they shift a little toward the best action and stay broad.",
        height=3.6,
    )


def promises() -> Explorer:
    """What twenty batches from the old policy say about a new one, against the truth."""
    means = torch.linspace(-1, 4, 51, dtype=torch.float64)

    def draw(ax: Axes, mean: float, std: float, size: int) -> str:
        surrogate, exact = compute.surrogate_gain(means, std, size), compute.exact_gain(means, std)
        lines = torch.stack([means.expand(20, -1), surrogate.T], -1).numpy()
        ax.add_collection(LineCollection(list(lines), color=THIRD, lw=1, label="twenty batches"))
        ax.plot(means, exact, color=EXACT, label="exact")
        here = int((means - mean).abs().argmin())
        ax.plot(means[here].expand(20), surrogate[here], "o", color=RIGHT, ms=4)
        return (
            f"The true gain is {exact[here]:+.2f}.  The batches say from "
            f"{surrogate[here].min():+.2f} to {surrogate[here].max():+.2f}."
        )

    return Explorer(
        draw,
        xy("the new policy's mean, μ", (-1, 4), "gain over the old policy", (-8, 6)),
        controls={
            "mean": slider("new μ", -1, 4, 0.1, 0.2),
            "std": notches("new σ", [0.05, 0.1, 0.3, 0.6, 1], 1),
            "size": notches("batch size", [16, 64, 256], 64),
        },
        alt="Twenty estimates of a new policy's gain follow the exact curve near the old policy, "
        "and fan out far from it.",
    )


def objective() -> Explorer:
    """One sample's objective and its slope, against the ratio."""
    grid = torch.linspace(0, 2, 401)
    versions = {
        "PPO": clipped_objective,
        "clamp, with no minimum": mistake("clipped_objective", "clip_without_minimum"),
        "minimum of the ratios": mistake("clipped_objective", "minimum_of_the_ratios"),
    }

    def draw(left: Axes, right: Axes, ratio: float, gain: float, clip: float, version: str) -> str:
        advantage, colour = torch.tensor(gain), RIGHT if version == "PPO" else WRONG
        plain = grid * gain, advantage.expand_as(grid)
        curves = compute.with_slope(versions[version], grid, advantage, clip)
        here = compute.with_slope(versions[version], torch.tensor(ratio), advantage, clip)
        for ax, unclipped, curve, point in zip((left, right), plain, curves, here, strict=True):
            ax.axvspan(1 - clip, 1 + clip, **_BAND)
            ax.plot(grid, unclipped, color=EXACT, linewidth=1.2, label="unclipped")
            ax.plot(grid, curve, color=colour, linewidth=3)
            ax.plot([], [], color=RIGHT, linewidth=3, label="PPO")
            ax.plot([], [], color=WRONG, linewidth=3, label="a mistake")
            ax.plot(ratio, point, "o", color=colour, markersize=10)
        effect = "is silent" if here[1] == 0 else f"pulls {'up' if here[1] > 0 else 'down'}"
        return f"Objective {here[0] + 0:+.2f}, slope {here[1] + 0:+.2f}: this sample {effect}."

    panel = {"xlabel": "ratio, ρ", "xlim": (0, 2), "xticks": [0, 0.5, 1, 1.5, 2]}
    return Explorer(
        draw,
        {**panel, "ylabel": "objective", "ylim": (-2.1, 2.1)},
        {**panel, "ylabel": "its slope in ρ", "ylim": (-1.2, 1.2)},
        controls={
            "ratio": slider("ratio", 0.05, 1.95, 0.1, 1.45),
            "gain": slider("advantage", -1, 1, 0.5, 1.0),
            "clip": slider("ε", 0.1, 0.5, 0.1, 0.2),
            "version": choice("objective", list(versions)),
        },
        alt="For a positive advantage, the objective rises with the ratio up to the far edge of "
        "the band and is flat beyond it, where its slope is zero.",
    )


def fan() -> Picture:
    """Every sample's ratio through the epochs, with separate parameters and with shared ones."""
    actions, advantages = compute.first_batch()
    paths = compute.separate_path(0.2), compute.ratios(actions, *compute.shared_path(0.2))

    def draw(*axes: Axes) -> None:
        for ax, path in zip(axes, paths, strict=True):
            ax.axhspan(0.8, 1.2, **_BAND)
            ax.plot(path[:, advantages > 0], color=RIGHT, lw=0.8)[0].set_label("advantage > 0")
            ax.plot(path[:, advantages < 0], color=OTHER, lw=0.8)[0].set_label("advantage < 0")

    panel = xy("epoch", (0, compute.EPOCHS), "ratio, ρ", (0, 1.6))
    return picture(
        draw,
        {**panel, "title": "if each sample had its own parameter"},
        {**panel, "title": "all samples share μ and σ"},
        alt="With a parameter each, the 64 ratios stop at the edges of the band from 0.8 to 1.2. "
        "With shared parameters, most pass through the edges and keep going.",
    )


def epochs() -> Explorer:
    """Which samples still pull after some epochs, and how far the policy has gone."""
    actions, advantages = compute.first_batch()
    grid, steps = torch.linspace(-3, 3, 200), range(1, compute.EPOCHS + 1)
    unclipped = compute.divergences(math.inf)[0]
    kls = {clip: compute.divergences(clip) for clip in (0.05, 0.1, 0.2, 0.4)}

    def draw(left: Axes, right: Axes, epoch: int, clip: float) -> str:
        mean, std = (path[epoch] for path in compute.shared_path(clip))
        ratio, (exact, estimate) = compute.ratios(actions, mean, std), kls[clip]
        has_gradient = compute.with_slope(clipped_objective, ratio, advantages, clip)[1] != 0
        left.axhspan(1 - clip, 1 + clip, **_BAND)
        left.plot(grid, compute.ratios(grid, mean, std), color=EXACT, linewidth=1)
        left.plot(
            actions[~has_gradient],
            ratio[~has_gradient],
            "o",
            color=FAINT,
            ms=6,
            label="silent: no gradient",
        )
        left.plot(
            actions[has_gradient],
            ratio[has_gradient],
            "o",
            color=RIGHT,
            ms=6,
            label="has a gradient",
        )
        right.plot(steps, exact[1:], color=EXACT, linewidth=1.5, label="exact")
        right.plot(steps, estimate[1:], color=RIGHT, label="estimated")
        right.plot(steps, unclipped[1:], "--", color=WRONG, label="no clip")
        right.plot(epoch, exact[epoch], "o", color=EXACT)
        return (
            f"Of 64 samples, {((ratio - 1).abs() > clip).sum()} are outside the band and "
            f"{has_gradient.sum()} still pull.  Exact KL: {exact[epoch]:.3f}."
        )

    return Explorer(
        draw,
        xy("action", (-3, 3), "ratio, ρ", (0, 2)),
        xy("epoch", (0, compute.EPOCHS + 1), "KL from the old policy", (1e-3, 10), yscale="log"),
        controls={
            "epoch": slider("epochs", 1, compute.EPOCHS, 1, 20),
            "clip": notches("ε", list(kls), 0.2),
        },
        play="epoch",
        alt="The ratios lie on one smooth curve over the actions, and most samples outside the "
        "band are silent. The KL levels off with the clip, and keeps climbing without it.",
    )

"""Lesson 19's pictures and widgets."""

import numpy as np
import torch
from matplotlib.axes import Axes

from rl_lessons.course.kit.explorer import Explorer, choice, slider
from rl_lessons.course.kit.panels import xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import ALSO_WRONG, EXACT, FAINT, RIGHT, WRONG, picture

from . import compute
from .ledge import STRIDE, Ledge


def opening() -> Picture:
    """One real walk, and dreams of three policies that branch off it."""
    real = torch.tensor(
        [0.1, 0.3, 0.22, 0.42, 0.5, 0.36, 0.2, 0.28, 0.46, 0.4], dtype=torch.float64
    )
    heights = torch.linspace(0, 1.35, 100)

    def draw(ax: Axes, side: Axes) -> None:
        ax.plot(real, "-o", color=EXACT, label="real steps")
        for t, goal, name in ((1, 1.3, "reckless"), (4, 0.95, "bold"), (8, 0.6, "careful")):
            imagined = compute.path(real[t], goal, 12)[1:]
            survival = compute.cumulative_discount(Ledge.chance_of_falling(imagined), gamma=1)
            ax.plot(range(t, t + 13), [real[t], *imagined], color=RIGHT, linewidth=0.8, zorder=1)
            ax.text(t + 12, imagined[-1].item() - 0.06, name, color=RIGHT, ha="right", va="top")
            label = "imagined steps (area: the probability of reaching them)" if t == 1 else None
            ax.scatter(range(t + 1, t + 13), imagined, 110 * survival, color=RIGHT, label=label)
        side.plot(Ledge.chance_of_falling(heights), heights, color=EXACT)
        side.get_gridspec().set_width_ratios([4, 1])  # type: ignore[union-attr]
        for panel in (ax, side):
            panel.axhline(1, color=FAINT, linewidth=1, zorder=0)
        ax.text(20.5, 1.02, "the edge", ha="right")

    return picture(
        draw,
        {
            "xlabel": "step",
            "xticks": range(0, 21, 5),
            "ylabel": "position, and reward",
            "ylim": (0, 1.35),
        },
        {"xlabel": "probability of falling", "xlim": (-0.1, 1.2), "ylim": (0, 1.35)},
        alt="Three dreams branch off a real walk. The boldest crosses the edge, and its dots "
        "shrink to nothing. The most cautious keeps its dots whole.",
    )


def drift() -> Explorer:
    """A model's small error, step after step, under a policy that corrects or does not."""
    start, steps = torch.tensor(0.45, dtype=torch.float64), np.arange(21)

    def draw(left: Axes, right: Axes, bias: float, gain: float) -> str:
        real, imagined = (compute.path(start, 0.5, 20, b, gain) for b in (0, bias))
        left.plot(real, color=EXACT, label="the real walk")
        left.plot(imagined, "-o", color=RIGHT, markersize=4, label="the imagined walk")
        right.plot(bias * steps, color=FAINT, label="if errors just added up")
        right.plot(gap := imagined - real, "-o", color=RIGHT, markersize=4, label="the gap")
        return (
            f"c = {1 - STRIDE * gain:.2f}.  The gap is {gap[1]:.3f} after one step, "
            f"and {gap[-1]:.3f} after 20."
        )

    along = {"xlabel": "step", "xlim": (0, 20.4), "xticks": range(0, 21, 5)}
    return Explorer(
        draw,
        {**along, "ylabel": "position", "ylim": (0, 1.4)},
        {**along, "ylabel": "imagined minus real", "ylim": (-0.02, 1.02)},
        controls={
            "bias": slider("model's error ε", 0, 0.03, 0.01, 0.02),
            "gain": slider("policy's gain k", -0.2, 2, 0.2, 1),
        },
        alt="The dreamed walk settles a little above the real one. The gap between them levels "
        "off, far below the sum of the errors.",
    )


def horizon() -> Explorer:
    """How wrong a dream's λ-return is, against its length."""
    lengths = np.arange(1, 21)

    def draw(ax: Axes, bias: float, critic_error: float, lam: float, critic_data: str) -> str:
        errors, model_only, critic_only = (
            compute.return_errors(b, c, lam, imagined_critic=critic_data == "dreams")
            for b, c in ((bias, critic_error), (bias, 0), (0, critic_error))
        )
        ax.plot(lengths, errors, "-o", color=RIGHT, markersize=5, label="in all")
        ax.plot(lengths, model_only, "--", color=FAINT, label="from the model alone")
        ax.plot(lengths, critic_only, ":", color=FAINT, label="from the critic alone")
        if errors.max() - errors.min() < 1e-6:
            return f"The error is {errors[0]:.2f} at every horizon."
        best = int(errors.argmin())
        return f"The best horizon is {best + 1}, with an error of {errors[best]:.2f}."

    return Explorer(
        draw,
        xy(
            "horizon H",
            (0.7, 20.3),
            "RMS error of the return",
            (-0.03, 0.9),
            xticks=[1, 5, 10, 15, 20],
        ),
        controls={
            "bias": slider("model's error ε", 0, 0.03, 0.01, 0.02),
            "critic_error": slider("critic's error", 0, 0.6, 0.1, 0.5),
            "lam": slider("λ", 0, 1, 0.05, 1),
            "critic_data": choice("the critic learned from", ["real steps", "dreams"]),
        },
        alt="As the horizon grows, the critic's share of the error falls and the model's rises. "
        "The total is lowest at a horizon in between.",
    )


def slopes() -> Explorer:
    """The value of each goal in a perfect model, and the slope that autograd gives the actor."""
    goals = torch.linspace(0.3, 1.3, 201, dtype=torch.float64)
    curves = {ends: compute.value_and_slope(goals, ends) for ends in compute.ENDS}
    colours = dict(zip(compute.ENDS, (RIGHT, WRONG, ALSO_WRONG), strict=True))
    truth = curves["as they are"][0].numpy()
    above, below = (compute.value_and_slope(goals + h, "as they are")[0] for h in (1e-6, -1e-6))
    true_slope = ((above - below) / 2e-6).numpy()

    def draw(left: Axes, right: Axes, goal: float, ends: str) -> str:
        (values, slope), i = curves[ends], int((goals - goal).abs().argmin())
        for ax, exact, imagined in ((left, truth, values), (right, true_slope, slope)):
            ax.plot(goals, exact, color=EXACT, linewidth=1.5)
            ax.plot(goals, imagined, "--", color=colours[ends], linewidth=3)
            ax.plot(goal, imagined[i], "o", color=colours[ends], markersize=10)
        right.axhline(0, color=FAINT, linewidth=1)
        return (
            f"Return {values[i]:.2f} (exact: {truth[i]:.2f}).  Slope {slope[i]:+.1f} (exact: "
            f"{true_slope[i]:+.1f}), so the actor moves {'out' if slope[i] > 0 else 'back'}."
        )

    along = {"xlabel": "goal θ", "xlim": (0.28, 1.32)}
    return Explorer(
        draw,
        {
            **along,
            "title": "imagined (dashed) and true (solid)",
            "ylabel": "return",
            "ylim": (0, 9.5),
        },
        {**along, "title": "the slope of each", "ylabel": "slope", "ylim": (-13, 9)},
        controls={
            "goal": slider("goal θ", 0.3, 1.3, 0.05, 0.9),
            "ends": choice("chances of ending", list(compute.ENDS), "detached"),
        },
        alt="With detached chances of ending, the dreamed return lies on the true one, with a peak "
        "before the edge. Its slope stays positive where the true slope is negative.",
    )

"""Lesson 20's pictures and widgets."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from matplotlib.axes import Axes
from torch import Tensor

from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider
from rl_lessons.course.kit.panels import xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, OTHER, RIGHT, THIRD, WRONG, picture

from . import compute


def opening() -> Picture:
    """Training a step size through differentiable updates, and through ordinary ones."""

    def draw(ax: Axes) -> None:
        best = compute.outer_loss(np.linspace(0, 0.5, 501), 3).min()
        ax.plot(compute.learned_step_size(in_place=True), "--", color=WRONG, label="ordinary steps")
        ax.plot(
            compute.learned_step_size(in_place=False), color=RIGHT, label="differentiable steps"
        )
        ax.axhline(best, color=EXACT, linewidth=1.2, label="with the best step size, exactly")

    return picture(
        draw,
        {"xlabel": "updates to the step size", "ylabel": "loss after 3 steps", "ylim": (0, 5.5)},
        alt="With differentiable steps the loss falls to the exact optimum. With ordinary steps it "
        "stays flat.",
        height=3.0,
    )


def inner_steps() -> Explorer:
    """The inner loop on a bowl, and the meta-gradients that come back through it."""
    turn = np.linspace(0, 2 * np.pi, 80)[:, None]
    radii = np.array([0.5, 1, 1.5, 2, 2.5, 3])
    rings = [
        f(turn) * radii / c**0.5 for f, c in zip((np.cos, np.sin), compute.CURVATURE, strict=True)
    ]

    def draw(left: Axes, right: Axes, lr: float, steps: int) -> str:
        path, gradients = compute.meta_gradients(lr, steps)
        left.plot(*rings, color=FAINT, linewidth=0.8)
        left.plot(*path.T, "-o", color=RIGHT, markersize=5, label="inner steps")
        left.plot(*compute.GOAL, "*", color=EXACT, markersize=15, label="goal of the outer loss")
        left.annotate("start", tuple(compute.START + 0.12))
        right.axhline(0, color=FAINT, linewidth=1)
        right.axvline(0, color=FAINT, linewidth=1)
        for name, line, colour in (("autograd", "-o", RIGHT), ("first order", "--X", WRONG)):
            x, y = -gradients[name]
            right.plot([0, x], [0, y], line, color=colour, markevery=[1], ms=8, label=name)
        right.plot(*-gradients["exact"], "o", color=EXACT, mfc="none", ms=16, label="exact")
        exact, rough = gradients["exact"], gradients["first order"]
        ratio = np.linalg.norm(rough) / np.linalg.norm(exact)
        angle = np.degrees(abs(np.angle(complex(*rough) / complex(*exact))))
        return f"The first-order gradient is {angle:.0f}° off, and {ratio:.1f} times as long."

    return Explorer(
        draw,
        xy("weight 1", (-3.5, 1), "weight 2", (-1.5, 1.5), title="the inner loss"),
        xy("weight 1", (-0.6, 3.2), "weight 2", (-1.7, 0.9), title="how to move the start"),
        controls={
            "lr": slider("step size α", 0, 0.5, 0.025, 0.2),
            "steps": slider("steps", 1, 6, 1, 2),
        },
        alt="Steps down an elongated bowl; and the meta-gradient, where autograd lands on the "
        "exact answer and the first-order version points elsewhere.",
        height=4.7,
    )


def step_size() -> Explorer:
    """The outer loss against the step size, with the slope that autograd reports."""
    grid = np.linspace(0, 0.6, 241)

    def draw(ax: Axes, lr: float, steps: int) -> str:
        losses, here = compute.outer_loss(grid, steps), compute.outer_loss(np.array(lr), steps)
        exact, slope = compute.step_size_slope(lr, steps)
        ax.plot(grid, losses.clip(max=50), color=EXACT, linewidth=1.5, label="exact outer loss")
        ax.plot(grid[losses.argmin()], losses.min(), "*", color=EXACT, ms=14, label="best")
        offsets = np.array([-0.05, 0, 0.05])
        tangent = lr + offsets, here + slope * offsets
        ax.plot(*tangent, "-o", color=RIGHT, markevery=[1], ms=9, label="slope from autograd")
        best = grid[losses.argmin()]
        return f"Slope {slope:z.2f} (exact: {exact:z.2f}).  The best step size is {best:.2f}."

    return Explorer(
        draw,
        xy("step size α", (-0.01, 0.6), "outer loss", (-0.2, 6)),
        controls={
            "lr": slider("step size α", 0, 0.5, 0.02, 0.16),
            "steps": slider("steps", 2, 20, 1, 3),
        },
        alt="The outer loss falls as the step size grows, then rises steeply. Autograd's slope is "
        "tangent to the exact curve.",
    )


def finite_differences() -> Explorer:
    """How well a central difference recovers the exact slope."""
    grid = np.geomspace(1e-12, 1e-1, 111)
    exact, autograd = compute.step_size_slope(0.16, 3)

    def draw(ax: Axes, h: float, dtype: str) -> str:
        errors = abs(compute.central_difference(0.16, 3, grid, dtype) / exact - 1).clip(min=1e-13)
        estimate = compute.central_difference(0.16, 3, np.array(h), dtype)
        ax.plot(grid, errors, color=THIRD, label="central difference")
        ax.plot(h, max(abs(estimate / exact - 1), 1e-13), "o", color=RIGHT, ms=10, label="your h")
        return f"Finite difference {estimate:.6f},  autograd {autograd:.6f},  exact {exact:.6f}"

    return Explorer(
        draw,
        xy(
            "step h",
            (5e-13, 0.2),
            "error, relative to exact",
            (5e-14, 10),
            xscale="log",
            yscale="log",
        ),
        controls={
            "h": notches("h", [10.0**k for k in range(-12, 0)], 0.1),
            "dtype": choice("in", ["float32", "float64"]),
        },
        alt="The error of a finite difference is V-shaped: large steps feel the curvature, and "
        "small ones drown in rounding.",
        height=4.0,
    )


def few_shot(
    meta_learned: Mapping[str, Tensor], trained_jointly: Mapping[str, Tensor], lr: float
) -> Explorer:
    """Two starting points adapting to a wave of your choice, from ten of its points."""
    grid = torch.linspace(-math.pi, math.pi, 100)
    x = math.pi * (2 * torch.rand(10, generator=torch.Generator().manual_seed(0)) - 1)
    starts = (
        ("meta-learned", meta_learned, RIGHT),
        ("trained on all waves", trained_jointly, OTHER),
    )

    def draw(ax: Axes, steps: int, phase: float, height: float) -> str:
        y, wave = (height * torch.sin(points + phase) for points in (x, grid))
        ax.plot(grid, wave, color=EXACT, linewidth=1.5, label="the new wave")
        ax.plot(x, y, "o", color=EXACT, label="what is seen of it")
        errors = []
        for name, start, colour in starts:
            fit = compute.adapted_fit(start, x, y, grid, steps, lr)
            ax.plot(grid, fit, color=colour, label=name)
            errors.append(f"{name} {np.mean((fit - wave.numpy()) ** 2):.3f}")
        return f"Mean squared error:  {',  '.join(errors)}"

    return Explorer(
        draw,
        xy("x", (-3.2, 3.2), "y", (-2.6, 2.6)),
        controls={
            "steps": slider("inner steps", 0, 10, 1, 2),
            "phase": slider("phase", 0, 6.2, 0.2, 1),
            "height": slider("height", 0.5, 2, 0.1, 1.5),
        },
        alt="After a few steps on ten points, the meta-learned network follows the new wave, and "
        "the jointly trained one does not.",
    )

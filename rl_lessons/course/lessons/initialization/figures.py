"""Lesson 14's pictures and widgets."""

import math

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Rectangle

from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider, switch
from rl_lessons.course.kit.panels import xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, OTHER, RIGHT, THIRD, WRONG, picture

from . import compute


def opening() -> Picture:
    """The functions that untrained networks compute."""
    x = torch.linspace(-3, 3, 200)

    def draw(*axes: Axes) -> None:
        cases = (2, False, OTHER), (12, False, WRONG), (12, True, RIGHT)
        for ax, (depth, orthogonal, colour) in zip(axes, cases, strict=True):
            ax.plot(x, compute.fresh_outputs(x, depth, orthogonal), color=colour, linewidth=1.4)

    panel = {"xlabel": "input", "ylabel": "output", "ylim": (-1.4, 1.4)}
    return picture(
        draw,
        {**panel, "title": "2 hidden layers, default"},
        {**panel, "title": "12 hidden layers, default"},
        {**panel, "title": "12, with other weights"},
        alt="Eight untrained networks a panel. With two hidden layers their outputs depend on the "
        "input. With twelve they are flat lines, unless the weights are drawn differently.",
        height=3.3,
    )


def layers() -> Explorer:
    """How large each layer's output is, how much of it is about the input, and its gradient."""
    depths = range(1, compute.DEPTH + 1)

    def draw(left: Axes, right: Axes, gain: float, biases: bool, kind: str, norm: bool) -> str:
        size, signal, gradient = compute.profile(gain, biases, kind, norm)
        left.plot(depths, size, "o", color=OTHER, label="size")
        theory = compute.wide_limit(gain, biases, kind, norm)
        left.plot(depths, theory, color=EXACT, linewidth=1.2, label="its formula")
        left.plot(depths, signal, color=RIGHT, label="signal")
        right.plot(depths, gradient, "o-", color=RIGHT)
        return (
            f"Last layer: size {size[-1]:.2g}, signal {signal[-1]:.2g}.  "
            f"First layer's gradient: {gradient[0]:.2g}."
        )

    panel = {"yscale": "log", "xlabel": "hidden layer", "xlim": (0.5, 12.5), "ylim": (1e-6, 1e3)}
    return Explorer(
        draw,
        {**panel, "ylabel": "root mean square"},
        {**panel, "ylabel": "norm of the weights' gradient"},
        controls={
            "gain": notches("gain", [0.58, 0.8, 1, 1.41, 1.7, 2], 0.58),
            "biases": switch("random biases", True),
            "kind": choice("activation", list(compute.ACTIVATIONS)),
            "norm": switch("LayerNorm"),
        },
        alt="With the default weights, the size of the activations levels off after a few layers, "
        "while the signal keeps falling. The gradient is smallest in the first layers.",
    )


def directions() -> Explorer:
    """A gradient with two entries, clipped by its norm and entry by entry."""

    def draw(ax: Axes, first: float, second: float, limit: float) -> str:
        gradient = np.array([first, second])
        by_norm = gradient * min(1.0, limit / math.hypot(first, second))
        by_value = gradient.clip(-limit, limit)
        ax.add_patch(Circle((0, 0), limit, color=THIRD, alpha=0.25, linewidth=0))
        ax.add_patch(Rectangle((-limit, -limit), 2 * limit, 2 * limit, fill=False, color=FAINT))
        for (x, y), look in (
            (gradient, {"color": EXACT, "lw": 1.2, "label": "the gradient"}),
            (by_norm, {"color": RIGHT, "lw": 4, "label": "clipped by norm"}),
            (by_value, {"color": WRONG, "ls": "--", "label": "clipped by value"}),
        ):
            ax.plot([0, x], [0, y], marker="o", markevery=[1], **look)
        turn = math.degrees(abs(math.atan2(*by_value) - math.atan2(*gradient)))
        return (
            f"By norm: length {math.hypot(*by_norm):.2f}, not turned.  "
            f"By value: length {math.hypot(*by_value):.2f}, turned by {turn:.0f}°."
        )

    return Explorer(
        draw,
        xy("first entry", (-2.2, 12.5), "second entry", (-0.3, 4.3), aspect=1),
        controls={
            "first": slider("first entry", 0.5, 12, 0.5, 10.0),
            "second": slider("second entry", 0, 4, 0.5, 2.0),
            "limit": slider("limit", 0.5, 4, 0.5, 2.0),
        },
        alt="Clipping by norm shortens a gradient to a circle along its own direction. Clipping "
        "by value moves it to the corner of a square, which points another way.",
    )


def spike() -> Explorer:
    """What plain gradient descent and Adam make of one huge gradient among steady ones."""

    def draw(left: Axes, right: Axes, height: float, limit: float) -> str:
        plain, adam = compute.spiked(height, limit), compute.adam_steps(height, limit)
        for ax, steps in ((left, plain), (right, adam)):
            ax.plot(steps, color=RIGHT, linewidth=3, label="each step")
            ax.axhline(1, color=EXACT, linewidth=1.2, label="no spike, no clip")
        return (
            f"Adam's longest step: {adam.max():.1f}.  "
            f"Its steps at under half speed: {(adam < 0.5).sum():,} of {compute.STEPS:,}."
        )

    panel = {"yscale": "log", "xlabel": "update", "xlim": (0, compute.STEPS), "ylim": (5e-3, 2e3)}
    return Explorer(
        draw,
        {**panel, "title": "plain gradient descent", "ylabel": "step / learning rate"},
        {**panel, "title": "Adam", "ylabel": "step / learning rate"},
        controls={
            "height": notches("spike", [1, 10, 100, 1000], 1000),
            "limit": notches("limit", [0.01, 0.1, 1, 10, 100, math.inf], math.inf),
        },
        alt="After one spike, plain gradient descent takes one huge step and carries on. Adam "
        "takes a few longer steps, and then tiny ones for thousands of updates.",
    )

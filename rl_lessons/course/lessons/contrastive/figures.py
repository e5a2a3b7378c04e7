"""Lesson 18's pictures and widgets."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from torch import Tensor

from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider
from rl_lessons.course.kit.panels import BARE, xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, OTHER, RIGHT, THIRD, WRONG, Panel, picture

from . import compute

_BARE: Panel = {**BARE, "aspect": 1}
_DISC: Panel = {**_BARE, "xlim": (-1.3, 1.3), "ylim": (-1.3, 1.3)}


def opening() -> Picture:
    """The same swing, filmed with noise that changes and with noise that stays."""
    frames = 8
    tips = compute.swing(frames + 6)[6:]
    noise = 0.2 * torch.randn(frames, 64, generator=torch.Generator().manual_seed(0))
    films = {"flicker": compute.camera(tips) + noise, "wallpaper": compute.camera(tips) + noise[0]}
    half = 0.46
    rod = half * 7 / 8 / compute.REACH  # the outermost pixels' centres are 7/8 of the way out

    def draw(ax: Axes) -> None:
        for row, film in enumerate(films.values()):
            for t, (frame, (cos, sin)) in enumerate(zip(film, tips.tolist(), strict=True)):
                box = (t - half, t + half, -row - half, -row + half)
                ax.imshow(frame.view(8, 8).numpy(), cmap="gray", vmin=-0.5, vmax=1, extent=box)
                ax.plot([t, t - rod * sin], [-row, rod * cos - row], color=THIRD, linewidth=2)
        ax.set(xlim=(-0.5, frames - 0.5), ylim=(-1.5, 0.5))

    return picture(
        draw,
        {
            "xlabel": "step (the blue rod is the true state, and is not in the image)",
            "xticks": range(frames),
            "yticks": [0, -1],
            "yticklabels": list(films),
            "frame_on": False,
        },
        alt="Two strips of eight noisy frames in which a spot swings round. In the upper "
        "strip the noise changes at every frame, and in the lower it stays the same.",
        height=3.0,
    )


def similarities() -> Explorer:
    """One batch's matching game, and the loss at each temperature."""

    def draw(left: Axes, right: Axes, temperature: float, batch: int) -> str:
        probs = compute.log_probs(batch, temperature)[0].exp().numpy()
        left.imshow(probs, cmap="Blues", vmin=0, vmax=1, extent=(0, 1, 0, 1))
        left.plot([0, 1], [1, 0], color=FAINT, linewidth=0.8)
        losses = [compute.loss(batch, t) for t in compute.TEMPERATURES]
        right.plot(compute.TEMPERATURES, losses, color=RIGHT, label="loss")
        right.plot(temperature, loss := compute.loss(batch, temperature), "o", color=RIGHT, ms=10)
        right.axhline(math.log(batch), color=FAINT, label="guessing")
        right.axvline(compute.BEST_TEMPERATURE, color=EXACT, linewidth=1.5, label="exact best")
        return f"Loss {loss:.2f}.  Guessing among {batch} gives {math.log(batch):.2f}."

    return Explorer(
        draw,
        {
            **_BARE,
            "frame_on": True,
            "xlim": (0, 1),
            "ylim": (0, 1),
            "title": "probability, 0 (blank) to 1 (blue)",
            "xlabel": "candidate j",
            "ylabel": "point i",
        },
        xy("temperature", (0.009, 1.1), "loss, over many batches", (0, 4.5), xscale="log"),
        controls={
            "temperature": notches("temperature", compute.TEMPERATURES, 0.05),
            "batch": notches("batch size", compute.BATCHES, 16),
        },
        alt="A matrix of probabilities that is bluest near its diagonal; and the loss against the "
        "temperature, which is lowest where theory says that it should be.",
    )


def spreading() -> Explorer:
    """What two losses think of an encoder that uses more or less of the circle."""

    def draw(left: Axes, right: Axes, spread: float, temperature: float) -> str:
        round_ = np.linspace(0, 2 * math.pi, 100)
        left.plot(np.sin(round_), np.cos(round_), color=FAINT, linewidth=1)
        angles = spread * np.stack([x[0] for x in compute.pairs(16)])
        x, y = (np.array([[1.1], [0.9]]) * f(angles) for f in (np.sin, np.cos))
        left.plot(x, y, color=FAINT, linewidth=1)
        left.plot(x[0], y[0], "o", color=RIGHT, label="point")
        left.plot(x[1], y[1], "s", color=OTHER, label="partner")
        losses = [compute.loss(16, temperature, s) for s in compute.SPREADS]
        distances = [compute.distance(16, s) for s in compute.SPREADS]
        right.plot(compute.SPREADS, losses, color=RIGHT, label="contrastive")
        right.plot(compute.SPREADS, distances, "--", color=WRONG, label="distance")
        right.axhline(math.log(16), color=FAINT, label="guessing")
        at = round(10 * spread)
        right.scatter([spread] * 2, [losses[at], distances[at]], s=90, c=[RIGHT, WRONG], zorder=3)
        return f"Contrastive loss {losses[at]:.2f}.  Distance to partner {distances[at]:.2f}."

    return Explorer(
        draw,
        {**_DISC, "title": "the embeddings of 16 pairs"},
        xy("share of the circle used", (-0.03, 1.03), "loss", (-0.1, 3)),
        controls={
            "spread": slider("share of the circle", 0.0, 1.0, 0.1, 0.3),
            "temperature": notches("temperature", compute.TEMPERATURES, 0.2),
        },
        height=4.6,
        alt="Pairs of points on part of a circle; and two losses against the share of the circle "
        "used. The distance is least when all points coincide, where the contrastive loss is high.",
    )


def embeddings(learned: Mapping[str, Tensor], tips: Tensor) -> Explorer:
    """Each learner's `[seeds, N, D]` embeddings, coloured by the true `[seeds, N, 2]` tips."""
    every = slice(None, None, max(tips.shape[1] // 400, 1))

    def draw(left: Axes, right: Axes, learner: str, seed: int) -> str:
        z, (cos, sin) = learned[learner][seed], tips[seed, every].T
        look: dict[str, Any] = {"c": sin.atan2(cos), "vmin": -math.pi, "vmax": math.pi, "s": 18}
        look |= {"cmap": "twilight", "edgecolors": FAINT, "linewidths": 0.3}
        left.scatter(-sin, cos, **look)
        right.scatter(*compute.principal_components(z)[every].T, **look)
        return f"Variance of the embeddings (at most 1): {z.var(0, correction=0).sum():.3f}."

    return Explorer(
        draw,
        {**_DISC, "title": "where the tip really is"},
        {**_DISC, "title": "where the encoder puts its frame"},
        controls={
            "learner": choice("learner", list(learned)),
            "seed": slider("seed", 0, len(tips) - 1, 1, 0),
        },
        alt="The true positions of the rod's tip, coloured round a circle; and the embeddings of "
        "the same frames in the same colours, which stay in order if the angle was learned.",
    )

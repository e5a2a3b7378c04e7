"""Lesson 11's pictures and widgets."""

import math

import numpy as np
from matplotlib.axes import Axes

from rl_lessons import reference
from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider
from rl_lessons.course.kit.panels import xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import (
    ALSO_WRONG,
    EXACT,
    OTHER,
    RIGHT,
    THIRD,
    THIRD_WRONG,
    WRONG,
    picture,
)

from . import compute


def opening() -> Picture:
    """The number of joints at which a product of densities becomes 0, in each precision."""
    joints = np.arange(1, 1001)

    def draw(ax: Axes) -> None:
        ax.plot(joints, compute.UNIT_ENTROPY * joints, color=EXACT, linewidth=1.5, label="exact")
        for name, colour in zip(compute.PRECISIONS, (THIRD_WRONG, WRONG, ALSO_WRONG), strict=True):
            neg_log_prob = -compute.log_of_product(len(joints), name)
            lost = int(np.isinf(neg_log_prob).argmax())
            ax.plot(joints, neg_log_prob.clip(max=1e5), "--", color=colour, label=name)
            ax.text(0.93 * lost, 2600, f"infinite from\n{lost + 1} joints", ha="right", va="top")

    return picture(
        draw,
        xy(
            "joints",
            (1, 1000),
            "minus the log of the product",
            (1, 3000),
            xscale="log",
            yscale="log",
        ),
        alt="The log of a product of densities follows the exact line, and then jumps to infinity: "
        "at about a dozen joints in float16, seventy in float32 and five hundred in float64.",
    )


def shifted_logits() -> Explorer:
    """One policy, with the same number added to all its logits."""
    exact, actions = reference.softmax(compute.LOGITS), np.arange(4)

    def draw(left: Axes, right: Axes, shift: int, precision: str) -> str:
        results = compute.softmaxes(shift, precision)
        for ax, (probs, _), colour in zip((left, right), results, (WRONG, RIGHT), strict=True):
            heights = probs.double().nan_to_num().numpy()
            ax.bar(actions, heights, 0.7, color=colour, label="computed")
            ax.hlines(exact, actions - 0.45, actions + 0.45, EXACT, linewidth=1.5, label="exact")
            for action in actions[probs.isnan().numpy()]:
                ax.text(action, 0.72, "NaN", ha="center", color=WRONG, weight="bold")
        true = reference.logsumexp(compute.LOGITS) + shift
        textbook, stable = (total for _, total in results)
        return f"The exact logsumexp is {true:.2f}.  Left: {textbook:.2f}.  Right: {stable:.2f}."

    panel = xy("action", (-0.6, 3.6), "probability", (0, 1.03), xticks=actions)
    shifts = [-1000, -200, -20, 0, 5, 10, 50, 100, 1000, 10_000]
    return Explorer(
        draw,
        {**panel, "title": "the textbook's softmax"},
        {**panel, "title": "with the largest logit taken out"},
        controls={
            "shift": notches("added to every logit", shifts, 100),
            "precision": choice("precision", list(compute.PRECISIONS), "float32"),
        },
        alt="With 100 added to every logit, the textbook's softmax gives NaN in float32, while "
        "the shifted one still gives the exact probabilities.",
    )


def epsilon() -> Explorer:
    """How likely a Gaussian policy finds its own actions, and what adding 1e-8 does to them."""
    edges, counts = np.arange(-200, 21, 2), np.arange(1, compute.MOST_JOINTS + 1)
    stds = [0.25, 0.5, 1, 2]
    logs = {std: compute.own_log_densities(std) for std in stds}
    kept = {std: compute.gradient_kept(np.median(logs[std], axis=0)) for std in stds}

    def draw(left: Axes, right: Axes, joints: int, std: float) -> str:
        shares = np.histogram(logs[std][:, joints - 1], edges)[0]
        mean = -joints * (compute.UNIT_ENTROPY + math.log(std))
        left.stairs(shares / shares.max(), edges, fill=True, color=THIRD, label="1,000 actions")
        left.axvline(mean, color=EXACT, linewidth=1.5, label="exact mean")
        left.axvline(math.log(compute.EPSILON), color=WRONG, linestyle="--", label="log(1e-8)")
        right.axhline(1, color=EXACT, linewidth=1.5, label="log(p)")
        right.plot(counts, kept[std], "--", color=WRONG, label="log(p + 1e-8)")
        right.plot(joints, share := kept[std][joints - 1], "o", color=WRONG, markersize=10)
        return f"The mean log-density is {mean:.1f}.  Share of the gradient left: {share:.1g}."

    return Explorer(
        draw,
        xy("log-density of the policy's own action", (-185, 20), "how common", (0, 1.1), yticks=[]),
        xy(
            "joints",
            (0, compute.MOST_JOINTS + 2),
            "median action's gradient left",
            (1e-20, 30),
            yscale="log",
            yticks=[1e-20, 1e-16, 1e-12, 1e-8, 1e-4, 1],
        ),
        controls={
            "joints": slider("joints", 1, compute.MOST_JOINTS, 1, 38),
            "std": notches("std", stds, 1),
        },
        alt="With 38 joints every action's density lies far below 1e-8. The share of the gradient "
        "that survives adding 1e-8 is whole up to a dozen joints, and then falls exponentially.",
    )


def divergence() -> Explorer:
    """The KL divergence between two Gaussians, both ways, sampled and exact."""
    x, draws, p = np.linspace(-5, 6, 300), np.arange(1, 1001), (0.0, 1.0)

    def draw(left: Axes, right: Axes, mean: float, std: float) -> str:
        q, exact = (mean, std), []
        for a, b, names, colour in ((p, q, "pq", RIGHT), (q, p, "qp", OTHER)):
            left.plot(x, np.exp(compute.log_normal(x, *a)), color=colour, label=names[0])
            label = "KL({} ‖ {})".format(*names)
            right.plot(draws, compute.running_kl(a, b), color=colour, label=label)
            exact.append(float(reference.gaussian_kl(*a, *b)))
        right.hlines(exact, 1, 1000, EXACT, linewidth=1.5, label="exact")
        entropy = compute.UNIT_ENTROPY + math.log(std)
        return "KL(p ‖ q) = {:.2f}.  KL(q ‖ p) = {:.2f}.  Entropy of q: {:.2f}.".format(
            *exact, entropy
        )

    return Explorer(
        draw,
        xy("action", (-5, 6), "density", (0, 0.85)),
        xy("actions drawn", (1, 1000), "mean so far (nats)", (-1.2, 6.5), xscale="log"),
        controls={
            "mean": slider("mean of q", 0, 1.5, 0.1, 1),
            "std": slider("std of q", 0.5, 2, 0.1, 0.5),
        },
        alt="A wide Gaussian p and a narrow one q. Sampled estimates of the two KL divergences "
        "settle on their exact values, and the one from p to q is more than three times the other.",
    )


def small_kl() -> Explorer:
    """The KL divergence between two Gaussians that are nearly the same."""
    gaps, floor = 10.0 ** np.linspace(-10, -1, 91), 1e-22
    curves = {name: compute.small_kls(gaps, name) for name in compute.PRECISIONS}

    def draw(ax: Axes, digits: int, precision: str) -> str:
        exact, textbook, library = curves[precision]
        ax.plot(gaps, exact, color=EXACT, linewidth=1.5, label="exact")
        ax.plot(gaps, library.clip(floor), "o", color=RIGHT, markersize=5, label="library")
        ax.plot(gaps, textbook.clip(floor), "x", color=WRONG, markersize=6, label="textbook")
        ax.text(0.14, 4 * floor, "bottom row: zero or negative", ha="right")
        ax.axvline(gaps[at := 100 - 10 * digits], color=THIRD, zorder=0)
        values = exact[at], textbook[at], library[at]
        return "Exact: {:.3g}.  Textbook: {:.3g}.  Library: {:.3g}.".format(*values)

    return Explorer(
        draw,
        xy(
            "gap between the two stds, one of which is 1",
            (7e-11, 0.15),
            "KL divergence",
            (floor / 10, 1),
            xscale="log",
            yscale="log",
            yticks=[1e-20, 1e-16, 1e-12, 1e-8, 1e-4, 1],
        ),
        controls={
            "digits": slider("digits that agree", 1, 10, 1, 4),
            "precision": choice("precision", list(compute.PRECISIONS), "float32"),
        },
        alt="As two stds come together, the textbook's KL in float32 leaves the exact line at a "
        "gap near 0.0003, while the library's follows it to a gap near 0.0000001.",
    )

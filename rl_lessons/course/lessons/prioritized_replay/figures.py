"""Lesson 08's pictures and widgets."""

import numpy as np
from matplotlib.axes import Axes

from rl_lessons.course.kit.explorer import Explorer, notches, slider
from rl_lessons.course.kit.panels import xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, OTHER, RIGHT, THIRD, picture, shade_interval
from rl_lessons.experiments.statistics import interval

from . import compute


def opening() -> Picture:
    """Where two learners spend their updates, when only five rows have anything to teach."""

    def draw(*axes: Axes) -> None:
        kinds = {"uniform": (0, OTHER), "by TD error": (1, RIGHT)}
        for ax, (name, (alpha, colour)) in zip(axes, kinds.items(), strict=False):
            draws, errors = compute.replay_sparse_rewards(alpha)
            pays, update = np.isin(draws[0], compute.REWARDED_ROWS), np.arange(compute.UPDATES)
            ax.plot(update[~pays], draws[0, ~pays], ".", color=FAINT, ms=3, label="pays 0")
            ax.plot(update[pays], draws[0, pays], ".", color=colour, ms=6, label="pays 1")
            mean, low, high = interval(errors)
            shade_interval(axes[2], update, low, high, colour)
            axes[2].plot(mean, color=colour, label=name)

    panel = {"xlabel": "update", "ylabel": "row drawn"}
    return picture(
        draw,
        {**panel, "title": "uniform"},
        {**panel, "title": "by TD error"},
        {
            **panel,
            "ylabel": "error on the five that pay",
            "ylim": (0, 1.05),
            "title": "mean of 16 seeds",
        },
        alt="Uniform replay seldom draws the five rows that pay. Replay by TD error soon draws "
        "them over and over, and its error falls to nothing much sooner.",
    )


def tilt() -> Explorer:
    """Where the value of a lottery ticket settles, exactly."""
    betas = np.linspace(0, 1, 41)

    def draw(left: Axes, right: Axes, alpha: float, beta: float, one_in: int) -> str:
        p_win = 1 / one_in
        value = float(compute.fixed_point(p_win, alpha, beta))
        shares = [compute.winners_share(p_win, value, p) for p in (0, alpha, alpha * (1 - beta))]
        left.bar(range(3), shares, 0.6, color=[FAINT, THIRD, RIGHT])
        for place, share in enumerate(shares):
            left.text(place, share + 0.01, f"{share:.1%}", ha="center")
        left.axhline(p_win, color=EXACT, linewidth=1.5, label="true probability of a win")
        right.axhline(1, color=EXACT, linewidth=1.5, label="exact")
        right.axhline(compute.SURE, color=FAINT, linestyle="--", label="a sure 1.5")
        right.plot(betas, compute.fixed_point(p_win, alpha, betas), color=RIGHT, label="learned")
        right.plot(beta, value, "o", color=RIGHT, markersize=10)
        verdict = "takes the ticket" if value > compute.SURE else "takes the sure 1.5"
        return f"A ticket worth 1 is valued at {value:.2f}, so the agent {verdict}."

    return Explorer(
        draw,
        xy(
            "how the rows are counted",
            (-0.5, 2.5),
            "the wins' share",
            (0, 0.57),
            xticks=range(3),
            xticklabels=["as stored", "as drawn", "after weighting"],
        ),
        xy("β", (-0.03, 1.03), "value of a ticket", (0, 4)),
        controls={
            "alpha": slider("α", 0, 1, 0.1, 1),
            "beta": slider("β", 0, 1, 0.1, 0),
            "one_in": notches("one ticket wins in", [2, 3, 5, 10, 20], 10),
        },
        alt="Wins are a larger share of the draws than of the buffer, so the learned value is too "
        "high. It falls to the exact value as beta rises to 1.",
    )


def descent() -> Explorer:
    """One draw from a sum tree of eight rows."""
    node = np.arange(1, 16)
    depth = np.log2(node).astype(int)
    x, y = np.append(0, (node - 2**depth + 0.5) * 8 / 2**depth - 0.5), np.append(0, 3 - depth)
    links = np.stack([node[1:] // 2, node[1:], 0 * node[1:]], axis=1).ravel()
    gaps = np.where(links == 0, np.nan, 1)

    def draw(left: Axes, right: Axes, u: float, changed: int) -> str:
        leaves = [1, 2, 0, 4, 3, changed, 1, 3]
        mass = u * sum(leaves)
        nodes, path = compute.descent_path(leaves, mass)
        on, row = list(path), max(path) - 8
        left.plot(x[links] * gaps, y[links], color=FAINT, linewidth=1, zorder=1)
        left.plot(x[on], y[on], color=RIGHT, linewidth=3, zorder=1)
        fills = [THIRD if k in path else "white" for k in node]
        left.scatter(x[1:], y[1:], s=520, c=fills, edgecolors=EXACT, zorder=2)
        for k in node:
            left.text(x[k], y[k], f"{nodes[k]:g}", ha="center", va="center")
        starts = np.cumsum(leaves) - leaves
        right.vlines(range(8), starts, starts + leaves, color=FAINT, linewidth=22)
        right.vlines(row, starts[row], starts[row] + leaves[row], color=THIRD, linewidth=22)
        right.axhline(mass, color=EXACT, linewidth=1.5, label="the point, u × total")
        points = " → ".join(f"{point:.1f}" for point in path.values())
        return f"The point, on the way down: {points}.  Row {row} is drawn."

    rows = {"xlabel": "row", "xlim": (-0.6, 7.6), "xticks": range(8)}
    return Explorer(
        draw,
        {**rows, "ylim": (-0.4, 3.4), "yticks": [], "frame_on": False},
        {**rows, "ylabel": "running sum", "ylim": (0, 26.5)},
        controls={
            "u": slider("random number u", 0, 0.99, 0.01, 0.7),
            "changed": slider("row 5's mass", 0, 12, 1, 2),
        },
        alt="A binary tree of sums with one path marked from its root to a row; and the rows' "
        "masses stacked end to end, where a line at the drawn point meets the same row.",
    )

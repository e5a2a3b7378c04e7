"""Lesson 16's pictures and widgets."""

import numpy as np
from matplotlib.axes import Axes

from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider, switch
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import ALSO_WRONG, EXACT, FAINT, RIGHT, WRONG, picture

from . import compute

_MAP = {
    "xlim": (-0.5, 3.5),
    "ylim": (3.5, -0.5),
    "xticks": range(4),
    "xticklabels": ["critics", "actor", "log α", "targets"],
    "yticks": range(4),
    "yticklabels": compute.LOSSES,
    "xlabel": "whose parameters get a gradient",
}


def _draw_map(ax: Axes, norms: np.ndarray) -> tuple[int, int]:
    """Returns how many gradients are stray, and how many missing."""
    sent, wanted = norms > 0, compute.WANTED
    ax.plot(*np.nonzero(~sent & ~wanted)[::-1], ".", color=FAINT)
    for cells, marker, colour, label in (
        (sent & wanted, "o", RIGHT, "meant"),
        (sent & ~wanted, "s", WRONG, "stray"),
        (~sent & wanted, "X", ALSO_WRONG, "missing"),
    ):
        ax.plot(*np.nonzero(cells)[::-1], marker, color=colour, markersize=17, label=label)
    return int((sent & ~wanted).sum()), int((~sent & wanted).sum())


def opening() -> Picture:
    """Where SAC's losses send their gradients, without any guards and with them."""

    def draw(left: Axes, right: Axes) -> None:
        _draw_map(left, compute.gradient_map(0.2, "no guard", False, False))
        _draw_map(right, compute.gradient_map(0.2, "frozen", True, True))
        for ax in (left, right):
            for line in ax.lines:
                if not np.size(line.get_xdata()):
                    line.set_label("")

    return picture(
        draw,
        {**_MAP, "title": "the equations, typed in as they stand"},
        {**_MAP, "title": "what SAC means", "yticklabels": []},
        alt="Two grids of losses against parameters. Typed in as they stand, SAC's losses send ten "
        "gradients, six of them stray. In SAC each loss trains one part.",
        height=3.6,
    )


def routes() -> Explorer:
    """The gradient that each of SAC's losses sends to each of its parts."""

    def draw(ax: Axes, alpha: float, guard: str, fixed_target: bool, detached: bool) -> str:
        norms = compute.gradient_map(alpha, guard, fixed_target, detached)
        stray, missing = _draw_map(ax, norms)
        for row, column in zip(*np.nonzero(norms), strict=True):
            ax.text(column + 0.1, row, f"{norms[row, column]:.3g}", va="center")
        return f"Stray gradients: {stray}.  Missing: {missing}.  The numbers are their norms."

    return Explorer(
        draw,
        _MAP,
        controls={
            "alpha": notches("α", [0.01, 0.05, 0.2, 1], 0.2),
            "guard": choice("critics", list(compute.GUARDS), "no guard"),
            "fixed_target": switch("y under no_grad", True),
            "detached": switch("both detaches", True),
        },
        alt="A grid of losses against parameters. With no guard round the critics, the actor's "
        "loss sends them a stray gradient.",
    )


def flattery() -> Explorer:
    """What a critic settles on when the actor's loss trains it too."""
    actions = compute.ACTIONS

    def draw(left: Axes, right: Axes, mean: float, std: float, own_share: float) -> str:
        policy, buffer = compute.densities(mean, std, own_share)
        critic = compute.biased_critic(policy, buffer)
        left.fill_between(actions, buffer, color=FAINT, linewidth=0, label="the buffer")
        left.plot(actions, policy, color=RIGHT, label="the policy")
        for values, look in (
            (compute.REWARDS, {"color": EXACT, "lw": 1.5, "label": "exact"}),
            (critic, {"color": WRONG, "ls": "--", "label": "with the stray gradient"}),
        ):
            right.plot(actions, values, marker="o", markevery=[values.argmax()], **look)
        excess = np.average(critic - compute.REWARDS, weights=policy)
        return (
            f"The critic overrates the policy by {excess:.2f}, and likes action "
            f"{actions[critic.argmax()]:.2f} best. The best is 0.50."
        )

    panel = {"xlabel": "action", "xlim": (-1, 1), "xticks": [-1, -0.5, 0, 0.5, 1]}
    return Explorer(
        draw,
        {**panel, "ylabel": "density", "ylim": (0, 4.5)},
        {**panel, "ylabel": "value, Q", "ylim": (-2.4, 4.3)},
        controls={
            "mean": slider("policy's centre", -0.8, 0.8, 0.1, -0.3),
            "std": notches("its width", [0.1, 0.15, 0.25, 0.5], 0.15),
            "own_share": slider("its share of the buffer", 0, 1, 0.1, 0.1),
        },
        alt="The true value peaks at action 0.5. The critic that the actor's loss also trains has "
        "a second, higher peak, where the policy already is.",
    )

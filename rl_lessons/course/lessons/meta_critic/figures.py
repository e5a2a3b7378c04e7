"""Lesson 21's pictures and widgets."""

import numpy as np
from matplotlib.axes import Axes

from rl_lessons.course.kit.explorer import Explorer, slider
from rl_lessons.course.kit.panels import xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, OTHER, RIGHT, THIRD, WRONG, picture

from . import compute


def opening() -> Picture:
    """Two actors after a moving peak, and the loss that one of them has learned on the way."""
    peaks = 0.02 * np.arange(1, 81)
    (alone, _), (helped, pushes) = (compute.chase(peaks, meta_lr) for meta_lr in (0, 0.5))

    def draw(left: Axes, right: Axes) -> None:
        left.plot(peaks, color=EXACT, linewidth=1.5, label="the critic's favourite")
        left.plot(alone, color=OTHER, label="ordinary actor")
        left.plot(helped, color=RIGHT, label="with a learned loss")
        thetas = np.array([0, 1.6])
        for update, alpha in ((1, 0.25), (15, 0.45), (30, 0.7), (80, 1)):
            right.plot(thetas, -pushes[update - 1] * thetas, color=RIGHT, alpha=alpha)
            right.text(1.63, -pushes[update - 1] * 1.6, f"update {update}", va="center")

    return picture(
        draw,
        {"title": "following a critic", "xlabel": "updates", "ylabel": "action"},
        {"title": "the learned loss", "xlabel": "action", "xlim": (0, 2.1), "ylabel": "loss"},
        alt="An ordinary actor lags behind a moving target, and one with a learned loss catches "
        "up. The learned loss starts flat, and tilts towards where the target is going.",
        height=4.0,
    )


def lucky_peaks() -> Explorer:
    """What climbing a critic does to its errors, and what TD3's two remedies do about it."""

    def draw(left: Axes, right: Axes, error: float, noise: float, pair: int) -> str:
        first, second = compute.critics(error)[:, pair - 1]
        left.plot(compute.ACTIONS, compute.TRUE_VALUES, color=EXACT, label="true value")
        left.plot(compute.ACTIONS, first, color=RIGHT, linewidth=1.5, label="first critic")
        left.plot(compute.ACTIONS, second, color=THIRD, linewidth=1.2, label="second critic")
        peak = compute.ACTIONS[first.argmax()], first.max()
        left.plot(*peak, "o", color=WRONG, markersize=9, label="the actor's choice")
        errors = compute.target_errors(error, noise)
        right.bar([0, 1], list(errors.values()), 0.6, color=[WRONG, RIGHT])
        right.axhline(0, color=EXACT, linewidth=1.5)
        one, two = errors.values()
        return f"The target is off by {one:+z.2f} with one critic, and {two:+z.2f} with two."

    return Explorer(
        draw,
        xy("action", (-1, 1), "value", (-1.6, 1), xticks=[-1, 0, 1]),
        {
            "title": "mean over 500 pairs of critics",
            "xlim": (-0.6, 1.6),
            "xticks": [0, 1],
            "xticklabels": ["one critic", "the lower of two"],
            "ylabel": "target minus true value",
            "ylim": (-0.3, 0.6),
        },
        controls={
            "error": slider("critics' error", 0, 0.3, 0.05, 0.2),
            "noise": slider("noise on the action", 0, 0.4, 0.05, 0),
            "pair": slider("pair shown", 1, 10, 1, 1),
        },
        alt="Two wiggly critics surround the true values, and the actor picks a peak of the first. "
        "One critic overestimates that action, and the lower of two hardly errs.",
        height=4.7,
    )


def trial_steps() -> Explorer:
    """The two trial steps on a parabola, and the meta-loss of every push."""
    thetas, pushes = np.linspace(-0.6, 2.2, 100), np.linspace(-5, 12, 171)

    def draw(left: Axes, right: Axes, theta: float, push: int) -> str:
        old, new, meta, slope = compute.trial(theta, np.asarray(push))
        left.plot(thetas, compute.loss(thetas), color=EXACT, linewidth=1.5)
        for x, colour, size, label in (
            (np.asarray(theta), FAINT, 15, "now"),
            (old, OTHER, 11, "step on L"),
            (new, RIGHT, 8, "step on L + A"),
        ):
            left.plot(x, compute.loss(x), "o", color=colour, markersize=size, label=label)
        curve = compute.trial(theta, pushes)[2]
        right.axhline(0, color=FAINT, linewidth=1)
        right.plot(pushes, curve, color=EXACT, linewidth=1.5, label="exact")
        offsets = np.array([-2, 0, 2])
        tangent = push + offsets, meta + slope * offsets
        right.plot(*tangent, "-o", color=RIGHT, markevery=[1], label="your push, and the slope")
        best = pushes[curve.argmin()]
        return f"Meta-loss {meta:z.3f}, meta-gradient {slope:z.3f}.  The best push is {best:z.1f}."

    return Explorer(
        draw,
        xy("weight θ", (-0.6, 2.3), "loss L", (-0.06, 1.1)),
        xy("push φ", (-5.3, 12.3), "meta-loss M", (-0.5, 0.7)),
        controls={
            "push": slider("push φ", -5, 12, 1, 2),
            "theta": slider("weight θ", 0, 1, 0.1, 0),
        },
        alt="A step with the push goes further down the parabola than one without. The meta-loss "
        "is lowest for the push that lands at the bottom.",
    )


def chase() -> Explorer:
    """The actor and its learned loss, trained together."""
    updates = np.arange(200)

    def draw(left: Axes, right: Axes, meta_lr: float, speed: float, error: float) -> str:
        best = 1 + speed * updates
        (alone, _), (helped, pushes) = (compute.chase(best + error, lr) for lr in (0, meta_lr))
        left.axhline(error, color=FAINT, linewidth=5, label="the critic's peak")
        left.axhline(0, color=EXACT, linewidth=1.2, label="the truly best action")
        left.plot(alone - best, color=OTHER, label="L alone")
        left.plot(helped - best, color=RIGHT, label="L + A")
        resting = compute.resting_push(speed)
        right.axhline(resting, color=EXACT, linewidth=1.2, label="exact resting point")
        right.plot(pushes, color=RIGHT, label="learned")
        misses = (f"{(x - best)[-1]:+z.2f}" for x in (helped, alone))
        return (
            "In the end the push is {:z.2f}. The actor is off by {}, and by {} without it.".format(
                pushes[-1], *misses
            )
        )

    along = {"xlabel": "updates", "xlim": (0, 200)}
    return Explorer(
        draw,
        {**along, "ylabel": "action minus the best one", "ylim": (-1, 1)},
        {**along, "ylabel": "push φ", "ylim": (-0.5, 1.5)},
        controls={
            "meta_lr": slider("meta step size", 0.25, 2, 0.25, 0.5),
            "error": slider("critic's error", 0, 0.3, 0.1, 0),
            "speed": slider("peak's speed", 0, 0.04, 0.01, 0),
        },
        alt="With the learned loss the actor arrives sooner and overshoots. The push rises, and "
        "then dies away to zero.",
        height=4.7,
    )

"""Lesson 26's pictures and widgets."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from rl_lessons.bench.task_results import Result, stored
from rl_lessons.course.kit.explorer import Explorer, choice, notches, switch
from rl_lessons.course.kit.panels import BARE, xy
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, OTHER, RIGHT, WRONG, picture, shade_interval
from rl_lessons.experiments.curves import summarized

from . import compute
from .compute import BLANKS, FIRST_TRAINED, STALE, best_return

_STACKS, _KEEPS = (1, 4, 5, 7, 9, 11, 13), (0.0, 0.5, 0.8, 0.9, 0.95, 0.99, 1.0)
_BURN_INS, _STARTS = (0, 1, 2, 4, 8, 16), {"zeros": 0.0, "stored state": STALE}


def _box(ax: Axes, x: float, y: float, text: str, colour: str = FAINT, width: float = 1) -> None:
    ax.add_patch(Rectangle((x - width / 2, y - 0.5), width, 1, fill=False, color=colour, lw=2))
    ax.text(x, y, text, ha="center", va="center", size=24 if text in ("←", "→") else None)


def _arrow(ax: Axes, start: tuple[float, float], end: tuple[float, float]) -> None:
    ax.annotate("", end, start, arrowprops={"arrowstyle": "->", "color": EXACT, "lw": 1.5})


def opening() -> Picture:
    """The T-maze, and the best that can be done in it with a whole memory and a short one."""
    lengths = range(9)

    def draw(left: Axes, right: Axes) -> None:
        for x, sign, side in ((0, "←", -1), (4, "→", 1)):
            for y, text in enumerate([sign, "", "", "", "?"]):
                _box(left, x, y, text, RIGHT if text == sign else FAINT)
            _box(left, x - side, 4, "0")
            _box(left, x + side, 4, "1", OTHER)
        for y, name in ((0, "sign"), (2, "corridor")):
            left.text(2, y, name, ha="center", va="center")
        for stack, name, colour, line in (
            (math.inf, "remembers all", EXACT, "-"),
            (5, "last 5 observations", RIGHT, "o"),
        ):
            returns = [best_return(1, 1.0, n, stack) for n in lengths]
            right.plot(lengths, returns, line, color=colour, label=name, markersize=9)

    return picture(
        draw,
        {**BARE, "xlim": (-1.8, 5.8), "ylim": (-0.7, 4.7), "title": "two episodes of the T-maze"},
        xy("length of the corridor", (-0.3, 8.3), "best possible return", (0, 1.08)),
        alt="Two T-shaped mazes, with a sign at the foot that points to the prize. The best return "
        "is 1 with a whole memory. Five observations earn that only up to a corridor of 3.",
        height=4.2,
    )


def stacks() -> Explorer:
    """The exact belief from the whole history, and from only its last observations."""

    def draw(left: Axes, right: Axes, stack: int, signs: int, reliability: float) -> str:
        seen = compute.smudged_episode(signs, reliability)
        steps, odds = np.arange(len(seen)), reliability / (1 - reliability)
        for size, colour, line, name in (
            (len(seen), EXACT, "-", "whole history"),
            (stack, RIGHT, "o", "stack"),
        ):
            lead = np.convolve(seen, np.ones(size))[: len(seen)]
            left.plot(steps, 1 / (1 + odds**-lead), line, color=colour, label=name)
        for step, sign in enumerate([*("←·→"[int(x) + 1] for x in seen[:-1]), "?"]):
            left.text(step, 1.06, sign, ha="center")
        sizes = range(1, 14)
        returns = [best_return(signs, reliability, BLANKS, size) for size in sizes]
        best = best_return(signs, reliability, BLANKS, math.inf)
        right.axhline(best, color=EXACT, label="whole history")
        right.plot(sizes, returns, ".:", color=RIGHT, label="stack")
        right.plot(stack, returns[stack - 1], "o", color=RIGHT, markersize=11)
        return f"Best return: {returns[stack - 1]:.2f} with this stack, and {best:.2f} with all."

    return Explorer(
        draw,
        xy("step of one episode", (-0.5, 12.5), "belief: prize on the right", (0, 1.16)),
        xy("observations in the stack", (0.5, 13.5), "best possible return", (0.45, 1.03)),
        controls={
            "stack": notches("observations in the stack", _STACKS, 4),
            "signs": notches("signs", (1, 3, 5, 9), 5),
            "reliability": notches("reliability", (0.6, 0.7, 0.8, 0.95), 0.8),
        },
        alt="The belief from the whole history holds along the corridor, while that from a short "
        "stack falls back to one half. The best return rises as the stack reaches more signs.",
    )


def gates() -> Explorer:
    """A one-number memory in a noisy corridor, and the exact return of trusting it."""
    cues, keeps = np.tile([1.0, -1.0], 12), np.linspace(0, 1, 201)

    def draw(left: Axes, right: Axes, keep: float, corridor: int, opens: bool) -> str:
        traces, along = compute.gate_traces(keep, corridor, opens, cues), np.arange(corridor + 1)
        for cue, colour, name in ((1, RIGHT, "sign was +1"), (-1, OTHER, "sign was −1")):
            lines = left.plot(along / corridor, traces[:, cues == cue], color=colour, lw=1)
            lines[0].set_label(name)
        for own, line, name in ((False, ":", "fixed gate"), (True, "-", "opens at the sign")):
            returns = [compute.gate_return(z, corridor, own) for z in keeps]
            right.plot(keeps, returns, line, color=EXACT, label=name)
        found = compute.gate_return(keep, corridor, opens)
        right.plot(keep, found, "o", color=RIGHT, markersize=11)
        return f"Turning right whenever the hidden state is positive earns {found:.2f}."

    return Explorer(
        draw,
        xy("share of the corridor walked", (0, 1), "hidden state", (-1.6, 1.6)),
        xy("gate in the corridor, z", (-0.03, 1.03), "exact return", (0.45, 1.03)),
        controls={
            "keep": notches("gate z", _KEEPS, 0.8),
            "corridor": notches("corridor", (2, 4, 8, 16, 32), 8),
            "opens": switch("gate opens at the sign"),
        },
        alt="Hidden states after the two signs mingle in the noise. A fixed gate earns little more "
        "than guessing. One that opens at the sign earns 1 as z nears 1.",
    )


def unrolled() -> Picture:
    """A rollout's four steps, with an episode's end after the second."""

    def draw(ax: Axes) -> None:
        for t, name in enumerate(("corridor", "junction", "sign", "corridor")):
            x = 3.6 * t + 3
            _box(ax, x, 2, f"$h_{t}$", RIGHT)
            ax.text(x, 0.2, f"$o_{t}$: {name}", ha="center", va="center")
            ax.text(x, 3.8, "actor, critic", ha="center", va="center")
            _arrow(ax, (x, 0.6), (x, 1.5))
            _arrow(ax, (x, 2.5), (x, 3.4))
            _arrow(ax, (x - (3.1 if t % 2 else 1.1), 2), (x - 0.5, 2))
        _box(ax, 0.95, 2, "stored\nstate", OTHER, 1.9)
        _box(ax, 8.65, 2, "0", OTHER, 0.9)
        ax.plot([7.85, 7.85], [-0.2, 4.3], "--", color=FAINT)
        ax.text(7.85, 4.5, "step 1 ends its episode", ha="center")

    return picture(
        draw,
        {**BARE, "xlim": (-0.2, 15.2), "ylim": (-0.3, 5)},
        alt="Four hidden states in a row, each fed by an observation and by the one before. The "
        "first is fed by a stored state, and the one after the episode's end by zeros.",
        height=3,
    )


def burn_in() -> Explorer:
    """A window's hidden state against the true one, by how it starts."""

    def draw(left: Axes, right: Axes, steps: int, keep: float, start: str) -> str:
        first, colours = FIRST_TRAINED - steps, {"zeros": WRONG, "stored state": RIGHT}
        left.axvspan(FIRST_TRAINED, 31, color=FAINT, alpha=0.3, lw=0, label="trained on")
        left.plot(compute.replayed(keep), color=EXACT, label="true")
        left.plot([], [], ".--", color=FAINT, label="replayed")
        left.plot(
            range(first, 32),
            compute.replayed(keep, first, _STARTS[start]),
            ".--",
            color=colours[start],
        )
        for name, share in _STARTS.items():
            errors = [compute.burn_in_error(keep, n, share) for n in range(17)]
            right.plot(errors, color=colours[name], label=f"from {name}")
        error = compute.burn_in_error(keep, steps, _STARTS[start])
        right.plot(steps, error, "o", color=colours[start], markersize=11)
        return f"Where the loss begins, the hidden state is off by {error:.2f}."

    return Explorer(
        draw,
        xy("step of the episode", (0, 31), "hidden state", (-0.05, 1.5)),
        xy(
            "steps of burn-in",
            (-0.5, 16.5),
            "error where the loss begins",
            (-0.04, 1.3),
            xticks=range(0, 17, 4),
        ),
        controls={
            "steps": notches("steps of burn-in", _BURN_INS, 4),
            "keep": notches("gate z", (0.5, 0.8, 0.9, 0.99), 0.8),
            "start": choice("start from", list(_STARTS)),
        },
        alt="A hidden state that starts from zeros in mid-episode closes in on the true one. The "
        "error falls with the burn-in, and is smaller throughout from a stored state.",
    )


def cartpole_results() -> dict[str, Result]:
    """What `rl-lessons benchmark --store` kept."""
    tasks = {"recurrent PPO": "cartpole-novelocity-recurrent", "PPO": "cartpole-novelocity-ppo"}
    return {name: found for name, task in tasks.items() if (found := stored(task))}


def stored_cartpole() -> Picture:
    """The stored runs on CartPole without its velocities."""
    results = cartpole_results()

    def draw(left: Axes, right: Axes) -> None:
        for x, ((name, result), colour) in enumerate(
            zip(results.items(), (RIGHT, WRONG), strict=True)
        ):
            steps, middle, low, high = summarized(result.curves, 0.0)
            shade_interval(left, steps, low, high, colour)
            left.plot(steps, middle, color=colour, label=name)
            spread = np.linspace(-0.25, 0.25, len(result.scores))
            right.plot(x + spread, result.scores, "o", color=colour)
            right.text(x, 530, f"IQM {result.iqm:.0f}", ha="center")

    scale = (0, 570)
    return picture(
        draw,
        {"xlabel": "environment steps", "ylabel": "return, last 100 episodes", "ylim": scale}
        | {
            "title": "in training: IQM of 10 seeds, and 95% interval",
            "xticks": range(0, 40_001, 10_000),
        },
        {**xy("", (-0.5, 1.5), "return", scale, xticks=[0, 1], xticklabels=list(results))}
        | {"title": "afterwards, without exploration: each seed"},
        alt="Recurrent PPO's return climbs into the hundreds, while plain PPO's stays below 100.",
        height=4.1,
    )

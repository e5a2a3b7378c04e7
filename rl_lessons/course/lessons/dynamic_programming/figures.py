"""Lesson F3's pictures and widgets."""

import functools

import numpy as np
import torch
from matplotlib.axes import Axes
from torch import Tensor

from rl_lessons.course.kit.explorer import Explorer, choice, notches, slider
from rl_lessons.course.kit.panels import xy
from rl_lessons.course.lessons.mdps.compute import MOVES, gridworld
from rl_lessons.course.lessons.mdps.grids import draw_policy, draw_values, grid_panel
from rl_lessons.drawing.outputs import Picture
from rl_lessons.drawing.style import EXACT, FAINT, RIGHT, WRONG, Panel, picture
from rl_lessons.envs.values import optimal_values, policy_values

from . import compute
from .compute import BONUSES, DISTANCES, FIELD

_HOLES, _LAKE_GOAL = [5, 7, 11, 12], 15


@functools.cache
def _best(gamma: float) -> Tensor:
    return optimal_values(gridworld(gamma))


def _wide_grid(title: str) -> Panel:
    """Square cells would leave no room between a number and the arrows beside it."""
    return {**grid_panel(title), "aspect": "auto"}


def opening() -> Picture:
    """Two policies on the frozen lake, and how often each gets across."""
    policies = compute.on_the_lake()

    def draw(*axes: Axes) -> None:
        for ax, colour, (policy, chances) in zip(
            axes, (WRONG, RIGHT), policies.values(), strict=True
        ):
            chances[_HOLES], chances[_LAKE_GOAL], policy[[*_HOLES, _LAKE_GOAL]] = np.nan, 1, 0
            marks = {0: "start", _LAKE_GOAL: "goal"} | dict.fromkeys(_HOLES, "hole")
            draw_values(ax, chances, 1.6, marks, digits=2)
            draw_policy(ax, policy[:, ::-1], colour)  # the lake numbers its actions the other way

    return picture(
        draw,
        *(grid_panel(f"{name}: {x[0]:.0%} get across", 4, 4) for name, (_, x) in policies.items()),
        alt="A frozen lake of four by four cells with four holes. The arrows of the shortest way "
        "point toward the goal, and 4% get across. Those of the optimal policy often point away "
        "from it, and 82% get across.",
        height=4.0,
    )


def improvement() -> Explorer:
    """Policy iteration, round by round."""

    def draw(left: Axes, right: Axes, done: int, first: str) -> str:
        rounds, best = compute.rounds(0.9, list(MOVES).index(first)), _best(0.9)
        done = min(done, len(rounds) - 1)
        (policy, values), order = rounds[done], best.argsort(stable=True)
        draw_values(left, values, 30)
        draw_policy(left, policy)
        for _, earlier in rounds[:done]:
            right.plot(earlier[order], color=FAINT, linewidth=1)
        right.plot([], [], color=FAINT, linewidth=1, label="earlier policies")
        right.plot(values[order], "o", color=RIGHT, markersize=5, label="this policy")
        right.plot(best[order], color=EXACT, linewidth=1.5, label="the optimal values")
        if done == len(rounds) - 1:
            return f"After {done} improvements, no action can be improved. This policy is optimal."
        changes = (rounds[done + 1][0] != policy).any(1).sum()
        return f"The next improvement changes the action in {changes} of the 25 cells."

    return Explorer(
        draw,
        _wide_grid("the policy, and its values"),
        xy("the 25 cells, from worst to best", (-1, 25), "value", (-11, 26), xticks=[]),
        controls={
            "done": slider("improvements", 0, 7, 1, 2),
            "first": choice("the first policy always goes", list(MOVES), "right"),
        },
        alt="A policy on the grid with its values; and the same values, which rise with each "
        "improvement until they meet the optimal ones.",
        height=4.9,
        play="done",
    )


def sweeps() -> Explorer:
    """Value iteration, sweep by sweep, and its error beside the bound."""
    last = 60

    def draw(left: Axes, right: Axes, done: int, gamma: float, guess: int) -> str:
        mdp, best = gridworld(gamma), _best(gamma)
        tables = compute.sweeps(mdp, last, guess)
        errors, policy = (tables - best).abs().amax(1), compute.greedy(mdp, tables[done])
        draw_values(left, tables[done], 1.25 * best.max().item())
        draw_policy(left, policy)
        bound = errors[0] * gamma ** torch.arange(last + 1)
        right.plot(bound, ":", color=EXACT, lw=2, zorder=3, label="first error × γᵏ")
        right.plot(errors[: done + 1].clamp(min=1e-9), color=RIGHT, label="largest error")
        right.plot(done, errors[done].clamp(min=1e-3), "o", color=RIGHT, clip_on=False)
        verdict = "optimal" if compute.is_optimal(mdp, policy, best) else "not optimal"
        return f"The largest error is {errors[done]:.3f}.  The greedy policy is {verdict}."

    return Explorer(
        draw,
        _wide_grid("$V$, and its greedy policy"),
        xy("sweeps, k", (-1, last + 1), "distance from $V^*$", (1e-3, 400), yscale="log"),
        controls={
            "done": slider("sweeps", 0, last, 1, 3),
            "gamma": notches("γ", [0.5, 0.7, 0.9, 0.99], 0.9),
            "guess": notches("first guess", [-50, 0, 15, 50], 0),
        },
        alt="The grid's estimated values and greedy arrows after a few sweeps; and the largest "
        "error, which falls along a straight line on a logarithmic scale.",
        height=4.9,
        play="done",
    )


def shaping() -> Explorer:
    """The best policy for a shaped reward, scored by the real one."""
    real = FIELD.mdp(0.9)
    best = optimal_values(real)[:-1]  # all but the goal
    order = DISTANCES[:-1].argsort()

    def draw(left: Axes, right: Axes, kind: str, size: float) -> str:
        shaped = compute.with_bonus(kind, size)
        values = optimal_values(shaped)
        policy = compute.greedy(shaped, values)
        earned = policy_values(real, policy)[:-1]
        policy[-1] = 0
        draw_values(left, values, 6, {0: "start", 24: "goal"}, digits=2)
        draw_policy(left, policy)
        right.plot(DISTANCES[:-1], earned, "o", color=RIGHT, markersize=9, label="this policy")
        right.plot(DISTANCES[order], best[order], color=EXACT, lw=1.5, label="the best possible")
        if not torch.allclose(earned, best):
            return "The best policy for this reward never enters the goal."
        needed = compute.sweeps_needed(shaped)
        return f"The best policy goes straight to the goal. Sweeps needed to find it: {needed}."

    return Explorer(
        draw,
        _wide_grid("optimal, with the bonus"),
        xy("steps from the goal", (8.5, 0.5), "value without the bonus", (-0.06, 1.06)),
        controls={
            "kind": choice("bonus", BONUSES),
            "size": slider("size of the bonus", 0, 0.5, 0.05, 0.3),
        },
        alt="An open field with a goal in one corner. With a large bonus for each step nearer, "
        "the arrows beside the goal point away from it, and the policy's real value is zero.",
        height=4.9,
    )


def cliff(values: Tensor, actions: Tensor) -> Picture:
    """48 values and actions for Gymnasium's CliffWalking."""
    shown, policy = np.array(values.tolist()), np.eye(4)[actions.tolist()]
    shown[37:47], shown[47], policy[37:] = np.nan, 0, 0

    def draw(ax: Axes) -> None:
        draw_values(ax, shown, 10, {36: "S", 41: "the cliff", 47: "G"})
        draw_policy(ax, policy)

    return picture(
        draw,
        grid_panel("the suspect's values and policy, for getting from S to G", 4, 12),
        alt="A grid of four rows and twelve columns, with a cliff along the bottom between the "
        "start and the goal. Each cell shows the value and the action that the suspect gives it.",
    )

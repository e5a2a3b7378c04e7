"""The numbers behind lesson 19's pictures, for a policy that walks towards a goal on the ledge."""

from collections.abc import Callable

import torch
from torch import Tensor

from .ledge import STRIDE, Ledge

GAMMA = 0.9
STARTS = torch.linspace(0, 0.8, 9, dtype=torch.float64)
_LONG_HORIZON = 200  # steps, after which the discount is below 1e-9

ENDS: dict[str, Callable[[Tensor], Tensor]] = {
    "as they are": lambda ends: ends,
    "detached": lambda ends: ends.detach(),
    "rounded": lambda ends: ends.detach().round(),
}


def path(
    start: Tensor, goal: Tensor | float, steps: int, bias: float = 0, gain: float = 1
) -> Tensor:
    """`[steps + 1, ...]` positions, under the action gain * (goal - x), each `bias` too far."""
    shrink = 1 - STRIDE * gain
    powers = shrink ** torch.arange(steps + 1, dtype=torch.float64).view(-1, *[1] * start.ndim)
    return goal + powers * (start - goal) + bias * (powers.cumsum(0) - powers)


def cumulative_discount(ends: Tensor, gamma: float = GAMMA) -> Tensor:
    """The discounted chance of taking each step. Unlike the agent's, it keeps its gradient."""
    return torch.cat([torch.ones_like(ends[:1]), gamma * (1 - ends[:-1])]).cumprod(0)


def value(
    start: Tensor, goal: Tensor | float, bias: float = 0, ends: str = "as they are"
) -> Tensor:
    """The expected return: the true one, or with `bias` the model's."""
    reached = path(start, goal, _LONG_HORIZON, bias)[1:]
    return (cumulative_discount(ENDS[ends](Ledge.chance_of_falling(reached))) * reached).sum(0)


def value_and_slope(goals: Tensor, ends: str) -> tuple[Tensor, Tensor]:
    """Of each goal from position 0.5, and what autograd makes of its slope."""
    goals = goals.clone().requires_grad_()
    values = value(torch.full_like(goals, 0.5), goals, ends=ends)
    return values.detach(), torch.autograd.grad(values.sum(), goals)[0]


def return_errors(
    bias: float, critic_error: float, lam: float, *, imagined_critic: bool, longest: int = 20
) -> Tensor:
    """The RMS error of a dream's λ-return at each horizon from 1, for the goal 0.6.

    The critic is `critic_error` too high or too low, around the true value or the model's. The
    λ-return is the first value plus a weighted sum of TD errors, so all horizons share one sum.
    """
    states = path(STARTS, 0.6, longest, bias)
    ends, squares = Ledge.chance_of_falling(states[1:]), []
    weights, centre = (
        cumulative_discount(ends, GAMMA * lam),
        value(states, 0.6, bias * imagined_critic),
    )
    for critic in (centre - critic_error, centre + critic_error):
        deltas = states[1:] + GAMMA * (1 - ends) * critic[1:] - critic[:-1]
        squares.append((critic[0] + (weights * deltas).cumsum(0) - value(STARTS, 0.6)).square())
    return torch.stack(squares).mean((0, 2)).sqrt()

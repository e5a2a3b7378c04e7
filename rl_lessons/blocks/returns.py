"""Returns and advantages over `[T, *batch]` rollouts.

`next_values[t]` is V of the observation that step t really led to, before any reset.
`terminated` removes the bootstrap; it, `truncated` and the last row all stop the trace.
A floating `terminated` is a probability. `gamma` and `lam` are numbers or shaped like `rewards`.
"""

import torch
from torch import Tensor

from ._fast import returns as _fast_returns
from ._fast.shortcuts import shortcut
from ._inputs import TensorLike, count
from ._rollout import Rollout

__all__ = ["discounted_returns", "gae", "lambda_returns", "n_step_returns"]


@shortcut(_fast_returns.discounted_returns)
def discounted_returns(
    rewards: TensorLike,
    next_values: TensorLike | None = None,
    *,
    terminated: TensorLike,
    truncated: TensorLike,
    gamma: TensorLike,
) -> Tensor:
    """G[t] = r[t] + gamma * G[t + 1], with next_values[t] for G[t + 1] where the data stops.

    Without `next_values`, a cut-off episode is scored as if nothing more would have come.
    """
    values = {} if next_values is None else {"next_values": next_values}
    r = Rollout(rewards=rewards, **values, terminated=terminated, truncated=truncated, gamma=gamma)
    bootstrap = torch.where(r.stop, r.next_values, 0)
    return r.scan(r.rewards + r.discount * bootstrap, r.discount)


def n_step_returns(
    rewards: TensorLike,
    next_values: TensorLike,
    *,
    terminated: TensorLike,
    truncated: TensorLike,
    gamma: TensorLike,
    n: int,
) -> Tensor:
    """G[t] = r[t] + ... + gamma^(n-1) r[t+n-1] + gamma^n next_values[t+n-1].

    Near an episode's end the sum is shorter, and so is the discount on the bootstrap.
    """
    n = count("n", n)
    r = Rollout(
        rewards=rewards,
        next_values=next_values,
        terminated=terminated,
        truncated=truncated,
        gamma=gamma,
    )
    returns = r.rewards + r.discount * r.next_values
    for _ in range(min(n, len(returns)) - 1):  # each pass looks one step further
        returns = r.rewards + r.discount * torch.where(r.stop, r.next_values, returns.roll(-1, 0))
    return returns.to(r.dtype)


@shortcut(_fast_returns.lambda_returns)
def lambda_returns(
    rewards: TensorLike,
    next_values: TensorLike,
    *,
    terminated: TensorLike,
    truncated: TensorLike,
    gamma: TensorLike,
    lam: TensorLike,
) -> Tensor:
    """G[t] = r[t] + gamma * ((1 - lam) * next_values[t] + lam * G[t + 1]).

    Where the data stops there is no G[t + 1], and next_values[t] takes the whole weight.
    """
    r = Rollout(
        rewards=rewards,
        next_values=next_values,
        terminated=terminated,
        truncated=truncated,
        gamma=gamma,
    )
    trace = torch.where(r.stop, 0, r.fraction("lam", lam))
    return r.scan(r.rewards + r.discount * (1 - trace) * r.next_values, r.discount * trace)


@shortcut(_fast_returns.gae)
def gae(
    rewards: TensorLike,
    values: TensorLike,
    next_values: TensorLike,
    *,
    terminated: TensorLike,
    truncated: TensorLike,
    gamma: TensorLike,
    lam: TensorLike,
) -> Tensor:
    """A[t] = delta[t] + gamma * lam * A[t + 1], where delta is the TD error.

    A time limit stops the sum but keeps its bootstrap, which one `done` flag cannot say.
    """
    r = Rollout(
        rewards=rewards,
        values=values,
        next_values=next_values,
        terminated=terminated,
        truncated=truncated,
        gamma=gamma,
    )
    delta = r.rewards + r.discount * r.next_values - r.values
    return r.scan(delta, r.discount * r.fraction("lam", lam))

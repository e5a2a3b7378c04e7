"""Returns and advantages over `[T, *batch]` rollouts.

`next_values[t]` is V of the observation that step t really led to, before any reset.
`terminated` removes the bootstrap; it, `truncated` and the last row all stop the trace.
A floating `terminated` is a probability. `gamma` and `lam` are numbers or shaped like `rewards`.
"""

import torch
from torch import Tensor

from ._fast import returns as _fast
from ._fast.shortcuts import shortcut
from ._inputs import TensorLike, count
from ._rollout import Rollout

__all__ = ["discounted_returns", "gae", "lambda_returns", "n_step_returns"]


@shortcut(_fast.discounted_returns)  # compiled on a CPU, and by doubling on a GPU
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
    series = {} if next_values is None else {"next_values": next_values}
    r = Rollout(terminated, truncated, gamma, rewards=rewards, **series)

    returns, G = [], torch.tensor(0.0)
    for t in reversed(range(len(r.rewards))):
        G = r.rewards[t] + r.discount[t] * torch.where(r.stop[t], r.next_values[t], G)
        returns.append(G)
    return r.stack(returns[::-1])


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
    r = Rollout(terminated, truncated, gamma, rewards=rewards, next_values=next_values)

    returns = r.rewards + r.discount * r.next_values
    for _ in range(min(n, len(returns)) - 1):  # each pass looks one step further
        returns = r.rewards + r.discount * torch.where(r.stop, r.next_values, returns.roll(-1, 0))
    return returns.to(r.dtype)


@shortcut(_fast.lambda_returns)  # compiled on a CPU, and by doubling on a GPU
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
    r = Rollout(terminated, truncated, gamma, lam, rewards=rewards, next_values=next_values)

    returns, G = [], torch.tensor(0.0)
    for t in reversed(range(len(r.rewards))):
        G = torch.where(r.stop[t], r.next_values[t], G)
        G = r.rewards[t] + r.discount[t] * ((1 - r.lam[t]) * r.next_values[t] + r.lam[t] * G)
        returns.append(G)
    return r.stack(returns[::-1])


@shortcut(_fast.gae)  # compiled on a CPU, and by doubling on a GPU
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
    """A[t] = delta[t] + gamma * lam * A[t + 1].

    delta[t] = r[t] + gamma * next_values[t] - values[t] is the TD error.
    A time limit stops the sum but keeps its bootstrap, which one `done` flag cannot say.
    """
    series = {"rewards": rewards, "values": values, "next_values": next_values}
    r = Rollout(terminated, truncated, gamma, lam, **series)

    delta = r.rewards + r.discount * r.next_values - r.values
    advantages, A = [], torch.tensor(0.0)
    for t in reversed(range(len(delta))):
        A = delta[t] + r.discount[t] * r.lam[t] * torch.where(r.stop[t], 0, A)
        advantages.append(A)
    return r.stack(advantages[::-1])

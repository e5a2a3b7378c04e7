"""An exercise of a lecturer's own. Its file's name is the name of the function to write."""

import torch

LESSON = "01"
POINTS = 2
NUMBERS = {"cap": (0.5, 2.0)}
TASK = """
Return the discounted return of every step of one episode, from its `rewards`, a tensor `[T]`.
Nobody can bank more than $cap: each step's return is at most that, before the step before it
uses it.
"""


def solution(rewards, gamma, *, cap):
    returns = [torch.tensor(0.0)]
    for reward in rewards.flip(0):
        returns.append((reward + gamma * returns[-1]).clamp(max=cap))
    return torch.stack(returns[:0:-1])


def cases(rng):
    yield {"rewards": [-1.0, 3.0], "gamma": 0.5}
    for steps in (1, 3, 10, 30):
        yield {"rewards": rng.normal(0.5, 1, steps), "gamma": 0.9}


def mistake_capped_at_the_end(rewards, gamma, *, cap):
    """The cap is applied to the finished returns, so earlier steps still see the full ones."""
    return solution(rewards, gamma, cap=float("inf")).clamp(max=cap)

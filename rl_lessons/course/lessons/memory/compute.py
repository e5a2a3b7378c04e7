"""Lesson 26's T-maze: exact best returns, a one-number memory, and networks that learn it."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from rl_lessons.agents._gru import Gru
from rl_lessons.agents._layers import Mlp
from rl_lessons.agents._rng import BatchedRng

BLANKS = 3  # steps between the last smudged sign and the junction
CORRIDOR, ENVS, HIDDEN = 8, 16, 8  # of the maze that the networks learn
FIRST_TRAINED, STALE = 20, 0.7  # where a window's loss begins; an older network's input weight


def majority(signs: int, reliability: float) -> float:
    """The chance that most of so many signs point the right way. A coin breaks a tie."""
    p, n = reliability, signs
    chances = (math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(n + 1))
    return sum(chance * (np.sign(2 * k - n) + 1) / 2 for k, chance in enumerate(chances))


def best_return(signs: int, reliability: float, corridor: int, stack: float) -> float:
    """Of any policy that sees the last `stack` observations, of which the junction is one."""
    return majority(int(min(max(stack - 1 - corridor, 0), signs)), reliability)


def smudged_episode(signs: int, reliability: float) -> np.ndarray:
    """One episode whose prize is on the right: each sign as +1 or -1, and then zeros."""
    points_right = np.random.default_rng(4).random(9)[:signs] < reliability
    return np.concatenate([2 * points_right - 1, np.zeros(BLANKS + 1)])


def gate_traces(keep: float, corridor: int, opens: bool, cues: np.ndarray) -> np.ndarray:
    """`[1 + corridor, episodes]` hidden states, in a corridor of standard normal noise."""
    noise = np.random.default_rng(0).standard_normal((corridor, len(cues)))
    traces = [cues * (1 if opens else 1 - keep)]
    for x in noise:
        traces.append(keep * traces[-1] + (1 - keep) * x)
    return np.array(traces)


def gate_return(keep: float, corridor: int, opens: bool) -> float:
    """The exact return of turning by the sign of the last of those, which is Gaussian."""
    mean = keep**corridor * (1 if opens else 1 - keep)
    std = (1 - keep) * math.sqrt(sum(keep ** (2 * age) for age in range(corridor)))
    return (1 + (math.erf(mean / std / math.sqrt(2)) if std else mean)) / 2


def replayed(keep: float, first: int = 0, share: float = 1.0) -> np.ndarray:
    """The hidden state before each of 32 steps from `first` on, if it starts there from `share`
    of the true one."""
    inputs = 1 + 0.4 * np.random.default_rng(1).standard_normal(32)
    hidden, before = 1.0, []
    for t, x in enumerate(inputs):
        hidden *= share if t == first else 1
        before.append(hidden)
        hidden = keep * hidden + (1 - keep) * x
    return np.array(before[first:])


def burn_in_error(keep: float, burn_in: int, share: float) -> float:
    """How far the hidden state is from the true one, where the loss begins."""
    found = replayed(keep, FIRST_TRAINED - burn_in, share)[burn_in]
    return abs(found - replayed(keep)[FIRST_TRAINED])


class Networks(nn.Module):
    """A GRU and a last layer for each seed. B counts the environments of all seeds."""

    def __init__(self, seeds: Iterable[int]) -> None:
        super().__init__()
        self.rng = BatchedRng(list(seeds), torch.device("cpu"))
        self.gru = Gru.new(self.rng, 2, HIDDEN)
        self.head = Mlp.new(self.rng, [HIDDEN, 1], "tanh", output_gain=0.1)

    def cell(self, x: Tensor, hidden: Tensor) -> Tensor:
        """`[B, 2]` and `[B, H]` to the next `[B, H]`."""
        return self.gru(*(y.unflatten(0, (-1, ENVS)) for y in (x, hidden))).flatten(0, 1)

    def log_prob(self, hidden: Tensor, action: Tensor) -> Tensor:
        """Of turning left (-1) or right (+1): `[T, B, H]` and `[T, B]` to `[T, B]`."""
        return logsigmoid(action * self.head(hidden.unflatten(1, (-1, ENVS))).flatten(1))


def rollouts(net: Networks, length: int, count: int) -> Iterator[dict[str, Tensor]]:
    """Consecutive `[length, B, ...]` rollouts of the T-maze, played with a correct memory.

    An observation is a reading, and a flag that says whether it is the sign or mere noise.
    "hidden" is the state before the first step. "return" is each seed's chance of a right turn.
    """

    def noise(rows: int) -> Tensor:
        return net.rng.normal_like(torch.empty(len(net.rng), ENVS, rows)).flatten(0, 1).T

    steps, columns = CORRIDOR + 2, len(net.rng) * ENVS
    clock = torch.arange(columns) % ENVS % steps  # the environments are out of step
    cue, hidden = noise(1)[0].sign(), torch.zeros(columns, HIDDEN)
    for _ in range(count):
        first, rows = hidden, []
        with torch.no_grad():
            for reading in noise(length):
                at_sign, ended = clock == 0, clock == steps - 1
                cue = torch.where(at_sign, reading.sign(), cue)
                obs = torch.stack([torch.where(at_sign, cue, reading), at_sign.float()], -1)
                rows.append((obs, cue, ended, hidden := net.cell(obs, hidden)))
                hidden, clock = torch.where(ended[:, None], 0, hidden), (clock + 1) % steps
            obs, cues, ends, seen = map(torch.stack, zip(*rows, strict=True))
            chance = net.log_prob(seen, cues).exp()
            right = torch.special.ndtr(noise(length)) < chance
            action = torch.where(right, cues, -cues)
            log_prob = net.log_prob(seen, action)
        total, turns = (x.view(length, -1, ENVS).sum((0, 2)) for x in (chance * ends, ends))
        yield {
            "obs": obs, "hidden": first, "action": action, "log_prob": log_prob,
            "advantage": (right.float() - 0.5) * ends, "return": total / turns,
            "terminated": ends, "truncated": torch.zeros_like(ends),
        }  # fmt: skip

import torch

import rl_lessons as rl
from rl_lessons.checking.records import floats


def zipped(model, policy, start, horizon):
    steps = [(start,)]
    while len(steps) <= horizon:
        steps.append(model(steps[-1][0], policy(steps[-1][0])))
    return tuple(map(torch.stack, zip(*steps[1:], strict=True)))


def recursive(model, policy, start, horizon):
    first = [x[None] for x in model(start, policy(start))]
    if horizon == 1:
        return first
    rest = recursive(model, policy, first[0][0], horizon - 1)
    return [torch.cat(pair) for pair in zip(first, rest, strict=True)]


def preallocated(model, policy, start, horizon):
    out = start.new_zeros(3, horizon, *start.shape)
    for t in range(horizon):
        start, out[1, t], out[2, t] = model(start, policy(start))
        out[0, t] = start
    return out[0], out[1], out[2]


def by_the_library(rewards, next_values, ends, gamma, lam):
    never = torch.zeros_like(ends, dtype=torch.bool)
    return rl.lambda_returns(
        rewards, next_values, terminated=ends, truncated=never, gamma=gamma, lam=lam
    )


def from_the_front(rewards, next_values, ends, gamma, lam):
    def at(t):
        later = at(t + 1) if t + 1 < len(rewards) else next_values[t]
        return rewards[t] + gamma * (1 - ends[t]) * torch.lerp(next_values[t], later, lam)

    return torch.stack([at(t) for t in range(len(rewards))])


def one_step_targets_corrected(rewards, next_values, ends, gamma, lam):
    discount = gamma - gamma * ends
    rows = list(rewards + discount * next_values)
    for t in range(len(rows) - 2, -1, -1):
        rows[t] = rows[t] + discount[t] * lam * (rows[t + 1] - next_values[t])
    return torch.stack(rows)


RIGHT = {
    "dream": [zipped, recursive, preallocated],
    "dream_returns": [by_the_library, from_the_front, one_step_targets_corrected],
}
INPUTS = {
    "dream": lambda d: {"start": d.real(), "goal": floats(d.rng.normal()), "horizon": d.int(1, 6)},
    "dream_returns": lambda d: {
        "rewards": d.real(),
        "next_values": d.real(),
        "ends": d.real().sigmoid(),
        "gamma": d.fraction(),
        "lam": d.fraction(),
    },
}
TESTED_IN = {"dream": None, "dream_returns": None}

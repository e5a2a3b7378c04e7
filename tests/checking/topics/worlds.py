"""Other ways to step many pucks."""

import numpy as np
import torch


def one_at_a_time(state, action):
    rows, parked = [], []
    for (x, v), a in zip(state.reshape(-1, 2).tolist(), action.flatten().tolist(), strict=True):
        v = 0.9 * v + 0.02 * (a - 1)
        x += v
        if abs(x) > 1:
            x, v = x / abs(x), -v
        rows.append([x, v])
        parked.append(abs(x) < 0.1 and abs(v) < 0.03)
    return torch.tensor(rows).view(state.shape), torch.tensor(parked).view(action.shape)


def by_masks(state, action):
    state = state.clone()
    state[..., 1] = 0.9 * state[..., 1] + 0.02 * action - 0.02
    state[..., 0] += state[..., 1]
    state[..., 1][state[..., 0].abs() > 1] *= -1
    state[..., 0].clamp_(-1, 1)
    return state, (state.abs() < torch.tensor([0.1, 0.03])).all(-1)


def in_numpy(state, action):
    state, action = np.asarray(state), np.asarray(action)
    v = 0.9 * state[..., 1] + np.array([-0.02, 0, 0.02])[action]
    x = state[..., 0] + v
    x, v = x.clip(-1, 1), v * (1 - 2 * (abs(x) > 1))
    return np.stack([x, v], -1), np.logical_and(abs(x) < 0.1, abs(v) < 0.03)


def pucks(draw):
    state = torch.stack([draw.real(draw.pick(0.1, 1)).clamp(-1, 1), draw.real(0.05)], -1)
    return {"state": state, "action": torch.tensor(draw.rng.integers(3, size=draw.shape))}


RIGHT = {"step_pucks": [one_at_a_time, by_masks, in_numpy]}
INPUTS = {"step_pucks": pucks}
TESTED_IN = {"step_pucks": None}

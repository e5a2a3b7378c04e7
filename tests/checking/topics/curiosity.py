import numpy as np
import torch
from scipy.signal import lfilter

import rl_lessons as rl


def by_a_filter(errors, gamma):
    return errors / (lfilter([1], [1, -gamma], errors.numpy(), axis=0).std() or 1)


def by_the_blocks(errors, gamma):
    running, moments = rl.RewardForwardFilter(gamma), rl.RunningMeanStd()
    for row in errors:
        moments.update(running.update(row))
    return errors / moments.var.sqrt() if moments.var else errors


def by_a_matrix(errors, gamma):
    t = torch.arange(len(errors)).to(errors)
    sums = (gamma ** (t[:, None] - t).abs()).tril() @ errors
    return errors / (np.std(sums.numpy()) or 1)


RIGHT = {
    "rnd_error": [
        lambda p, t: torch.nn.functional.mse_loss(p, t, reduction="none").mean(-1),
        lambda p, t: torch.einsum("...f,...f", t - p, t - p) / p.shape[-1],
        lambda p, t: (p * p - 2 * p * t.detach() + t * t).mean(dim=p.ndim - 1),
    ],
    "scale_bonus": [by_a_filter, by_the_blocks, by_a_matrix],
}
INPUTS = {
    "rnd_error": lambda d: {name: d.real(shape=(*d.shape, 3)) for name in ("predicted", "target")},
    "scale_bonus": lambda d: {
        "errors": d.real(d.pick(0, 0.3, 3), (d.int(1, 6), d.int(1, 4))).square(),
        "gamma": d.fraction(),
    },
}
TESTED_IN = {"rnd_error": None, "scale_bonus": None}

"""The exercises of lesson 02: see tables.py."""

import numpy as np
import torch
from scipy import stats

import rl_lessons as rl


def interval_by_loop(scores, picks):
    means = torch.stack([sum(scores[i] for i in row) / len(row) for row in picks])
    return torch.quantile(means, 0.025), torch.quantile(means, 0.975)


def interval_in_numpy(scores, picks):
    low, high = np.percentile(np.asarray(scores)[np.asarray(picks)].mean(axis=1), [2.5, 97.5])
    return low, high


def interval_by_counts(scores, picks):
    counts = torch.nn.functional.one_hot(picks, len(scores)).sum(1).to(scores)
    return tuple((counts @ scores / len(scores)).quantile(scores.new_tensor([0.025, 0.975])))


def iqm_by_subtraction(scores):
    k = len(scores) // 4
    ends = scores.topk(k, 0).values.sum(0) + scores.topk(k, 0, largest=False).values.sum(0)
    return (scores.sum(0) - ends) / (len(scores) - 2 * k)


def iqm_by_peeling(scores):
    kept = scores.msort()
    for _ in range(len(scores) // 4):
        kept = kept[1:-1]
    return kept.mean(0)


def interval_inputs(draw):
    n = draw.int(2, 12)
    picks = draw.rng.integers(n, size=(draw.int(2, 60), n))
    return {"scores": draw.real(shape=(n,)), "picks": torch.from_numpy(picks)}


def iqm_inputs(draw):
    return {"scores": draw.real(shape=(draw.int(1, 20), *draw.shape[1:]))}


def plug_iqm(patch, answer):
    real = rl.iqm

    def plugged(scores):
        value = answer(torch.tensor(np.asarray(scores), dtype=torch.float64))
        return real(scores)._replace(value=value.numpy())

    patch.setattr(rl, "iqm", plugged)


RIGHT = {
    "bootstrap_interval": [interval_by_loop, interval_in_numpy, interval_by_counts],
    "iqm": [iqm_by_subtraction, iqm_by_peeling, lambda x: stats.trim_mean(np.asarray(x), 0.25)],
}
INPUTS = {"bootstrap_interval": interval_inputs, "iqm": iqm_inputs}
PLUGS = {"iqm": plug_iqm}
# The library draws its own resamples, as counts, so there is no place for an answer's picks.
TESTED_IN = {"bootstrap_interval": None, "iqm": "experiments.test_statistics"}

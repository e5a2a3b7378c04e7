import numpy as np
import torch


def by_covariance(values, returns):
    v, g = values - values.mean(0), returns - returns.mean(0)
    explained = (2 * v * g - v * v).sum(0) / (g * g).sum(0)
    return explained.nan_to_num(0, 0, 0)


def in_numpy(values, returns):
    values, returns = np.asarray(values), np.asarray(returns)
    spread = returns.var(0)
    return (spread - (values - returns).var(0)) / np.where(spread == 0, np.inf, spread)


def seed_by_seed(values, returns):
    if values.ndim == 2:
        return torch.stack([seed_by_seed(v, g) for v, g in zip(values.T, returns.T, strict=True)])
    if returns.min() == returns.max():
        return torch.tensor(0.0)
    return 1 - ((returns - values).std() / returns.std()) ** 2


def drawn(d):
    shape = (d.int(2, 8), *d.shape[1:])
    return {"values": d.real(shape=shape), "returns": d.real(d.pick(0, 0.1, 2), shape)}


RIGHT = {"explained_variance": [by_covariance, in_numpy, seed_by_seed]}
INPUTS = {"explained_variance": drawn}
TESTED_IN = {"explained_variance": None}

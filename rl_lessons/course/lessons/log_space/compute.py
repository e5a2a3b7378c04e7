"""Textbook formulas and stable ones, each worked out in a chosen precision."""

import functools
import math

import numpy as np
import torch
from torch import Tensor

from rl_lessons import reference
from rl_lessons.blocks.gaussians import LOG_SQRT_2PI, gaussian_kl
from rl_lessons.blocks.logspace import logsumexp, softmax

PRECISIONS = {"float16": torch.float16, "float32": torch.float32, "float64": torch.float64}
LOGITS = torch.tensor([2.0, 1.0, 0.0, -1.0], dtype=torch.float64)
EPSILON, MOST_JOINTS = 1e-8, 80
UNIT_ENTROPY = LOG_SQRT_2PI + 0.5


def log_of_product(joints: int, precision: str) -> np.ndarray:
    """The log of a running product of densities, each of N(0, 1) at 1, for 1 to `joints`."""
    factor = torch.tensor(math.exp(-UNIT_ENTROPY), dtype=PRECISIONS[precision])
    products = [factor]
    for _ in range(joints - 1):  # cumprod would keep more digits than the type has
        products.append(products[-1] * factor)
    return torch.stack(products).double().log().numpy()


def softmaxes(shift: float, precision: str) -> list[tuple[Tensor, float]]:
    """The probabilities and the logsumexp of `LOGITS + shift`: the textbook's, then the stable."""
    x = (LOGITS + shift).to(PRECISIONS[precision])
    total = x.exp().sum()
    return [(x.exp() / total, total.log().item()), (softmax(x), logsumexp(x).item())]


@functools.cache
def _noise() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((1000, MOST_JOINTS))


def own_log_densities(std: float) -> np.ndarray:
    """`[actions, joints]`: of actions that the policy drew itself, with 1, 2, ... joints."""
    return np.cumsum(-(_noise() ** 2) / 2 - math.log(std) - LOG_SQRT_2PI, axis=1)


def gradient_kept(log_density: np.ndarray) -> np.ndarray:
    """The gradient of log(p + epsilon) over that of log(p), which is p / (p + epsilon)."""
    return np.exp(log_density - np.logaddexp(log_density, math.log(EPSILON)))


def log_normal(x: np.ndarray, mean: float, std: float) -> np.ndarray:
    return reference.gaussian_log_prob(x[..., None], mean, math.log(std))


def running_kl(p: tuple[float, float], q: tuple[float, float]) -> np.ndarray:
    """The mean of log p - log q over the first 1, 2, ... draws from p. Each is (mean, std)."""
    x = p[0] + p[1] * _noise()[:, 0]
    return np.cumsum(log_normal(x, *p) - log_normal(x, *q)) / np.arange(1, len(x) + 1)


def small_kls(gaps: np.ndarray, precision: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """KL(N(0, (1 + gap)^2) || N(0, 1)): exact, by the textbook, and by the library."""
    exact = gaps**2 / 2 + sum((-gaps) ** k / k for k in range(2, 20))  # a series, for gaps <= 0.1
    std = torch.from_numpy(1 + gaps).to(PRECISIONS[precision])
    zero, one = torch.zeros_like(std), torch.ones_like(std)
    textbook = (one / std).log() + std * std / 2 - 0.5
    return exact, textbook.double().numpy(), gaussian_kl(zero, std, zero, one).double().numpy()

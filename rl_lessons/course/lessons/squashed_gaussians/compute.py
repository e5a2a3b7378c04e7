"""The numbers behind lesson 15's pictures."""

import math

import numpy as np
import torch
from torch import Tensor

from rl_lessons import reference
from rl_lessons.blocks.clipped import ClippedNormal
from rl_lessons.blocks.squashed import SquashedNormal, log_tanh_slope, squashed_log_prob

SAMPLES = 20_000


def _generator() -> torch.Generator:
    return torch.Generator().manual_seed(0)


def squashed_samples(loc: float, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """Actions and their log-densities, as the library draws them."""
    policy = SquashedNormal(loc, scale)
    action, log_prob = policy.rsample_with_log_prob((SAMPLES,), generator=_generator())
    return action.numpy(), log_prob.numpy()


def clipped_samples(loc: float, scale: float) -> np.ndarray:
    return ClippedNormal(loc, scale).sample((SAMPLES,), generator=_generator()).numpy()


def densities(loc: float, scale: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Actions, their exact density, and what the Gaussian alone would claim for them."""
    u = np.linspace(-16, 16, 1601)
    without_jacobian = np.exp(reference.gaussian_log_prob(u[:, None], loc, math.log(scale)))
    return np.tanh(u), np.exp(reference.squashed_log_prob(u, loc, scale)), without_jacobian


def point_masses(loc: float, scale: float) -> np.ndarray:
    """The clipped Gaussian's probability of exactly -1 and of exactly 1."""
    return np.exp([reference.clipped_log_prob(bound, loc, scale) for bound in (-1, 1)])


def log_slopes(u: np.ndarray, dtype: str, epsilon: float) -> dict[str, tuple[np.ndarray, ...]]:
    """log(1 - tanh(u)^2) and its derivative: exactly, by the library's formula, and as written."""
    x = torch.tensor(u, dtype=getattr(torch, dtype), requires_grad=True)
    results: dict[str, tuple[np.ndarray, ...]] = {
        "exact": (-2 * np.log(np.cosh(u)), -2 * np.tanh(u))
    }
    formulas = {"stable": log_tanh_slope(x), "direct": torch.log(1 - torch.tanh(x) ** 2 + epsilon)}
    for name, y in formulas.items():
        (slope,) = torch.autograd.grad(y.sum(), x)
        results[name] = y.detach().double().numpy(), slope.double().numpy()
    return results


def soft_value(loc: Tensor, scale: Tensor, alpha: float) -> Tensor:
    """E[-(a - 0.5)^2] + alpha * entropy for each squashed policy, by integration, not sampling."""
    z = torch.linspace(-7, 7, 401)
    loc, scale = loc[..., None], scale[..., None]
    u = loc + scale * z
    payoff = -((u.tanh() - 0.5) ** 2) - alpha * squashed_log_prob(u, loc, scale)
    return payoff @ torch.softmax(-z * z / 2, dim=0)


def best_soft_value(alpha: float) -> float:
    """The largest `soft_value` that any squashed Gaussian reaches, for alpha from 0.001 up."""
    loc, log_scale = torch.tensor(0.5), torch.tensor(-1.5)
    for width in (3.0, 0.3, 0.03):  # search a grid, then a finer one around its best point
        offsets = torch.cartesian_prod(*[torch.linspace(-width, width, 31)] * 2)
        values = soft_value(loc + offsets[:, 0] / 3, (log_scale + offsets[:, 1]).exp(), alpha)
        best = offsets[values.argmax()]
        loc, log_scale = loc + best[0] / 3, log_scale + best[1]
    return values.max().item()

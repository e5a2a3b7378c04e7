"""Log-densities and divergences of diagonal Gaussians."""

import math

import torch
from torch import Tensor

from ._inputs import TensorLike, as_floats, broadcast_to_one, positive, widened

__all__ = ["gaussian_kl", "gaussian_log_prob"]

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


def gaussian_log_prob(x: TensorLike, mean: TensorLike, log_std: TensorLike) -> Tensor:
    """The sum over the last axis of -z^2 / 2 - log_std - log(2 pi) / 2, z = (x - mean) / std."""
    x, mean, log_std = as_floats(x=x, mean=mean, log_std=log_std)
    dtype = x.dtype
    x, mean, log_std = map(widened, broadcast_to_one(x=x, mean=mean, log_std=log_std))
    root = torch.exp(-log_std / 2)  # 1 / std in two factors: whole, it overflows and 0 * inf is NaN
    z = (x - mean) * root * root
    return (-0.5 * z * z - log_std - LOG_SQRT_2PI).sum(-1).to(dtype)


def gaussian_kl(
    p_mean: TensorLike, p_std: TensorLike, q_mean: TensorLike, q_std: TensorLike
) -> Tensor:
    """KL(p || q) = (ratio^2 - 1 + z^2) / 2 - log(ratio), element by element.

    Here ratio = p_std / q_std and z = (p_mean - q_mean) / q_std. The log is taken before
    squaring, since the square of a small std underflows to 0.
    """
    p_mean, p_std, q_mean, q_std = as_floats(p_mean=p_mean, p_std=p_std, q_mean=q_mean, q_std=q_std)
    dtype = p_mean.dtype
    positive("p_std", p_std)
    positive("q_std", q_std)
    p_mean, p_std, q_mean, q_std = map(
        widened, broadcast_to_one(p_mean=p_mean, p_std=p_std, q_mean=q_mean, q_std=q_std)
    )
    log_ratio = p_std.log() - q_std.log()
    z = (p_mean - q_mean) / q_std
    return (0.5 * torch.expm1(2 * log_ratio) - log_ratio + 0.5 * z * z).to(dtype)

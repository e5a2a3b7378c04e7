"""Crossing between torch, numpy and Python's own generator."""

import random
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ._inputs import count
from ._nested import each

__all__ = ["set_seed_everywhere", "to_numpy"]


def to_numpy(x: Any) -> Any:
    """A numpy copy of a tensor from any device, of a list of tensors, or of each field of a batch.

    A batch's dicts and tuples stay so. bfloat16, which numpy lacks, becomes float32.
    """
    if isinstance(x, Mapping):
        return each(to_numpy, x)
    if isinstance(x, Tensor):
        return (x.float() if x.dtype == torch.bfloat16 else x).numpy(force=True).copy()
    if isinstance(x, list | tuple):
        return np.array([to_numpy(item) for item in x])
    return np.array(x)


def set_seed_everywhere(seed: int) -> None:
    """Seed the global generators of Python, numpy and torch, on every device.

    Environments, their spaces and this library's buffers have their own: pass those a `seed=`.
    """
    seed = count("seed", seed, least=0)
    if seed >= 2**32:
        raise ValueError(f"seed must be below 2**32, which is numpy's limit; got {seed}.")
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)

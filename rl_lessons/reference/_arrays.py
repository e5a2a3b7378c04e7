"""The one conversion that the reference makes."""

from typing import Any

import numpy as np
import torch


def float64(x: Any) -> np.ndarray:
    """Numbers, an array, or tensors of any type and device, as a float64 array."""
    if isinstance(x, list | tuple):
        x = [float64(item) for item in x]
    return np.asarray(x.detach().cpu().double() if torch.is_tensor(x) else x, dtype=np.float64)

"""A categorical policy's arithmetic, as compiled passes over `[seeds, actions, batch]` scores."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...blocks._fast.kernels import is_ordinary, kernel


@kernel("(f4[:, :, ::1], f4[:, ::1], i8[:, ::1], f4[:, ::1])")
def _choose(scores: Any, uniform: Any, action: Any, log_prob: Any) -> None:
    seeds, actions, batch = scores.shape
    below = np.empty(actions, np.float32)
    for s in range(seeds):
        for b in range(batch):
            top, total, chosen = scores[s, :, b].max(), np.float32(0), 0
            for a in range(actions):
                below[a] = total = total + np.exp(scores[s, a, b] - top)
            for a in range(actions - 1):
                chosen += below[a] / total <= uniform[s, b]
            action[s, b], log_prob[s, b] = chosen, scores[s, chosen, b] - top - np.log(total)


def chosen(scores: Tensor, uniform: Tensor) -> dict[str, Tensor] | None:
    """From `[seeds, batch, actions]` scores, and a uniform number for each row."""
    if torch.is_grad_enabled() or scores.dtype is not torch.float32 or not is_ordinary(scores):
        return None
    across = np.ascontiguousarray(scores.numpy().mT)
    shape = across.shape[::2]
    action, log_prob = np.empty(shape, np.int64), np.empty(shape, np.float32)
    _choose.run(across, uniform.numpy().reshape(shape), action, log_prob)
    return {"action": torch.from_numpy(action), "log_prob": torch.from_numpy(log_prob)}

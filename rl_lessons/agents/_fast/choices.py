"""A categorical policy's arithmetic, as compiled passes over `[seeds, actions, batch]` logits."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...blocks._fast.kernels import is_ordinary, kernel


@kernel("(f4[:, :, ::1], f4[:, ::1], i8[:, ::1], f4[:, ::1])")
def _sample(logits: Any, uniform: Any, action: Any, log_prob: Any) -> None:
    seeds, actions, batch = logits.shape
    cumulative = np.empty(actions, np.float32)
    for s in range(seeds):
        for b in range(batch):
            largest, total, index = logits[s, :, b].max(), np.float32(0), 0
            for a in range(actions):
                cumulative[a] = total = total + np.exp(logits[s, a, b] - largest)
            for a in range(actions - 1):
                index += cumulative[a] / total <= uniform[s, b]
            action[s, b], log_prob[s, b] = index, logits[s, index, b] - largest - np.log(total)


def compiled_sample(logits: Tensor, uniform: Tensor) -> dict[str, Tensor] | None:
    """From `[seeds, batch, actions]` logits, and a uniform number for each row."""
    if torch.is_grad_enabled() or logits.dtype is not torch.float32 or not is_ordinary(logits):
        return None
    logits_t = np.ascontiguousarray(logits.numpy().mT)
    shape = logits_t.shape[::2]
    action, log_prob = np.empty(shape, np.int64), np.empty(shape, np.float32)
    _sample.run(logits_t, uniform.numpy().reshape(shape), action, log_prob)
    return {"action": torch.from_numpy(action), "log_prob": torch.from_numpy(log_prob)}

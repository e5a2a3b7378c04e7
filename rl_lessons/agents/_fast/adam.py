"""Adam's step on the CPU, with each seed's clipping, in one pass over each tensor."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...blocks._fast.kernels import kernel

BETAS = 0.9, 0.999
_TINY = 1e-30


@kernel("(real[:, ::1], f8[::1])", fastmath={"reassoc", "contract"})
def _add_squares(grad: Any, squares: Any) -> None:
    for s in range(len(grad)):
        total = grad.dtype.type(0)
        for i in range(grad.shape[1]):
            total += grad[s, i] * grad[s, i]
        squares[s] += total


@kernel("(real[:, ::1], real[:, ::1], real[:, ::1], real[:, ::1], f8[::1], i8, f8, f8)")
def _step(
    weight: Any, exp_avg: Any, exp_avg_sq: Any, grad: Any, clip_coef: Any,
    steps: int, lr: float, eps: float,
) -> None:  # fmt: skip
    real = weight.dtype.type
    step_size = real(lr / (1 - BETAS[0] ** steps))
    bias_correction = real((1 - BETAS[1] ** steps) ** -0.5)
    for s in range(len(weight)):
        clip = real(clip_coef[s])
        for i in range(weight.shape[1]):
            g = clip * grad[s, i]
            m = exp_avg[s, i] + real(1 - BETAS[0]) * (g - exp_avg[s, i])
            v = real(BETAS[1]) * exp_avg_sq[s, i] + real(1 - BETAS[1]) * g * g
            weight[s, i] -= step_size * m / (np.sqrt(v) * bias_correction + real(eps))
            # A dead unit's moments decay into denormal floats, which many CPUs take long over.
            exp_avg[s, i] = real(0) if abs(m) < real(_TINY) else m
            exp_avg_sq[s, i] = real(0) if v < real(_TINY) else v


def _rows(x: Tensor) -> np.ndarray:
    return x.numpy().reshape(x.shape[0], -1)


class CompiledAdam:
    """It works on the memory of contiguous `[seeds, ...]` tensors. Call it without gradients on."""

    def __init__(self, weights: list[Tensor], state: dict[str, list[Tensor]]) -> None:
        self._weights, self._counters = weights, [x.numpy() for x in state["steps"]]
        parts = zip(weights, state["exp_avg"], state["exp_avg_sq"], strict=True)
        self._parts = [[_rows(x.detach()) for x in part] for part in parts]

    def step(self, grads: list[Tensor], steps: int, lr: float, eps: float, max_norm: float) -> None:
        rows = list(map(_rows, grads))
        clip_coef = np.ones(len(rows[0]))
        if max_norm < np.inf:
            squares = np.zeros_like(clip_coef)
            for grad in rows:
                _add_squares.run(grad, squares)
            clip_coef = max_norm / np.maximum(np.sqrt(squares), max_norm)
        for part, grad, counter in zip(self._parts, rows, self._counters, strict=True):
            _step.run(*part, grad, clip_coef, steps, lr, eps)
            counter[()] = steps
        torch.autograd.graph.increment_version(self._weights)  # so that a stale graph is refused

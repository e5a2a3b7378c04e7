"""Moving data to a GPU, and reading values back, without making the host wait more than it must."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from torch import Tensor

MPS_NOTE = "MPS has no float64: worlds run in float32, and running statistics stay on the CPU."
_UNWATCHED = ContextVar("unwatched", default=False)


def usable_device(device: str | torch.device) -> torch.device:
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, NotImplementedError) as error:
        raise ValueError(
            f"The device {device!r} cannot be used here. Use 'cpu', or see `rl-lessons doctor`."
        ) from error


def widest_float(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64


def upload(
    x: np.ndarray | Tensor, device: torch.device, dtype: torch.dtype | None = None
) -> Tensor:
    """From pinned memory, CUDA queues a copy. From any other, it first finishes all queued work.

    The type changes before the move, since MPS cannot take a float64 even to convert it.
    """
    tensor = x if isinstance(x, Tensor) else torch.from_numpy(x)
    if dtype is not None:
        tensor = tensor.to(dtype)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def moved(x: Tensor, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """`x.to(device, dtype)`, with no float64 on MPS's side of the copy. There it becomes float32.

    Asked to copy from MPS into a float64, torch raises or writes nothing, by version.
    """
    dtype = dtype or x.dtype
    if device.type == "mps":
        return x.to(torch.float32 if dtype == torch.float64 else dtype).to(device)
    return x.to(device).to(dtype)


@contextmanager
def unwatched() -> Iterator[None]:
    """Inside, values on a GPU go unchecked. It is for callers that look for NaN in another way."""
    token = _UNWATCHED.set(True)
    try:
        yield
    finally:
        _UNWATCHED.reset(token)


def readable(x: Tensor) -> bool:
    """Whether a check may read its values. On a GPU that waits, and a CUDA graph cannot wait."""
    kind = x.device.type
    if kind == "cpu":
        return True
    if kind == "meta" or _UNWATCHED.get():
        return False
    return not (torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())

"""Loops that numba compiles on first use, and the rule for which data they may be given."""

import functools
import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd import forward_ad

_SWITCHED_OFF = ContextVar("switched_off", default=False)


@functools.cache
def _numba() -> Any:
    try:
        return importlib.import_module("numba")
    except ImportError:
        return None


def usable() -> bool:
    """Not without numba, and not while torch records a graph, which would miss a kernel's work."""
    return not (
        torch.compiler.is_compiling()
        or _SWITCHED_OFF.get()
        or torch.jit.is_tracing()
        or _numba() is None
    )


@contextmanager
def switched_off() -> Iterator[None]:
    """Inside, the CPU runs the code that a GPU does."""
    token = _SWITCHED_OFF.set(True)
    try:
        yield
    finally:
        _SWITCHED_OFF.reset(token)


class Kernel:
    """In a signature, `real` stands for float32 and then for float64.

    All signatures are compiled at once and in one order. numba numbers its cache files as it goes,
    so two processes that met the types in different orders could load each other's code.
    """

    def __init__(self, loop: Callable[..., Any], signature: str, options: dict[str, Any]) -> None:
        self.loop, self.signature, self.options = loop, signature, options

    @functools.cached_property
    def run(self) -> Callable[..., Any]:
        kinds = list(dict.fromkeys(self.signature.replace("real", t) for t in ("f4", "f8")))
        options = {"nogil": True, "error_model": "numpy", **self.options}
        return _numba().njit(kinds, cache=True, **options)(self.loop)


def kernel(signature: str, **options: Any) -> Callable[[Callable[..., Any]], Kernel]:
    """Kernels check no bounds: whoever calls one has checked the shapes."""
    return lambda loop: Kernel(loop, signature, options)


def on_host(x: Any) -> np.ndarray | None:
    """The memory of a plain CPU tensor or array, unless a derivative could be lost on the way."""
    kind = type(x)
    if kind is np.ndarray:
        return x if x.flags.writeable and x.flags.aligned else None
    if kind is not Tensor and kind is not nn.Parameter:
        return None
    try:
        array = x.numpy()
    except (RuntimeError, TypeError):  # it needs a gradient, is on a GPU, or is under vmap
        return None
    return array if array.dtype.kind != "f" or forward_ad.unpack_dual(x).tangent is None else None


def is_ordinary(*tensors: Tensor) -> bool:
    """Whether a kernel could take them inside an `autograd.Function`."""
    return usable() and all(
        type(x) in (Tensor, nn.Parameter)
        and forward_ad.unpack_dual(x).tangent is None
        and on_host(x.detach() if x.requires_grad else x) is not None
        for x in tensors
    )

"""Reading torch files that hold numpy data, without letting the file call numpy.

torch's restricted loader refuses arrays. Allowing numpy's own constructors is not safe, since
`ndarray(shape, "O", buffer)` takes bytes from the file as pointers. So their names lead to
stand-ins that can only read plain numbers and text.
"""

import io
import threading
from typing import Any

import numpy as np
import torch
from torch import nn


class _DType:
    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biufcSU":
            raise ValueError(f"it holds numpy data of type {self.dtype}, not numbers or text")

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    def __setstate__(self, state: tuple) -> None:
        _, shape, kind, fortran, data = state
        self.array = np.frombuffer(data, kind.dtype).reshape(shape, order="F" if fortran else "C")
        self.array = self.array.copy(order="K")  # its own memory, and writable


def _reconstruct(*_: object) -> _Array:
    return _Array()


def _scalar(kind: _DType, data: bytes) -> Any:
    return np.frombuffer(data, kind.dtype)[0] if data else kind.dtype.type()


def _empty_bytes() -> bytes:
    return b""


_STAND_INS: list[Any] = [
    (_DType, "numpy.dtype"),
    (_Array, "numpy.ndarray"),
    (_empty_bytes, "builtins.bytes"),
    *(
        (function, f"numpy.{core}.multiarray.{name}")
        for core in ("core", "_core")  # numpy 1 and numpy 2
        for function, name in ((_reconstruct, "_reconstruct"), (_scalar, "scalar"))
    ),
]
_loading = threading.Lock()  # torch's list of what is allowed belongs to the whole process


def from_bytes(content: bytes, device: str | torch.device) -> Any:
    # MPS has no float64, so tensors go there one by one, once their types are known.
    mps = torch.device(device) if torch.device(device).type == "mps" else None
    with _loading:
        # What the program allowed for its own files must not widen what we run.
        theirs = torch.serialization.get_safe_globals()
        torch.serialization.clear_safe_globals()
        try:
            with torch.serialization.safe_globals(_STAND_INS):
                loaded = torch.load(
                    io.BytesIO(content), "cpu" if mps else device, weights_only=True
                )
        finally:
            torch.serialization.add_safe_globals(theirs)
    return _resolve_stand_ins(loaded, mps, set())


def _resolve_stand_ins(x: Any, mps: torch.device | None, seen: set[int]) -> Any:
    """Swap each stand-in for what it read. In place, which keeps a state dict's metadata."""
    if mps and isinstance(x, torch.Tensor) and x.dtype not in (torch.float64, torch.complex128):
        there = x.detach().to(mps).requires_grad_(x.requires_grad)
        return nn.Parameter(there, x.requires_grad) if isinstance(x, nn.Parameter) else there
    if isinstance(x, _Array):
        return x.array
    if isinstance(x, _DType):
        return x.dtype
    if type(x) is tuple:
        return tuple(_resolve_stand_ins(item, mps, seen) for item in x)
    if isinstance(x, dict | list) and id(x) not in seen:
        seen.add(id(x))
        for key, item in list(x.items() if isinstance(x, dict) else enumerate(x)):
            x[key] = _resolve_stand_ins(item, mps, seen)
    return x

"""Saving that cannot destroy the old file, and loading that runs no code from it."""

import io
import os
import re
from pathlib import Path
from typing import Any

import torch

from .._files import write_whole
from ..blocks._devices import usable_device
from ._unpickling import from_bytes
from .retries import retry

__all__ = ["load", "save"]

_STORABLE = "tensors, numpy arrays, numbers and text, in dicts, lists, tuples and sets"


def save(obj: Any, path: str | os.PathLike[str]) -> None:
    """Write `obj` in torch's format, whole or not at all, making folders as needed.

    It is read back first, so what `load` would refuse is refused now, while you still have it.
    """
    target = Path(path).expanduser().resolve()  # through a link, not over it
    file = io.BytesIO()
    try:
        torch.save(obj, file)
        content = file.getvalue()
        from_bytes(content, "cpu")
    except Exception as error:
        raise ValueError(
            f"Nothing was saved, because it could not be loaded again: {_reason(error)}. "
            f"Save only {_STORABLE}. For a module or a buffer, save its state_dict()."
        ) from error
    retry(lambda: write_whole(target, content))


def load(path: str | os.PathLike[str], device: str | torch.device = "cpu") -> Any:
    """Read what `save` or a plain `torch.save` wrote, with its tensors on `device`.

    MPS has no float64, so tensors of that type stay on the CPU, as a normalizer's own do.
    """
    device = usable_device(device)
    content = retry(Path(path).expanduser().read_bytes)
    try:
        return from_bytes(content, device)
    except Exception as error:
        raise ValueError(
            f"{path} cannot be loaded: {_reason(error)}. It must be a whole torch file that "
            f"holds only {_STORABLE}. Anything else could run code, and is refused."
        ) from error


def _reason(error: Exception) -> str:
    """The cause, without torch's advice to switch the protection off."""
    if named := re.search(r"GLOBAL (\S+)", str(error)):
        return f"it holds a {named[1]}"
    if "weights_only" in str(error) or not str(error):
        return "it is damaged, or holds something other than plain data"
    return str(error).splitlines()[0].rstrip(".")

"""What a version 1 config called a block, wherever that is enough to know it by.

Version 1 hashed a function's source, closure and defaults, and none of the globals that it read.
"""

import functools
import hashlib
import inspect
from typing import Any

import numpy as np
import torch

from ..blocks.buffers.replay import ReplayBuffer
from ._bytecode import READS_FILES, READS_VARIABLES, names
from ._libraries import is_library, public_name

_MOST_PIXELS = 10**9  # version 1 took four bytes for each, times the seeds and n_step
_LIBRARY_BLOCKS = {
    "apply_gradients": "d3dac3b1bd3e",
    "center_rewards": "9d4b217eb3da",
    "clip_grad_norm_": "b47d12eb1408",
    "contrastive_loss": "d13421a3fa09",
    "discounted_returns": "753b87f19595",
    "eval_mode": "193b76455919",
    "frozen": "ed9da028e399",
    "gae": "0d1def3c6fea",
    "gather_parameters": "81245cd92d1e",
    "gaussian_kl": "51a72dce36fb",
    "gaussian_log_prob": "bd76faf4098a",
    "grad_norm": "6826621dde19",
    "hard_update": "7dbf82e21b02",
    "hot_plug": "f6e4fe1a9161",
    "l1_penalty": "bd7e9395225f",
    "lambda_returns": "21d99bae0623",
    "logsumexp": "e6fb2f684b87",
    "mlp": "6c38e939026e",
    "n_step_returns": "2620934b0719",
    "orthogonal_init": "f4e683cf05d2",
    "reference.discounted_returns": "85cc3c62011b",
    "reference.forward_filter": "3a4c0b7577e9",
    "reference.gae": "c3559c85a040",
    "reference.gaussian_log_prob": "62cba0430a09",
    "reference.lambda_returns": "6f1c5b66cc31",
    "reference.n_step_returns": "e5084900f8fd",
    "reference.soft_update": "5a03a086c023",
    "reference.squashed_log_prob": "89c08ed952ce",
    "sample_mixed": "4fc6216df6db",
    "set_seed_everywhere": "4a5dd4e83821",
    "sgd_step": "379f25acf108",
    "soft_update": "02d1fb61930c",
    "softmax": "f473e2e3fe79",
    "squashed_log_prob": "510e19da7f71",
    "standardize": "60a7be57185c",
    "tie_weights": "4dc807d6627f",
    "to_numpy": "e465c3926e36",
}


def version_1_name(block: Any) -> str | None:
    try:
        digest = _LIBRARY_BLOCKS.get(str(public_name(block)).removeprefix("rl_lessons."))
        digest = digest or hashlib.sha256(_contents(block, depth=8).encode()).hexdigest()[:12]
    except Exception:  # from a part that version 1 did not record, or from the user's objects
        return None
    return f"{getattr(block, '__name__', type(block).__name__)} ({digest})"


def _contents(thing: Any, depth: int) -> str:
    parts: list[Any] = []
    if isinstance(thing, functools.partial):
        text, parts = "partial", [thing.func, thing.args, thing.keywords]
    elif inspect.isfunction(thing) and _reads_only_libraries(thing):
        text, parts = inspect.getsource(thing), [x.cell_contents for x in thing.__closure__ or ()]
        parts += [thing.__defaults__, thing.__kwdefaults__]
    elif isinstance(thing, ReplayBuffer):
        text, parts = "buffer", [_whole_rows(thing)]
    elif isinstance(thing, torch.Tensor | np.ndarray):
        array = thing.numpy(force=True) if isinstance(thing, torch.Tensor) else thing
        text = hashlib.sha256(array.tobytes()).hexdigest()
    elif isinstance(thing, dict):
        text, parts = repr(list(thing)), list(thing.values())
    elif isinstance(thing, list | tuple):
        text, parts = "", list(thing)
    elif isinstance(thing, int | float | str | None):
        text = repr(thing)
    else:
        raise ValueError("Version 1 did not record all of this.")
    if parts and not depth:
        raise ValueError("Version 1 did not look this deep.")
    return text + "".join(f"({_contents(part, depth - 1)})" for part in parts)


def _whole_rows(buffer: ReplayBuffer) -> dict[str, Any]:
    if not buffer._images:
        return buffer.state_dict()["rows"]
    if len(buffer) * sum(shape.numel() for shape in buffer._fields.shapes.values()) > _MOST_PIXELS:
        raise ValueError("There are too many images to put together for this alone.")
    return buffer._gather(np.arange(len(buffer)), buffer._fields.names)


def _reads_only_libraries(function: Any) -> bool:
    found, code = function.__globals__, function.__code__
    for name in names(code, "LOAD_GLOBAL", "LOAD_ATTR"):
        if READS_FILES.match(name) or READS_VARIABLES.match(name) or name in ("eval", "globals"):
            return False
    read = {name: found[name] for name in names(code, "LOAD_GLOBAL") if name in found}
    return not (is_library(function) or names(code, "IMPORT_NAME") or vars(function)) and all(
        (inspect.ismodule(x) or getattr(x, "__name__", "") == name) and is_library(x)
        for name, x in read.items()
    )

"""Running one answer on one case, and seeing what it does."""

import contextlib
import inspect
import io
import traceback
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..blocks.interop import to_numpy
from .records import Answer, Case, Exercise, SideEffect


@dataclass
class Outcome:
    """Labelled arrays, or the problem that prevented them."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    problem: str = ""
    attempted: bool = True
    has_gradient: bool = False
    printed: str = ""

    def agrees_with(self, other: "Outcome") -> bool:
        if self.problem or other.problem or self.arrays.keys() != other.arrays.keys():
            return False
        return all(
            got.shape == other.arrays[label].shape and close(got, other.arrays[label]).all()
            for label, got in self.arrays.items()
        )


def close(got: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Loose enough for an answer that computes in float32."""
    return np.isclose(got, expected, rtol=1e-4, atol=2e-5, equal_nan=True)


def split_arguments(exercise: Exercise, inputs: Mapping[str, Any]) -> tuple[list, dict]:
    """By position wherever the solution allows it, so that a student may rename those."""
    parameters = inspect.signature(exercise.solution).parameters.values()
    args = [inputs.get(p.name) for p in parameters if p.kind is not p.KEYWORD_ONLY]
    return args, {p.name: inputs.get(p.name) for p in parameters if p.kind is p.KEYWORD_ONLY}


def run(exercise: Exercise, answer: Answer, case: Case, *, gradients: bool) -> Outcome:
    """The answer's values on this case and, with `gradients`, the gradient of their sum."""
    outcome = _run(exercise, answer, case, gradients=gradients)
    if outcome.problem and ("Double" in outcome.problem or "dtype" in outcome.problem):
        # An answer may fairly assume float32, torch's default, and a matmul would then object.
        single = {
            name: x.float() if isinstance(x, Tensor) and x.is_floating_point() else x
            for name, x in case.inputs.items()
        }
        return _run(exercise, answer, Case(single), gradients=gradients)
    return outcome


def _run(exercise: Exercise, answer: Answer, case: Case, *, gradients: bool) -> Outcome:
    printed = io.StringIO()
    with (
        contextlib.redirect_stdout(printed),
        warnings.catch_warnings(action="ignore"),
        torch.inference_mode(False),
        torch.enable_grad(),
    ):
        inputs = {k: x.clone() if isinstance(x, Tensor) else x for k, x in case.inputs.items()}
        wanted = [k for k in exercise.differentiable if gradients and k in inputs]
        leaves = {k: inputs[k].requires_grad_() for k in wanted}
        try:
            if exercise.call:
                result = exercise.call(answer, **inputs)
            else:
                args, kwargs = split_arguments(exercise, inputs)
                result = answer(*args, **kwargs)
            parts = _label(exercise, result)
            if isinstance(parts, str):
                outcome = Outcome(problem=parts)
            else:
                outcome = _read(parts, inputs, case)
                if gradients:
                    _add_gradients(outcome, parts, leaves)
        except NotImplementedError as error:
            outcome = Outcome(problem=_describe(error), attempted=bool(error.args))
        except SideEffect as error:
            outcome = Outcome(problem=str(error))
        except (Exception, SystemExit) as error:
            outcome = Outcome(problem=_describe(error))
    outcome.printed = printed.getvalue()
    return outcome


def _label(exercise: Exercise, result: Any) -> dict[str, Any] | str:
    if result is None or result is Ellipsis:
        return (
            "It returned None. Every path through it must `return` the value that the task names."
        )
    if isinstance(result, Mapping):
        return {f"result[{key!r}]": value for key, value in result.items()}
    if not exercise.outputs:
        return {"result": result}
    if not isinstance(result, tuple | list) or len(result) != len(exercise.outputs):
        return f"It should return a tuple: ({', '.join(exercise.outputs)})."
    return dict(zip(exercise.outputs, result, strict=True))


def _read(parts: Mapping[str, Any], inputs: Mapping[str, Any], case: Case) -> Outcome:
    arrays = {}
    for label, part in parts.items():
        try:
            arrays[label] = to_numpy(part).astype(np.float64, casting="same_kind")
        except (TypeError, ValueError):
            return Outcome(problem=f"Its {label} is {part!r:.60}, where numbers were expected.")
    for name, before in case.inputs.items():
        if isinstance(before, Tensor) and not torch.equal(inputs[name], before):
            return Outcome(
                problem=f"It changed its input `{name}` in place, and the caller still needs it. "
                "Work on a copy (`.clone()`), or write `x = x + y` in place of `x += y`."
            )
    return Outcome(arrays)


def _add_gradients(
    outcome: Outcome, parts: Mapping[str, Any], leaves: Mapping[str, Tensor]
) -> None:
    tensors = [x for part in parts.values() for x in (part if isinstance(part, list) else [part])]
    live = [x.sum() for x in tensors if isinstance(x, Tensor) and x.requires_grad]
    grads: Any = [None] * len(leaves)
    if live:
        grads = torch.autograd.grad(live, list(leaves.values()), allow_unused=True)
    outcome.arrays |= {
        f"d sum(result) / d {name}": to_numpy(torch.zeros_like(leaf) if grad is None else grad)
        for (name, leaf), grad in zip(leaves.items(), grads, strict=True)
    }
    outcome.has_gradient = any(grad is not None for grad in grads)


def _describe(error: BaseException) -> str:
    """The exception, and the last line that ran in the file where the answer was written."""
    text = f"It raised {type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    package = __file__.removesuffix("trial.py")
    theirs = [frame for frame in frames if not frame.filename.startswith(package)]
    if own := [frame for frame in theirs if frame.filename == theirs[0].filename]:
        text += f"\nat line {own[-1].lineno}, in {own[-1].name}: {own[-1].line or ''}"
    if "more than one" in str(error) and "ambiguous" in str(error):
        text += (
            "\n`if` can test only one element, and this input has several side by side. "
            "`torch.where(condition, a, b)` chooses for each."
        )
    return text.rstrip(": ")

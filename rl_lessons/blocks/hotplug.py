"""Gradient steps that can be differentiated, and a way to run a model on their result."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from ._devices import moved, readable
from ._inputs import as_tensor, number, same_shape, widened
from ._modules import restored
from .errors import ShapeError

__all__ = ["apply_gradients", "hot_plug", "sgd_step"]

Params: TypeAlias = nn.Module | Mapping[str, Tensor]
StepSize: TypeAlias = float | Tensor | Mapping[str, float | Tensor]


def sgd_step(
    params: Params, loss: Tensor, lr: StepSize, *, second_order: bool = True
) -> dict[str, Tensor]:
    """fast = params - lr * grad(loss), as new tensors that remember how they were made.

    With `second_order=False` the gradient counts as a constant. Neither the parameters nor their
    `.grad` change. Parameters that are frozen, or that the loss does not use, are kept.
    """
    named = _named(params)
    _check_loss(loss)
    trainable = {name: p for name, p in named.items() if p.requires_grad}
    if not trainable:
        raise ValueError("No parameter requires a gradient. Call requires_grad_() on them first.")
    grads = torch.autograd.grad(
        loss,
        list(trainable.values()),
        create_graph=second_order,
        retain_graph=True,
        allow_unused=True,
    )
    if all(grad is None for grad in grads):
        raise ValueError("loss uses none of these parameters. Was it computed from other ones?")
    return apply_gradients(named, dict(zip(trainable, grads, strict=True)), lr)


def apply_gradients(
    params: Params, grads: Mapping[str, Tensor | None] | Sequence[Tensor | None], lr: StepSize
) -> dict[str, Tensor]:
    """fast = params - lr * grads, differentiable in all three.

    `grads` is by name, or in the parameters' order; None or a missing name keeps a parameter.
    `lr` is a number, a tensor (which may be learned), or one of those for each name.
    """
    named = _named(params)
    if not isinstance(grads, Mapping):
        if len(grads) != len(named):
            raise ValueError(f"Got {len(grads)} gradients for {len(named)} parameters.")
        grads = dict(zip(named, grads, strict=True))
    _known(grads, named)
    stepped: dict[int, Tensor] = {}  # by identity, so that tied weights stay tied
    halves = []
    for name, grad in grads.items():
        if grad is not None:
            wide = widened(p := named[name])
            grad = moved(as_tensor(name, grad), p.device, wide.dtype)
            same_shape(**{name: p, "its gradient": grad})
            stepped[id(p)] = exact = wide - _step_size(lr, name, p) * grad
            if p.itemsize < 4:
                stepped[id(p)] = exact.to(p.dtype)
                halves.append((p, exact))
    if halves and readable(halves[0][0]):
        _refuse_lost_step(halves)
    return {name: stepped.get(id(p), p) for name, p in named.items()}


@torch.no_grad()
def _refuse_lost_step(halves: list[tuple[Tensor, Tensor]]) -> None:
    """For parameters in half precision, each with its new value before rounding."""
    step = math.hypot(*(exact.dist(p).item() for p, exact in halves))
    lost = math.hypot(*(exact.dist(exact.to(p.dtype)).item() for p, exact in halves))
    if step / 2 < lost < math.inf:
        raise ValueError(
            f"Rounding to {halves[0][0].dtype} would lose most of this step. Keep the parameters "
            "in float32, and compute in half precision under torch.autocast."
        )


@contextmanager
def hot_plug(model: nn.Module, fast: Mapping[str, Tensor]) -> Iterator[nn.Module]:
    """Inside the block `model` computes with `fast`, and gradients flow back through it.

    A weight tied into several layers is swapped in all of them. Buffers, such as BatchNorm's
    statistics, are working copies. Everything is put back afterwards, even after an exception.
    """
    swaps = _swaps(model, fast)
    with restored(model):
        for module in model.modules():
            # Assigning to the attribute would demand an nn.Parameter, which has no history.
            for name, p in module._parameters.items():
                module._parameters[name] = swaps.get(id(p), p)  # type: ignore[assignment]
            for name, buffer in module._buffers.items():
                if buffer is not None:
                    module._buffers[name] = swaps.setdefault(id(buffer), buffer.clone())
        yield model


def _swaps(model: nn.Module, fast: Mapping[str, Tensor]) -> dict[int, Tensor]:
    """Each replaced parameter's identity, and its replacement."""
    named = dict(model.named_parameters(remove_duplicate=False))
    _known(_named(fast), named)
    swaps: dict[int, Tensor] = {}
    for name, new in fast.items():
        same_shape(**{f"the model's {name}": named[name], f"fast[{name!r}]": new})
        if swaps.setdefault(id(named[name]), new) is not new:
            raise ValueError(f"{name} is tied to another weight, but `fast` gives them two values.")
    return swaps


def _named(params: Params) -> dict[str, Tensor]:
    if isinstance(params, nn.ParameterDict):
        return dict(params.items())
    if isinstance(params, nn.Module):
        return dict(params.named_parameters())
    if not isinstance(params, Mapping) or not all(isinstance(p, Tensor) for p in params.values()):
        raise TypeError(
            "Expected a module, or a mapping from name to tensor such as "
            f"dict(model.named_parameters()); got {type(params).__name__}."
        )
    return dict(params)


def _known(given: Mapping[str, Any], named: Mapping[str, Tensor]) -> None:
    if unknown := [name for name in given if name not in named]:
        raise ValueError(f"No parameter is called {unknown[0]!r}. The names are {list(named)}.")


def _check_loss(loss: Tensor) -> None:
    if callable(loss):
        raise TypeError("loss must be a tensor, not a function: call it, and pass the result.")
    if not isinstance(loss, Tensor) or not loss.requires_grad:
        raise ValueError(
            "loss carries no gradient. Compute it from the parameters, outside torch.no_grad(), "
            "without .item() or .detach()."
        )
    if loss.numel() != 1:
        raise ShapeError(f"loss has shape {list(loss.shape)}, not []. Take its mean or sum.")


def _step_size(lr: StepSize, name: str, p: Tensor) -> float | Tensor:
    if isinstance(lr, Mapping | nn.ParameterDict):
        if name not in lr:
            raise ValueError(f"lr has no entry for {name!r}. Give one for every parameter.")
        lr = lr[name]
    if not isinstance(lr, Tensor):
        return number("lr", lr, high=sys.float_info.max)
    if lr.numel() == 1:
        return lr.reshape(())
    same_shape(**{name: p, "lr": lr})
    return lr

"""A whole network as one step of autograd, on the CPU.

`product` multiplies wide layers. All else that touches a hidden unit (its bias, its activation, and
a narrow layer before or after it) is one compiled pass, made while the unit's row is in the cache.
Activations are `[seeds, units, batch]`.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...blocks._fast.kernels import is_ordinary, kernel
from .products import product, workspace

_NARROW = 4
_NONE: np.ndarray = np.empty((0, 0, 0), np.float32)
_DIFFERENTIATED: ContextVar[set[int] | None] = ContextVar("differentiated", default=None)
_ARRAY = "f4[:, :, ::1]"
# Reordered sums let the CPU use its vectors. NaN and inf keep their meaning.
_REORDER = {"fastmath": {"reassoc", "contract"}}


@kernel(f"(b1, {', '.join([_ARRAY] * 7)})", **_REORDER)
def _forward_pass(
    tanh: bool, h: Any, bias: Any, x: Any, w_in: Any, w_out: Any, b_out: Any, out: Any
) -> None:
    """h = activation((w_in x, or h) + bias), and out = w_out h + b_out. An empty part is absent."""
    f = np.float32

    def activated(z: Any) -> Any:
        if not tanh:
            return f(0) if z < 0 else z
        # p / q is Lambert's continued fraction for tanh(z / 2), and the result its double angle.
        y = f(-5) if z < -10 else f(5) if z > 10 else z * f(0.5)
        s = y * y
        p = y * (f(135135) + s * (f(17325) + s * (f(378) + s)))
        q = f(135135) + s * (f(62370) + s * (f(3150) + s * f(28)))
        return f(2) * p * q / (p * p + q * q)

    seeds, units, batch = h.shape
    inputs, outputs = x.shape[2], out.shape[1]
    x_t, w = np.zeros((_NARROW, batch), f), np.zeros(_NARROW, f)
    for s in range(seeds):
        for i in range(inputs):
            for b in range(batch):
                x_t[i, b] = x[s, b, i]
        for o in range(outputs):
            out[s, o] = b_out[s, o, 0]
        for j in range(units):
            bias_j = bias[s, j, 0]
            if inputs:
                for i in range(inputs):
                    w[i] = w_in[s, j, i]
                w0, w1, w2, w3 = w[0], w[1], w[2], w[3]
                for b in range(batch):
                    z = w0 * x_t[0, b] + w1 * x_t[1, b] + w2 * x_t[2, b]
                    h[s, j, b] = activated(z + w3 * x_t[3, b] + bias_j)
            else:
                for b in range(batch):
                    h[s, j, b] = activated(h[s, j, b] + bias_j)
            for o in range(outputs):
                weight = w_out[s, o, j]
                for b in range(batch):
                    out[s, o, b] += weight * h[s, j, b]


@kernel(f"(b1, {', '.join([_ARRAY] * 10)})", **_REORDER)
def _backward_pass(
    tanh: bool, h: Any, grad_h: Any, grad_bias: Any, x: Any, w_in: Any, grad_w_in: Any, grad_x: Any,
    w_out: Any, grad_w_out: Any, grad_out: Any,
) -> None:  # fmt: skip
    """The same backward. `grad_h` leaves as the gradient before the activation."""
    f = np.float32

    def activation_backward(grad: Any, y: Any) -> Any:
        return grad * (f(1) - y * y) if tanh else f(0) if y <= 0 else grad

    seeds, units, batch = h.shape
    outputs, x_t = grad_out.shape[1], np.zeros((_NARROW, batch), f)
    for s in range(seeds):
        for i in range(grad_w_in.shape[2]):
            for b in range(batch):
                x_t[i, b] = x[s, b, i]
        for j in range(units):
            if outputs == 1:
                weight = w_out[s, 0, j]
                for b in range(batch):
                    grad_h[s, j, b] = activation_backward(weight * grad_out[s, 0, b], h[s, j, b])
            else:
                for o in range(outputs):
                    weight = w_out[s, o, j]
                    for b in range(batch):
                        so_far = grad_h[s, j, b] if o else f(0)
                        grad_h[s, j, b] = weight * grad_out[s, o, b] + so_far
                for b in range(batch):
                    grad_h[s, j, b] = activation_backward(grad_h[s, j, b], h[s, j, b])
            for i in range(grad_x.shape[1]):
                weight = w_in[s, j, i]
                for b in range(batch):
                    grad_x[s, i, b] += weight * grad_h[s, j, b]
            # Sums have loops of their own. Beside a store, their order would depend on addresses.
            for o in range(grad_w_out.shape[1]):
                total = f(0)
                for b in range(batch):
                    total += grad_out[s, o, b] * h[s, j, b]
                grad_w_out[s, o, j] = total
            if len(grad_w_in):
                total = t0 = t1 = t2 = t3 = f(0)
                for b in range(batch):
                    g = grad_h[s, j, b]
                    total += g
                    t0, t1 = t0 + g * x_t[0, b], t1 + g * x_t[1, b]
                    t2, t3 = t2 + g * x_t[2, b], t3 + g * x_t[3, b]
                grad_bias[s, j, 0] = total
                for i in range(grad_w_in.shape[2]):
                    grad_w_in[s, j, i] = (t0, t1, t2, t3)[i]
            elif len(grad_bias):
                total = f(0)
                for b in range(batch):
                    total += grad_h[s, j, b]
                grad_bias[s, j, 0] = total


def _forward(tanh: bool, x: np.ndarray, weights: list[np.ndarray]) -> list[np.ndarray]:
    """The input, each hidden layer, and the output."""
    (seeds, batch, inputs), layers = x.shape, [x.mT]
    head, head_bias = weights[-2:]
    for i in range(0, len(weights) - 2, 2):
        w, before, after = weights[i], (_NONE, _NONE), (_NONE, _NONE, _NONE)
        if i == 0 and inputs <= _NARROW:
            h, before = workspace(seeds, w.shape[1], batch), (x, w)
        else:
            h = product(w, layers[-1])
        if i == len(weights) - 4 and head.shape[1] <= _NARROW:
            after = head, head_bias, np.empty((seeds, head.shape[1], batch), np.float32)
        _forward_pass.run(tanh, h, weights[i + 1], *before, *after)
        layers.append(h)
    return [*layers, after[2] if after[2].size else product(head, h) + head_bias]


def _backward(
    tanh: bool, layers: list[np.ndarray], weights: list[np.ndarray], grad: np.ndarray,
    for_input: bool, for_weights: bool,
) -> list[np.ndarray]:  # fmt: skip
    """The gradients of the input and of each weight. One that is not wanted is empty."""
    grads, grad_x = [_NONE] * len(weights), _NONE

    def allocate(i: int) -> np.ndarray:
        grads[i] = np.empty_like(weights[i]) if for_weights else _NONE
        return grads[i]

    def wide(layer: int, wanted: bool = True) -> np.ndarray:
        if for_weights:
            grads[2 * layer] = product(grad, layers[layer].mT)
        return product(weights[2 * layer].mT, grad) if wanted else _NONE

    if for_weights:
        grads[-1] = grad.sum(2, keepdims=True)
    depth, narrow_input = len(layers) - 1, layers[0].shape[1] <= _NARROW
    for layer in range(depth, 0, -1):
        h, before, after = layers[layer], (_NONE,) * 4, (_NONE,) * 3
        if layer == depth and grad.shape[1] <= _NARROW:
            grad_h, after = workspace(*h.shape), (weights[-2], allocate(-2), grad)
        else:
            grad_h = wide(layer)
        if layer == 1 and narrow_input:
            grad_x = np.zeros(layers[0].shape, np.float32) if for_input else _NONE
            before = layers[0].mT, weights[0], allocate(0), grad_x
        _backward_pass.run(tanh, h, grad_h, allocate(2 * layer - 1), *before, *after)
        grad = grad_h
    return [(grad_x if narrow_input else wide(0, for_input)).mT, *grads]


def _arrays(tensors: Sequence[Tensor]) -> list[np.ndarray]:
    return [np.ascontiguousarray(x.numpy()) for x in tensors]


@contextmanager
def differentiating(weights: Sequence[Tensor]) -> Iterator[None]:
    """torch does not tell a Function which gradients `autograd.grad` asked for. This does."""
    token = _DIFFERENTIATED.set(set(map(id, weights)))
    try:
        yield
    finally:
        _DIFFERENTIATED.reset(token)


class _Network(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tanh: bool, plain: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
        x, *ctx.weights = _arrays(tensors)
        *ctx.layers, out = _forward(tanh, x, ctx.weights)
        ctx.tanh, ctx.plain = tanh, plain
        ctx.save_for_backward(*tensors)
        return torch.from_numpy(out.mT)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        tensors, needed = ctx.saved_tensors, ctx.needs_input_grad[2:]
        if torch.is_grad_enabled():  # a second derivative is coming, which kernels have not
            # Views, so that a path from one input to another is not counted.
            views = [x.view_as(x) for x in tensors]
            inputs = [x for x, need in zip(views, needed, strict=True) if need]
            plain = iter(torch.autograd.grad(ctx.plain(*views), inputs, grad, create_graph=True))
            return None, None, *(next(plain) if need else None for need in needed)
        (grad_out,) = _arrays([grad.mT])
        wanted = _DIFFERENTIATED.get()
        for_weights = any(needed[1:]) and (
            wanted is None or any(id(w) in wanted or not w.is_leaf for w in tensors[1:])
        )
        grads = _backward(ctx.tanh, ctx.layers, ctx.weights, grad_out, needed[0], for_weights)
        return None, None, *(torch.from_numpy(x) if x.size else None for x in grads)


def network(
    activation: str, plain: Callable[..., Tensor], x: Tensor, weights: list[Tensor]
) -> Tensor:
    """`plain(x, *weights)`, for `[seeds, batch, in]` and weights whose shapes fit each other."""
    first, single = weights[0], torch.float32
    fits = len(weights) > 2 and x.numel() and x.shape[::2] == first.shape[::2]
    if not (fits and x.dtype is single and first.dtype is single and is_ordinary(x, first)):
        return plain(x, *weights)
    if torch.is_grad_enabled():
        return _Network.apply(activation == "tanh", plain, x, *weights)
    start, *arrays = _arrays([x, *weights])
    return torch.from_numpy(_forward(activation == "tanh", start, arrays)[-1].mT)

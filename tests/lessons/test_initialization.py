"""Lesson 14: its numbers against independent ones, and what its text reads off the widgets."""

import functools
import itertools
import math

import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn

import rl_lessons as rl
from rl_lessons.course import lesson14 as lesson
from rl_lessons.course.lessons.initialization import compute
from tests.checking.plugs import as_it_is, method
from tests.course.cells import suspect


def test_stacked_networks_compute_what_each_does_alone():
    nets, x = [rl.mlp(2, 4, 3, 2) for _ in range(3)], torch.linspace(-1, 1, 10).view(5, 2)
    parameters, run_all = lesson.side_by_side(nets)
    torch.testing.assert_close(run_all(x), torch.stack([net(x) for net in nets]))
    run_all(x).sum().backward()
    nets[1](x).sum().backward()
    torch.testing.assert_close(parameters[0].grad[1], nets[1][0].weight.grad)


def test_only_the_deep_default_networks_are_flat_and_no_global_generator_moves():
    x, state = torch.linspace(-3, 3, 20), torch.get_rng_state()
    assert compute.fresh_outputs(x, 12, False).std(0).max() < 1e-4
    assert compute.fresh_outputs(x, 12, True).std(0).min() > 0.01
    assert compute.fresh_outputs(x, 2, False).std(0).min() > 0.01
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("activation", compute.ACTIVATIONS)
@pytest.mark.parametrize(("gain", "layer_norm"), [(0.58, False), (1.41, False), (2, True)])
def test_the_formula_follows_a_real_network(gain, activation, layer_norm):
    setting = gain, True, activation, layer_norm
    ratio = compute.profile(*setting).size / torch.tensor(compute.wide_limit(*setting))
    assert ratio.log().abs().max() < math.log(2)


def test_what_the_text_reads_off_the_layers():
    assert compute.wide_limit(3**-0.5, True, "ReLU", False)[-1] == pytest.approx(0.056, abs=5e-4)
    default = compute.profile(0.58, True, "ReLU", False)
    assert (default.signal[0] / default.signal[-1]) ** (2 / 11) == pytest.approx(6, abs=1)
    assert compute.profile(0.58, False, "ReLU", False).size[-1] < 1e-4
    size, _, gradient = compute.profile(1.41, False, "ReLU", False)
    assert max(size.max() / size.min(), gradient.max() / gradient.min()) < 4
    size = compute.profile(2, False, "ReLU", False).size
    assert size[-1] / size[0] == pytest.approx(30, abs=5)
    size, _, gradient = compute.profile(2, False, "tanh", False)
    assert size.max() < 1
    assert gradient[0] > 3 * gradient[-1]
    normed = compute.profile(0.58, True, "ReLU", True)
    assert normed.signal[-1] > 0.1
    torch.testing.assert_close(
        normed.size, compute.profile(2, True, "ReLU", True).size, atol=0.1, rtol=0
    )


@pytest.mark.parametrize(("height", "limit"), [(1000, math.inf), (100, 0.01)])
def test_the_steps_are_those_of_torchs_adam(height, limit):
    w, path = torch.zeros((), dtype=torch.float64), [0.0]
    optimizer = torch.optim.Adam([w], lr=1)
    for gradient in compute.spiked(height, limit)[:700]:
        w.grad = torch.tensor(gradient)
        optimizer.step()
        path.append(-w.item())
    np.testing.assert_allclose(np.diff(path), compute.adam_steps(height, limit)[:700], rtol=1e-6)


def test_a_spike_stalls_adam_and_a_limit_does_not():
    assert (compute.adam_steps(1000, math.inf) < 0.5).sum() > 5000
    assert compute.adam_steps(1000, 10).min() > 0.9
    np.testing.assert_allclose(compute.adam_steps(1000, 0.01), 1, rtol=1e-5)


def test_the_suspect_is_undecided_only_once_its_head_is_set_last():
    def entropy(net):
        return (
            torch.distributions.Categorical(logits=net(torch.randn(256, 32)))
            .entropy()
            .mean()
            .item()
        )

    torch.manual_seed(0)
    net = suspect("14", nn=torch.nn)(32, 4)
    assert entropy(net) < 1.25
    rl.orthogonal_init(net[1], gain=0.01)
    assert entropy(net) == pytest.approx(math.log(4), abs=1e-3)


# The exercises, for tests/checking: see tables.py there.


def clip_by_hypot(parameters, max_norm):
    kept = [p for p in parameters if p.grad is not None]
    norm = math.hypot(*(x for p in kept for x in p.grad.flatten().tolist()))
    for p in kept if math.isfinite(norm) else []:
        p.grad = p.grad * min(1, max_norm / (norm + 1e-6))
    return norm


def clip_by_torch(parameters, max_norm):
    parameters = list(parameters)
    norm = nn.utils.get_total_norm([p.grad.double() for p in parameters if p.grad is not None])
    if norm.isfinite():
        nn.utils.clip_grads_with_norm_(parameters, max_norm, norm)
    return norm


class ByForward(nn.Module):
    def __init__(self, i, h, o, depth, activation="relu"):
        super().__init__()
        self.act = {"relu": torch.relu, "tanh": torch.tanh}[activation]
        self.layers = nn.ModuleList(
            itertools.starmap(nn.Linear, itertools.pairwise([i, *[h] * depth, o]))
        )

    def forward(self, x):
        return functools.reduce(
            lambda y, layer: layer(self.act(y)), self.layers[1:], self.layers[0](x)
        )


def mlp_by_recursion(i, h, o, depth, *, activation="relu"):
    act = getattr(nn, {"relu": "ReLU"}.get(activation, activation.title()))
    if depth == 0:
        return nn.Linear(i, o)
    return nn.Sequential(
        nn.Linear(i, h), act(), mlp_by_recursion(h, h, o, depth - 1, activation=activation)
    )


def init_by_svd(module, gain=1.0):
    def one(layer):
        if type(layer) is nn.Linear:
            u, _, v = torch.linalg.svd(torch.randn_like(layer.weight), full_matrices=False)
            layer.weight.data = gain * u @ v
            if layer.bias is not None:
                layer.bias.data *= 0

    return module.apply(one)


def init_in_numpy(module, gain=1.0):
    for child in module.children():
        init_in_numpy(child, gain)
    if isinstance(module, nn.Linear):
        square = stats.ortho_group.rvs(
            max(module.weight.shape), random_state=int(torch.randint(999, ()))
        )
        weight = gain * square[: module.out_features, : module.in_features]
        module.load_state_dict(
            {
                k: torch.tensor(weight) if k == "weight" else 0 * x
                for k, x in module.state_dict().items()
            }
        )


@method(rl, "clip_grad_norm_")
def plug_clip_grad_norm_(answer, real, parameters, max_norm, norm_type=2):
    if norm_type != 2:
        return real(parameters, max_norm, norm_type)
    once = rl.gather_parameters(parameters)
    return answer(once if isinstance(parameters, list) else iter(once), max_norm)


RIGHT = {
    "mlp": [rl.mlp, ByForward, mlp_by_recursion],
    "orthogonal_init": [rl.orthogonal_init, init_by_svd, init_in_numpy],
    "clip_grad_norm_": [rl.clip_grad_norm_, clip_by_hypot, clip_by_torch],
    "l1_penalty": [
        rl.l1_penalty,
        lambda xs: torch.cat([x.flatten() for x in xs]).float().norm(1),
        lambda xs: sum((x * x.sign()).sum() for x in xs),
    ],
}
INPUTS = {"l1_penalty": lambda d: {"first": d.real(), "second": d.real(shape=3)}}
ALIKE = {"clip_grad_norm_": ["if max_norm <= norm < math.inf:"]}
PLUGS = {
    "mlp": as_it_is("mlp"),
    "orthogonal_init": as_it_is("orthogonal_init"),
    "clip_grad_norm_": plug_clip_grad_norm_,
    "l1_penalty": as_it_is("l1_penalty"),
}
TESTED_IN = {
    "mlp": "blocks.test_networks",
    "orthogonal_init": "blocks.test_networks",
    "clip_grad_norm_": "blocks.test_gradients",
    "l1_penalty": "blocks.test_losses",
}

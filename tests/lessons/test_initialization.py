"""Lesson 14: its numbers against independent ones, and what its text reads off the widgets."""

import math

import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons.course import lesson14 as lesson
from rl_lessons.course.lessons.initialization import compute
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

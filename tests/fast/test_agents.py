"""The agents' compiled parts against the same parts in torch."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import rl_lessons as rl
from rl_lessons.agents._fast import products
from rl_lessons.agents._layers import Mlp
from rl_lessons.agents._optimizer import Adam
from rl_lessons.agents._rng import BatchedRng
from rl_lessons.blocks._fast.kernels import switched_off
from rl_lessons.envs._fast import compiled_step
from tests.agents.cases import weights
from tests.agents.imitation_cases import EVERY_CASE

widths = st.sampled_from([1, 2, 4, 5, 12])
activations = st.sampled_from(["relu", "tanh"])


def streams(seeds):
    return BatchedRng(range(seeds), torch.device("cpu"))


@given(
    st.lists(widths, min_size=3, max_size=5),
    activations,
    st.sampled_from([1, 7, 64, 70]),
    st.sampled_from([1, 3]),
    st.sampled_from(["input", "weights", "both"]),
)
def test_a_network_and_its_gradients(sizes, activation, batch, seeds, learning):
    rng = streams(seeds)
    net = Mlp.new(rng, sizes, activation).requires_grad_(learning != "input")
    x = (4 * rng.uniform(batch, sizes[0]) - 2).requires_grad_(learning != "weights")
    inputs = [t for t in (x, *net.parameters()) if t.requires_grad]

    def both():
        y = net(x)
        return y.grad_fn.name(), y, torch.autograd.grad(y.sin().mean(1).sum(), inputs)

    node, *got = both()
    with switched_off():
        _, *expected = both()
    assert "Network" in node
    assert_close(got, expected, atol=2e-5, rtol=1e-4)


def test_the_compiled_tanh_is_exact_to_rounding_and_both_activations_pass_nan_on():
    one, zero = torch.ones(1, 1, 1), torch.zeros(1, 1, 1)
    x = torch.cat([torch.linspace(-30, 30, 60_001), torch.tensor([1e-20, 1e30, -torch.inf])])
    with torch.no_grad():
        got = Mlp([one, zero, one, zero], "tanh")(x[None, :, None]).flatten()
        assert_close(got, x.double().tanh().float(), atol=0, rtol=6e-7)
        for activation in ("relu", "tanh"):
            assert Mlp([one, zero, one, zero], activation)(one * torch.nan).isnan()


def test_weights_that_do_not_fit_each_other_never_reach_a_kernel():
    with pytest.raises(ValueError, match="do not fit"):
        Mlp(
            [torch.ones(1, 3, 2), torch.ones(1, 3, 1), torch.ones(1, 1, 2), torch.ones(1, 1, 1)],
            "relu",
        )
    with pytest.raises(RuntimeError):
        Mlp.new(streams(2), [3, 4, 1])(torch.ones(2, 5, 2))


@given(widths, st.sampled_from([1, 64, 130]), st.sampled_from([1, 11, 64]), *[st.booleans()] * 2)
def test_each_kind_of_product(m, k, n, a_transposed, b_transposed):
    rng = np.random.default_rng(0)
    a, b = rng.random((3, m, k), np.float32), rng.random((3, k, n), np.float32)
    a, b = a.mT.copy().mT if a_transposed else a, b.mT.copy().mT if b_transposed else b
    for loops in (True, False):  # they are right on any CPU
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(products, "_is_amd_with_avx512", lambda loops=loops: loops)
            np.testing.assert_allclose(products.product(a, b), a @ b, rtol=1e-5)


def test_a_workspace_is_used_again_only_once_nothing_can_see_it():
    view = torch.from_numpy(products.workspace(3, 128, 129)[:1].mT)
    address = view.data_ptr()
    other = products.workspace(3, 128, 129)
    assert other.ctypes.data != address
    del view
    assert products.workspace(3, 128, 129).ctypes.data == address


def test_an_optimizer_that_skips_other_networks_gradients_keeps_the_paths_through_them():
    rng = streams(2)
    actor, critic, x = Mlp.new(rng, [2, 6, 2]), Mlp.new(rng, [2, 6, 1]), rng.uniform(5, 2)
    adam = Adam(actor, lr=0.1, log=lambda **_: None)

    def loss():
        # The critic's weights now depend on the actor's, as after a hot-plugged step.
        with rl.hot_plug(critic, {"w0": critic.w0 * actor.w0}):
            inner = critic(x)
        return (critic(actor(x)) + inner).sum((1, 2))

    expected = torch.autograd.grad(loss().sum(), list(actor.parameters()))
    assert_close(adam.gradients(retain_graph=False, loss=loss()), expected)


@pytest.mark.parametrize("world", [rl.CartPole(), rl.Pendulum(gravity=7)])
def test_a_worlds_step(world):
    rng, cart = streams(3), bool(world.action_space.n)
    state = (rng.uniform(99, 4 if cart else 2).double() - 0.5) * (0.6 if cart else 20)
    action = (rng.uniform(99) < 0.5).long() if cart else 4 * rng.uniform(99, 1) - 2
    expected = world.step(state, action, state[..., :0])
    assert_close(compiled_step(world, state, action), expected, atol=1e-12, rtol=0)


@pytest.mark.parametrize("case", EVERY_CASE)
def test_an_agent_learns_the_same_either_way(case):
    agent, env, settings = EVERY_CASE[case]
    run = rl.train(agent, env, seeds=2, steps=120, **settings)
    with switched_off():
        expected = rl.train(agent, env, seeds=2, steps=120, **settings)
    assert_close(weights(run), weights(expected), atol=2e-4, rtol=0)


@pytest.mark.parametrize(("agent", "env"), [("sac", "Pendulum-v1"), ("ppo", "CartPole-v1")])
def test_at_full_size_a_seeds_company_changes_nothing(agent, env):
    steps = 130 if agent == "sac" else 512
    alone, among = (rl.train(agent, env, seeds=s, steps=steps) for s in ([2], 5))
    assert_close(weights(alone, 2), weights(among, 2), atol=1e-5, rtol=0)

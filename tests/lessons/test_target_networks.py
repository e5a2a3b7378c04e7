"""Lesson 07's computations against real networks, and the figures that it quotes from widgets."""

import copy

import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons.course import lesson07
from rl_lessons.course.lessons.target_networks import compute
from tests.checking.plugs import method
from tests.course.cells import suspect


@pytest.mark.parametrize("tau", [1, 0.02])
def test_the_chase_is_gradient_descent_behind_a_soft_update(tau):
    states = torch.tensor([[1, 0], [1.5, 1]], dtype=torch.float64)
    online = torch.zeros(2, dtype=torch.float64, requires_grad=True)
    target = online.detach().clone()
    for _ in range(100):
        a, b = states @ online
        loss = (0.9 * (a - 0.99 * states[1] @ target) ** 2 + 0.1 * (b - 1) ** 2) / 2
        online.data -= 0.2 * torch.autograd.grad(loss, online)[0]
        rl.soft_update(target=target, source=online, tau=tau)
    np.testing.assert_allclose(compute.value_path(1.5, tau)[100], (states @ online).detach())


@pytest.mark.parametrize(
    ("spill", "tau", "settles"),
    [(0, 1, 1), (1, 1, 1), (1.5, 1, 0), (1.5, 0.1, 0), (1.5, 0.05, 1), (2, 0.05, 0), (2, 0.02, 1)],
)
def test_where_the_spiral_turns_inward(spill, tau, settles):
    distance = np.linalg.norm(compute.value_path(spill, tau) - compute.TRUE_VALUES, axis=1)
    assert (distance[700:].max() < distance[100:400].max()) == settles


@pytest.mark.parametrize("n", [1, 3])
def test_the_clock_is_a_perfect_learner_behind_a_soft_update(n):
    target, flags = torch.zeros(1), {"terminated": [False] * n, "truncated": [False] * n}
    for _ in range(50):
        online = rl.n_step_returns(torch.ones(n), target.expand(n), **flags, gamma=0.99, n=n)[:1]
        rl.soft_update(target=target, source=online, tau=0.1)
    assert compute.target_value(50, 0.1, n=n) == pytest.approx(target.item(), rel=1e-4)


def test_the_figures_quoted_from_the_clock():
    assert compute.target_value(1000, 0.01) == pytest.approx(10, abs=0.5)
    assert compute.target_value(10_000, 0.01) == pytest.approx(63, abs=0.5)
    assert compute.target_value(1000, 0.1) == pytest.approx(63, abs=0.5)
    assert compute.target_value(46_000, 0.005) == pytest.approx(90, abs=0.1)


def test_the_bias_of_the_max_and_of_the_double_estimate():
    assert compute.expected_max(2) == pytest.approx(np.pi**-0.5, abs=1e-4)  # 0.56
    assert compute.expected_max(10) == pytest.approx(1.54, abs=0.005)
    for alike in (0, 0.6, 1):
        target, online = compute.estimates(10, alike)
        double = target[np.arange(len(target)), online.argmax(1)]
        assert double.mean() == pytest.approx(alike * 1.54, abs=0.05)


def test_every_action_of_the_casino_pays_nothing_on_average():
    collector, rng = rl.Collector(lesson07.Casino(), envs=200), torch.Generator().manual_seed(0)
    steps = collector.collect(lambda obs: torch.randint(10, obs.shape[:2], generator=rng), 100)
    assert not steps["terminated"].any()
    assert all(steps["reward"][steps["action"] == a].mean().abs() < 0.1 for a in range(10))


def test_the_suspect_never_moves_its_target_until_the_weights_are_loaded():
    wrong, source = suspect("07"), torch.nn.Linear(2, 2)
    assert f"`{rl.check('soft_update', wrong).mistake}`" in lesson07.hunt().markdown

    target, expected = (torch.nn.Linear(2, 2) for _ in range(2))
    expected.load_state_dict(weights := copy.deepcopy(target.state_dict()))
    target.state_dict = lambda: weights
    wrong(target=target, source=source, tau=0.1)
    target.load_state_dict(weights)
    rl.soft_update(target=expected, source=source, tau=0.1)
    torch.testing.assert_close(target.weight, expected.weight)


# The exercises, for tests/checking: see tables.py there.


def update_through_data(*, target, source, tau):
    for old, new in zip(target.parameters(), source.parameters(), strict=True):
        old.data = tau * new.data + (1 - tau) * old.data
    for old, new in zip(target.buffers(), source.buffers(), strict=True):
        old.data = new.clone()


def update_through_the_state(target, source, tau):
    learned = dict(target.named_parameters())
    target.load_state_dict(
        {k: learned[k].lerp(x, tau) if k in learned else x for k, x in source.state_dict().items()}
    )


@method(rl, "soft_update")
def plug_soft_update(answer, real, *, target, source, tau):
    def module(things):
        things = [things] if isinstance(things, torch.nn.Module) else list(things)
        return (torch.nn.ParameterList if torch.is_tensor(things[0]) else torch.nn.ModuleList)(
            things
        )

    answer(target=module(target), source=module(source), tau=tau)


RIGHT = {"soft_update": [rl.soft_update, update_through_data, update_through_the_state]}
ALIKE = {
    "soft_update": [  # which differ only for modules that are not twins
        f"for {names} in zip(target.{kind}(), source.{kind}(){strict}):"
        for names, kind in (("old, new", "parameters"), ("kept, latest", "buffers"))
        for strict in ("", ", strict=False")
    ]
}
PLUGS = {"soft_update": plug_soft_update}
TESTED_IN = {"soft_update": "blocks.test_targets"}

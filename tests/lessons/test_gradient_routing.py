"""Lesson 16: its numbers against independent ones, and what its text reads off the widgets."""

import contextlib

import numpy as np
import pytest
import torch
from torch import nn

import rl_lessons as rl
from rl_lessons.agents.sac import alpha_loss, critic_loss, soft_values
from rl_lessons.course import lesson16 as lesson
from rl_lessons.course.lessons.gradient_routing import compute
from tests.checking.plugs import as_it_is
from tests.course.cells import cell, suspect


def sent(guard, guarded=True):
    return (compute.gradient_map(0.2, guard, guarded, guarded) > 0).astype(int).tolist()


def test_the_map_under_each_guard():
    assert sent("frozen") == compute.WANTED.tolist()
    assert (
        sent("no guard") == sent("eval mode") == [[1, 0, 0, 0], [1, 1, 0, 0], *sent("frozen")[2:]]
    )
    assert sent("no_grad") == [[1, 0, 0, 0], [0, 0, 0, 0], *sent("frozen")[2:]]
    assert sent("no guard", False) == [[1, 1, 1, 1], [1, 1, 0, 0], [0, 1, 1, 0], [0, 1, 1, 0]]


def test_alpha_scales_the_pull_of_the_entropy_alone():
    low, high = (compute.gradient_map(alpha, "frozen", True, True) for alpha in (0.2, 1))
    assert high[1:3, 1] / low[1:3, 1] == pytest.approx([1, 5], rel=1e-4)


def test_the_sum_of_the_notebooks_losses_has_the_gradients_of_the_librarys_sac():
    names = {"rl": rl, "torch": torch}
    for start in ("def critic_loss", "def sac_losses"):
        exec(cell("16", start), names)
    ours, batch = lesson.example()
    sum(names["sac_losses"](ours, batch).values()).sum().backward()

    sac, batch = lesson.example()
    alpha = sac.log_alpha.detach().exp()
    action, log_prob = sac.actor.sample_with_log_prob(batch.obs)
    next_action, next_log_prob = sac.actor.sample_with_log_prob(batch.next_obs)
    ahead = soft_values(sac.targets, batch.next_obs, next_action, -alpha * next_log_prob)
    losses = {
        "critics": critic_loss(sac.critics(batch.obs, batch.action), batch, ahead, sac.gamma),
        "actor": -soft_values(sac.critics, batch.obs, action, -alpha * log_prob),
        "log_alpha": alpha_loss(sac.log_alpha, -log_prob.mean(-1), -1),
    }
    for part, loss in losses.items():
        wanted = torch.autograd.grad(loss.mean(), rl.gather_parameters(getattr(sac, part)))
        got = tuple(p.grad for p in rl.gather_parameters(getattr(ours, part)))
        torch.testing.assert_close(got, wanted)
    assert all(p.grad is None for p in ours.targets.parameters())


def test_the_flattered_critic_has_no_gradient_left():
    policy, buffer = compute.densities(-0.3, 0.15, 0.1)
    q = torch.tensor(compute.biased_critic(policy, buffer), requires_grad=True)
    errors = (q - torch.tensor(compute.REWARDS)).square()
    (torch.tensor(buffer) @ errors - torch.tensor(policy) @ q).backward()
    assert q.grad.abs().max() < 1e-12


def test_its_peak_follows_the_policy_unless_the_buffer_is_the_policys_own():
    for mean in (-0.5, 0, 0.8):
        wide, narrow = (
            compute.biased_critic(*compute.densities(mean, s, 0.1)) for s in (0.15, 0.1)
        )
        assert compute.ACTIONS[wide.argmax()] == pytest.approx(mean, abs=0.07)
        assert narrow.max() > wide.max()
    np.testing.assert_allclose(
        compute.biased_critic(*compute.densities(-0.8, 0.1, 1)), compute.REWARDS + 0.5
    )


def test_the_agent_trains_on_the_sum_of_the_losses_that_it_is_given():
    def losses(sac, batch):
        return {
            "fit": (sac.critics(batch.obs, batch.action) - 3).square().mean((0, 2)),
            "price": sac.log_alpha[:, 0],
        }

    settings = {"steps": 400, "seeds": 2, "envs": 4, "hidden": 8, "lr": 0.05, "progress": False}
    run = rl.train(lesson.one_loss_sac, rl.Pendulum(), losses=losses, **settings)
    assert run.curves("value").values[:, -1] == pytest.approx([3, 3], abs=0.3)
    assert run.curves("alpha").values[:, -1].max() < 0.1
    with pytest.raises(ValueError, match="losses="):
        rl.train(lesson.one_loss_sac, rl.Pendulum(), **settings)


def test_the_suspects_encoder_learns_only_with_an_optimizer_made_after_the_tie():
    def train(fixed):
        torch.manual_seed(0)
        shared = nn.Sequential(nn.Linear(3, 8), nn.Tanh())
        before, obs = shared[0].weight.clone(), torch.randn(256, 3)
        critic, optimizer = suspect("16", nn=nn)(shared)
        optimizer = torch.optim.Adam(critic.parameters(), lr=0.03) if fixed else optimizer
        for _ in range(200):
            loss = (critic(obs)[:, 0] - obs[:, 0] * obs[:, 1]).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return loss.item(), not torch.equal(before, shared[0].weight)

    (slow, moved), (fast, moved_when_fixed) = train(False), train(True)
    assert (moved, moved_when_fixed) == (False, True)
    assert fast < slow / 5


# The exercises, for tests/checking: see tables.py there.


def setting(attribute, things_of):
    class ByClass:
        def __init__(self, *modules):
            self.before = [(x, getattr(x, attribute)) for m in modules for x in things_of(m)]

        def __enter__(self):
            for x, _ in self.before:
                setattr(x, attribute, False)

        def __exit__(self, *error):
            for x, value in self.before:
                setattr(x, attribute, value)

    def by_stack(*modules):
        stack = contextlib.ExitStack()
        for x in things_of(nn.ModuleList(modules)):
            stack.callback(setattr, x, attribute, getattr(x, attribute))
            setattr(x, attribute, False)
        return stack

    return ByClass, by_stack


RIGHT = {
    "frozen": [rl.frozen, *setting("requires_grad", nn.Module.parameters)],
    "eval_mode": [rl.eval_mode, *setting("training", nn.Module.modules)],
    "tie_weights": [
        rl.tie_weights,
        lambda *, target, source: target._parameters.update(source._parameters),
        lambda target, source: target.load_state_dict(
            source.state_dict(keep_vars=True), assign=True
        ),
    ],
}
PLUGS = {
    "frozen": as_it_is("frozen"),
    "eval_mode": as_it_is("eval_mode"),
    "tie_weights": as_it_is("tie_weights"),
}
TESTED_IN = {
    "frozen": "blocks.test_routing",
    "eval_mode": "blocks.test_routing",
    "tie_weights": "blocks.test_routing",
}

"""The agents' losses, each against its definition."""

import torch
from torch.testing import assert_close

import rl_lessons as rl
from rl_lessons.agents import dqn, imagination, meta_critic, ppo
from rl_lessons.agents._layers import Mlp, TwinCritics
from rl_lessons.agents._rng import BatchedRng


def streams(seeds=2):
    return BatchedRng(range(seeds), torch.device("cpu"))


def test_the_meta_gradient_agrees_with_finite_differences():
    rng = streams()
    actor, critics, meta = (
        Mlp.new(rng, [3, 6, 6, 1]),
        TwinCritics(rng, [4, 6, 1]),
        Mlp.new(rng, [6, 6, 1]),
    )
    torch.nn.ModuleList([actor, critics, meta]).double()
    obs, validation_obs = (4 * rng.uniform(2, 9, 3).double() - 2).unbind(1)

    def meta_loss(*values, second_order=True):
        def step(weights, loss):
            return rl.sgd_step(weights, loss, 0.5, second_order=second_order)

        with rl.hot_plug(meta, dict(zip(dict(meta.named_parameters()), values, strict=True))):
            return 1e4 * meta_critic.losses(actor, critics, meta, obs, validation_obs, step)[2]

    w = [p.detach().clone().requires_grad_() for p in meta.parameters()]
    assert torch.autograd.gradcheck(meta_loss, w, atol=1e-6)
    assert torch.autograd.grad(meta_loss(*w).sum(), w)[0].abs().max() > 1e-3
    assert torch.autograd.grad(
        meta_loss(*w, second_order=False).sum(), w[0], allow_unused=True
    ) == (None,)


def test_the_clip_removes_the_gradient_only_where_it_would_lead_further_away():
    ratio, advantage = torch.tensor([2, 2, 0.5, 0.5], requires_grad=True), torch.tensor([1, -1] * 2)
    objective = ppo.clipped_objective(ratio, advantage, 0.2)
    assert_close(objective, torch.tensor([1.2, -2, 0.5, -0.8]))
    assert torch.autograd.grad(objective.sum(), ratio)[0].tolist() == [0, -1, 1, 0]


def test_cases_worked_by_hand():
    ends = torch.tensor([0.5, 0.0, 1.0, 0.0])
    assert imagination.discount_weights(ends, 0.5).tolist() == [1, 0.25, 0.125, 0]
    online, target = (lambda _: torch.tensor([9.0, 0])), (lambda _: torch.tensor([1.0, 5]))
    assert [dqn.next_values(online, target, None, double).item() for double in (True, False)] == [
        1,
        5,
    ]


def test_the_model_is_not_blamed_for_a_reset_within_a_path():
    def perfect(obs, action):  # each step adds 1, pays 0 and does not terminate
        return torch.tensor([1.0, 0, -50]).expand(1, 1, 3)

    obs, never = torch.tensor([0.0, 1, 70]).view(3, 1, 1, 1), torch.zeros(3, 1, 1, dtype=torch.bool)
    path = {
        "obs": obs,
        "next_obs": obs + 1,
        "action": obs,
        "reward": 0.0 * never,
        "terminated": never,
    }
    assert imagination.model_loss(perfect, path | {"truncated": obs[..., 0] == 1}) < 1e-9
    assert imagination.model_loss(perfect, path | {"truncated": never}) > 1000

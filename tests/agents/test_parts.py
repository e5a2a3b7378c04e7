"""The layers and the replay that the agents are made of, each against its definition."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from torch.testing import assert_close

import rl_lessons as rl
from rl_lessons.agents._actors import StochasticActor
from rl_lessons.agents._layers import Mlp
from rl_lessons.agents._replay import PrioritizedReplay, Replay, reservoir_slot, sample_mixed
from rl_lessons.agents._rng import BatchedRng


def streams(seeds=2):
    return BatchedRng(range(seeds), torch.device("cpu"))


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("outputs", [1, 2])
def test_each_seeds_network_is_the_librarys_mlp_to_the_second_derivative(activation, outputs):
    net, x = (
        Mlp.new(streams(), [3, 5, 5, outputs], activation),
        streams().uniform(4, 6, 3).transpose(0, 1),
    )
    own = rl.mlp(3, 5, outputs, 2, activation=activation)
    for p, stacked in zip(own.parameters(), net.parameters(), strict=True):
        p.data = stacked[1].detach().view(p.shape)

    def derivatives(y, parameters):
        first = torch.autograd.grad(y.sin().sum(), parameters, create_graph=True)
        return y, first, torch.autograd.grad(sum(g.square().sum() for g in first), parameters)

    y, *ours = derivatives(net(x)[:, 1], list(net.parameters()))
    expected, *theirs = derivatives(own(x[:, 1]), list(own.parameters()))
    assert_close(y, expected)
    for grads, others in zip(ours, theirs, strict=True):
        for grad, other in zip(grads, others, strict=True):
            assert_close(grad[1].view(other.shape), other, atol=1e-3, rtol=1e-4)
            assert not grad[0].any()


@pytest.mark.parametrize("space", [rl.Space(3), rl.Space(low=[-1] * 3, high=1)])
def test_an_actor_samples_from_the_distribution_that_it_reports(space):
    actor = StochasticActor(streams(), [1, 4, 3], space, rl.gaussian_log_prob).requires_grad_(False)
    actor.net.b1 += torch.tensor([[1.0], [0], [-1]])
    obs = torch.zeros(2, 20_000, 1)
    drawn, out = actor.sample(obs), actor.net(obs)
    normal = torch.distributions.Independent(torch.distributions.Normal(out, 0.5), 1)
    exact = torch.distributions.Categorical(logits=out) if space.n else normal
    log_prob, entropy = actor.evaluate_actions(obs, drawn["action"])
    assert_close(
        (log_prob, drawn["log_prob"], entropy),
        (*[exact.log_prob(drawn["action"])] * 2, exact.entropy()),
    )
    assert_close(-log_prob.mean(1), entropy[:, 0], atol=0.04, rtol=0)


def serial(first, n, seeds=2):
    """Windows of two steps whose numbers say which seed and row they are."""
    number = 1000.0 * torch.arange(seeds)[:, None] + torch.arange(first, first + n)
    return {"reward": torch.stack([number, -number]), "odd": torch.stack([number % 2 == 1] * 2)}


@given(capacity=st.integers(1, 9), sizes=st.lists(st.integers(1, 12), min_size=1, max_size=4))
def test_replay_holds_for_each_seed_what_the_librarys_buffer_would(capacity, sizes):
    ours, theirs = Replay(streams(), capacity), rl.ReplayBuffer(capacity)
    for first, n in zip(np.cumsum([0, *sizes]), sizes, strict=False):
        ours.add(rows := serial(first, n))
        theirs.extend(reward=rows["reward"][0, 1])
    batch = ours.sample(300)
    assert batch["reward"][0, 1].unique().equal(theirs.state_dict()["rows"]["reward"].unique())
    assert batch["reward"][1].equal(-batch["reward"][0])
    assert batch["odd"][0].equal(batch["reward"][0] % 2 == 1)


def test_a_reservoir_keeps_every_row_equally_often_and_no_rule_reaches_another_seed():
    replay = Replay(streams(900), 3, reservoir_slot)
    replay.add(serial(0, 12, seeds=900))
    held = replay.state_dict()["rows"]["reward"][0]
    assert (held // 1000 == torch.arange(900)[:, None]).all()
    assert chisquare((held % 1000).long().flatten().bincount()).pvalue > 0.001
    with pytest.raises(IndexError, match="capacity is 3"):
        Replay(streams(), 3, lambda seen, capacity, u: seen).add(serial(0, 4))


def test_prioritized_replay_draws_and_weighs_each_seed_by_its_own_priorities():
    replay, errors = (
        PrioritizedReplay(streams(3), 5, alpha=0.5),
        torch.tensor([[1.0, 4, 9], [1e12, 1e12, 4e12], [0, -1, 1]]),
    )
    replay.add(serial(0, 3, seeds=3))
    replay.update_priorities(torch.arange(3).expand(3, 3), errors)
    replay.add(serial(3, 1, seeds=3))  # at each seed's own highest
    batch = replay.sample_by_priority(30_000, beta=1.0)
    for seed, masses in enumerate(torch.tensor([[1, 2, 3, 3], [1, 1, 2, 2], [1e-3, 1, 1, 1]])):
        index = batch["index"][seed]
        assert_close(index.bincount() / 30_000, masses / masses.sum(), atol=0.01, rtol=0)
        assert_close(batch["weight"][seed], masses.min() / masses[index])
        assert batch["reward"][0, seed].equal(1000.0 * seed + index)


def test_a_mixed_batch_has_the_librarys_shares():
    first, second = Replay(streams(), 200), Replay(streams(), 200)
    first.add(serial(0, 5))
    second.add(serial(500, 70))
    assert (sample_mixed(first, second, 100, 0.29)["reward"][0, 0] < 500).sum() == 100
    second.add(serial(500, 1))
    assert (sample_mixed(first, second, 100, 0.29)["reward"][0, 0] < 500).sum() == 29

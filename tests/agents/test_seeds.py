"""No seed depends on its company, whether that company is healthy or not."""

import dataclasses
import random

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import rl_lessons as rl
from rl_lessons.agents._optimizer import Adam
from tests.agents.cases import CASES, WATCHES, weights
from tests.sweeps import sweep


@pytest.mark.parametrize("case", CASES)
def test_a_seeds_first_thousand_steps_are_the_same_alone_or_among_sixteen(case):
    agent, env, settings = CASES[case]
    alone, among = (rl.train(agent, env, seeds=s, steps=1000, **settings) for s in ([11], 16))
    assert_close(weights(alone, 11), weights(among, 11), atol=2e-4, rtol=1e-3)
    np.testing.assert_allclose(alone.episodes[11], among.episodes[11], rtol=1e-4)
    for name, (_, values) in alone.metrics.items():
        np.testing.assert_allclose(values[0], among.metrics[name].values[11], rtol=1e-2, atol=1e-4)
    assert (weights(among, 10) - weights(among, 11)).abs().max() > 0.1


@dataclasses.dataclass(frozen=True)
class Poisoned(rl.Rescaled):
    """Seed 1 gets a poisonous number once, at each copy's 25th step."""

    what: str = "reward"
    poison: float = float("nan")
    taken: list = dataclasses.field(default_factory=list)

    def step(self, state, action, noise):
        results = dict(
            zip(("state", "reward", "end"), super().step(state, action, noise), strict=True)
        )
        self.taken.append(None)
        if len(self.taken) == 25:
            results[self.what][1] = self.poison
        return tuple(results.values())


POISONED = sweep(
    [case for case in CASES if case != "ppo_rnd"] + ["rnd"],
    sample=["ppo", "dqn_prioritized", "sac"],
    watches=WATCHES,
)


@pytest.mark.parametrize(("what", "poison"), [("reward", np.inf), ("state", np.nan)])
@pytest.mark.parametrize("case", POISONED)
def test_a_seed_that_diverges_is_reported_and_spoils_no_other(case, what, poison, caplog):
    agent, env, settings = CASES.get(case) or ("ppo_rnd", *CASES["ppo"][1:])
    world = rl.CartPole(10) if env == "CartPole-v1" else rl.Pendulum(10)
    clean = rl.train(agent, rl.Rescaled(world), seeds=3, steps=400, **settings)
    run = rl.train(agent, Poisoned(world, what=what, poison=poison), seeds=3, steps=400, **settings)
    assert list(run.diverged) == [1]
    assert "Seed 1 diverged" in caplog.text
    assert run.episodes[1][:, 0].max() <= run.diverged[1].step <= 200
    assert np.isnan(run.scores()).tolist() == [False, True, False]
    for seed in (0, 2):
        assert weights(run, seed).equal(weights(clean, seed))
        assert np.array_equal(run.episodes[seed], clean.episodes[seed])


@pytest.mark.parametrize("case", CASES)
def test_weights_that_blow_up_stop_the_run_without_an_exception(case):
    agent, env, settings = CASES[case]
    run = rl.train(agent, env, seeds=2, steps=1000, **settings, lr=3e38)
    assert sorted(run.diverged) == [0, 1]
    assert run.step < 1000
    assert not run.interrupted


def test_gradients_are_clipped_seed_by_seed_and_the_step_is_torchs_adam():
    rng = torch.Generator().manual_seed(0)
    start, pulls = torch.randn(2, 3, 2, generator=rng), torch.randn(5, 2, 3, 2, generator=rng)
    pulls *= torch.tensor([100, 0.01])[:, None, None]
    ours = torch.nn.Parameter(start.clone())
    adam = Adam(ours, lr=0.1, max_norm=1.0, log=lambda **_: None)
    for pull in pulls:
        adam.minimize(loss=(ours * pull).sum((1, 2)))
    for seed in range(2):
        theirs = torch.nn.Parameter(start[seed].clone())
        optimizer = torch.optim.Adam([theirs], lr=0.1)
        for pull in pulls:
            theirs.grad = pull[seed].clone()
            rl.clip_grad_norm_(theirs, 1.0)
            optimizer.step()
        assert_close(ours[seed], theirs)


def test_no_global_generator_is_read_or_moved():
    def states():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()

    for agent, env, settings in CASES.values():
        before = states()
        rl.train(agent, env, seeds=2, steps=100, **settings)
        assert states() == before

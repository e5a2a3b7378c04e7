"""The agents that learn from a data set or from an expert: bc, dagger and td3_bc."""

import dataclasses

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch.nn import functional
from torch.testing import assert_close

import rl_lessons as rl
from rl_lessons.agents.bc import cloning_loss
from rl_lessons.agents.td3_bc import td3_bc_loss
from rl_lessons.blocks._nested import each, leaves, stacked
from rl_lessons.experiments.job_training import JobTraining
from rl_lessons.experiments.runs import _unit
from tests.agents.cases import weights
from tests.agents.imitation_cases import (
    CART,
    IMITATION_CASES,
    PENDULUM,
    balance,
    damp,
    made_up,
)
from tests.agents.modules import layers, stateful
from tests.envs.recorded import ACTIONS, OBSERVATIONS, Noise

every_agent = pytest.mark.parametrize("case", IMITATION_CASES)
ONCE = {"evaluations": 1, "envs": 1}


def train(case, env=None, seeds=2, steps=40, **more):
    agent, usual, settings = IMITATION_CASES[case]
    return rl.train(agent, env or usual, seeds=seeds, steps=steps, **settings | more)


def test_the_losses_worked_by_hand():
    logits = torch.tensor([[1.0, 3.0], [1.0, 1.0]]).log()
    assert_close(cloning_loss(logits, torch.tensor([1, 0])).exp(), torch.tensor(8 / 3).sqrt())
    assert cloning_loss(torch.tensor([[1.0, 3.0]]), torch.zeros(1, 2)) == 5
    q = torch.tensor([-1.0, -3.0], requires_grad=True)
    (loss := td3_bc_loss(q, torch.tensor([[1.0], [0.0]]), torch.zeros(2, 1), alpha=3)).backward()
    assert (loss.item(), q.grad.tolist()) == (3.5, [-0.75, -0.75])


@pytest.mark.parametrize(
    ("case", "block"),
    [
        ("bc", {"cloning_loss": functional.cross_entropy}),
        ("dagger", {"cloning_loss": functional.cross_entropy}),
        ("td3_bc", {"td3_bc_loss": td3_bc_loss.__call__}),
    ],
)
def test_a_readers_loss_runs_inside(case, block):
    ((name, right),) = block.items()
    usual = weights(train(case))
    assert_close(weights(train(case, **block)), usual, atol=1e-4, rtol=0)
    assert (weights(train(case, **{name: lambda *x, **k: -right(*x, **k)})) - usual).max() > 0.01


@every_agent
@pytest.mark.parametrize("network", [None, layers])
def test_a_seed_is_the_same_alone_or_among_others(case, network):
    alone, among = (train(case, seeds=seeds, network=network) for seeds in ([3], 5))
    assert_close(weights(alone, 3), weights(among, 3), atol=2e-4, rtol=1e-3)
    np.testing.assert_allclose(alone.episodes[3], among.episodes[3], rtol=1e-4)
    assert (weights(among, 2) - weights(among, 3)).abs().max() > 0.1


@pytest.mark.parametrize(
    ("case", "more"),
    [
        *((case, {}) for case in IMITATION_CASES),
        ("bc", {"env": lambda: gymnasium.make("CartPole-v1", max_episode_steps=30)}),
        ("td3_bc", {"network": stateful}),
    ],
)
def test_a_run_resumes_exactly_and_opens_again(case, more, tmp_path, monkeypatch):
    whole = train(case, out=tmp_path / "whole", **more)
    with monkeypatch.context() as patch:
        patch.setattr(JobTraining, "on_step", lambda self, job: job.step < 23)
        assert train(case, out=tmp_path / "parts", **more).interrupted
    train(case, out=tmp_path / "parts", **more)
    for name in ("curves.csv", "metrics.csv"):
        assert (tmp_path / "parts" / name).read_text() == (tmp_path / "whole" / name).read_text()
    opened = rl.load_run(tmp_path / "parts", network=more.get("network"))
    assert_close(opened.policy._state["networks"], whole.policy._state["networks"], atol=0, rtol=0)
    assert (opened.evaluate(2, env=whole._env) == whole.evaluate(2)).all()
    longer = train(case, out=tmp_path / "parts", seeds=3, steps=60, **more)
    assert (longer.step, np.isfinite(longer.scores()).sum()) == (60, 3)
    if case != "td3_bc":
        with pytest.raises(ValueError, match="no values"):
            longer.policy.value(np.zeros((3, 1, 4)))


def test_a_folder_knows_data_and_experts_by_content(tmp_path):
    first = train("bc", out=tmp_path / "bc")
    episodes = IMITATION_CASES["bc"][2]["data"].episodes()
    again = train("bc", out=tmp_path / "bc", data=rl.Dataset(CART, episodes))
    assert weights(again).equal(weights(first))
    for name in ("obs", "action", "reward", "terminated"):
        changed = each(torch.clone, episodes[0])
        changed[name][-1] = changed[name][-1] == 0
        with pytest.raises(ValueError, match="data: Dataset"):
            train("bc", out=tmp_path / "bc", data=rl.Dataset(CART, [changed]))

    gains = torch.ones(4)
    for name, expert, other in [
        ("closure", lambda obs: obs @ gains > 0, None),
        ("policy", first.policy[0], first.policy[1]),
    ]:
        for _ in "12":
            train("dagger", out=tmp_path / name, expert=expert)
        gains[0] += 1
        with pytest.raises(ValueError, match="expert: "):
            train("dagger", out=tmp_path / name, expert=other or expert)


@every_agent
def test_weights_that_blow_up_stop_the_run_without_an_exception(case):
    run = train(case, lr=3e38)
    assert (sorted(run.diverged), run.interrupted) == ([0, 1], False)


@dataclasses.dataclass(frozen=True)
class Poisoned(rl.Rescaled):
    def step(self, state, action, noise):
        state, reward, terminated = super().step(state, action, noise)
        state[1] = reward[1] = torch.nan
        return state, reward, terminated


@every_agent
def test_a_seed_whose_environment_gives_nan_spoils_no_other(case):
    world = IMITATION_CASES[case][1]
    run, clean = train(case, Poisoned(world)), train(case, rl.Rescaled(world))
    assert list(run.diverged) == [1]
    assert weights(run, 0).equal(weights(clean, 0))


@pytest.mark.parametrize("case", ["bc", "td3_bc"])
def test_the_environment_draws_the_curve_and_teaches_nothing(case):
    run = train(case, steps=10)
    other = train(case, rl.Rescaled(IMITATION_CASES[case][1], -3, 1, 100), steps=10, evaluations=1)
    assert weights(run).equal(weights(other))
    assert run.episodes[0][:, 0].tolist() == [3, 3, 5, 5, 8, 8, 10, 10]


def test_they_compare_with_each_other_and_the_axis_says_what_a_step_is():
    variants = {case: {"agent": case, **IMITATION_CASES[case][2]} for case in ("bc", "dagger")}
    runs = rl.compare("bc", CART, variants, seeds=2, steps=60).runs
    assert weights(runs["bc"]).equal(weights(train("bc", steps=60)))
    assert _unit(runs["bc"]) == "updates" != _unit(runs["dagger"])


def test_the_curve_is_the_policys_own_return():
    class Steady(rl.Pendulum):
        def start(self, rng):
            return [1.0, 0.0]

    run = train("td3_bc", Steady(12))
    np.testing.assert_allclose(run.scores(last=2), run.evaluate(1)[:, 0], rtol=1e-5)


def is_high(obs):
    """A yes or no that every kind of observation holds."""
    x = leaves(obs)[0].float().reshape(len(leaves(obs)[0]), -1)
    return x[:, 0] > 0


class Signal(Noise):
    """As its parent, but an image is all dark or all bright."""

    def observe(self):
        level = 255 * self.np_random.integers(2)
        return each(lambda x: np.full_like(x, level) if x.ndim == 3 else x, super().observe())


CHOICES = {
    "box": [[19, 0.05], [25, -0.05]],
    "discrete": [7, 5],
    "multi": [[1, 1], [2, -1]],
    "binary": [[0, 1], [1, 0]],
}


@pytest.mark.parametrize("agent", ["bc", "dagger"])
@pytest.mark.parametrize(("observations", "actions"), list(zip(OBSERVATIONS, ACTIONS, strict=True)))
def test_an_expert_is_copied_in_any_spaces_and_in_its_own_units(agent, observations, actions):
    def expert(obs):
        return torch.tensor(CHOICES[actions])[is_high(obs).long()]

    env = Signal(observations, actions)
    data = rl.Dataset.collect(env, expert, episodes=50, batched=True)
    own = {"data": data, "steps": 120, **ONCE}
    if agent == "dagger":
        own = {"expert": expert, "steps": 128, "rollout": 8, "updates": 30}
    run = rl.train(agent, env, seeds=1, hidden=16, batch=16, lr=0.01, **own)
    obs = stacked(np.array, [env.reset(seed=1000 + i)[0] for i in range(30)])
    obs = each(torch.as_tensor, obs)
    gaps = (run.policy[0](obs) - expert(obs)).abs().reshape(30, -1).numpy()
    assert 5 < is_high(obs).sum() < 25
    assert (gaps < ([3, 0.05] if actions == "box" else 0.5)).all(1).mean() > 0.8


def test_td3_bc_takes_images_among_other_parts():
    env = Noise("nested")
    data = rl.Dataset.collect(env, lambda obs: [20, 0], episodes=3)
    run = train("td3_bc", env, data=data, steps=4, **ONCE)
    assert np.isfinite(run.evaluate(1)).all()


def test_dagger_asks_about_its_own_states_unless_the_expert_drives():
    def asked(**settings):
        seen = []
        expert = lambda obs: seen.append(obs) or torch.full((len(obs), 1), 9.0)  # noqa: E731
        train("dagger", PENDULUM, seeds=1, steps=12, envs=1, expert=expert, **settings)
        return torch.cat(seen)

    experts = rl.Dataset.collect(PENDULUM, lambda obs: [2.0], episodes=1).transitions()["obs"]
    assert_close(asked(expert_steps=12), experts)
    assert (asked() - experts).abs().max() > 0.1


def test_a_square_batch_costs_the_expert_only_one_more_call():
    seen = []
    train("dagger", seeds=1, steps=12, expert=lambda obs: seen.append(obs) or balance(obs))
    assert [len(obs) for obs in seen] == [5, 4, 4, 4]


def test_the_order_of_a_dicts_keys_in_the_data_does_not_matter():
    env = Noise("nested")
    data = rl.Dataset.collect(env, lambda obs: [20, 0], episodes=3)
    backwards = spaces.Dict(list(env.observation_space.items())[::-1])
    other = rl.Dataset((backwards, env.action_space), data.episodes())
    first, second = (train("bc", env, data=x, steps=2, **ONCE) for x in (data, other))
    assert weights(first).equal(weights(second))


def test_a_feature_that_the_data_never_varies_is_not_magnified():
    episode = IMITATION_CASES["td3_bc"][2]["data"].episodes()[0]
    episode["obs"][:, 0] = 0.3
    policy = train("td3_bc", data=rl.Dataset(PENDULUM, [episode])).policy[0]
    assert_close(policy([0.301, 0, 0]), policy([0.3, 0, 0]), atol=0.01, rtol=0)


def one_state(action, reward, end):
    """Each step is an episode, from the one state and back to it."""
    env = Noise()
    env.observation_space, env.action_space = spaces.Discrete(1), spaces.Box(-1, 1, (1,))
    zeros = np.zeros(len(action), int)
    flags = {"terminated": zeros, "truncated": zeros, end: zeros + 1}
    steps = {"obs": zeros, "action": action[:, None], "reward": reward, "next_obs": zeros}
    return env, rl.Dataset.from_transitions(env, **steps, **flags)


@pytest.mark.parametrize(("end", "value"), [("truncated", 2), ("terminated", 1)])
def test_td3_bc_bootstraps_through_a_truncation_and_not_through_a_termination(end, value):
    env, data = one_state(np.linspace(-1, 1, 20), np.ones(20), end)
    run = train("td3_bc", env, data=data, steps=200, gamma=0.5, tau=0.2, lr=0.01, **ONCE)
    assert_close(run.policy.value([[0], [0]]), torch.full((2, 1), float(value)), atol=0.1, rtol=0)


def test_without_cloning_the_actor_leaves_the_data():
    """Beyond the actions that were tried, the critic guesses, and nothing corrects it."""
    tried = np.linspace(-0.2, 0.2, 20)
    env, data = one_state(tried, 5 + tried, "terminated")
    settings = {"seeds": 5, "steps": 300, "lr": 0.01, "hidden": 16, "alpha": 2.5, **ONCE}
    held, free = (
        train("td3_bc", env, data=data, cloning=x, **settings).policy([[0]] * 5).abs().median()
        for x in (True, False)
    )
    assert 0.1 < held < 0.4 < 0.6 < free  # the first is near alpha / (2 * 5)


HALVED = (spaces.Box(-8, 8, (3,)), spaces.Box(-1, 1, (1,)))


@pytest.mark.parametrize(
    ("case", "changes", "message"),
    [
        ("bc", {"data": None}, "Pass data="),
        ("bc", {"data": {"obs": []}}, "from_transitions"),
        ("bc", {"env": PENDULUM}, "The data's observations are in"),
        ("td3_bc", {"data": made_up(HALVED, 3, damp)}, r"The data's actions are in Box\(-1"),
        ("td3_bc", {"env": CART}, "try bc"),
        ("dagger", {"expert": None}, "needs expert="),
        ("dagger", {"expert": lambda obs: 1}, r"must give \[8\]"),
        # Written for one observation. With one seed there are as many of them as numbers in each.
        ("dagger", {"expert": lambda obs: obs[2] > 0, "seeds": 1}, r"not obs\[2\]"),
        ("dagger", {"expert": lambda obs: int(obs[2] > 0)}, r"not obs\[2\]"),
        ("dagger", {"expert": lambda obs: 1 if obs[2] > 0 else 0}, r"not obs\[2\]"),
        ("dagger", {"expert": lambda obs: balance(obs) + 2}, r"not in Discrete\(2\)"),
        ("dagger", {"expert": lambda obs: obs[:, 0].sigmoid()}, r"not in Discrete\(2\)"),
        ("dagger", {"expert": lambda obs: obs[:, 0] * np.nan}, "NaN"),
    ],
)
def test_what_cannot_be_learned_from_is_refused(case, changes, message):
    with pytest.raises(ValueError, match=message):
        train(case, **changes)


@every_agent
def test_the_probes_are_refused(case):
    with pytest.raises(ValueError, match="the probes have neither"):
        rl.probe(case)

"""The hidden state, wherever it is kept, against a replay of the whole episode from its start."""

import copy
import functools
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper
from torch import nn
from torch.testing import assert_close

import rl_lessons as rl
from rl_lessons.agents import recurrent_ppo
from rl_lessons.agents._gru import Gru
from rl_lessons.agents._job import TrainingJob
from rl_lessons.agents._rng import BatchedRng
from rl_lessons.blocks.gaussians import gaussian_log_prob
from rl_lessons.envs import _backlog
from rl_lessons.envs._copies import copy_seed
from rl_lessons.experiments.evaluation import UNSEEN
from tests.agents.cases import weights

TINY = {"hidden": 8, "envs": 2, "rollout": 7, "sequence": 3, "epochs": 1}


class Dice(gym.Env):
    """Random observations. Its episodes terminate and are truncated in turn."""

    observation_space = gym.spaces.Box(-2, 2, (2,))
    action_space = gym.spaces.Discrete(3)

    def __init__(self, length=4):
        self.length, self.episode = length, 0

    def look(self):
        return self.np_random.uniform(-2, 2, 2).astype(np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episode, self.t = self.episode + 1, 0
        return self.look(), {}

    def step(self, action):
        self.t += 1
        over, odd = self.t == self.length, self.episode % 2 == 1
        return self.look(), float(action), over and odd, over and not odd, {}


def vector(mode, lengths=(2, 5)):
    return SyncVectorEnv([functools.partial(Dice, n) for n in lengths], autoreset_mode=mode)


def with_backlog(lengths=(2, 5)):
    """Under a wrapper, a copy spends a step on each reset, and the other runs ahead."""
    return VectorWrapper(vector(AutoresetMode.NEXT_STEP, lengths))


ENVS = {
    "single": Dice,
    "world": rl.Pendulum(5),
    "same step": lambda: vector(AutoresetMode.SAME_STEP),
    "backlog": with_backlog,
}


def new_agent(env, **settings):
    config = recurrent_ppo.Config(**TINY | settings)
    job = TrainingJob(rl.Collector(env, seeds=2, envs=config.envs), 10**6)
    blocks = rl.gae, recurrent_ppo.clipped_objective, gaussian_log_prob, None, None
    agent = recurrent_ppo.Agent(job, config, *blocks, None)
    with torch.no_grad():  # a new actor ignores its input, and would hide any fault
        agent.actor.net.tensors()[-2].mul_(100)
    return agent


def three_rollouts(agent):
    parts = [agent.collect_rollout() for _ in range(3)]
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


@torch.no_grad()
def replayed(agent, rollout):
    hidden, rows = torch.zeros_like(rollout["hidden"][0]), []
    for t, ended in enumerate(rollout["terminated"] | rollout["truncated"]):
        after = agent.remember(rollout["obs"][t], hidden)
        reached = agent.remember(rollout["next_obs"][t], after)
        rows.append((hidden, agent.critic(after), agent.critic(reached)))
        hidden = after * ~ended[..., None]
    columns = map(torch.stack, zip(*rows, strict=True))
    return dict(zip(("hidden", "value", "next_value"), columns, strict=True))


def break_the_carry(monkeypatch, fault):
    carry = rl.Collector._carry_hidden

    def broken(self, hidden, outcome):
        never = torch.zeros_like(outcome.terminated)
        if fault == "forgets":
            return carry(self, 0 * hidden, outcome)
        return carry(self, hidden, outcome._replace(**{fault: None if fault == "real" else never}))

    monkeypatch.setattr(rl.Collector, "_carry_hidden", broken)


def test_the_gru_is_torchs_and_no_gradient_crosses_a_start():
    rng = BatchedRng([0, 1], torch.device("cpu"))
    gru = Gru([x + 0.3 * rng.normal_like(x) for x in Gru.new(rng, 3, 5).tensors()])
    x, stored = (rng.uniform(4, 2, n).movedim(1, 0).requires_grad_() for n in (3, 5))
    starts = torch.tensor([False, False, True, False])[:, None, None].expand(4, 2, 2)
    found = gru.unroll(x, stored, starts)
    for seed in range(2):
        own = [w[seed].squeeze(-1) for w in gru.tensors()]
        cell = nn.GRUCell(3, 5)
        names = "weight_ih", "bias_ih", "weight_hh", "bias_hh"
        cell.load_state_dict(dict(zip(names, own, strict=True)))
        for t in range(4):
            before = stored[t, seed] if t in (0, 2) else found[t - 1, seed]
            assert_close(found[t, seed], cell(x[t, seed], before))
    (gradient,) = torch.autograd.grad(found[-1].sum(), x)
    assert gradient.flatten(1).any(1).tolist() == [False, False, True, True]


@pytest.mark.parametrize("env", ENVS)
def test_hidden_states_and_bootstraps_are_those_of_the_whole_episode(env):
    rollout = three_rollouts(agent := new_agent(ENVS[env]))
    expected = replayed(agent, rollout)
    assert_close({name: rollout[name] for name in expected}, expected)
    # The bootstraps that are tempting at a time limit would not have passed.
    cut, right = rollout["truncated"][:-1], expected["next_value"][:-1]
    memoryless = agent.critic(agent.remember(rollout["next_obs"], 0 * rollout["hidden"]))
    a_step_late = agent.critic(agent.remember(rollout["next_obs"], rollout["hidden"]))
    for wrong in (rollout["value"][1:], memoryless[:-1], a_step_late[:-1]):
        assert (wrong - right)[cut].abs().mean() > 0.01


@pytest.mark.parametrize("fault", ["terminated", "truncated", "real", "forgets"])
def test_a_collector_that_ignores_any_of_these_is_caught(fault, monkeypatch):
    break_the_carry(monkeypatch, fault)
    rollout = three_rollouts(agent := new_agent(with_backlog))
    assert (rollout["hidden"] - replayed(agent, rollout)["hidden"]).abs().max() > 0.1


def first_log_ratios(agent, spoil=dict):
    """Of every minibatch of the third rollout, while the weights stand still."""
    rollout = [agent.collect_rollout() for _ in range(3)][-1]
    update, found = agent.update, []
    agent.optimizer.step = lambda grads: None
    agent.update = lambda batch: found.append(update(spoil(batch))) or found[-1]
    agent.learn(rollout, rollout["reward"], rollout["value"])
    return torch.cat([x["log_ratio"] for x in found], 1).abs()


@pytest.mark.parametrize(("sequence", "batch"), [(1, 4), (3, 6), (3, 1), (50, 256)])
@pytest.mark.parametrize("env", ENVS)
def test_the_first_ratio_is_one(env, sequence, batch):
    found = first_log_ratios(new_agent(ENVS[env], sequence=sequence, batch=batch))
    assert found.shape[1] == 2 * (9 if sequence == 3 else 7)
    assert found.max() < 2e-5


@pytest.mark.parametrize("lost", ["hidden", "starts"])
def test_it_is_not_without_the_stored_states_or_the_flags(lost):
    found = first_log_ratios(new_agent(Dice), lambda x: x | {lost: torch.zeros_like(x[lost])})
    assert found.max() > 0.05


def test_it_is_one_across_the_rows_that_a_backlog_drops(monkeypatch):
    monkeypatch.setattr(_backlog, "_LEAD", 2)
    env = functools.partial(with_backlog, (1, 1000))
    rollout = three_rollouts(new_agent(env))
    gaps = rollout["truncated"][:-1, :, 1]
    assert gaps.any()
    assert rollout["hidden"][1:, :, 1][gaps].all()  # that episode went on, and so did its memory
    assert first_log_ratios(new_agent(env)).max() < 2e-5


def test_sequences_are_consecutive_steps_of_one_environment_and_leave_none_out():
    serial = torch.arange(7)[:, None, None] + 10 * torch.arange(6).view(2, 3)
    found = recurrent_ppo.sequences({"obs": serial}, 3)["obs"]
    assert found[:, 1, 2].tolist() == [[50, 51, 52], [53, 54, 55], [54, 55, 56]]


@pytest.mark.parametrize("saved", [True, False])
def test_a_world_resumes_exactly_only_with_its_hidden_state(saved, monkeypatch):
    options = {"seeds": 2, "steps": 56, "progress": False, **TINY}
    whole = rl.train("recurrent_ppo", rl.Pendulum(50), **options)
    with monkeypatch.context() as patch:
        patch.setattr("rl_lessons.experiments.job_training.JobTraining.on_step", lambda *_: False)
        if not saved:
            state = rl.Collector._state
            patch.setattr(rl.Collector, "_state", lambda x: state(x) | {"hidden": 0 * x._hidden})
        part = rl.train("recurrent_ppo", rl.Pendulum(50), **options)
    assert part.step == 14
    assert weights(part.resume()).equal(weights(whole)) == saved


def test_gymnasiums_episodes_begin_again_and_so_does_the_hidden_state():
    collector = (agent := new_agent(Dice)).job.collector
    agent.collect_rollout()
    assert collector._hidden.all()
    assert not collector._restore(collector._state())
    assert not agent.collect_rollout()["hidden"][0].any()


@functools.cache
def trained():
    """Its actions are real numbers, so any change in its hidden state shows in its return."""
    settings = TINY | {"lr": 0.05, "epochs": 2}
    return rl.train("recurrent_ppo", rl.Pendulum(12), seeds=2, steps=56, **settings)


def play(env, seed):
    env.reset(seed=seed)
    total, over = 0.0, False
    while not over:
        _, reward, terminated, truncated, _ = env.step(env.act())
        total, over = total + reward, terminated or truncated
    return total


@pytest.mark.parametrize("fault", [None, "forgets", "never begins again"])
def test_evaluate_plays_each_episode_as_a_users_loop_does(fault, monkeypatch):
    run = trained()
    if fault == "forgets":
        break_the_carry(monkeypatch, fault)
    elif fault:
        begin = rl.Collector._begin_hidden
        once = lambda x, size: None if size and x._hidden.numel() else begin(x, size)  # noqa: E731
        monkeypatch.setattr(rl.Collector, "_begin_hidden", once)
        break_the_carry(monkeypatch, "truncated")
    found = run.evaluate(33)[1, [0, 32]]  # the last is in a second round of 32
    env = run.policy[1].attach(rl.to_gymnasium(rl.Pendulum(12)))
    expected = [play(env, copy_seed(UNSEEN + 1, 0) + offset) for offset in (0, 1 << 48)]
    agree = {None: [True, True], "forgets": [False, False]}.get(fault, [True, False])
    assert np.isclose(found, expected, rtol=1e-6).tolist() == agree


@pytest.mark.parametrize("forgets", [False, True])
def test_watch_remembers(forgets, monkeypatch):
    run = trained()
    if forgets:
        break_the_carry(monkeypatch, "forgets")
    expected = play(run.policy[1].attach(rl.to_gymnasium(rl.Pendulum(12))), copy_seed(UNSEEN, 0))
    assert (f"earns {expected:.4g} " in run.watch(1).alt) != forgets


def test_an_attached_policy_is_the_agent_that_was_trained():
    agent = new_agent(Dice, normalize_rewards=False)
    rollout, env = agent.collect_rollout(), agent.policy()[1].attach(Dice())
    env.reset(seed=copy_seed(1, 0))
    for t, action in enumerate(rollout["action"][:, 1, 0].tolist()):
        assert env.value() == pytest.approx(rollout["value"][t, 1, 0].item(), abs=1e-5)
        assert env.act() == agent.actor.net(rollout["next_hidden"][t])[1, 0].argmax()
        if any(env.step(action)[2:4]):
            env.reset()


def test_it_cannot_be_called_without_its_memory():
    policy, obs = trained().policy, torch.zeros(2, 1, 3)
    for call in (policy, policy.value, policy[0], policy[0].value):
        with pytest.raises(ValueError, match=r"run.policy\[0\].attach\(env\)"):
            call(obs)


def test_it_cannot_be_used_with_a_stale_one():
    env = trained().policy[0].attach(inner := rl.to_gymnasium(rl.Pendulum(12)))
    with pytest.raises(gym.error.ResetNeeded):
        env.act()
    first = play(env, 0)
    inner.reset()  # behind the wrapper's back
    for call in (env.act, env.value, lambda: env.step([0.0])):
        with pytest.raises(gym.error.ResetNeeded):
            call()
    env.reset(seed=1)
    inner.step(env.act())
    with pytest.raises(ValueError, match="not on the one inside it"):
        env.act()
    assert play(env, 0) == first  # a reset in the middle of an episode clears it too


def test_the_wrong_environment_is_refused():
    with pytest.raises(ValueError, match=r"this environment needs Box\[2\] to Discrete"):
        trained().policy[0].attach(Dice())
    for env in ("Pendulum-v1", rl.Pendulum(), with_backlog()):
        with pytest.raises(TypeError, match="one Gymnasium environment"):
            trained().policy[0].attach(env)


def test_a_folder_with_more_seeds_and_the_users_encoder_opens(tmp_path):
    def encoder(space, outputs):
        return nn.Sequential(nn.Linear(3, outputs), nn.LayerNorm(outputs))

    options = {"steps": 28, "network": encoder, **TINY}
    for seeds in ([1], 2):
        rl.train("recurrent_ppo", rl.Pendulum(6), seeds=seeds, out=tmp_path, **options)
    whole = rl.train("recurrent_ppo", rl.Pendulum(6), seeds=2, **options)
    loaded = rl.load_run(tmp_path, network=encoder)
    order = [whole.seeds.index(seed) for seed in loaded.seeds]
    assert order == [0, 1]
    np.testing.assert_allclose(loaded.evaluate(2, env=rl.Pendulum(6)), whole.evaluate(2), 1e-4)
    ours, theirs = (
        run.policy[1].attach(rl.to_gymnasium(rl.Pendulum(6))) for run in (loaded, whole)
    )
    assert play(ours, 0) == pytest.approx(play(theirs, 0), rel=1e-4)
    with pytest.raises(ValueError, match="network=make_net"):
        rl.load_run(tmp_path).evaluate(env=rl.Pendulum(6))


def test_a_stored_folder_opens_and_goes_on(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/recurrent_run_v2.zip", tmp_path)
    run = rl.load_run(tmp_path)
    assert run.evaluate(1)[:, 0] == pytest.approx([-1352.529, -1401.355], rel=1e-3)
    settings = run.config["settings"]
    longer = rl.train("recurrent_ppo", "Pendulum-v1", seeds=2, steps=42, out=tmp_path, **settings)
    assert (longer.step, longer.config["earlier_steps"]) == (42, [28])


class AnySpaces(gym.Env):
    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = copy.deepcopy(observation_space), action_space

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(0)
        self.t = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.t += 1
        return self.observation_space.sample(), float(np.sum(action)), self.t == 3, False, {}


IMAGE = gym.spaces.Box(0, 255, (8, 8, 3), np.uint8)
SPACES = [
    (gym.spaces.Discrete(4, start=2), gym.spaces.Box(2, 5, (2, 2))),
    (IMAGE, gym.spaces.MultiDiscrete([2, 3], start=[1, 0])),
    (gym.spaces.Dict(a=IMAGE, b=gym.spaces.MultiBinary(3)), gym.spaces.Discrete(2, start=5)),
    (gym.spaces.Tuple([gym.spaces.Discrete(2), Dice.observation_space]), gym.spaces.MultiBinary(2)),
]


@pytest.mark.parametrize("spaces", SPACES, ids=lambda pair: type(pair[0]).__name__)
def test_it_takes_the_spaces_that_ppo_takes(spaces, tmp_path):
    make = functools.partial(AnySpaces, *spaces)
    assert first_log_ratios(new_agent(make)).max() < 1e-4
    rl.train("recurrent_ppo", make, seeds=2, steps=28, out=tmp_path, **TINY)
    run = rl.load_run(tmp_path)
    assert play(run.policy[1].attach(make()), 0) == pytest.approx(run.evaluate(1, env=make)[1, 0])


def test_cartpole_without_velocities_is_cartpole_with_two_numbers_hidden():
    def push(obs):
        return (obs[..., 0] < 0).long()

    full, part = (
        rl.Collector(env, envs=3).collect(push, 60)
        for env in ("CartPole-v1", "CartPoleNoVelocity-v1")
    )
    assert part["terminated"].any()
    assert_close(part, full | {name: full[name][..., [0, 2]] for name in ("obs", "next_obs")})

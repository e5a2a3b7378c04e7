import dataclasses
import functools
import json
import shutil
import signal
from pathlib import Path

import filelock
import gymnasium as gym
import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons import course
from rl_lessons.agents._job import TrainingJob
from rl_lessons.course.catalogue import find
from tests.agents.cases import CASES, IN_VERSION_1, weights

FIXTURES = Path(__file__).parents[1] / "fixtures"
TINY = {"seeds": 2, "steps": 320, "hidden": 8, "rollout": 4, "epochs": 1}


class Crash(BaseException):
    pass


def crash():
    raise Crash


@pytest.fixture
def at_step(monkeypatch):
    """Makes something happen once, in the middle of the iteration that passes a step."""

    def arrange(step, event):
        collect, events = TrainingJob.collect, [event]

        def collect_and_then(job, *args):
            rollout = collect(job, *args)
            if job.step >= step and events:
                events.pop()()
            return rollout

        monkeypatch.setattr(TrainingJob, "collect", collect_and_then)

    return arrange


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("case", CASES)
def test_after_a_crash_every_agent_ends_exactly_as_it_would_have(case, tmp_path, at_step, caplog):
    agent, env, settings = CASES[case]
    env = {"Pendulum-v1": rl.Pendulum(7), "Maze": rl.Maze(time_limit=7)}.get(env, env)
    options = {"seeds": 2, "steps": 330, **settings}
    whole = rl.train(agent, env, out=tmp_path / "whole", **options)
    at_step(200, lambda: signal.raise_signal(signal.SIGINT))
    assert rl.train(agent, env, out=tmp_path / "broken", **options).interrupted
    at_step(260, crash)
    with pytest.raises(Crash):
        rl.train(agent, env, out=tmp_path / "broken", **options)
    caplog.set_level("INFO", "rl_lessons")
    resumed = rl.train(agent, env, out=tmp_path / "broken", **options)
    assert "from step 2" in caplog.text
    assert weights(resumed).equal(weights(whole))
    for name in ("curves.csv", "metrics.csv"):
        assert (tmp_path / "broken" / name).read_text() == (tmp_path / "whole" / name).read_text()


def test_an_interrupt_keeps_the_work_in_memory_and_a_second_one_is_not_swallowed(at_step):
    whole = rl.train("ppo", "CartPole-v1", **TINY)
    at_step(150, lambda: signal.raise_signal(signal.SIGINT))
    part = rl.train("ppo", "CartPole-v1", **TINY)
    assert (part.interrupted, part.step) == (True, 160)
    assert "interrupted" in repr(part)
    assert part.resume() is part
    assert not part.interrupted
    assert weights(part).equal(weights(whole))
    at_step(150, lambda: [signal.raise_signal(signal.SIGINT) for _ in range(2)])
    with pytest.raises(KeyboardInterrupt):
        rl.train("ppo", "CartPole-v1", **TINY)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_folder_holds_the_run_and_a_finished_one_is_not_touched(tmp_path):
    run = rl.train("ppo", "CartPole-v1", out=tmp_path, **TINY | {"steps": 301}, lr=0.002)
    config = json.loads((tmp_path / "config.json").read_text())
    assert (config["version"], config["seeds"], config["settings"]["lr"]) == (2, [0, 1], 0.002)
    assert json.loads((tmp_path / "versions.json").read_text())["numpy"] == np.__version__
    assert "Training ppo on CartPole-v1" in (tmp_path / "log.txt").read_text()
    assert len(list(tmp_path.glob("checkpoints/*.pt"))) == 1
    rows = np.loadtxt(tmp_path / "curves.csv", delimiter=",", skiprows=1)
    assert np.array_equal(rows[rows[:, 0] == 1, 1:], run.episodes[1])
    assert rows[:, 1].max() <= run.step == 301

    before = contents(tmp_path)
    again = rl.train("ppo", "CartPole-v1", out=tmp_path, **TINY | {"steps": 301}, lr=2e-3, lam=0.9)
    assert weights(again).equal(weights(run))
    assert contents(tmp_path) == before


def test_a_different_config_is_refused_with_the_difference(tmp_path):
    names = [known.name for known in find("gae").mistakes[:2]]
    first, second = (course.mistake("gae", name) for name in names)  # with the same source
    rl.train("ppo", "CartPole-v1", out=tmp_path, **TINY, gae=first)
    before = contents(tmp_path)
    for change, message in [
        ({"lam": 0.5}, "lam: 0.9 in the folder, 0.5 now"),
        ({"seeds": 1}, "seeds: 2 in the folder, 1 now"),
        ({"steps": 160}, "steps: 320 in the folder, 160 now"),
        ({"gae": second}, rf"{names[0]} \(\w+\) in the folder, mistake gae {names[1]}"),
        ({"gae": rl.gae}, "in the folder, the default now"),
    ]:
        with pytest.raises(ValueError, match=message):
            rl.train("ppo", "CartPole-v1", out=tmp_path, **TINY | {"gae": first} | change)
    assert contents(tmp_path) == before


def test_a_run_that_cannot_begin_leaves_nothing_and_overwrites_nothing(tmp_path):
    for agent, env, message in [
        ("sac", "CartPole-v1", "Box actions"),
        ("dqn", "Pendulum-v1", "Discrete"),
        ("ppo", "Nope-v0", "Nope"),
    ]:
        with pytest.raises(ValueError, match=message):
            rl.train(agent, env, steps=10, out=tmp_path / "run")
    assert not list(tmp_path.iterdir())
    for name, text in [("curves.csv", "mine"), ("config.json", '{"version": 1}')]:
        (tmp_path / name).write_text(text)
        with pytest.raises(ValueError, match="another folder"):
            rl.train("ppo", "CartPole-v1", out=tmp_path, **TINY)
        assert (tmp_path / name).read_text() == text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gama": 0.9}, "Did you mean 'gamma'"),
        ({"gamma": 1.5}, r"gamma must be a number in \[0, 1\]"),
        ({"hidden": 10**9}, "hidden must be an integer from 1 to 4,096"),
        ({"hidden": 4096, "seeds": 64}, "weights over all seeds"),
        ({"epochs": 2.5}, "epochs must be an integer"),
        ({"anneal": "no"}, "true or false"),
        ({"gae": 0.9}, "gae is a block"),
        ({"steps": 0}, "steps"),
        ({"device": "abacus"}, "device"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        rl.train("ppo", "CartPole-v1", **TINY | settings)


def test_two_processes_cannot_train_in_one_folder(tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(ValueError, match="Another process"):
        rl.train("ppo", "CartPole-v1", out=tmp_path, **TINY)


def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, at_step, caplog):
    whole = rl.train("ppo", "CartPole-v1", **TINY)
    at_step(200, crash)
    with pytest.raises(Crash):
        rl.train("ppo", "CartPole-v1", out=tmp_path, checkpoint_every=0, **TINY)
    with pytest.raises(ValueError, match="has not finished"):
        rl.load_run(tmp_path)
    _, newest = sorted(tmp_path.glob("checkpoints/*.pt"))
    newest.write_bytes(newest.read_bytes()[:999])
    assert weights(rl.train("ppo", "CartPole-v1", out=tmp_path, **TINY)).equal(weights(whole))
    assert "is damaged" in caplog.text


def test_a_gymnasium_run_resumes_with_new_episodes_and_says_so(tmp_path, at_step):
    options = {"seeds": 2, "steps": 600, "out": tmp_path, **CASES["dqn"][2]}
    at_step(300, lambda: signal.raise_signal(signal.SIGINT))
    part = rl.train("dqn", "FrozenLake-v1", **options)
    whole = rl.train("dqn", "FrozenLake-v1", **options)
    assert np.array_equal(whole.episodes[0][: len(part.episodes[0])], part.episodes[0])
    assert whole.episodes[0][-1, 0] > 500
    assert "new ones begin" in (tmp_path / "log.txt").read_text()


def test_an_agent_learns_the_same_through_gymnasium_as_in_the_batched_world():
    ours = rl.train("ppo", "CartPole-v1", **TINY)
    for env in (gym.make("CartPole-v1"), gym.make_vec("CartPole-v1", 8, "sync")):
        torch.testing.assert_close(weights(rl.train("ppo", env, **TINY)), weights(ours))


@pytest.mark.parametrize("case", IN_VERSION_1)
def test_a_version_1_folder_opens_and_resumes(case, tmp_path):
    shutil.unpack_archive(FIXTURES / "runs_v1.zip", tmp_path)
    folder = tmp_path / case
    part, config = rl.load_run(folder), json.loads((folder / "config.json").read_text())
    expected = rl.load(tmp_path / "expected.pt")[case]
    torch.testing.assert_close(part.policy.value(expected["obs"]), expected["value"])
    torch.testing.assert_close(part.policy(expected["obs"]), expected["action"])
    options = {name: config[name] for name in ("seeds", "steps")} | config["settings"]
    whole = rl.train(config["agent"], config["env"], out=folder, **options)
    assert part.step < whole.step == config["steps"]
    torch.testing.assert_close(
        whole.policy.value(expected["obs"]), expected["final_value"], atol=2e-3, rtol=0
    )


def test_a_newer_format_is_refused(tmp_path):
    rl.train("ppo", "CartPole-v1", out=tmp_path, **TINY)
    rl.save({**rl.load(tmp_path / "run.pt"), "version": 3}, tmp_path / "run.pt")
    with pytest.raises(ValueError, match="Upgrade"):
        rl.load_run(tmp_path)


def own_world(pay):
    def step(self, state, action, noise):
        return state, pay + 0 * state[..., 0], state[..., 0] == 0

    return dataclasses.dataclass(frozen=True)(type("Mine", (rl.Treadmill,), {"step": step}))()


class Paying(gym.RewardWrapper):
    def __init__(self, pay):
        super().__init__(gym.make("CartPole-v1"))
        self.amount, self.steps = pay, 0

    def reward(self, reward):
        self.steps += 1
        return self.amount


@pytest.mark.parametrize(
    "make",
    [
        own_world,
        Paying,
        lambda pay: gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda r: pay * r),
        lambda pay: gym.make("CartPole-v1", max_episode_steps=10 * pay),
        lambda pay: lambda: Paying(pay),
        lambda pay: functools.reduce(lambda env, _: gym.Wrapper(env), range(9), Paying(pay)),
        lambda pay: gym.vector.SyncVectorEnv([lambda: Paying(pay)] * 8),
    ],
)
def test_a_changed_environment_is_a_different_config_and_the_same_one_is_not(make, tmp_path):
    for env in [*[make(1)] * 2, make(1)]:
        rl.train("ppo", env, out=tmp_path, **TINY)
    with pytest.raises(ValueError, match="env: "):
        rl.train("ppo", make(2), out=tmp_path, **TINY)

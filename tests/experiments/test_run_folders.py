"""`out=` goes on with its own run, and never gives back another's."""

import itertools
import json
import re
import shutil
import signal
import types
from pathlib import Path

import gymnasium as gym
import pytest

import rl_lessons as rl
from rl_lessons.experiments._version1 import version_1_name

FIXTURES = Path(__file__).parents[1] / "fixtures"
TINY = {"seeds": 2, "steps": 64, "hidden": 8, "rollout": 4, "epochs": 1}
SCALE = 1.0


def scaled(*args, **keywords):
    return SCALE * rl.gae(*args, **keywords)


def halved(*args, **keywords):
    return rl.gae(*args, **keywords) / 2


def test_a_changed_global_is_refused_by_train_and_compare(tmp_path, monkeypatch):
    calls = [
        lambda: rl.train("ppo", "CartPole-v1", out=tmp_path / "a", gae=scaled, **TINY),
        lambda: rl.compare("ppo", "CartPole-v1", {"a": {"gae": scaled}}, out=tmp_path, **TINY),
    ]
    for call in calls * 2:
        call()
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    for call in calls:
        with pytest.raises(ValueError, match="gae: scaled"):
            call()


def test_an_attribute_that_is_set_after_training_is_refused(tmp_path):
    env = gym.make("CartPole-v1")
    rl.train("ppo", env, out=tmp_path, **TINY)
    env.unwrapped.gravity = 98
    with pytest.raises(ValueError, match="env: CartPole-v1"):
        rl.train("ppo", env, out=tmp_path, **TINY)


def test_an_id_that_is_registered_anew_is_refused(tmp_path, monkeypatch):
    def train(g):
        maker = "gymnasium.envs.classic_control:PendulumEnv"
        spec = gym.envs.registration.EnvSpec("Own-v0", maker, kwargs={"g": g})
        monkeypatch.setitem(gym.registry, "Own-v0", spec)
        return rl.train("ppo", "Own-v0", out=tmp_path, **TINY)

    assert train(1).step == train(1).step == 64
    with pytest.raises(ValueError, match="registered as"):
        train(2)


def test_a_changed_agent_of_your_own_is_refused(tmp_path):
    def train(block):
        def own(job, config):
            return rl.agents.ppo.train(job, config, gae=block)

        agent = types.SimpleNamespace(__name__="own", Config=rl.agents.ppo.Config, train=own)
        return rl.train(agent, "CartPole-v1", out=tmp_path, **TINY)

    assert train(rl.gae).step == train(rl.gae).step == 64
    with pytest.raises(ValueError, match="agent's code"):
        train(halved)


def test_what_training_changes_goes_on_but_a_change_before_resuming_is_refused(tmp_path):
    calls, scale = itertools.count(), 1.0

    def interrupting(*args, **keywords):
        if next(calls) == 0:
            signal.raise_signal(signal.SIGINT)
        return scale * rl.gae(*args, **keywords)

    options = {"out": tmp_path, "gae": interrupting, **TINY}
    part = rl.train("ppo", "CartPole-v1", **options)
    assert part.interrupted
    scale = 2.0
    with pytest.raises(ValueError, match="gae: interrupting"):
        part.resume()
    scale = 1.0
    whole = rl.train("ppo", "CartPole-v1", **options)
    assert (whole.step, whole.config) == (64, part.config)


def test_what_cannot_be_compared_trains_with_a_warning_and_is_not_reused(tmp_path, caplog):
    scales = (1.0 for _ in itertools.count())
    options = {"out": tmp_path, "gae": lambda *a, **k: next(scales) * rl.gae(*a, **k), **TINY}
    rl.train("ppo", "CartPole-v1", **options)
    assert "A later call will refuse" in caplog.text
    with pytest.raises(ValueError, match="it holds a generator"):
        rl.train("ppo", "CartPole-v1", **options)
    assert rl.load_run(tmp_path).step == 64


def test_every_block_of_ours_has_the_name_that_version_1_gave_it():
    released = json.loads((FIXTURES / "fingerprints_v1.json").read_text())
    assert {name: version_1_name(getattr(rl, name)) for name in released} == released


def test_version_1_cannot_vouch_for_a_block_that_reads_a_file():
    assert version_1_name(lambda: rl.gae)
    assert version_1_name(lambda: rl.load("data.pt")) is None


def stored_runs():
    """Each was interrupted half-way. Their code is in the fixtures' fingerprints."""
    return {
        "reference": ("CartPole-v1", {"gae": rl.reference.gae}),
        "id": ("Acrobot-v1", {}),
        "own block": (rl.CartPole(time_limit=9), {"gae": halved}),
        "global": ("CartPole-v1", {"gae": scaled}),
        "in hand": (gym.make("CartPole-v1"), {}),
    }


@pytest.mark.parametrize("case", ["reference", "id", "own block"])
def test_a_version_1_folder_goes_on_where_it_recorded_enough(case, tmp_path):
    shutil.unpack_archive(FIXTURES / "runs_with_code.zip", tmp_path)
    (env, blocks), folder = stored_runs()[case], tmp_path / "1" / case
    assert rl.load_run(folder).step == 32
    assert rl.train("ppo", env, out=folder, **blocks, **TINY).step == 64
    assert "from step 32" in (folder / "log.txt").read_text()


@pytest.mark.parametrize("case", ["global", "in hand"])
def test_one_that_recorded_too_little_goes_on_once_you_vouch_for_it(case, tmp_path):
    shutil.unpack_archive(FIXTURES / "runs_with_code.zip", tmp_path)
    (env, blocks), folder = stored_runs()[case], tmp_path / "1" / case
    with pytest.raises(ValueError, match="recorded too little") as refusal:
        rl.train("ppo", env, out=folder, **blocks, **TINY)
    assert rl.load_run(folder).step == 32
    old, new = re.search(r"  \w+: (.*) in the folder, (.*) now", str(refusal.value)).groups()
    (folder / "config.json").write_text((folder / "config.json").read_text().replace(old, new))
    assert rl.train("ppo", env, out=folder, **blocks, **TINY).step == 64


def test_a_version_2_folder_opens_and_goes_on(tmp_path):
    shutil.unpack_archive(FIXTURES / "runs_with_code.zip", tmp_path)
    (env, blocks), folder = stored_runs()["reference"], tmp_path / "2" / "reference"
    assert rl.load_run(folder).step == 32
    assert rl.train("ppo", env, out=folder, **blocks, **TINY).step == 64
    assert "from step 32" in (folder / "log.txt").read_text()

"""The commands that train, on an environment in the user's own file."""

import pytest

import rl_lessons as rl
from rl_lessons import cli

SOURCE = """
import gymnasium as gym


def make_env():
    return gym.make("CartPole-v1", max_episode_steps=3)
"""
TRAIN = "train ppo --seeds 1 --out run --set envs=2 rollout=8 batch=8 --env"


@pytest.fixture(autouse=True)
def own_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (path := tmp_path / "short_task.py").write_text(SOURCE)
    return path


def train(env, steps=32):
    return cli.main(f"{TRAIN} {env} --steps {steps}".split())


def test_train_takes_a_file_as_check_env_does_and_resumes_until_it_changes(own_file, capsys):
    assert [train("short_task.py:make_env", steps) for steps in (32, 64)] == [0, 0]
    assert rl.load_run("run").step == 64
    assert capsys.readouterr().out.endswith("episodes: 3.\n")  # its time limit, not CartPole's

    own_file.write_text(SOURCE.replace("=3", "=4"))
    assert train("short_task.py:make_env", 96) == 2
    assert rl.load_run("run").step == 64


@pytest.mark.parametrize(
    ("env", "says"),
    [("short_task.py", "FILE.py:FUNCTION"), ("short_task.py:make", "It defines: make_env")],
)
def test_a_wrong_name_is_explained(env, says, capsys):
    assert train(env) == 2
    assert says in capsys.readouterr().err


def test_a_sweep_says_how_to_name_it(tmp_path, capsys):
    (tmp_path / "grid.yaml").write_text("agent: ppo\nenv: short_task.py:make_env\nsteps: 32\n")
    assert cli.main(["sweep", "grid.yaml", "--out", "runs"]) == 2
    assert "write MODULE:ID" in capsys.readouterr().err

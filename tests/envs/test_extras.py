"""A real episode of each optional simulator, and what is said when one is missing."""

import os
import shlex
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import rl_lessons as rl
from rl_lessons.cli import main
from rl_lessons.envs import _rendering
from rl_lessons.envs._extras import EXTRAS, imported, install_command
from rl_lessons.launch.doctor import _extra
from tests.extras import needs

IDS = {"box2d": "LunarLander-v3", "mujoco": "Hopper-v5", "pixels": "MinAtar/Breakout-v1"}


def test_the_commands_install_what_the_package_declares():
    text = (Path(__file__).parents[2] / "pyproject.toml").read_text()
    declared = tomllib.loads(text)["project"]["optional-dependencies"]
    for name in EXTRAS:
        assert shlex.split(install_command(name))[1:] == ["-m", "pip", "install", *declared[name]]


@pytest.mark.parametrize("extra", [pytest.param(name, marks=needs(name)) for name in IDS])
def test_a_real_task_trains_the_same_twice_and_plays_whole_episodes(extra):
    def trained():
        return rl.train("ppo", IDS[extra], steps=512, seeds=2, envs=2, epochs=1, progress=False)

    run, again = trained(), trained()
    assert not run.diverged
    for seed in run.seeds:
        assert len(run.episodes[seed])
        assert np.array_equal(run.episodes[seed], again.episodes[seed])
    assert not np.array_equal(*run.episodes.values())
    assert np.isfinite(run.evaluate(1)).all()
    if extra != "mujoco":
        assert len({frame.tobytes() for frame in run.watch(steps=6).frames}) > 1


@needs("mujoco")
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # a half-made viewer
def test_without_a_display_mujoco_is_drawn_or_says_what_to_do(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"):
        monkeypatch.delenv(name, raising=False)
    run = rl.train("ppo", "InvertedPendulum-v5", steps=32, seeds=1, envs=1, progress=False)
    try:
        shown = len(run.watch(steps=1).frames[0].getcolors(10**6))
    except ValueError as error:  # this machine has no EGL
        shown = str(error)
    assert "MUJOCO_GL=osmesa" in shown if isinstance(shown, str) else shown > 20
    assert "MUJOCO_GL" not in os.environ
    monkeypatch.setenv("MUJOCO_GL", "none")
    with pytest.raises(ValueError, match="apt install libosmesa6"):
        run.watch(steps=1)
    assert os.environ["MUJOCO_GL"] == "none"


def test_another_environments_failure_to_draw_is_left_as_it_is():
    env = rl.to_gymnasium("Maze")
    env.render = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        _rendering.render(env)


@pytest.mark.parametrize("extra", EXTRAS)
def test_any_missing_part_of_an_extra_gets_its_command(extra, monkeypatch):
    for module in EXTRAS[extra].modules:
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, module, None)
            with pytest.raises(ValueError) as caught:
                imported(EXTRAS[extra].modules[0], extra=extra)
            assert str(caught.value).endswith(install_command(extra))
            assert _extra(extra)[::2] == ("note", f"Run: {install_command(extra)}")


def own_agent(make_env, *, steps, seed):
    make_env()


@pytest.mark.parametrize(("extra", "env"), [*IDS.items(), ("mujoco", "Hopper")])
def test_every_way_in_gives_the_command(extra, env, monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, EXTRAS[extra].modules[0], None)
    for call in (
        lambda: rl.train("ppo", env, steps=10),
        lambda: rl.train(own_agent, env, steps=10),
        lambda: rl.Collector(env),
        lambda: rl.check_env(env),
    ):
        with pytest.raises(ValueError) as caught:
            call()
        assert str(caught.value).endswith(install_command(extra))
    (file := tmp_path / "task.yaml").write_text(f"agent: ppo\nenv: {env}\nsteps: 10\n")
    out = ["--out", str(tmp_path / "out")]
    for words in (
        ["train", "ppo", "--env", env, "--steps", "10", *out],
        ["sweep", str(file), *out],
        ["benchmark", str(file), *out],
        ["check-env", env],
    ):
        assert main(words) == 2
        assert capsys.readouterr().err.rstrip().endswith(install_command(extra))

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from rl_lessons.cli import main

COMMAND = [
    "train",
    "dqn",
    "--env",
    "CartPole-v1",
    "--seeds",
    "2",
    "--steps",
    "4k",
    "--set",
    "hidden=8",
]


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
def test_killed_and_interrupted_it_ends_exactly_as_an_unbroken_run(tmp_path, capsys):
    assert main([*COMMAND, "--out", str(tmp_path / "whole")]) == 0
    assert "dqn on CartPole-v1: 2 seeds, 4,000 steps" in capsys.readouterr().out
    out = tmp_path / "broken"

    def reached():
        return max((int(path.stem[5:]) for path in out.glob("checkpoints/step_*.pt")), default=0)

    # With a checkpoint after every update, a kill mostly lands in the middle of writing one.
    command = [
        sys.executable,
        "-m",
        "rl_lessons",
        *COMMAND,
        "--out",
        out,
        "--checkpoint-every",
        "0",
    ]
    for step, stop, status in [
        (16, signal.SIGKILL, -9),
        (560, signal.SIGKILL, -9),
        (640, signal.SIGINT, 130),
    ]:
        with subprocess.Popen(command) as process:
            wait_for(lambda step=step: reached() >= step, process)
            process.send_signal(stop)
        assert process.returncode == status
    assert main([*COMMAND, "--out", str(out)]) == 0
    assert (out / "log.txt").read_text().count("Resuming") == 3
    assert (out / "curves.csv").read_text() == (tmp_path / "whole/curves.csv").read_text()
    assert (out / "curves.csv").read_text().startswith("seed,step,return\n0,")
    assert not list(out.rglob("*.partial"))


def test_settings_are_read_by_their_types(tmp_path):
    sets = ["--set", "lr=3e-4", "double=No", "--set", "capacity=1e3", "replay=mixed", "huber=inf"]
    assert main([*COMMAND, *sets, "--steps", "50", "--out", str(tmp_path)]) == 0
    settings = json.loads((tmp_path / "config.json").read_text())["settings"]
    expected = {"lr": 3e-4, "double": False, "capacity": 1000, "replay": "mixed", "hidden": 8}
    assert settings | expected == settings


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--set", "lr"], "KEY=VALUE"),
        (["--set", "lr=fast"], "lr must be a finite number"),
        (["--set", "rate=1"], "Its settings are envs, batch"),
        (["--set", "relabel=x"], "is a block"),
        (["--seeds", "0"], "--seeds must be"),
        (["--seeds", "1e9"], "1 to 1,024 seeds"),
        (["--steps", "many"], "--steps must be"),
        (["--env", "Nowhere-v1"], "Gymnasium cannot make"),
        (["--env", "Pendulum-v1"], "dqn needs Discrete actions"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_folder(words, message, tmp_path, capsys):
    assert main([*COMMAND, *words, "--out", str(tmp_path / "run")]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_it_fails_if_every_seed_diverges(tmp_path, capsys):
    assert main([*COMMAND, "lr=3e38", "--out", str(tmp_path)]) == 1
    assert "Seed 1 diverged" in capsys.readouterr().err
    assert "Seed 1 diverged" in (tmp_path / "log.txt").read_text()

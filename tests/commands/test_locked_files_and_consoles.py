"""What Windows does: it refuses to replace a file that Excel has open, and its pipes are cp1252."""

import io
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import rl_lessons as rl
from rl_lessons.cli import main

TINY = {"seeds": 2, "steps": 320, "hidden": 8, "rollout": 4, "epochs": 1}


@pytest.fixture
def open_in_excel(monkeypatch):
    names, replace = set(), os.replace

    def replace_unless_open(source, target):
        if Path(target).name in names and Path(target).exists():
            raise PermissionError(13, "Access is denied", str(target))
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_open)
    return names


def test_training_goes_on_and_says_so_once(open_in_excel, tmp_path, caplog, capsys):
    open_in_excel.add("curves.csv")
    run = rl.train("ppo", "CartPole-v1", out=tmp_path, checkpoint_every=0, **TINY)
    assert run.step == 320
    assert caplog.text.count("curves.csv could not be replaced") == 1
    (beside,) = tmp_path.glob("curves.new-*.csv")
    rows = np.loadtxt(beside, delimiter=",", skiprows=1)
    assert np.array_equal(rows[rows[:, 0] == 1, 1:], run.episodes[1])
    assert main(["plot", str(tmp_path), "--out", str(tmp_path / "plot.png")]) == 0
    assert f"at step {rows[:, 1].max():g} (" in capsys.readouterr().out


def test_a_picture_that_is_open_is_written_beside(open_in_excel, tmp_path, capsys):
    open_in_excel.add("plot.png")
    (tmp_path / "plot.png").write_text("old")
    (tmp_path / "a.csv").write_text("step,value\n1,2\n")
    assert main(["plot", str(tmp_path / "a.csv"), "--out", str(tmp_path / "plot.png")]) == 0
    assert "plot.new-1.png" in capsys.readouterr().err
    assert (tmp_path / "plot.new-1.png").read_bytes().startswith(b"\x89PNG")


def test_a_sweeps_summary_that_is_open_is_written_beside(open_in_excel, tmp_path, capsys):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/runs_v1.zip", tmp_path)
    config = json.loads((tmp_path / "sweep/lam=0.5/config.json").read_text())
    del config["settings"]["lam"]
    grid = {"agent": "ppo", "env": config["env"], "seeds": len(config["seeds"])}
    grid |= {"steps": config["steps"], "set": config["settings"], "grid": {"lam": [0.5, 1.0]}}
    (tmp_path / "grid.yaml").write_text(json.dumps(grid))
    open_in_excel.add("summary.csv")
    assert main(["sweep", str(tmp_path / "grid.yaml"), "--out", str(tmp_path / "sweep")]) == 0
    said = capsys.readouterr().err
    assert "2 are finished already" in said
    assert "summary.csv could not be replaced" in said
    assert "lam=1.0,finished" in (tmp_path / "sweep/summary.new-1.csv").read_text()


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_pipe_that_lacks_a_letter_still_gets_the_output(encoding, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("λ.csv").write_text("step,value\n1,2\n")
    Path("mine.py").write_text(
        "import rl_lessons as rl\n"
        "def gae(rewards, values, next_values, *, terminated, truncated, gamma, lam):\n"
        "    ends = dict(terminated=terminated, truncated=truncated)\n"
        "    return rl.gae(rewards, values, next_values, **ends, gamma=gamma, lam=0.0)\n"
    )
    for command, status, says in [
        ("audit mine.py:gae --as gae", 1, "td_errors_only"),
        ("plot λ.csv --out plot.png", 0, "best 2"),
    ]:
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe := io.BytesIO(), encoding))
        assert main(command.split()) == status
        sys.stdout.flush()
        assert says in pipe.getvalue().decode(encoding)
        assert rb"\u03bb" in pipe.getvalue()

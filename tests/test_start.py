"""start.py's decisions, with the commands that it would run recorded instead."""

import sys

import pytest

import start


class Machine:
    def __init__(self):
        self.commands, self.failing, self.interrupt_at = [], ["nvidia-smi"], None

    def succeeds(self, *command, silent=False):
        line = " ".join(map(str, command))
        self.commands.append(line)
        if self.interrupt_at and self.interrupt_at in line:
            raise KeyboardInterrupt
        if "-m venv" in line:
            start.PYTHON.parent.mkdir()
            start.PYTHON.touch()
        return not any(line.endswith(end) or line.startswith(end) for end in self.failing)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    for name in ("VENV", "PYTHON", "STAMP", "ROOT"):
        monkeypatch.setattr(start, name, tmp_path / getattr(start, name).relative_to(start.ROOT))
    for name in ("constraints.txt", "pyproject.toml"):
        (tmp_path / name).write_text("pins")
    machine = Machine()
    monkeypatch.setattr(start, "succeeds", machine.succeeds)
    monkeypatch.setattr(start, "hand_over", lambda command: command[2:])
    return machine


def test_it_sets_up_once_and_again_when_the_pins_change(machine):
    assert start.main(["--port=1"]) == [
        "rl_lessons",
        "lab",
        str(start.ROOT / "my_lessons"),
        "--port=1",
    ]
    machine.commands.clear()
    assert start.main(["test", "-k", "gae"])[-2:] == ["-k", "gae"]
    assert machine.commands == []
    (start.ROOT / "constraints.txt").write_text("newer pins")
    start.main([])
    assert machine.commands


@pytest.mark.parametrize("step", ["-m venv", "torch==", ".[test]"])
def test_after_an_interruption_it_starts_clean(machine, step):
    machine.interrupt_at = step
    assert "Interrupted" in start.main([])
    assert not start.is_ready()
    (start.VENV / "half-written").touch()
    machine.interrupt_at = None
    start.main([])
    assert start.is_ready()
    assert not (start.VENV / "half-written").exists()


def test_a_failed_install_is_not_stamped(machine):
    machine.failing.append(".[test]")
    assert "could not be installed" in start.main([])
    assert not start.is_ready()


@pytest.mark.parametrize(
    ("platform", "failing", "last"),
    [
        ("linux", ["nvidia-smi"], "torch==2.13.0+cpu"),
        ("linux", ["nvidia-smi", "+cpu"], "whl/cpu --retries 2"),
        ("linux", ["nvidia-smi", "+cpu", "--retries 2"], "torch==2.13.0"),
        ("linux", [], "torch==2.13.0"),
        ("darwin", ["nvidia-smi"], "torch==2.13.0"),
    ],
)
def test_cuda_is_fetched_only_for_a_gpu_or_as_a_last_resort(
    machine, monkeypatch, platform, failing, last
):
    monkeypatch.setattr(sys, "platform", platform)
    machine.failing = failing
    assert start.install_torch()
    assert machine.commands[-1].endswith(last)


def test_someone_elses_environment_is_never_deleted(machine):
    start.VENV.mkdir()
    (start.VENV / "theirs").touch()
    assert "not made by start.py" in start.main([])
    assert (start.VENV / "theirs").exists()


def test_a_second_set_up_and_a_typo_are_refused(machine):
    with start.only_one_at_a_time():
        assert "Another start.py" in start.main([])
    assert "Unknown command" in start.main(["tset"])
    assert machine.commands == []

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
            (start.VENV / "pyvenv.cfg").write_text(f"command = {line}\n")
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
    start.main([])
    assert machine.commands == []
    (start.ROOT / "constraints.txt").write_text("newer pins")
    start.main([])
    assert machine.commands


@pytest.mark.parametrize("extra", ["language", "box2d", "mujoco", "pixels", "offline"])
def test_only_the_tests_install_an_extra_and_only_until_it_is_there(machine, extra):
    def installs(words):
        machine.commands.clear()
        assert start.main(words)[0] in ("rl_lessons", "pytest")
        return sum(line.endswith(f".[{extra}]") for line in machine.commands)

    assert installs([]) == 0
    machine.failing.append(f".[{extra}]")
    assert installs(["test"]) == 1
    assert installs(["test"]) == 1 == sum(" -e " in line for line in machine.commands)
    machine.failing.pop()
    assert (installs(["lesson", "L7"]), installs(["test"])) == (1, 0)
    assert start.main(["test", "-k", "gae"])[-2:] == ["-k", "gae"]
    (start.ROOT / "constraints.txt").write_text("newer pins")
    assert (installs([]), installs(["test"])) == (0, 1)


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


def test_a_lesson_is_built_and_only_then_tested(machine):
    assert start.main(["lesson", "F1", "-x"])[-2:] == ["--lesson=F1", "-x"]
    assert machine.commands[-1].endswith("-m tools.build F1")
    machine.failing.append("tools.build F1")
    assert "was not built" in start.main(["lesson", "F1"])


@pytest.mark.parametrize("words", [["lesson"], ["lesson", "-x"]])
def test_a_lesson_needs_its_label(machine, words):
    assert "label" in start.main(words)
    assert machine.commands == []


def own_package(name):
    mark = start.VENV / f"lib/python3/site-packages/{name}-1.0.dist-info/REQUESTED"
    mark.parent.mkdir(parents=True)
    mark.touch()
    return mark


@pytest.mark.parametrize("failing", [[], [".[test]"], ["+cpu", "--retries 2", start.TORCH]])
def test_an_update_keeps_your_packages_and_opens_the_course_even_if_it_fails(machine, failing):
    start.main([])
    mine = own_package("seaborn")
    (start.ROOT / "constraints.txt").write_text("pins  # a comment")
    machine.failing += failing
    assert start.main([])[:2] == ["rl_lessons", "lab"]
    assert mine.exists()
    assert start.is_ready() == (not failing)


def test_an_interrupted_update_is_not_taken_for_a_first_install(machine):
    start.main([])
    mine = own_package("seaborn")
    (start.ROOT / "constraints.txt").write_text("newer pins")
    machine.interrupt_at = ".[test]"
    assert "Interrupted" in start.main([])
    machine.interrupt_at = None
    start.main([])
    assert mine.exists()
    assert start.is_ready()


def test_a_moved_environment_is_made_again_and_your_packages_are_named(machine, capsys):
    start.main([])
    own_package("seaborn")
    (start.VENV / "pyvenv.cfg").write_text("command = python -m venv /elsewhere/.venv\n")
    start.STAMP.write_text("the fingerprint that it had there")
    start.main([])
    assert start.is_ready()
    assert "again: seaborn." in capsys.readouterr().out
    assert list(start.ROOT.glob(".venv-old-*/.venv/**/seaborn*"))


@pytest.mark.parametrize(
    ("system", "processor", "release", "build", "advice"),
    [
        ("darwin", "x86_64", "14.5", "", "Intel Macs"),
        ("darwin", "arm64", "13.6", "", "macOS 14"),
        ("darwin", "arm64", "15.0", "", "connection"),
        ("win32", "ARM64", "", "win-arm64", "x64 build"),
        ("win32", "ARM64", "", "win-amd64", "connection"),
    ],
)
def test_where_torch_has_no_wheel_it_says_why(
    monkeypatch, system, processor, release, build, advice
):
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr(start.platform, "machine", lambda: processor)
    monkeypatch.setattr(start.platform, "mac_ver", lambda: (release,))
    monkeypatch.setattr(start.sysconfig, "get_platform", lambda: build)
    assert advice in start.torch_advice()

"""What a submission can reach, tried on files and a listener of the test's own. And its limits."""

import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack

import psutil
import pytest

from rl_lessons.classroom.grading.processes import Attempt, Limits
from rl_lessons.classroom.grading.sandbox import Sandbox
from tests.classroom.helpers import (
    answers,
    assign,
    filled,
    grade,
    grades,
    hand_in,
    needs_sandbox,
    run,
)

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="of Linux's sandbox and scheduler")
REACH = """import contextlib, os, socket
reached = []
for name, path in {paths!r}.items():
    with contextlib.suppress(OSError), open(path, "a" if name == "write" else "r"):
        reached.append(name)
with contextlib.suppress(OSError), socket.create_connection({address!r}, 5):
    reached.append("listener")
reached += ["variable"] * ("A_PASSWORD" in os.environ)
raise LookupError(reached)
"""


@pytest.fixture
def folder(tmp_path):
    assign(tmp_path / "week", {"a": "A"})
    return tmp_path / "week"


@pytest.mark.parametrize(
    ("options", "reached"),
    [
        pytest.param([], [], marks=needs_sandbox),
        (["--trust"], ["key", "secret", "result", "classmate", "home", "write", "listener"]),
    ],
    ids=["by default nothing", "with --trust nearly all"],
)
def test_what_a_submission_reaches(folder, options, reached, tmp_path, monkeypatch):
    hand_in(tmp_path, {"week/results/x.json": "{}", "in/other.txt": "x", "home/diary": "x"})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("A_PASSWORD", "hunter2")
    paths = {"key": "week/key/assignment.json", "secret": "week/secret"}
    paths |= {"result": "week/results/x.json", "classmate": "in/other.txt", "home": "home/diary"}
    paths = {k: str(tmp_path / x) for k, x in (paths | {"write": "week/results/y"}).items()}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        cell = REACH.format(paths=paths, address=listener.getsockname())
        hand_in(tmp_path, {"in/a.ipynb": filled(folder, "a", answers(folder, "a"), cell)})
        assert run("grade", folder, tmp_path / "in", *options) == 0
    row = grades(folder)["a"]
    assert (row["score"], row["notes"]) == ("2", f"a.ipynb: Cell 3 raised LookupError: {reached}.")


@needs_sandbox
def test_an_assignment_inside_a_librarys_folder_is_hidden_too(tmp_path, monkeypatch):
    hand_in(tmp_path, {"site/x.dist-info/METADATA": "", "site/week/key": "x"})
    monkeypatch.syspath_prepend(tmp_path / "site")
    with pytest.raises(OSError, match="it let the key be read"):
        Sandbox([], trust=False).verify(tmp_path / "site/week/key")
    Sandbox([tmp_path / "site/week"], trust=False).verify(tmp_path / "site/week/key")


@on_linux
@pytest.mark.parametrize("program", [None, "/bin/false"], ids=["missing", "broken"])
def test_without_a_sandbox_nothing_is_graded(folder, program, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(shutil, "which", lambda *args, **keywords: program)
    hand_in(tmp_path, {"in/a.ipynb": filled(folder, "a", {})})
    before = set(folder.iterdir())
    assert run("grade", folder, tmp_path / "in") == 2
    printed = capsys.readouterr().err
    assert all(words in printed for words in ("apt install bubblewrap", "--trust"))
    assert set(folder.iterdir()) == before


def test_a_timeout_is_tried_again_and_a_result_is_not(folder, tmp_path, capsys):
    code = answers(folder, "a")
    code["gae"] = f"import time\ntime.sleep(4)\n{code['gae']}"
    hand_in(tmp_path, {"in/a.ipynb": filled(folder, "a", code)})
    for seconds, expected in (1, ("1", "too slow")), (60, ("2", "ok")), (1, ("2", "ok")):
        assert grade(folder, tmp_path / "in", "--timeout", seconds) == 0
        assert (grades(folder)["a"]["score"], grades(folder)["a"]["status"]) == expected
    assert capsys.readouterr().out.count("tried again") == 1


@on_linux
def test_waiting_for_a_busy_processor_does_not_count():
    """Beside seven busy processes on its core, 0.5 s of work takes twice the limit by the clock."""
    pin = f"import os\nos.sched_setaffinity(0, {psutil.Process().cpu_affinity()[:1]})\n"
    work = """import threading, time
def work():
    while time.thread_time() < 0.5:
        pass
(thread := threading.Thread(target=work)).start()
thread.join()
"""
    busy = [sys.executable, "-c", f"{pin}while True: pass"]
    with ExitStack() as stack:
        for _ in range(7):
            stack.callback(stack.enter_context(subprocess.Popen(busy, start_new_session=True)).kill)
        attempt = Attempt([pin + work], Sandbox([], trust=True), Limits(2), 12, threading.Event())
    assert (attempt.results, attempt.slow) == ([None], set())

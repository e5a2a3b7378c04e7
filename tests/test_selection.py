"""Which tests each option runs, in a small repository of the test's own."""

import subprocess
import sys

import pytest

from rl_lessons.course.table import LESSONS
from tests.sweeps import sweep

SWEEP = """
import pytest
from tests.sweeps import sweep_lessons

@pytest.mark.parametrize("label", sweep_lessons(sample=["04"], watches=["rl_lessons/checking/"]))
def test_sweep(label): ...

@pytest.mark.lesson("05")
@pytest.mark.full
@pytest.mark.runs_notebook
def test_run_all(): ...
"""
SAMPLE = ["test_sweep[04]", "test_gae", "test_td"]
REST = {f"test_sweep[{label}]" for label in LESSONS if label != "04"}


@pytest.fixture
def run(pytester, monkeypatch):
    """Commits a change to `changed`, and returns the names of the tests that then pass."""
    pytester.makeini("[pytest]\naddopts = --import-mode=importlib")
    own = {f"tests/lessons/test_{name}": f"def test_{name}(): ..." for name in ("gae", "td")}
    pytester.makepyfile(a_test=SWEEP, **own)
    for path in own:  # or pytest would take the real modules of these names, if they are loaded
        monkeypatch.delitem(sys.modules, path.replace("/", "."), raising=False)

    def commit(*paths):
        for path in map(pytester.path.joinpath, paths):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("changed")
        author = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=no"]
        for words in (["init"], ["add", "."], [*author, "commit", "--allow-empty", "-m", "A"]):
            subprocess.run(["git", *words], check=True, capture_output=True)

    def run(*options, changed=()):
        commit()
        commit(*changed)
        passed, _, failed = pytester.inline_run("-p", "tests.selection", *options).listoutcomes()
        assert not failed
        return [report.head_line for report in passed]

    return run


def test_by_default_a_sweep_runs_its_sample_and_with_full_all(run):
    assert run() == SAMPLE
    assert set(run("--full")) == {*SAMPLE, *REST, "test_run_all"}


def test_a_lesson_runs_its_own_tests_and_sweeps_but_not_its_notebook(run):
    assert run("--lesson=5") == ["test_sweep[05]", "test_gae"]


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ("README.md", set()),
        ("rl_lessons/course/lessons/gae/compute.py", {"test_sweep[05]", "test_run_all"}),
        ("rl_lessons/checking/checker.py", REST),
        ("constraints.txt", {*REST, "test_run_all"}),
    ],
)
def test_a_change_runs_the_sweeps_that_it_touches(run, changed, expected):
    assert set(run("--changed-since=HEAD^", changed=[changed])) == expected


def test_a_changed_lesson_goes_first_and_an_unknown_commit_touches_all(run):
    changed = ["rl_lessons/checking/checker.py", f"notebooks/{LESSONS['13'].file}"]
    assert run("--changed-since=HEAD^", changed=changed)[0] == "test_sweep[13]"
    assert set(run("--changed-since=nowhere")) == {*REST, "test_run_all"}


def test_out_of_time_it_lists_what_it_left_out(run, capsys):
    assert run("--full", "--seconds=0") == SAMPLE
    assert "a_test.py::test_sweep[13]" in capsys.readouterr().out.partition("Left out")[2]


def test_a_sample_cannot_vanish_by_a_rename():
    with pytest.raises(AssertionError):
        sweep(["new name"], sample=["old name"], watches=[])

import json
import stat
import sys

import nbformat
import pytest
from nbgrader.preprocessors import CheckCellMetadata

from rl_lessons.classroom.assigning import releasing
from rl_lessons.classroom.assignment import Assignment
from rl_lessons.course.catalogue import find
from tests.classroom.helpers import OWN, answers, assign, run

PEOPLE = {"007": "Zoë Müller", "../x": "<b>[a](b)$x$", "12": "=1+1"}


def released(folder):
    return {str(p.relative_to(folder)): p.read_text("utf-8") for p in folder.glob("release/*/*")}


def test_each_student_gets_a_sheet_with_no_solution_hint_output_or_secret(tmp_path):
    folder = tmp_path / "a"
    assert assign(folder, PEOPLE) == 0
    assert {p.name for p in tmp_path.iterdir()} == {"a", "roster.csv"}
    for student in Assignment.read(folder).students:
        text = released(folder)[f"release/{student.folder}/assignment_05.ipynb"]
        nbformat.validate(notebook := nbformat.reads(text, 4))
        CheckCellMetadata().preprocess(notebook, {})
        sources = "\n".join(cell.source for cell in notebook.cells)
        assert not any(cell.get("outputs") for cell in notebook.cells)
        assert not any(code.strip() in sources for code in answers(folder, student.id).values())
        assert not any(hint in sources for hint in find("gae").hints)
        assert not any(x in text for x in [*student.variants["gae"].planted, "own secret", "<b>"])


def test_the_secret_decides_the_problems_and_a_new_one_is_private(tmp_path):
    for name in "ab":
        assign(tmp_path / name, PEOPLE)
    assert released(tmp_path / "a") == released(tmp_path / "b")
    run("assign", other := tmp_path / "c", "--lessons", 5, "--roster", tmp_path / "roster.csv")
    assert [answers(other, id_) for id_ in PEOPLE] != [
        answers(tmp_path / "a", id_) for id_ in PEOPLE
    ]
    assert stat.S_IMODE((other / "secret").stat().st_mode) == 0o600


def test_a_late_student_changes_nobody_elses_sheet_and_an_edit_is_not_lost(tmp_path, capsys):
    assign(folder := tmp_path / "a", PEOPLE)
    before = released(folder)
    (folder / "release/007/assignment_05.ipynb").write_text("worked in")
    assert assign(folder, {"001": "Li Wei", "007": "Zoë Müller"}) == 0
    assert released(folder).items() > before.items()
    assert [p.read_text() for p in folder.glob("replaced/007/*")] == ["worked in"]
    assert "Not in this roster, but kept: ../x, 12" in capsys.readouterr().out


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_is_a_bar_in_a_terminal_and_lines_in_a_pipe(
    terminal, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(releasing, "_STUDENTS_PER_LINE", 2)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    assert assign(tmp_path / "a", PEOPLE) == 0
    out, err = capsys.readouterr()
    for stage in ("Drawing versions of gae", "Making sheets"):
        assert (f"{stage}: 2 of 3 students." in out) != terminal
        assert (stage in err) == terminal


@pytest.mark.parametrize(
    ("people", "options", "cause"),
    [
        ({"7": "Zoë Müller"}, [], "leading zeros"),
        (PEOPLE, ["--exercise", OWN], "Use a new folder"),
        (PEOPLE, ["--lessons", "99"], "no lesson '99'"),
        (PEOPLE, ["--id", "id"], "Choose what to set"),
    ],
)
def test_a_second_run_that_would_spoil_the_first_is_refused(
    people, options, cause, tmp_path, capsys
):
    assign(folder := tmp_path / "a", PEOPLE)
    before = released(folder), (folder / "key/assignment.json").read_text()
    assert assign(folder, people, *options) == 2
    assert cause in capsys.readouterr().err
    assert (released(folder), (folder / "key/assignment.json").read_text()) == before


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("def cases", "def examples", "must define cases"),
        ("import torch", "import torch +", "line 3"),
        ("POINTS = 2", "POINTS = 1 / 0", "line 6: ZeroDivisionError"),
        ('"01"', '"31"', "There is no lesson '31'"),
        ("$cap", "a lot", "write $cap"),
        ("(0.5, 2.0)", "1", "a pair"),
        ("(0.5, 2.0)", "(500.0, 900.0)", "no more versions"),
        ("def solution(rewards, gamma, *,", "def solution(rewards, gamma,", "after a *"),
        ('"gamma": 0.5', '"discount": 0.5', "gamma"),
        ("rewards.flip(0)", "rewards.flop(0)", "fails on case 1"),
    ],
)
def test_a_fault_in_a_lecturers_exercise_is_named_and_nothing_is_released(
    old, new, cause, tmp_path, capsys
):
    (own := tmp_path / OWN.name).write_text(OWN.read_text().replace(old, new))
    assert assign(tmp_path / "a", PEOPLE, "--exercise", own) == 2
    assert cause in capsys.readouterr().err
    assert not released(tmp_path / "a")


@pytest.mark.parametrize(("text", "cause"), [('{"version": 3}', "later release"), ("{", "damaged")])
def test_a_key_that_cannot_be_read_is_left_alone(text, cause, tmp_path, capsys):
    assign(folder := tmp_path / "a", PEOPLE)
    key = folder / "key/assignment.json"
    assert json.loads(key.read_text())["version"] == 2
    key.write_text(text)
    assert assign(folder, PEOPLE) == 2
    assert cause in capsys.readouterr().err
    assert key.read_text() == text

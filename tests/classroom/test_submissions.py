"""Whose a file is, and whether it can be marked. No notebook runs here."""

import io
import json
import zipfile

import pytest

from rl_lessons.classroom.assignment import Assignment, Student
from rl_lessons.classroom.grading import archives, owners
from rl_lessons.classroom.grading.submissions import find_submissions
from tests.classroom.helpers import answers, assign, filled, hand_in, run

PEOPLE = {"1": "Müller, Zoë", "2": "Li Wei", "00345": "Sam Roe", "../x": "Sam Roe"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    assign(folder := tmp_path_factory.mktemp("class") / "a", PEOPLE)
    return folder


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def found(folder, source):
    return {s.path: s for s in find_submissions(source, Assignment.read(folder))}


@pytest.mark.parametrize(
    ("path", "sheet_of", "owner"),
    [
        ("1/assignment_05.ipynb", "1", "1"),
        ("final FINAL (2).ipynb.txt", "1", "1"),
        ("hw_2.ipynb", "1", "1"),
        ("week 2/x.ipynb", "1", "1"),
        ("all/2/assignment_05.ipynb", "1", "2"),
        ("2.ipynb", "00345", "00345"),
        ("00345.ipynb", "2", "00345"),
        ("00345_assignment_05.ipynb", "1", "00345"),
        ("%2E%2E%2Fx/a.ipynb", "1", "../x"),
        ("weili_LATE_2_98765_assignment_05-1.ipynb", "1", "2"),
        ("mullerzoe_77_98765_assignment_05.ipynb", "2", "1"),
        ("Zoë Müller_2_assignsubmission_file/a.ipynb", "00345", "1"),
        ("Sam Roe_9_assignsubmission_file/a.ipynb", "../x", "../x"),
    ],
)
def test_the_place_says_whose_it_is_and_otherwise_the_ticket(
    folder, path, sheet_of, owner, tmp_path
):
    hand_in(tmp_path, {path: filled(folder, sheet_of, {})})
    submission = found(folder, tmp_path)[path]
    assert (submission.student.id, submission.lesson, submission.error) == (owner, "05", "")
    assert bool(submission.notes) == (owner != sheet_of)


def test_a_zip_reads_as_a_folder_does_and_each_bad_file_is_only_its_own_trouble(
    folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(archives, "LARGEST_FILE", 100_000)
    sheet = filled(folder, "1", {})
    files = {
        "a.zip": zipped({"work/a.ipynb": sheet, "__MACOSX/work/._a.ipynb": "x"}),
        "1/.ipynb_checkpoints/a.ipynb": sheet,
        "windows.ipynb": sheet.encode("utf-16"),
        "2/new.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": "def gae(): 0"}]}),
        "cut.ipynb": sheet[:2000],
        "2/huge.ipynb": " " * 100_001,
        "2/deep.ipynb": "[" * 50_000,
        "2/a.pdf": b"%PDF\xff\x00",
        "2/bad.zip": "no zip",
        "stray.ipynb": "[]",
    }
    hand_in(tmp_path / "in", files)
    (tmp_path / "in.zip").write_bytes(zipped(files))
    for source in ("in", "in.zip"):
        got = found(folder, tmp_path / source)
        assert {k: (s.student and s.student.id, s.error[:18]) for k, s in got.items()} == {
            "a.zip/work/a.ipynb": ("1", ""),
            "windows.ipynb": ("1", ""),
            "2/new.ipynb": ("2", ""),
            "cut.ipynb": ("1", "it is damaged"),
            "2/huge.ipynb": ("2", "it is over the lim"),
            "2/deep.ipynb": ("2", "it is damaged"),
            "2/a.pdf": ("2", "it is not a notebo"),
            "2/bad.zip": ("2", "it cannot be opene"),
            "stray.ipynb": (None, "it is damaged"),
        }


def test_a_file_named_after_a_lesson_is_not_taken_for_a_student_with_that_id(monkeypatch):
    monkeypatch.setattr(owners, "LESSONS", {"F1"})
    ada, bob = Student("ada", "Ada A"), Student("f1", "Bob B")
    match = owners.Owners([ada, bob]).of
    assert match("f1.ipynb", ada, ()).students == [ada]
    assert match("f1.ipynb", None, ()).students == [bob]
    assert match("f1/a.ipynb", ada, ()).students == [bob]


def test_a_link_is_not_followed(folder, tmp_path):
    (tmp_path / "2.ipynb").symlink_to(folder / "release/1/assignment_05.ipynb")
    assert "link" in found(folder, tmp_path)["2.ipynb"].error


CANVAS = "Student,ID,SIS User ID,SIS Login ID,Section\nAda A,4101,1,a,X\nBob B,4102,2,b,X\n"


@pytest.mark.parametrize(
    ("roster", "options", "name", "owner"),
    [
        ("id,name\n1,Ada A\n2,Bob B\n", [], "aada_4101_990001_assignment_05-2.ipynb", "1"),
        ("id,name\n1,Ada A\n2,Bob B\n", [], "name_4101_990001_assignment_05-2.ipynb", "1"),
        (CANVAS, ["--id", "SIS User ID"], "name_4101_2_assignment_05-2.ipynb", "1"),
        (CANVAS, ["--id", "SIS User ID"], "name_LATE_4102_1_assignment_05-1.ipynb", "2"),
        (CANVAS, ["--id", "SIS User ID"], "guest_4999_1_assignment_05.ipynb", None),
    ],
)
def test_canvas_says_whose_it_is_and_no_other_number_does(roster, options, name, owner, tmp_path):
    hand_in(tmp_path, {"roster.csv": roster})
    words = "--lessons", "05", "--roster", tmp_path / "roster.csv", *options
    folder = tmp_path / "week"
    assert run("assign", folder, *words) == 0
    hand_in(tmp_path / "in", {name: filled(folder, "1", {})})
    submission = found(folder, tmp_path / "in")[name]
    assert (submission.student and submission.student.id) == owner
    assert submission.late == ("LATE" in name)


def test_a_class_in_a_zip_beside_a_late_file_is_read_whole(folder, tmp_path):
    sheets = {id_: filled(folder, id_, {}) for id_ in PEOPLE}
    files = {f"notes/{number}.txt": "x" for number in range(300, 600)}
    files |= {"a.ipynb": sheets["00345"], "b.ipynb": sheets["../x"]}
    files["weili_2_55_work.zip"] = zipped({"1/inner.zip": zipped({"c.ipynb": sheets["2"]})})
    hand_in(tmp_path, {"week_2026_12_30.zip": zipped(files), "late/d.ipynb": sheets["1"]})
    got = [s for s in found(folder, tmp_path).values() if not s.error]
    assert {s.path[-7]: (s.student.id, bool(s.late)) for s in got} == {
        "a": ("00345", False),
        "b": ("../x", False),
        "c": ("2", False),
        "d": ("1", True),
    }


@pytest.mark.parametrize(
    ("kind", "form"), [("markdown", "{}"), ("raw", "{}"), ("markdown", "```python\n{}\n```")]
)
def test_an_answer_that_was_turned_into_text_is_run_and_flagged(folder, kind, form, tmp_path):
    code = answers(folder, "1")
    notebook = json.loads(filled(folder, "1", code))
    (cell,) = (cell for cell in notebook["cells"] if "".join(cell["source"]) == code["gae"])
    cell |= {"cell_type": kind, "source": form.format(code["gae"])}
    hand_in(tmp_path, {"a.ipynb": json.dumps(notebook)})
    submission = found(folder, tmp_path)["a.ipynb"]
    assert code["gae"].strip() in [source.strip() for _, source in submission.cells]
    assert ["but was run as one" in note for note in submission.notes] == [True]


def test_one_students_zip_or_folder_can_be_given_alone(folder, tmp_path):
    sheet, name = filled(folder, "1", {}), "weili_LATE_2_55_work.zip"
    hand_in(tmp_path, {name: zipped({"a.ipynb": sheet}), "2/a.ipynb": sheet, "2/b.ipynb": "[]"})
    assert [(s.student.id, s.late) for s in found(folder, tmp_path / name).values()] == [
        ("2", True)
    ]
    # A number may be no id, so it only settles a doubt.
    assert [s.student.id for s in found(folder, tmp_path / "2").values()] == ["1", "2"]

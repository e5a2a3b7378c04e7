"""Whose a file is, and whether it can be marked. No kernel runs here."""

import io
import json
import zipfile

import pytest

from rl_lessons.classroom.assignment import Assignment
from rl_lessons.classroom.grading import archives
from rl_lessons.classroom.grading.submissions import find_submissions
from tests.classroom.helpers import assign, filled, hand_in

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
    assert (submission.student.id, submission.lesson, submission.trouble) == (owner, "05", "")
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
        assert {k: (s.student and s.student.id, s.trouble[:18]) for k, s in got.items()} == {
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


def test_a_link_is_not_followed(folder, tmp_path):
    (tmp_path / "2.ipynb").symlink_to(folder / "release/1/assignment_05.ipynb")
    assert "link" in found(folder, tmp_path)["2.ipynb"].trouble

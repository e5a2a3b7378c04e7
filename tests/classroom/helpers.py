"""Playing the lecturer and the students."""

import csv
import os
import shutil
import sys
from pathlib import Path

import nbformat
import pytest

from rl_lessons import cli
from rl_lessons.classroom.assignment import Assignment

OWN = Path(__file__).parents[2] / "docs/examples/capped_return.py"
HAS_SANDBOX = bool(shutil.which("bwrap") or sys.platform == "darwin" or os.environ.get("CI"))
ISOLATION = () if HAS_SANDBOX else ("--trust",)
needs_sandbox = pytest.mark.skipif(not HAS_SANDBOX, reason="bubblewrap is not installed")


def run(*words):
    return cli.main(["class", *map(str, words)])


def grade(*words):
    """In the sandbox, on a machine that has one."""
    return run("grade", *words, *ISOLATION)


def assign(folder, people, *options):
    """`people` maps ids to names. The secret is fixed, so that every run deals the same."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "secret").write_text("the tests' own secret")
    with open(roster := folder.parent / "roster.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "name"), *people.items()])
    return run("assign", folder, "--roster", roster, *(options or ["--lessons", "05"]))


def answers(folder, student_id, **mistakes):
    """Each problem's right code for that student, or with the mistake that is named for it."""
    assignment = Assignment.read(folder)
    (student,) = (s for s in assignment.students if s.id == student_id)
    return {
        task.name: task.source(
            student.variants[task.name], *filter(None, [mistakes.get(task.name)])
        )
        for task in assignment.tasks
        if task.kind != "own"
    }


def filled(folder, student_id, code, *extra, lesson="05"):
    """Their sheet's text, with answer cells replaced by name, and `extra` cells before those."""
    (student,) = (s for s in Assignment.read(folder).students if s.id == student_id)
    notebook = nbformat.read(folder / "release" / student.folder / f"assignment_{lesson}.ipynb", 4)
    for cell in notebook.cells:
        cell.source = code.get(cell.metadata.get("nbgrader", {}).get("grade_id"), cell.source)
    notebook.cells[2:2] = map(nbformat.v4.new_code_cell, extra)
    return nbformat.writes(notebook)


def hand_in(inbox, files):
    for name, content in files.items():
        (inbox / name).parent.mkdir(parents=True, exist_ok=True)
        (inbox / name).write_bytes(content.encode() if isinstance(content, str) else content)


def grades(folder):
    with open(folder / "grades.csv", newline="", encoding="utf-8") as file:
        return {row["id"]: row for row in csv.DictReader(file)}

"""Reading a lecturer's folder."""

import json

import nbformat
import pytest

from rl_lessons.classroom import sources
from rl_lessons.course.table import LESSONS
from tests.classroom.lecturers import code, lesson_cells, own, save, source_of, text

GAE = LESSONS["05"]
PLAIN = nbformat.writes(nbformat.v4.new_notebook(cells=[text("# Café λ"), code("1")]))


def test_theirs_replace_the_courses_and_their_own_come_last(tmp_path):
    save(tmp_path / GAE.file, [*lesson_cells("05"), text("Added.")])
    save(tmp_path / "00 first by name.ipynb", [text("# Secret", "notes"), text("## Mine ##")])
    for name in ("x.deck.ipynb", "._x.ipynb", ".ipynb_checkpoints/x.ipynb", "old/y.ipynb"):
        save(tmp_path / name, [text("Not a lesson.")])
    save(tmp_path / "Untitled.ipynb", [code("")])
    *lessons, mine = sources.read_course(tmp_path)
    assert [source.lesson for source in lessons] == list(LESSONS.values())
    (changed,) = (source for source in lessons if source.path.parent == tmp_path)
    assert changed.notebook.cells[:-1] == changed.original.cells
    assert (mine.name, mine.title, mine.original) == ("00 first by name", "Mine", None)
    used, left_out = sources.which_copy(tmp_path)
    assert used.endswith(f"00 first by name.ipynb, {GAE.file}.")
    assert left_out.endswith(": y.ipynb.")


def test_without_from_it_speaks_only_of_a_copy_whose_text_differs(tmp_path, monkeypatch):
    def said():
        return [line for line in sources.which_copy(None) if str(tmp_path.resolve()) in line]

    monkeypatch.chdir(tmp_path)
    cells = lesson_cells("05")
    cells[1].outputs = []
    save(tmp_path / "my_lessons" / GAE.file, cells)
    assert said() == []
    cells[2].source += " Mine."
    save(tmp_path / "my_lessons" / GAE.file, cells)
    (line,) = said()
    assert GAE.file in line
    assert "--from" in line


def test_cleared_outputs_come_back_only_up_to_the_first_changed_cell(tmp_path):
    cells = lesson_cells("05")
    indices = [i for i, cell in enumerate(cells) if cell.get("outputs")]
    for index in indices:
        cells[index].outputs = []
    cells[indices[2]].source += "\ngamma = 0.5"
    save(tmp_path / GAE.file, cells)
    read = source_of("05", tmp_path).notebook.cells
    assert [i for i in indices if read[i].outputs] == indices[:2]


def _from_colab():
    stream = {"output_type": "stream", "name": "stdout", "text": ["1\n"], "metadata": {"tags": []}}
    cells = [
        {"cell_type": "markdown", "metadata": {"id": "a"}, "source": ["# Café λ"]},
        {"cell_type": "code", "metadata": {}, "source": ["1"], "outputs": [stream]},
    ]
    return json.dumps({"nbformat": 4, "nbformat_minor": 0, "metadata": {}, "cells": cells}).encode()


def _version_3():
    return nbformat.writes(nbformat.reads(PLAIN, 4), version=3).encode()


@pytest.mark.parametrize(
    "content",
    [
        lambda: PLAIN.encode("utf-8-sig"),
        lambda: PLAIN.encode("utf-16"),
        lambda: PLAIN.replace("\n", "\r\n").encode(),
        lambda: PLAIN.replace('"id": "', '"id": "not valid: ').encode(),
        _from_colab,
        _version_3,
    ],
)
def test_a_notebook_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "a.ipynb").write_bytes(content())
    cells = sources.read_notebook(tmp_path / "a.ipynb").cells
    assert [cell.source for cell in cells] == ["# Café λ", "1"]


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("", "it is empty"),
        (PLAIN[:60], "line"),
        (f"<<<<<<< HEAD\n{PLAIN}", "merge conflict"),
        ("<html>", "line 1"),
        ("[]", ""),
        ('{"nbformat": 4, "metadata": {}, "cells": [3]}', ""),
    ],
    ids=["empty", "cut short", "conflict", "a web page", "a list", "a number for a cell"],
)
def test_a_broken_notebook_is_named_with_its_fault(tmp_path, content, why):
    (tmp_path / "week 3.ipynb").write_text(content, "utf-8")
    with pytest.raises(ValueError, match=f"week 3.ipynb cannot be read.*{why}.*Mend it"):
        sources.read_notebook(tmp_path / "week 3.ipynb")


@pytest.mark.parametrize(("name", "why"), [("", "holds no notebook"), ("typo", "not a folder")])
def test_a_folder_without_notebooks_is_refused(tmp_path, name, why):
    with pytest.raises(ValueError, match=why):
        sources.read_course(tmp_path / name)


def test_only_notes_and_skip_are_private(tmp_path):
    kinds = [None, "-", "slide", "subslide", "fragment", "skip", "notes"]
    cells = own(tmp_path / "a.ipynb", [text("x", kind) for kind in kinds]).notebook.cells
    assert [sources.slide_type(cell) for cell in cells] == ["", "", *kinds[2:]]
    assert [sources.is_private(cell) for cell in cells] == [False] * 5 + [True] * 2

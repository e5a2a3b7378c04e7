import json
import os
import shutil
from pathlib import Path

import pytest

from rl_lessons.launch import copies


@pytest.fixture
def release(tmp_path, monkeypatch):
    def ship(version):
        (tmp_path / "shipped").mkdir(exist_ok=True)
        files = [tmp_path / "shipped" / name for name in ("00_a.ipynb", "01_b.ipynb")]
        for file in files:
            file.write_text(f"{file.stem} {version}")
        monkeypatch.setattr(copies, "shipped_notebooks", lambda: files)

    ship("v1")
    return ship


@pytest.fixture
def folder(tmp_path, release):
    copies.copy_lessons(tmp_path / "my léssons")
    return tmp_path / "my léssons"


def contents(folder):
    return [file.read_text() for file in sorted(folder.glob("*.ipynb"))]


def test_edits_are_kept_quietly_and_a_deleted_lesson_comes_back(folder):
    (folder / "00_a.ipynb").write_text("my work")
    assert copies.copy_lessons(folder) == []
    (folder / "01_b.ipynb").unlink()
    copies.copy_lessons(folder)
    assert contents(folder) == ["my work", "01_b v1"]


@pytest.mark.parametrize("fixture", ["manifest_v1.json", "manifest_v2.json"])
def test_a_new_release_replaces_only_untouched_lessons(folder, release, fixture):
    shutil.copy(Path(__file__).parents[1] / "fixtures" / fixture, folder / copies.MANIFEST)
    (folder / "00_a.ipynb").write_text("my work")
    release("v2")
    news = copies.copy_lessons(folder)
    assert contents(folder) == ["my work", "01_b v2"]
    assert "Kept your 00_a.ipynb" in news[1]


@pytest.mark.parametrize("manifest", ["", "[]", '{"version": 1}', json.dumps({"version": 3})])
def test_without_a_readable_manifest_nothing_is_replaced(folder, release, manifest):
    (folder / copies.MANIFEST).write_text(manifest)
    release("v2")
    copies.copy_lessons(folder)
    assert contents(folder) == ["00_a v1", "01_b v1"]
    assert (folder / copies.MANIFEST).read_text() == manifest


def test_a_later_releases_manifest_is_left_alone(folder, release):
    later = json.dumps(json.loads((folder / copies.MANIFEST).read_text()) | {"version": 3})
    (folder / copies.MANIFEST).write_text(later)
    (folder / "00_a.ipynb").unlink()
    release("v2")
    copies.copy_lessons(folder)
    assert contents(folder) == ["00_a v2", "01_b v1"]
    assert (folder / copies.MANIFEST).read_text() == later


def test_a_failed_write_leaves_the_old_file_and_no_debris(folder, release, monkeypatch):
    def half(descriptor):
        os.ftruncate(descriptor, 2)
        raise OSError("disk full")

    release("v2")
    monkeypatch.setattr(os, "fsync", half)
    with pytest.raises(OSError, match="disk full"):
        copies.copy_lessons(folder)
    assert contents(folder) == ["00_a v1", "01_b v1"]
    assert len(list(folder.iterdir())) == 3


def test_one_message_names_all_that_were_kept_and_its_advice_works(folder, release):
    mine = sorted(folder.glob("*.ipynb"))
    for file in mine:
        file.write_text("my work")
    release("v2")
    (message,) = copies.copy_lessons(folder)
    assert "Kept your 00_a.ipynb, 01_b.ipynb." in message
    (folder / "old").mkdir()
    for file in mine:
        file.rename(folder / "old" / file.name)
    assert copies.copy_lessons(folder) == [f"Copied 2 of the notebooks to {folder}."]
    assert (contents(folder), contents(folder / "old")) == (["00_a v2", "01_b v2"], ["my work"] * 2)

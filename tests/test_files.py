import os

import pytest

from rl_lessons._files import write_or_set_aside


def test_a_locked_file_is_kept_and_the_data_goes_beside_it(tmp_path, monkeypatch):
    path, replace = tmp_path / "grades.csv", os.replace
    assert write_or_set_aside(path, b"old") == path

    def as_on_windows(source, target):
        if target == path:
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    assert write_or_set_aside(path, b"new") == tmp_path / "grades.new-1.csv"
    assert write_or_set_aside(path, b"newer") == tmp_path / "grades.new-2.csv"
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {
        "grades.csv": b"old",
        "grades.new-1.csv": b"new",
        "grades.new-2.csv": b"newer",
    }


def test_a_folder_that_takes_no_file_is_still_an_error(tmp_path, monkeypatch):
    def refuse(source, target):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "replace", refuse)
    with pytest.raises(PermissionError):
        write_or_set_aside(tmp_path / "grades.csv", b"new")
    assert not list(tmp_path.iterdir())

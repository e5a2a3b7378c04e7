from pathlib import Path

import pytest

from rl_lessons import cli
from rl_lessons.launch.lab import lab_command


@pytest.mark.parametrize(
    ("words", "folder", "options"),
    [
        ([], "my_lessons", []),
        (["a b", "--port", "8900"], "a b", ["--port", "8900"]),
        (["--port", "8900"], "my_lessons", ["--port", "8900"]),
        (["--no-browser", "here", "--port=1"], "here", ["--no-browser", "--port=1"]),
    ],
)
def test_lab_copies_the_lessons_and_passes_options_on(
    words, folder, options, tmp_path, monkeypatch
):
    opened = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "open_lab", lambda *arguments: opened.append(arguments) or 0)
    assert cli.main(["lab", *words]) == 0
    assert opened == [(Path(folder), options)]
    assert (tmp_path / folder / "00_start_here.ipynb").exists()


@pytest.mark.parametrize("held_lessons", [False, True])
def test_a_folder_of_lectures_gets_the_lessons_only_if_it_had_them(
    held_lessons, tmp_path, monkeypatch
):
    monkeypatch.setattr(cli, "open_lab", lambda *_: 0)
    start_page = tmp_path / "00_start_here.ipynb"
    if held_lessons:
        cli.main(["lab", str(tmp_path)])
        start_page.unlink()
    (tmp_path / "F1_bandits.deck.ipynb").touch()
    assert cli.main(["lab", str(tmp_path)]) == 0
    assert start_page.exists() == held_lessons
    assert (start_page.name in " ".join(lab_command(tmp_path, []))) == held_lessons


def test_a_file_in_the_folders_place_is_explained_and_kept(tmp_path, capsys):
    (tmp_path / "notes").write_text("mine")
    assert cli.main(["lab", str(tmp_path / "notes")]) == 1
    assert "Name a folder" in capsys.readouterr().err
    assert (tmp_path / "notes").read_text() == "mine"


def test_an_option_of_yours_replaces_ours():
    command = " ".join(lab_command(Path("x"), ["--notebook-dir=y", "--allow-root"]))
    assert "root_dir" not in command
    assert command.count("--allow-root") == 1


def test_with_no_command_it_says_how_to_begin(capsys):
    with pytest.raises(SystemExit):
        cli.main([])
    assert "run: rl-lessons lab" in capsys.readouterr().out

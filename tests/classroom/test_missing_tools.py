import sys

import pytest

from rl_lessons import cli


@pytest.mark.parametrize("module", ["nbgrader", "turbohtml"])
@pytest.mark.parametrize("action", ["slides", "site", "colab --source rl-lessons==1"])
def test_a_missing_tool_is_named_with_how_to_get_it(module, action, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, module, None)
    assert cli.main(["class", *action.split(), "--out", str(tmp_path / "out")]) == 2
    said = capsys.readouterr().err
    assert f"need {module}, from the `class` extra" in said
    assert "rl-lessons[class] @ URL" in said
    assert not (tmp_path / "out").exists()


def test_assigning_needs_no_tool_for_pages(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "turbohtml", None)
    assert cli.main(["class", "assign", str(tmp_path), "--roster", "roster.csv"]) == 2
    assert "Choose what to set" in capsys.readouterr().err

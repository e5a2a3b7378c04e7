"""What is run, which settings are drawn, and when the cache holds. No lesson runs here."""

import io
import json
import math
import re
import shutil
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rl_lessons.classroom.live import grid, keys, recording
from rl_lessons.classroom.live.steps import steps
from rl_lessons.course.kit.explorer import Explorer
from rl_lessons.course.table import LESSONS
from tests.classroom.lecturers import WIDGET, code, lesson_cells, own, save, source_of, text
from tests.course.widgets import build, widgets_of
from tests.sweeps import sweep_lessons


def slider(texts, start=0, label="x"):
    texts = [f"{x:g}" if isinstance(x, float) else str(x) for x in texts]
    return {"kind": "slider", "label": label, "texts": texts, "play": False, "start": start}


@pytest.mark.parametrize(
    ("prose", "wanted"),
    [
        ("Set λ = 0.95, then .5.", {0.95, 0.5}),
        ("from −0.3 to ±2", {-0.3, 2, -2}),
        ("10,000 steps, or $1{,}000$, or 3,4", {10_000, 1000, 3, 4}),
        ("30% of it", {30, 0.3}),
        ("1e-6 and $10^{-3}$", {1e-6, 1e-3, 10}),
        ("Eight episodes, at half the size", {8, 0.5}),
        ("float16 in [lesson 12](12_ppo.ipynb) $$7$$", set()),
    ],
)
def test_numbers_are_read_as_people_write_them(prose, wanted):
    assert grid.numbers(prose) == wanted


@given(st.lists(st.integers(1, 70), min_size=1, max_size=4), st.sets(st.integers(0, 70)), st.data())
def test_a_grid_keeps_the_ends_the_start_and_what_is_named(sizes, named, data):
    controls = [slider(range(n), data.draw(st.integers(0, n - 1))) for n in sizes]
    kept = grid.grid(controls, ", ".join(map(str, named)))
    for control, size, positions in zip(controls, sizes, kept, strict=True):
        assert {0, size - 1, control["start"], *(x for x in named if x < size)} <= set(positions)
        assert positions == sorted(set(positions) & set(range(size)))
    if math.prod(sizes) <= grid.WHOLE:
        assert list(map(len, kept)) == sizes
    elif not named and len(sizes) <= 2:
        assert math.prod(map(len, kept)) <= grid.FRAMES


def test_every_notch_is_kept_where_the_text_says_every_or_a_notch_has_a_name():
    controls = [slider(range(40)), slider(range(30), label="λ"), slider([*range(9), "all", 99])]
    _, whole, named = grid.grid(controls, "**Try** every λ.")
    assert (len(whole), named) == (30, [0, 9, 10])


class Found(Exception):
    pass


def controls_of(name, monkeypatch):
    def stop(self, *_, controls, play=None, **__):
        raise Found(controls, play)

    monkeypatch.setattr(Explorer, "__init__", stop)
    with pytest.raises(Found) as found:
        build(name)
    controls, play = found.value.args
    return [
        slider(map(c.text, c.options), c.options.index(c.start), c.label)
        | {"kind": c.kind, "play": key == play}
        for key, c in controls.items()
    ]


@pytest.mark.parametrize(
    "label", sweep_lessons(sample=["05", "15"], watches=["rl_lessons/classroom/live"])
)
def test_each_widget_is_drawn_at_every_value_that_the_reader_is_told_to_try(label, monkeypatch):
    source = source_of(label)
    cells, notes = source.notebook.cells, (LESSONS[label].folder / "notes.md").read_text("utf-8")
    for name in widgets_of(label):
        call, controls = f"lesson.{name.partition('-')[2]}(", controls_of(name, monkeypatch)
        shown = [i for i, x in enumerate(cells) if x.cell_type == "code" and call in x.source]
        assert shown
        assert shown == [step.cell for step in steps(source) if call in step.code]
        for index in shown:
            after = next(x.source for x in cells[index:] if x.cell_type == "markdown")
            told = re.findall(r"(?s)\*\*Try.*?(?:\n\n|$)", after.partition("\n#")[0])
            told += re.findall(rf"(?s)- `{re.escape(call)}.*?(?=\n\S|$)", notes)
            prose = re.sub(r"\[lesson \w+", "", " ".join(told)).replace("−", "-")
            words = {word.strip("$*().,:;") for word in prose.split()}
            kept = grid.grid(controls, grid.text_around(source, index))
            for control, positions in zip(controls, kept, strict=True):
                assert words & set(control["texts"]) <= {control["texts"][i] for i in positions}
            assert math.prod(map(len, kept)) <= 600, "The text names too many of its values."


def ran(source):
    return [step.code for step in steps(source)]


def test_of_the_courses_cells_only_imports_and_widgets_run():
    imports, *rest = ran(source_of("05"))
    assert "import lesson05" in imports
    assert "opening" not in imports
    assert rest == ["lesson.weights()", "lesson.identity()", "lesson.bias_and_variance()"]
    assert ran(source_of("B1")) == []


def test_a_widget_that_uses_a_variable_gets_all_the_cells_before_it():
    source = source_of("02")
    cells = [cell.source for cell in source.notebook.cells if cell.cell_type == "code"]
    upto = cells.index("lesson.coverage(scores)") + 1
    assert ran(source) == [*cells[:upto], "lesson.smoothing()"]


@pytest.mark.parametrize("added", ["print(rewards)", "rewards += 1", "%time print(rewards)"])
def test_a_lecturers_cell_runs_with_what_it_needs(tmp_path, added):
    cells = lesson_cells("05")
    cells[8:8] = [code(added, "skip")]
    save(tmp_path / LESSONS["05"].file, [*cells, code("after_the_last_widget()")])
    code_run = ran(source_of("05", tmp_path))
    assert code_run[3:5] == [cells[7].source, added]
    assert code_run[-1] == "lesson.bias_and_variance()"


def test_a_widget_is_followed_through_their_variables(tmp_path):
    cells = [code(WIDGET.replace("Explorer(", "bar = Explorer(")), code("bar"), code("slow()")]
    assert ran(own(tmp_path / "a.ipynb", cells))[1:] == ["bar"]


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """A copy of the package, to edit."""
    copy = tmp_path_factory.mktemp("copy") / "rl_lessons"
    return shutil.copytree(keys._PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))


@pytest.mark.parametrize(
    ("label", "file", "matters"),
    [
        ("05", "course/lessons/gae/compute.py", True),
        ("05", "blocks/returns.py", True),
        ("05", "drawing/style.py", True),
        ("F3", "course/lessons/mdps/grids.py", True),
        ("24", "course/lessons/gae/exercises.py", True),
        ("00", "course/lessons/gae/lesson.toml", True),
        ("05", "course/lessons/gae/notebook.py", False),
        ("05", "course/lessons/gae/slides.md", False),
        ("05", "course/lessons/td/compute.py", False),
        ("05", "course/lessons/td/lesson.toml", False),
        ("05", "classroom/site/building.py", False),
    ],
)
def test_the_key_follows_what_draws_a_lesson(package, monkeypatch, label, file, matters):
    monkeypatch.setattr(keys, "_PACKAGE", package)
    monkeypatch.setattr(keys, "HERE", package / "course")
    source = source_of(label)
    before = keys.key(source, steps(source))
    with (package / file).open("a") as edited:
        edited.write("\n# An edit.\n")
    assert (keys.key(source, steps(source)) != before) == matters


def test_the_key_follows_a_lecturers_code_modules_and_data_but_not_their_prose(tmp_path):
    def key(first="import helper; open('data.csv')", prose="A"):
        source = own(tmp_path / "a.ipynb", [*map(text, prose), code(first), code(WIDGET)])
        return keys.key(source, steps(source))

    seen = [key(), key("import helper")]
    assert key(prose="BC") == seen[0]
    for name in ("helper.py", "data.csv"):
        (tmp_path / name).write_text("1")
        seen.append(key())
    (tmp_path / "exam.pdf").write_text("1")
    assert key() == seen[-1]
    assert len(set(seen)) == 4


def test_text_that_names_a_setting_with_no_frame_has_it_drawn(tmp_path, monkeypatch):
    def drawn(source, steps):
        control = {"kind": "slider", "label": "n", "texts": [*map(str, range(1000))]}
        controls = [control | {"play": False, "start": 0}]
        kept = grid.grid(controls, grid.text_around(source, 0))
        widget = {"step": 0, "controls": controls, "kept": kept}
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            archive.writestr("widgets.json", json.dumps([widget]))
        return file.getvalue()

    def notebook(prose):
        return own(tmp_path / "a.ipynb", [code(WIDGET), text(prose)])

    monkeypatch.setattr(recording, "CACHE", tmp_path / "cache")
    monkeypatch.setattr(recording, "_drawn", drawn)
    recording.record(notebook("Try 501."))
    assert recording.cached(notebook("Now try 501, and then 999."))
    assert recording.cached(notebook("Try 502.")) is None
    assert 502 in recording.record(notebook("Try 502.")).widgets[0][0]["kept"][0]

"""`--source`, and an edition's first cell, which runs real pip on tiny wheels, with no index."""

import ast
import os
import subprocess
import sys
import venv
import zipfile
from pathlib import Path
from types import SimpleNamespace

import packaging
import pip
import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement

from rl_lessons.classroom.colab.installing import first_cell, read_source
from rl_lessons.course.kit.explorer import Explorer, slider
from rl_lessons.launch.server import WIDGET_VIEW

FILE = "rl_lessons-1.0-py3-none-any.whl"
WHEEL = f"https://example.org/{FILE}"
GIT = "https://github.com/me/rl"
ON_COLAB = """\
import sys, types
sys.modules["google.colab"] = sys.modules["google.colab.output"] = types.SimpleNamespace(
    enable_custom_widget_manager=lambda: print("Widgets are on.")
)
"""


def arguments(cell):
    call = ast.parse(cell.source).body[-1].value
    return [ast.literal_eval(x) for x in (*call.args, *(word.value for word in call.keywords))]


@pytest.mark.parametrize(
    ("given", "source", "extras"),
    [
        (" RL_Lessons ", "rl-lessons", []),
        ("rl-lessons[MuJoCo, dask]>=1", "rl-lessons>=1", ["dask", "mujoco"]),
        (f"{WHEEL}#sha256=0a", f"rl-lessons @ {WHEEL}#sha256=0a", []),
        (f"{WHEEL}[box2d]", f"rl-lessons @ {WHEEL}", ["box2d"]),
        (f"rl-lessons[dask] @ git+{GIT}@v1", f"rl-lessons @ git+{GIT}@v1", ["dask"]),
        (f"git+{GIT}#egg=rl-lessons[dask]", f"rl-lessons @ git+{GIT}#egg=rl-lessons", ["dask"]),
        (f"{GIT}.git@v1", f"rl-lessons @ git+{GIT}.git@v1", []),
        (GIT, f"rl-lessons @ git+{GIT}", []),
        (f"/My Drive/#1/{FILE}", f"rl-lessons @ file:///My%20Drive/%231/{FILE}", []),
        (f"https://a.org/my rl/{FILE}?dl=1", f"rl-lessons @ https://a.org/my%20rl/{FILE}?dl=1", []),
        ("'rl-lessons[box2d] == 1'", "rl-lessons==1", ["box2d"]),
        ("rl-lessons==1[box2d]", "rl-lessons==1", ["box2d"]),
        (f"rl-lessons[dask]@{GIT}.git [box2d]", f"rl-lessons @ git+{GIT}.git", ["box2d", "dask"]),
        (f"{GIT}/tree/v1", f"rl-lessons @ git+{GIT}@v1", []),
        (f"{GIT}/blob/main/{FILE}", f"rl-lessons @ {GIT}/raw/main/{FILE}", []),
        (f"{GIT}/archive/v1.zip", f"rl-lessons @ {GIT}/archive/v1.zip", []),
    ],
)
def test_a_source_as_people_write_it(given, source, extras):
    assert arguments(first_cell(read_source(given), None, "")) == [source, extras, ""]


@pytest.mark.parametrize(
    ("source", "why"),
    [
        *((x, "cannot install") for x in ("", "rl-lesson", "dist/a.whl", "-e .", "git@host:me/rl")),
        ("rl-lessons; python_version < '3'", "cannot install"),
        ("git+ssh://git@host/me/rl", "cannot install"),
        ("https://drive.google.com/file/d/1a/view", "cannot install"),
        (f"{GIT}/tree/main/dist", "cannot install"),
        ("https://example.org/course.whl", "cannot install"),
        (WHEEL.replace(".whl", " (1).whl"), "cannot install"),
        (WHEEL.replace("rl_lessons", "numpy"), "cannot install"),
        (f"rl-lessons @ dist/{FILE}", "cannot install"),
        ("rl-lessons\nprint()", "one line"),
        ("git+https://me:token@host/rl", "holds a login"),
        (f"HTTPS://me:token@host/{FILE}", "holds a login"),
        ("rl-lessons[langauge]", "extra 'langauge'"),
        ("rl-lessons[class]", "extra 'class'"),
    ],
)
def test_a_source_that_would_fail_on_colab_is_refused(source, why):
    with pytest.raises(ValueError, match=why):
        read_source(source)


@given(st.text("'\"\\$`(){};&|!%#aé", max_size=20))
def test_a_source_stays_text(odd):
    source = f"rl-lessons @ {WHEEL}?{odd}"
    assert arguments(first_cell(read_source(source), "language", odd)) == [
        source.replace(";", "%3B"),
        ["language"],
        odd,
    ]


def wheel(folder, name, version, *metadata):
    info = f"{name}-{version}.dist-info"
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as file:
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *metadata]
        file.writestr(f"{info}/METADATA", "\n".join(lines))
        file.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"
        )
        file.writestr(f"{info}/RECORD", "")
    return path


@pytest.fixture
def runtime(tmp_path):
    """It has version 1 of `base`, and version 2 is on offer."""
    if os.name == "nt":
        pytest.skip("Colab is Linux")
    venv.create(tmp_path / "env", symlinks=True)
    site, wheels = next(tmp_path.glob("env/lib/*/site-packages")), tmp_path / "wheels"
    for module in (pip, packaging):
        (site / module.__name__).symlink_to(Path(module.__file__).parent)
    wheels.mkdir()
    for name, version in [("base", "1"), ("debian", "1.0ubuntu1"), ("pygame", "1")]:
        zipfile.ZipFile(wheel(tmp_path, name, version)).extractall(site)
    for name in ("base", "jupyterlab", "pygame_ce", "spoken", "unasked"):
        wheel(wheels, name, "2")
    wheel(wheels, "small", "1", "Requires-Dist: base")
    wheel(wheels, "greedy", "1", "Requires-Dist: base>=2")
    (odd := tmp_path / "it's$(here)&;`now`").mkdir()
    needs = ["base>=1", "jupyterlab", "pygame-ce", "small", 'spoken; extra == "language"']
    needs += [
        f'{need}; extra == "{x}"'
        for x, need in [("a", "greedy"), ("b", "base>=2"), ("c", "unasked")]
    ]
    lines = [f"Provides-Extra: {x}" for x in ("language", "a", "b", "c")]
    ours = wheel(odd, "rl_lessons", "1", *lines, *(f"Requires-Dist: {x}" for x in needs))
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "PIP_CONFIG_FILE": os.devnull}

    def run(extra=None, source=None):
        cell = first_cell(Requirement(source) if source else read_source(str(ours)), extra, "")
        command = [tmp_path / "env/bin/python", "-c", ON_COLAB + cell.source]
        return subprocess.run(command, cwd=wheels, env=offline, capture_output=True, text=True)

    return SimpleNamespace(run=run, has=lambda: {x.stem for x in site.glob("*.dist-info")})


def test_it_adds_only_what_is_missing_and_only_once(runtime):
    before = runtime.has()
    first = runtime.run("language")
    assert first.stdout.endswith("Widgets are on.\nrl-lessons 1 is ready.\n"), first.stderr
    assert runtime.has() == before | {"rl_lessons-1", "small-1", "spoken-2"}
    assert runtime.run("language").stdout == "Widgets are on.\nrl-lessons 1 is ready.\n"


def test_it_fails_loudly_rather_than_replace_anything(runtime):
    assert "No matching distribution" in runtime.run(source="rl-lessons").stderr
    for extra, why in [("a", "base==1"), ("b", "needs base>=2"), ("d", "has no extra 'd'")]:
        failed = runtime.run(extra)
        assert "RuntimeError" in failed.stderr
        assert why in failed.stderr
        assert "ready" not in failed.stdout
    assert "base-1" in runtime.has()


def test_on_colab_a_widget_names_the_script_that_shows_it(monkeypatch):
    output = SimpleNamespace(
        enable_custom_widget_manager=lambda: None,
        _widgets=SimpleNamespace(_installed_url="manager.js"),
    )
    monkeypatch.setitem(sys.modules, "google.colab.output", output)
    explorer = Explorer(lambda ax, n: "", {}, controls={"n": slider("n", 1, 3, 1, 2)}, alt="None.")
    data, metadata = explorer._repr_mimebundle_()
    assert metadata[WIDGET_VIEW] == {"colab": {"custom_widget_manager": {"url": "manager.js"}}}
    assert data["text/plain"] == metadata["image/png"]["alt"] == "None."

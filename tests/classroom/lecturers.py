"""A lecturer's notebooks, and a site with only a few lessons on it."""

import base64
import contextlib
import io

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from PIL import Image

from rl_lessons import cli
from rl_lessons.classroom import sources
from rl_lessons.classroom.site import building, contents
from rl_lessons.course.table import LESSONS
from rl_lessons.launch.copies import shipped_folder

# A bar whose length and colour say which setting it was drawn for.
WIDGET = """\
from rl_lessons.course.kit.explorer import Explorer, choice, slider, switch

def draw(ax, length, colour, thick):
    ax.plot([0, length], [0, 0], color=colour, linewidth=20 if thick else 6)
    return f"{length} {colour} {thick} </script>"

controls = {
    "length": slider("length <b>", 1, 5, 1, 2),
    "colour": choice("colour", ["red", "blue"]),
    "thick": switch("thick"),
}
panel = {"xlim": (0, 6), "ylim": (-1, 1)}
Explorer(
    draw, panel, controls=controls, alt='A "bar".', height=2, play="length"
)"""


def text(source, kind=None, **more):
    metadata = {"slideshow": {"slide_type": kind}} if kind else {}
    return new_markdown_cell(source, metadata=metadata, **more)


def code(source, kind=None, *outputs):
    metadata = {"slideshow": {"slide_type": kind}} if kind else {}
    return new_code_cell(source, metadata=metadata, outputs=list(outputs))


def save(path, cells, **metadata):
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(new_notebook(cells=cells, metadata=metadata), path)
    return path


def lesson_cells(label):
    return nbformat.read(shipped_folder("notebooks") / LESSONS[label].file, 4).cells


def source_of(label, folder=None):
    file = LESSONS[label].file
    return sources._source((folder or shipped_folder("notebooks")) / file, LESSONS[label])


def own(path, cells):
    return sources._source(save(path, cells), None)


def png(colour):
    file = io.BytesIO()
    Image.new("RGB", (30, 20), colour).save(file, "png")
    return file.getvalue()


def encoded(content):
    return base64.b64encode(content).decode()


def small_site(out, labels, *options):
    """The command, on these lessons and without the manual. Returns what it printed."""
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.redirect_stdout(io.StringIO()) as printed,
    ):
        whole = sources.read_course
        patch.setattr(sources, "read_notebook", _only(labels))
        patch.setattr(
            building,
            "read_course",
            lambda folder: [x for x in whole(folder) if not x.lesson or x.lesson.label in labels],
        )
        patch.setattr(contents, "api_pages", dict)
        patch.setattr(contents, "LESSONS", {})
        patch.setattr(contents, "shipped_folder", lambda name: out.parent / "nothing" / name)
        assert cli.main(["class", "site", "--out", str(out), *map(str, options)]) == 0
    return printed.getvalue()


def _only(labels, read=sources.read_notebook):
    others = {lesson.file for label, lesson in LESSONS.items() if label not in labels}
    return lambda path: new_notebook() if path.name in others else read(path)


def page_of(out, name):
    return BeautifulSoup((out / f"notebooks/{name}.html").read_bytes(), "html.parser")


def files_with(word, folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return [path.name for path in files if word.encode() in path.read_bytes().lower()]

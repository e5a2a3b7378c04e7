"""The editions for Colab. `python -m tools.colab` runs them on Colab's versions."""

import re
import tomllib
from pathlib import Path
from urllib.parse import unquote

import nbformat
import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat.v4 import new_output, new_raw_cell

from rl_lessons import cli, course
from rl_lessons.classroom import sources
from rl_lessons.classroom.colab import markdown, writing
from rl_lessons.classroom.colab.editions import REWORDED
from rl_lessons.course import passes
from rl_lessons.course.table import LESSONS, PAGES, START
from rl_lessons.launch.server import WIDGET_VIEW
from tests.classroom.lecturers import code, encoded, files_with, lesson_cells, png, save, text

URL = "https://colab.research.google.com/github/me/rl/blob/main/colab"
SITE = "https://me.github.io/rl"
MARKDOWN = MarkdownIt("commonmark").enable("table").use(dollarmath_plugin)
GAE = LESSONS["05"].file


def write(out, *options):
    return cli.main(
        ["class", "colab", "--out", str(out), "--source", "rl-lessons", *map(str, options)]
    )


def read(path):
    return nbformat.read(path, 4)


def rendered(notebook):
    outputs = [x.get("data", {}) for cell in notebook.cells for x in cell.get("outputs", [])]
    texts = [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]
    texts += [data.get(kind, "") for data in outputs for kind in ("text/markdown", "text/html")]
    return BeautifulSoup("".join(map(MARKDOWN.render, texts)), "html.parser")


def links(notebook):
    return [(link.text, link["href"]) for link in rendered(notebook).select("a[href]")]


def cell_at(notebook, address):
    return next(x for x in notebook.cells if x.metadata.id == address.partition("#scrollTo=")[2])


@pytest.fixture
def few(monkeypatch):
    """A course of two lessons."""
    monkeypatch.setattr(sources, "LESSONS", {k: LESSONS[k] for k in (START.label, "05")})


@pytest.fixture(scope="module")
def editions(tmp_path_factory):
    out = tmp_path_factory.mktemp("colab")
    assert write(out, "--url", URL) == 0
    return {path.name: read(path) for path in out.glob("*.ipynb")}


def test_each_lesson_has_its_code_after_the_cell_that_installs(editions):
    assert editions.keys() == {*PAGES, *(lesson.file for lesson in LESSONS.values())}
    for label, lesson in LESSONS.items():
        nbformat.validate(editions[lesson.file])
        first, *cells = editions[lesson.file].cells
        extras = [lesson.extra] if lesson.extra else []
        assert f"_set_up('rl-lessons', extras={extras}, " in first.source
        wanted = [x.source for x in lesson_cells(label) if x.cell_type == "code"]
        assert [x.source for x in cells if x.cell_type == "code"] == wanted
    assert all(x.cell_type == "markdown" for name in PAGES for x in editions[name].cells)


def test_what_is_true_only_in_jupyterlab_is_reworded(editions):
    cells = (cell for notebook in editions.values() for cell in notebook.cells)
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert [words for words in REWORDED.values() if words not in prose] == []
    local = r"JupyterLab|\b(?:Run|Kernel) ▸|\.venv|start\.py|my_lessons|beside the notebook"
    assert re.findall(local, prose) == []


def test_the_lessons_extras_are_the_packages():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    assert LESSONS["L7"].extra == "language"
    extras = {lesson.extra for lesson in LESSONS.values()} - {None}
    assert extras <= project["project"]["optional-dependencies"].keys()


def test_every_link_of_the_course_reaches_an_edition_and_its_heading(editions):
    count = 0
    for name, notebook in editions.items():
        for words, address in links(notebook):
            assert re.match("https://|#scrollTo=", address), (name, address)
            if not address.startswith((URL, "#")):
                continue
            target = unquote(address.removeprefix(f"{URL}/").partition("#")[0]) or name
            assert target in editions
            if "#" in address:
                count += 1
                cell = cell_at(editions[target], address)
                assert cell.source.startswith("#"), (name, words)
    assert count > 300
    critic = dict(links(editions[GAE]))["critic"]
    assert cell_at(editions["glossary.ipynb"], critic).source.startswith("## C\n")


def test_with_no_address_an_edition_carries_its_words_and_has_no_dead_link(tmp_path, few):
    write(tmp_path)
    for path in tmp_path.glob("*.ipynb"):
        notebook = read(path)
        assert all(x.startswith("https://") or cell_at(notebook, x) for _, x in links(notebook))
    gae = read(tmp_path / GAE)
    assert "\n**critic**" in cell_at(gae, dict(links(gae))["critic"]).source
    assert "(PPO, in lesson 12)" in gae.cells[1].source
    assert "Runtime ▸ Run all" in rendered(read(tmp_path / START.file)).text


LINKS = """\
[plain](05_gae_vs_lambda_returns.ipynb#predict "A title") [spaced](<My week (1).ipynb>)
[coded](./My%20week%20(1).ipynb#Later) [by name][ref] <a href='notation.ipynb'>tagged</a>
[manual](../docs/library.md#Half-precision) [notes](teaching/05.md) [web](https://example.org/a_(b))
[data](marks.csv) [nowhere](#no-such) [down](#Later) `[code](x.md)` $[a](b)$
\\begin{align} x[i](t) \\end{align} <!-- ![hidden](figs/a%20b.png) --> [marked](#my-mark)

    [indented](x.md)

![file](figs/a%20b.png) ![pasted](attachment:my%20shot.png) <img alt="tag" src="figs/a b.png">
[![inner](figs/a%20b.png)](glossary.ipynb#C) ![lost](none.png) ![no picture](marks.csv)
![drawn](attachment:d.svg)

## Later

<a id="my-mark"></a>

[ref]: 00_start_here.ipynb
"""


def test_a_lecturers_notebooks_arrive_without_their_private_cells(tmp_path, few, capsys):
    mine, out = tmp_path / "mine", tmp_path / "out"
    cells = lesson_cells("05")
    cells[2].source += "\n\nOur exam is in May."
    cells[3:3] = [text("Zebra", "notes"), code("'zebra'", "skip")]
    save(mine / GAE, cells, widgets={"state": "zebra"})
    pasted = {"my shot.png": {"image/png": encoded(png("green"))}}
    pasted["d.svg"] = {"image/svg+xml": "<svg/>"}
    view = new_output("display_data", {WIDGET_VIEW: {"model_id": "1"}, "text/plain": "Slider"})
    own = [text(LINKS, attachments=pasted), code("slider", None, view), new_raw_cell("<raw>")]
    save(mine / "My week (1).ipynb", own)
    (mine / "figs").mkdir()
    (mine / "figs/a b.png").write_bytes(png("red"))
    (mine / "marks.csv").write_text("zebra")
    on_github = "https://github.com/me/rl/tree/main/colab/"
    assert write(out, "--from", mine, "--url", on_github, "--site", SITE) == 0

    assert files_with("zebra", out) == []
    assert "Our exam is in May." in rendered(read(out / GAE)).text
    week = read(out / "My week (1).ipynb")
    nbformat.validate(week)
    found = dict(links(week))
    assert cell_at(read(out / GAE), found.pop("plain")).source.startswith("## Predict")
    assert cell_at(week, found["down"]).source.startswith("## Later")
    assert found.pop("down") == found.pop("coded") == found.pop("marked")
    assert found.pop("i") == "t"  # maths to Jupyter and Colab, though not to this test's parser
    assert found == {
        "by name": f"{URL}/{START.file}",
        "tagged": f"{SITE}/notebooks/notation.html",
        "manual": f"{SITE}/docs/library.html#half-precision",
        "notes": f"{SITE}/notebooks/teaching/05.html",
        "web": "https://example.org/a_(b)",
        "": f"{SITE}/notebooks/glossary.html#c",
    }
    colours = {"file": "red", "pasted": "green", "tag": "red", "inner": "red"}
    assert {x["alt"]: x["src"] for x in rendered(week).select("img")} == {
        alt: f"data:image/png;base64,{encoded(png(colour))}" for alt, colour in colours.items()
    }
    for kept in ("data nowhere", "`[code](x.md)` $[a](b)$", "    [indented](x.md)"):
        assert kept in week.cells[1].source
    assert "<!-- ![hidden](figs/a%20b.png) -->" in week.cells[1].source
    assert week.cells[-2].outputs[0].data == {"text/plain": "Slider"}
    assert rendered(week).select("pre")[-1].text == "<raw>\n"
    said = re.findall(
        r"My week .*(?:link to|Left out|not show) (\S+?)[:,]? ", capsys.readouterr().out
    )
    assert said == ["marks.csv", "#no-such", "none.png", "marks.csv", "attachment:d.svg"]


def test_an_edited_edition_is_kept_and_a_withdrawn_one_goes(tmp_path, few, capsys):
    mine, out = tmp_path / "mine", tmp_path / "out"
    save(mine / "stays.ipynb", [text("# Stays")])
    save(mine / "goes.ipynb", [text("# Goes")])
    write(out, "--from", mine)
    (out / GAE).write_text("my own")
    (mine / "goes.ipynb").unlink()
    write(out, "--from", mine, "--site", SITE)
    assert (out / GAE).read_text() == "my own"
    assert f"Kept your {GAE}" in capsys.readouterr().out
    assert not (out / "goes.ipynb").exists()
    assert f"{SITE}/notebooks/05_gae_vs_lambda_returns.html" in (out / START.file).read_text(
        "utf-8"
    )
    with pytest.raises(ValueError, match="holds editions"):
        writing.write_editions(tmp_path / "again", "rl-lessons", print, out)
    with pytest.raises(ValueError, match="holds the lessons themselves"):
        writing.write_editions(mine, "rl-lessons", print, mine)


@pytest.mark.parametrize(
    ("url", "why"),
    [
        ("colab/editions", "takes the web address"),
        ("https://example.org/a?b", "takes the web address"),
        ("https://github.com/me/rl", "needs the branch"),
        ("https://drive.google.com/drive/folders/1a", "no address by its name"),
    ],
)
def test_an_address_that_would_give_dead_links_is_refused(tmp_path, url, why):
    with pytest.raises(ValueError, match=why):
        writing.write_editions(tmp_path / "out", "rl-lessons", print, url=url)
    assert not (tmp_path / "out").exists()


PIECES = ["# ", "a", " ", "\n", "\n\n", "```", "`", "$", "[", "]", "(b)", "!", "<details>", "\\"]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_text_changes_only_where_a_link_moves(written):
    assert markdown.moved(written, lambda address, *_: address, {}) == written
    assert "\n".join(piece for _, piece in markdown.sections(written)).split() == written.split()


@pytest.mark.parametrize("address", ["", f"{URL}/{{}}.ipynb"])
def test_progress_counts_and_links_in_an_edition(tmp_path, monkeypatch, address):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(passes.EDITIONS, address)
    passes.record_pass("gae")
    page = course.progress().markdown
    assert "You have passed 1 of" in page
    wanted = {f"{URL}/{lesson.file}" for lesson in LESSONS.values()} if address else set()
    assert set(re.findall(r"\]\((.*?)\)", page)) == wanted

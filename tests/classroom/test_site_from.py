"""A site made from a lecturer's folder, which is built once."""

from types import SimpleNamespace
from urllib.parse import unquote

import nbformat
import pytest
from nbformat.v4 import new_output, new_raw_cell

from rl_lessons.classroom.site import building
from rl_lessons.course.table import LESSONS
from rl_lessons.launch.server import WIDGET_VIEW
from tests.classroom.lecturers import (
    code,
    encoded,
    files_with,
    lesson_cells,
    page_of,
    png,
    save,
    small_site,
    text,
)

pytestmark = pytest.mark.filterwarnings("ignore:.myst_parser")  # its own use of Sphinx's API
GAE = LESSONS["05"].file.removesuffix(".ipynb")
ODD = "Week 3 & 4 #2 [100%] *é*"
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
PICTURES = """\
![plain](figs/a%20b.png) and ![pasted](attachment:my%20shot.png) and ![drawn](attachment:d.svg)

<center><img src="figs/c.png" alt="centred"></center>

<img src="figs/c.png" alt="sized" width="10">

![lost](figs/none.png) ![no picture](marks.csv)
"""
PROSE = """\
# Prose

[heading](#What's-next?) [anchor](#My-place) [other](<Week 3, 4 (2) 100 é.ipynb#Why-not?>)
<a href="Week 3, 4 (2) 100 é.ipynb">tag</a> <a href="marks.csv">file</a>

## What's next?

<a id="My-place"></a>Some 30
% of runs fail.

+++ is best

(a)=

<div title="$1 or $2">Is $x$ in <code>$A$</code>? $$y$$</div>

<iframe src="https://example.org/film"></iframe>
"""


def printed(stream, text):
    return new_output("stream", name=stream, text=text)


def shown(data, **metadata):
    return new_output("display_data", data, metadata=metadata)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, out = tmp_path_factory.mktemp("mine"), tmp_path_factory.mktemp("out") / "site"
    (folder / "figs").mkdir()
    (folder / "figs/a b.png").write_bytes(png("red"))
    (folder / "figs/c.png").write_bytes(png("blue"))
    (folder / "marks.csv").write_text("zebra")
    attachments = {"my shot.png": {"image/png": encoded(png("green"))}}
    attachments["d.svg"] = {"image/svg+xml": SVG}
    cells = lesson_cells("05")
    cells[
        2
    ].source += (
        "\n\nOur exam is in May. See [week 3](Week%203%20&%204%20%232%20%5B100%25%5D%20*é*.ipynb)."
    )
    cells[4].metadata.slideshow = {"slide_type": "skip"}
    cells[3:3] = [
        text(PICTURES, attachments=attachments),
        text(
            "Zebra ![](attachment:z.png)", "notes", attachments={"z.png": {"image/png": "emVicmE="}}
        ),
        code("def f():\n    warn('Low.')  # zebra", "skip", printed("stdout", "zebra")),
    ]
    state = {"application/vnd.jupyter.widget-state+json": {"state": {"1": {"text": "zebra"}}}}
    cells.append(code("f()", None, printed("stderr", "Warning: Low.\n  warn('Low.')  # zebra\n")))
    save(folder / f"{GAE}.ipynb", cells, widgets=state)

    view = {WIDGET_VIEW: {"model_id": "1", "version_major": 2, "version_minor": 0}}
    error = new_output("error", ename="KeyError", evalue="'<k>'", traceback=["def f(): 'zebra'"])
    odd = [
        code("f()", None, error),
        code("slider", None, shown(view | {"text/plain": "IntSlider(value=3)"}), shown(view)),
        code("table", None, shown({"text/html": "<b>bold</b>", "image/png": encoded(png("red"))})),
        code("cut", None, shown({"image/png": "not a picture", "text/plain": "<Figure>"})),
        code("red", None, printed("stdout", "\x1b[31mred\x1b[0m")),
        code("plot", None, shown({"image/png": encoded(png("pink"))})),
        code("!never_run()"),
        new_raw_cell("raw"),
        text("---\n# One\n\n```\n# a comment\n```\n\n# Two\n\n\\begin{align}a &< b\\end{align}"),
    ]
    save(folder / f"{ODD}.ipynb", odd)
    save(folder / "Week 3, 4 (2) 100 é.ipynb", [text("# Its namesake\n\n## Why not?")])
    save(folder / "prose.ipynb", [text(PROSE)])
    save(folder / "all private.ipynb", [text("# Zebra", "skip")])
    colab = 'https://colab.example.org/github/me/my course/"><b>/'
    said = small_site(out, ["05"], "--from", folder, "--colab", colab)
    return SimpleNamespace(out=out, printed=said, cells=cells, lesson=page_of(out, GAE).article)


def download(site, page):
    return nbformat.read(
        site.out / "notebooks" / unquote(page.select_one("a[download]")["href"]), 4
    )


def test_changed_and_added_cells_arrive(site):
    assert "Our exam is in May." in site.lesson.text
    public = [cell.source for i, cell in enumerate(site.cells) if i not in (4, 5, 7)]
    assert [cell.source for cell in download(site, site.lesson).cells] == public


def test_nothing_of_a_notes_or_skip_cell_is_in_any_file(site):
    assert "searchindex.js" in files_with("exam", site.out)  # so the search would find it
    assert files_with("zebra", site.out) == []
    assert "Warning: Low." in site.lesson.text
    assert files_with("how far should you look", site.out) == []
    assert files_with("all private", site.out) == []


def test_their_pictures_arrive_and_a_missing_one_is_reported(site):
    found = {
        image["alt"]: (site.out / "notebooks" / image["src"]).read_bytes()
        for image in site.lesson.select("img")
        if not image.find_parent(class_="cell_output")
    }
    colours = {"plain": "red", "pasted": "green", "centred": "blue", "sized": "blue"}
    assert found == {alt: png(colour) for alt, colour in colours.items()} | {"drawn": SVG.encode()}
    assert "figs/none.png, but there is no such picture" in site.printed


def test_a_notebook_of_their_own_is_in_the_menu_under_its_name_and_can_be_linked_to(site):
    menu = {link.text: link["href"] for link in page_of(site.out, GAE).select(".sidebar-tree a")}
    assert site.lesson.find("a", string="week 3")["href"] == menu[ODD] != menu["Its namesake"]
    assert not {"One", "Two"} & set(menu)


def test_outputs_as_people_save_them(site):
    page = page_of(site.out, "Week-3-4-2-100-é")
    outputs = [output.get_text(strip=True) for output in page.select(".cell_output")]
    assert outputs == ["KeyError: '<k>'", "IntSlider(value=3)", "bold", "<Figure>", "red", ""]
    (picture,) = page.select(".cell_output img")
    assert (site.out / "notebooks" / picture["src"]).read_bytes() == png("pink")
    assert "never_run()" in page.text
    assert "# a comment" in page.text.replace("##", "")
    assert page.select_one("div.math").text.strip() == r"\[\begin{align}a &< b\end{align}\]"
    assert [tag["src"] for tag in page.select("script[src]") if "//" in tag["src"]] == []


def test_their_prose_reads_as_in_jupyterlab(site):
    page = page_of(site.out, "prose").article
    links = {link.text: link.get("href") for link in page.select("p")[1].select("a")}
    other = page_of(site.out, "prose").select_one(".sidebar-tree").find("a", string="Its namesake")
    assert page.select_one(links.pop("heading")).h2.text.startswith("What's next?")
    assert links == {
        "anchor": "#My-place",
        "other": other["href"] + "#why-not",
        "tag": other["href"],
        "file": None,
    }
    for words in ("% of runs fail.", "+++ is best", "(a)=", r"Is \(x\) in $A$? \[y\]"):
        assert words in page.text
    assert page.select_one("div[title]")["title"] == "$1 or $2"
    assert "notebooks/marks.csv to link to" in site.printed
    assert "loads https://example.org/film from another host" in site.printed
    assert "Lexing" not in site.printed


def test_each_exercise_links_to_its_edition(site):
    links = [link["href"] for link in site.lesson.select("a.colab")]
    address = f"https://colab.example.org/github/me/my%20course/%22%3E%3Cb%3E/{GAE}.ipynb"
    assert links == [address] * site.lesson.text.count("Exercise: ") != []
    link = page_of(site.out, "Week-3-4-2-100-é").find("a", string="Open in Colab")
    assert unquote(link["href"].rpartition("/")[2]) == f"{ODD}.ipynb"


@pytest.mark.parametrize(
    "address", ["", "editions", "javascript:alert(1)", "https://", "https://a.org/b?c", "//a.org"]
)
def test_colab_takes_only_a_web_address(tmp_path, address):
    with pytest.raises(ValueError, match="--colab takes the web address"):
        building.build_site(tmp_path, print, colab=address)

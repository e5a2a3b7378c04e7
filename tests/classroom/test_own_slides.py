"""`class slides --from`: a lecturer's edits, and notebooks of their own."""

import base64
import copy
import dataclasses
import io

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from PIL import Image

from rl_lessons import cli
from rl_lessons.classroom.slides import edits
from rl_lessons.classroom.slides.composing import compose
from rl_lessons.classroom.slides.decks import deck
from rl_lessons.classroom.slides.passages import passages
from rl_lessons.classroom.slides.showing import Showing
from rl_lessons.classroom.sources import Source
from rl_lessons.course.table import LESSONS
from tools.slides import source_of

GAE = source_of(LESSONS["05"])
WEIGHTS = "λ moves the weight from short returns to long ones"


def png(colour):
    Image.new("RGB", (40, 30), colour).save(file := io.BytesIO(), "png")
    return base64.b64encode(file.getvalue()).decode()


def typed(cell, kind):
    cell.metadata["slideshow"] = {"slide_type": kind}
    return cell


def text_of(markup):
    return BeautifulSoup(markup, "html.parser").text


def projected(slides):
    return text_of(" ".join(f"{x.title} {x.body}" for x in slides))


def titles(slides):
    return [text_of(slide.title) for slide in slides]


def place_of(text, slides):
    (place,) = (n for n, slide in enumerate(slides) if text in slide.body)
    return place


class Copy:
    def __init__(self, folder):
        self.source = dataclasses.replace(
            GAE, path=folder / "x.ipynb", notebook=copy.deepcopy(GAE.notebook)
        )
        self.cells, self.said = self.source.notebook.cells, []

    def index(self, text):
        (index,) = (i for i, cell in enumerate(self.cells) if text in cell.source)
        return index

    def cell(self, text):
        return self.cells[self.index(text)]

    def slides(self, **options):
        return compose(
            self.source, Showing(self.source.path.parent, warn=self.said.append), **options
        )


@pytest.fixture
def mine(tmp_path):
    return Copy(tmp_path)


@pytest.fixture(scope="module")
def usual():
    return titles(compose(GAE, Showing(GAE.path.parent)))


def own(folder, *cells):
    source = Source(
        "mine", "Mine", folder / "mine.ipynb", new_notebook(cells=list(cells)), None, None
    )
    return compose(source, Showing(folder))


def test_added_cells_and_their_pictures_follow_the_slide_of_the_cell_before(mine, tmp_path, usual):
    (tmp_path / "my plot.png").write_bytes(base64.b64decode(png("red")))
    text = "### Our robot\n\n![a](my%20plot.png)\n\n![b](attachment:b.png)\n\n![c](lost.png)"
    prose = new_markdown_cell(text, attachments={"b.png": {"image/png": png("blue")}})
    code = new_code_cell("robot()", outputs=[new_output("stream", text="it walks\n")])
    after = mine.index("lesson.weights()") + 1
    mine.cells[after:after] = [prose, code]
    slides = mine.slides()
    assert place_of(png("red"), slides) == usual.index(WEIGHTS) + 1
    assert titles(slides)[place_of(png("blue"), slides)] == "Our robot"
    assert titles(slides)[place_of("it walks", slides) + 1] == usual[usual.index(WEIGHTS) + 1]
    assert [x for x in titles(slides) if x != "Our robot"] == usual
    assert mine.said == ["Left out lost.png: it is missing, not a picture, or over 20 MB."]


@pytest.mark.parametrize(
    "written",
    [
        "![](figs%20%C3%A9t%C3%A9/a%20b.webp)",
        "![](<figs été/a b.webp>)",
        "<img width=300 src='/figs été/a b.webp?raw=true'>",
        r'<img src="figs été\a b.webp">',
        "![](attachment:d'%C3%A9cran%201.png)",
        "![](<attachment:été 2.png>)",
    ],
)
def test_a_picture_arrives_however_it_is_addressed(tmp_path, written):
    (tmp_path / "figs été").mkdir()
    (tmp_path / "figs été/a b.webp").write_bytes(base64.b64decode(png("red")))
    attached = {name: {"image/png": png("red")} for name in ("d'%C3%A9cran%201.png", "été 2.png")}
    assert png("red") in own(tmp_path, new_markdown_cell(written, attachments=attached))[0].body


def test_moved_cells_take_their_slides_along(mine, usual):
    start, end = mine.index("## Find the bug"), mine.index("## What it costs")
    section = [mine.cells.pop(start) for _ in range(start, end)]
    section[1].source += "  # my change"
    before = mine.index("## In a deep agent")
    mine.cells[before:before] = section
    hunt = [x for x in usual if x.startswith("Find the bug:")]
    expected = [x for x in usual if x not in hunt]
    before = expected.index("The one-line test needs no trained critic") + 1
    expected[before:before] = hunt
    assert titles(x for x in mine.slides() if x.kind != "cells") == expected


def test_a_renamed_copy_gets_its_lessons_lecture_and_an_excerpt_does_not(tmp_path, usual):
    slides = own(tmp_path, *GAE.notebook.cells, new_markdown_cell("### Homework\n\nRead."))
    assert titles(slides) == [*usual, "Homework"]
    assert {x.kind for x in own(tmp_path, *GAE.notebook.cells[:6])} == {"cells"}


def test_of_an_edited_cell_only_the_edited_paragraph_is_added(mine, usual):
    cell = mine.cell("On the right, longer returns")
    cell.source = cell.source.replace("the usual choice for PPO", "our choice in the lab")
    slides = mine.slides()
    assert len(slides) == len(usual) + 1
    assert place_of("our choice in the lab", slides) == usual.index(WEIGHTS) + 1
    assert "Summing all those" not in projected(slides)


def test_a_changed_cell_gives_its_own_picture_and_code(mine):
    cell = mine.cell("pair.plot(")
    cell.source = "pair.plot('value', ylim=(0, 7))"
    cell.outputs = [new_output("display_data", {"image/png": png("red")})]
    slides = mine.slides()
    assert titles(slides)[place_of(png("red"), slides)] == "The critic's values do show it"
    assert "ylim=(0, 7)" in projected(slides)


def test_a_cell_that_no_longer_has_what_its_slide_shows_takes_its_place(mine):
    cell = mine.cell("lesson.weights()")
    cell.source, cell.outputs = "print(6 * 7)", [new_output("stream", text="forty-two")]
    slides = mine.slides()
    assert WEIGHTS not in titles(slides)
    assert "forty-two" in projected(slides)
    assert WEIGHTS in mine.said[0]


def test_cleared_outputs_change_nothing(mine, usual):
    for cell in mine.cells:
        cell.get("outputs", []).clear()
    assert titles(mine.slides()) == usual


@pytest.mark.parametrize("how", ["deleted", "skip", "notes"])
def test_what_is_deleted_or_hidden_takes_its_slides_with_it(mine, usual, how):
    for text in ("lesson.weights()", "## Take away"):
        mine.cells.pop(mine.index(text)) if how == "deleted" else typed(mine.cell(text), how)
    slides = mine.slides()
    assert titles(slides) == [x for x in usual if x not in (WEIGHTS, "Take away")]
    assert ("Schulman" in "".join(slides[-1].notes)) == (how == "notes")


def test_skipping_a_prediction_keeps_the_derivation_that_answers_it(mine, usual):
    typed(mine.cell("lesson.predict()"), "skip")
    slides = mine.slides()
    assert set(usual) - set(titles(slides)) == {"Predict: what is advantage plus value?"}
    assert "on every row" not in projected(slides)


def test_private_cells_are_never_projected_or_published(mine, usual):
    after = mine.index("lesson.weights()") + 1
    mine.cells[after:after] = [
        typed(new_markdown_cell("# Whisper\n\nwhisper"), "notes"),
        typed(new_markdown_cell("# Exam\n\nexam"), "skip"),
        typed(new_code_cell("key = 3", outputs=[new_output("stream", text="exam")]), "skip"),
    ]
    slides = mine.slides()
    assert titles(slides) == usual
    assert "whisper" in "".join(slides[usual.index(WEIGHTS)].notes)
    assert "exam<" not in str(slides)
    assert "whisper" not in projected(slides) + str(mine.slides(public=True)).lower()
    live = deck(mine.source, None)
    assert not any(word in live for word in ("Whisper", "Exam", '"exam'))
    (hidden,) = (x for x in nbformat.reads(live, 4).cells if "key = 3" in x.source)
    assert hidden.metadata.jupyter.source_hidden


def test_an_older_releases_copy_adds_only_what_the_lecturer_did(mine, usual, monkeypatch):
    mine.cells.pop(mine.index("lesson.identity()"))  # added to the course since
    mine.cell("lesson.weights()").source = "lesson.older_weights()"
    mine.cell("## Take away").source = "## Summary\n\nOlder words.\n\nMore of them."
    edition = " ".join(x.fingerprint for x in passages(mine.source.notebook))
    monkeypatch.setattr(edits, "_editions", lambda: {GAE.name: [edition]})
    assert titles(mine.slides()) == usual

    mine.cell("## Summary").source += "\n\nMy words."
    mine.cells.pop(mine.index("pair.plot("))
    slides = mine.slides()
    assert "My words." in projected(slides)
    assert "Older words" not in projected(slides)
    assert "The critic's values do show it" not in titles(slides)


def test_a_notebook_with_slide_types_is_cut_by_them(tmp_path):
    slides = own(
        tmp_path,
        typed(new_markdown_cell("# Week 1"), "slide"),
        typed(new_markdown_cell("## First\n\none"), "slide"),
        typed(new_markdown_cell("### Within\n\ntwo"), "fragment"),
        typed(new_markdown_cell("say this"), "notes"),
        typed(new_markdown_cell("three"), "subslide"),
    )
    assert titles(slides) == ["Week 1", "First", "First"]
    assert 'data-step="1"><p>two' in slides[1].body
    assert "say this" in slides[1].notes[0]
    assert "say this" not in projected(slides)


def test_one_with_none_is_cut_by_headings_and_loses_no_line(tmp_path):
    rows = [f"row{n}" for n in range(30)]
    long = ["\n".join(f"- {x}" for x in rows), "|a|\n|-|\n" + "\n".join(f"|{x}|" for x in rows)]
    slides = own(
        tmp_path,
        new_markdown_cell("\n\n".join(["# A", long[0], "## B", long[1]])),
        new_code_cell("\n".join(rows)),
    )
    assert list(dict.fromkeys(titles(slides))) == ["A", "B"]
    spaced = [text_of(slide.body.replace("<div", " <div")) for slide in slides]
    found = [[word for word in text.split() if word != "a"] for text in spaced]
    assert [word for words in found for word in words] == 3 * rows
    assert max(map(len, found)) <= 14


def test_a_long_table_in_an_output_goes_on_with_its_head(tmp_path):
    rows = "".join(f"<tr><td>{n}</td></tr>" for n in range(25))
    table = f"<table><thead><tr><th>n</th></tr></thead><tbody>{rows}</tbody></table>"
    cell = new_code_cell("frame", outputs=[new_output("display_data", {"text/html": table})])
    pages = [BeautifulSoup(x.body, "html.parser") for x in own(tmp_path, cell)]
    assert [int(x.text) for page in pages for x in page.select("td")] == list(range(25))
    assert [len(page.select("th")) for page in pages] == [1, 1, 1]


def test_two_short_cells_do_not_make_one_long_listing(tmp_path):
    assert len(own(tmp_path, *(new_code_cell("\n".join("x" * n)) for n in (6, 6, 1)))) == 2


def test_their_text_stays_text(tmp_path, capsys):
    tags = "<script>alert(1)</script> <img src=x onerror=alert(1)> </section></aside> <EOS> a<b"
    outputs = [
        new_output("stream", text=tags),
        new_output("display_data", {"text/html": tags[26:]}),
    ]
    cells = [new_markdown_cell(f"# {tags}\n\nSo {tags}"), new_code_cell(tags, outputs=outputs)]
    cells.append(typed(new_markdown_cell(tags), "notes"))
    nbformat.write(new_notebook(cells=cells), tmp_path / "it's #1.ipynb")
    out = tmp_path / "out"
    options = ["--out", str(out), "--from", str(tmp_path), "--lessons", "it's #1"]
    assert cli.main(["class", "slides", *options]) == 0
    for name in ("it's #1.html", "index.html"):
        page = BeautifulSoup((out / name).read_text("utf-8"), "html.parser")
        assert not any("alert" in script.text for script in page.select("script"))
        assert not page.select("[onerror]")
        assert "<script>alert(1)</script>" in page.body.text
    assert page.find("a", href="it%27s%20%231.html")
    compile(nbformat.read(out / "it's #1.deck.ipynb", 4).cells[1].source, "", "exec")
    assert str(tmp_path) in capsys.readouterr().out

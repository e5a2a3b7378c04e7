"""The folder that `class slides` writes, and the format of a deck."""

import base64
import io
import re

import nbformat
import pytest
from bs4 import BeautifulSoup
from PIL import Image

from rl_lessons import cli
from rl_lessons.classroom.slides import composing, writing
from rl_lessons.classroom.slides.markup import paragraphs, unlinked
from rl_lessons.classroom.slides.passages import passages
from rl_lessons.classroom.slides.placing import Placing
from rl_lessons.classroom.slides.quoting import rendered
from rl_lessons.classroom.slides.script import read_script
from rl_lessons.classroom.slides.showing import Showing
from rl_lessons.classroom.slides.writing import DECK, MANIFEST, write_slides
from rl_lessons.classroom.sources import read_course
from rl_lessons.course.table import LESSONS
from rl_lessons.launch.copies import copy_lessons
from tests.sweeps import EACH_LESSON
from tools.slides import script_faults, source_of

GAE = source_of(LESSONS["05"])


def soup(text):
    return BeautifulSoup(text, "html.parser")


def written(out, *labels, **options):
    printed = []
    write_slides(out, [source_of(LESSONS[label]) for label in labels], printed.append, **options)
    return "\n".join(printed)


def slide(tmp_path, text, source=GAE):
    (path := tmp_path / "slides.md").write_text(f"## A title\n{text}", "utf-8")
    lesson = passages(source.notebook)
    (script,) = read_script(path, lesson)
    return soup(rendered(script, dict(enumerate(lesson)), Showing(tmp_path)).body)


@pytest.mark.parametrize("label", EACH_LESSON)
def test_each_lesson_has_a_deck_whose_references_hold(label):
    assert list(script_faults(LESSONS[label])) == []
    source = source_of(LESSONS[label])
    assert composing.compose(source, Showing(source.path.parent))[-1].kind == "written"


def test_pauses_lists_and_derivations_count_steps_in_turn(tmp_path):
    text = "one\n. . .\n+ two\n+ three\n\nalso\n. . .\n```derive\na &= b :: four\n&= c :: five\n```"
    page = slide(tmp_path, text)
    steps = {
        word: int(
            page.find(string=re.compile(word)).find_parent(attrs={"data-step": True})["data-step"]
        )
        for word in ("one", "two", "three", "also", "four", "five")
    }
    assert steps == {"one": 0, "two": 1, "three": 2, "also": 2, "four": 3, "five": 4}


def test_code_is_quoted_by_ranges_from_a_cell_or_the_library(tmp_path):
    lines = slide(tmp_path, "@code def suspect_gae :: def :: for t .. trace =").text.splitlines()
    assert [line.split()[0] for line in lines] == ["def", "...", "for", "delta", "trace"]
    ranges = ":: delta = r. .. return r."
    shown = slide(tmp_path, f"@code course.source(rl.gae {ranges}").text
    assert shown.startswith("delta = r.rewards")
    in_file = f"@code rl_lessons/blocks/returns.py :: after def gae( {ranges}"
    assert slide(tmp_path, in_file).text == shown


def test_a_table_is_quoted_in_part(tmp_path):
    page = slide(tmp_path, '@table "final error" :: rows 3 :: columns 1 4')
    assert [x.text for x in page.select("td")] == ["mistake: one done flag", "higher"]


def test_a_report_is_quoted_by_ranges_and_never_with_its_fold(tmp_path):
    def shown(ranges=""):
        return slide(tmp_path, f"@output def hasty_return {ranges}", source_of(LESSONS["00"]))

    lines = shown(":: Wrong on :: expected .. got").text.splitlines()
    assert [line.split()[0] for line in lines] == ["Wrong", "...", "expected", "got"]
    for page in shown(), shown(":: known mistake .. got"):
        assert "Hint:" in page.text
        assert "Why" not in page.text
    with pytest.raises(ValueError, match="No line holds"):
        shown(":: counts in full")


def test_a_stills_settings_are_text_and_its_footer_is_cropped(tmp_path):
    page = slide(tmp_path, "@figure lesson.identity()")
    assert "GAE with: two flags" in page.select_one(".settings").text
    assert Image.open(io.BytesIO(base64.b64decode(page.img["src"].split(",")[1]))).height == 400


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("@figure lesson.nothing()", "0 of the lesson's cells"),
        ("@figure course.exercise", "2 of the lesson's cells"),
        ("@figure lesson.predict()", "0 pictures"),
        ("@predict lesson.weights()", "nothing for @predict"),
        ("@table lesson.weights()", "no table"),
        ('@table "final error" :: rows 9', "Choose among"),
        ("@output def suspect_gae", "prints nothing"),
        ("@code def train(", "12 fit"),
        ("@code def train( :: no such line", "No line holds"),
        ("@code def suspect_gae\n@mark no such line", "No line of this code"),
        ("@code rl_lessons/none.py", "no file"),
        ("@picture lesson.weights()", "no @picture"),
        ("@right", "Columns are"),
    ],
)
def test_a_broken_reference_is_an_error_that_gives_its_line(tmp_path, line, error):
    with pytest.raises(ValueError, match=rf"slides.md:2: .*{error}"):
        slide(tmp_path, line)


def test_a_tie_reads_through_links_and_outranks_the_lessons_form(tmp_path):
    new = nbformat.v4
    cells = [new.new_code_cell("widget()"), new.new_markdown_cell("**Try** the [critic](a.md).")]
    lesson = passages(new.new_notebook(cells=cells))
    (path := tmp_path / "slides.md").write_text("## A\n@code widget()\n## B\n@prose the critic.")
    assert Placing(read_script(path, lesson), lesson).owners == [0, 1]


def test_all_the_prose_and_teaching_notes_are_speaker_notes():
    showing = Showing(GAE.path.parent)
    notes = {x.title: "".join(x.notes) for x in composing.compose(GAE, showing)}
    prose = (x.text for x in passages(GAE.notebook) if not x.is_code and x.text[0] != "#")
    assert [text for text in prose if showing.prose(text) not in "".join(notes.values())] == []
    widget = soup(notes["The worse the critic, the higher the best λ"]).text
    assert "Try raising the critic's error" in widget
    assert "lesson.bias_and_variance(): raise" in widget


@pytest.mark.parametrize(
    ("label", "note", "title"),
    [
        ("12", "importance sampling from", "Many steps on one batch"),
        ("12", "Where do the ratios end up?, ", "Predict"),
        ("12", "Then what does stop", "The KL says"),
        ("12", "When it doesn't matter", "Take away"),
        ("F4", "All that the agent can do, ", "All that the agent can do"),
        ("F4", "return_crosses_episodes", "Monte Carlo averages"),
        ("F1", "divides_by_all_pulls", "Take away"),
        ("14", "The prediction:", "Predict"),
    ],
)
def test_a_note_follows_the_lessons_form_before_its_words(label, note, title):
    source = source_of(LESSONS[label])
    slides = composing.compose(source, Showing(source.path.parent))
    (found,) = (x.title for x in slides if note in soup("".join(x.notes)).text)
    assert found.startswith(title)


def test_a_lesson_with_no_deck_gets_slides_from_its_cells(monkeypatch):
    monkeypatch.setattr(composing, "FILE", "none.md")
    assert "Which λ?" in [x.title for x in composing.compose(GAE, Showing(GAE.path.parent))]


def test_a_live_deck_is_valid_and_runs_the_lessons_code_in_order(tmp_path):
    def code(notebook):
        return [cell.source for cell in notebook.cells if cell.cell_type == "code"]

    written(tmp_path, "05")
    nbformat.validate(deck := nbformat.read(tmp_path / f"{GAE.name}{DECK}", 4))
    assert code(deck)[0].endswith(f"course.present('{GAE.name}.html')")
    assert code(deck)[1:] == code(GAE.notebook)


def test_every_link_leads_to_a_file(tmp_path):
    written(tmp_path, "05", "F2")
    links = [
        page.parent / link
        for page in tmp_path.rglob("*.html")
        for link in re.findall(r'<a href="([^"#:]+)["#]', page.read_text("utf-8"))
    ]
    assert [link for link in links if not link.is_file()] == []
    assert {"glossary.html", "05.html", "syllabus.html", f"{GAE.name}.html"} <= {
        x.name for x in links
    }


def test_only_links_to_files_are_changed():
    kept = "`f[i](x)` [web](https://example.org/a.md) [here](#Top) ![a picture](b.png)"
    assert unlinked(f"{kept} [a](a.md#Top)") == f"{kept} a"


def test_a_link_on_a_slide_leads_somewhere_or_becomes_its_words(tmp_path):
    text = (
        "`f[i](x)` [web](https://example.org/a.md) [here](#Top) [a](<a b.md#Top>) [b](b.md) "
        "<a title=x href='a%20b.md'>*c*</a> <a href=d.md>d</a>"
    )
    page = soup(Showing(tmp_path, {"a%20b.md": "a.html"}.get).prose(text))
    assert page.text == "f[i](x) web here a b c d\n"
    links = {link.text: link["href"] for link in page.select("a")}
    assert links == {"web": "https://example.org/a.md", "a": "a.html#Top", "c": "a.html"}


def test_no_output_quotes_a_private_cell(tmp_path):
    new, line = nbformat.v4, "  warn('Low.')  # zebra\n"
    skipped = new.new_code_cell(f"def f():\n{line}", metadata={"slideshow": {"slide_type": "skip"}})
    outputs = [
        new.new_output("stream", name="stderr", text=f"Warning: Low.\n{line}"),
        new.new_output("error", ename="KeyError", evalue="3", traceback=[line]),
    ]
    cells = [skipped, new.new_code_cell("f()", outputs=outputs)]
    nbformat.write(new.new_notebook(cells=cells), tmp_path / "mine.ipynb")
    warning, error = read_course(tmp_path)[-1].notebook.cells[1].outputs
    assert (warning.text, error.traceback) == ("Warning: Low.\n", ["KeyError: 3"])


def test_a_fold_is_one_paragraph():
    fold = "<details><summary>A</summary>\n\nB\n\n</details>"
    assert paragraphs(f"Use `<div>`.\n\n{fold}\n\nC") == ["Use `<div>`.", fold, "C"]


def test_it_replaces_only_its_own_untouched_files(tmp_path, monkeypatch):
    (tmp_path / "index.html").write_text("mine")
    assert "Kept your index.html" in written(tmp_path, "05")
    edited, stale = tmp_path / f"{GAE.name}{DECK}", tmp_path / f"{GAE.name}.html"
    edited.write_text("edited")
    monkeypatch.setattr(writing, "slides_page", lambda *_: "a later release")

    assert f"Kept your {edited.name}" in written(tmp_path, "05")
    assert (edited.read_text(), (tmp_path / "index.html").read_text()) == ("edited", "mine")
    assert stale.read_text() == "a later release"

    (tmp_path / MANIFEST).write_text("[1")
    monkeypatch.undo()
    assert f"Kept your {stale.name}" in written(tmp_path, "05")


def test_a_deck_that_was_only_run_and_saved_follows_its_lesson(tmp_path):
    written(tmp_path, "05")
    saved = nbformat.read(path := tmp_path / f"{GAE.name}{DECK}", 4)
    saved.cells[1].execution_count = 1
    nbformat.write(saved, path)
    assert "Kept" not in written(tmp_path, "05")
    assert nbformat.read(path, 4) == saved

    changed = source_of(LESSONS["05"])
    changed.notebook.cells[1].source += "  # changed"
    write_slides(tmp_path, [changed], print)
    assert "# changed" in path.read_text("utf-8")

    saved.cells[1].source += "  # mine"
    nbformat.write(saved, path)
    assert f"Kept your {path.name}" in written(tmp_path, "05")
    assert nbformat.read(path, 4) == saved


def test_it_shares_a_folder_with_the_lessons_and_adds_to_its_index(tmp_path):
    written(tmp_path, "05")
    assert len(copy_lessons(tmp_path)) == 1
    assert cli.main(["class", "slides", "--out", str(tmp_path), "--lessons", "f2"]) == 0
    index = (tmp_path / "index.html").read_text("utf-8")
    assert re.findall(r'href="(\w\d)_', index) == ["F2", "05"]


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(ValueError, match="not a folder"):
        written(tmp_path / "out", "05")
    assert (tmp_path / "out").read_text() == "mine"

"""Slides on a 1280 x 720 screen: as HTML, on paper, and live in JupyterLab."""

import re

import nbformat
import pytest

from rl_lessons.classroom.slides.composing import compose
from rl_lessons.classroom.slides.pages import slides_page
from rl_lessons.classroom.slides.showing import Showing, listing
from rl_lessons.classroom.slides.slide import Slide, block
from rl_lessons.classroom.slides.writing import DECK, write_slides
from rl_lessons.course.table import LESSONS
from tests.classroom.lecturers import code, own, png, text
from tests.sweeps import sweep_lessons
from tools.slides import SCREEN, page_faults, script_faults, source_of, write_page

pytestmark = pytest.mark.browser

WATCHES = ["rl_lessons/classroom/slides/", "rl_lessons/drawing/", "tools/slides."]


@pytest.fixture(scope="module")
def screen(chromium):
    """Apart from JupyterLab's page, which is slow to load again."""
    return chromium.new_context(viewport=SCREEN, has_touch=True).new_page()


@pytest.fixture(scope="module")
def page(lab, chromium):
    return lab.new_page(chromium, *SCREEN.values())


@pytest.fixture(scope="module")
def gae(tmp_path_factory):
    return write_page(LESSONS["05"], tmp_path_factory.mktemp("slides"))


def place(page):
    return tuple(page.evaluate("talk.place()"))


@pytest.mark.parametrize("label", sweep_lessons(sample=["05", "F2"], watches=WATCHES))
def test_a_deck_reads_from_the_back_row(screen, tmp_path, label):
    assert list(script_faults(LESSONS[label])) == []
    assert page_faults(screen, write_page(LESSONS[label], tmp_path)) == []


def test_a_covers_title_does_not_break_at_a_hyphen(screen, tmp_path):
    screen.goto(write_page(LESSONS["F4"], tmp_path).as_uri())
    tops = screen.evaluate("""() => {
        const texts = document.createTreeWalker(document.querySelector("h2"), NodeFilter.SHOW_TEXT);
        while (texts.nextNode() && !texts.currentNode.data.includes("Q-learning"));
        const range = new Range(), text = texts.currentNode, at = text.data.indexOf("Q-learning");
        range.setStart(text, at);
        range.setEnd(text, at + "Q-learning".length);
        return [...range.getClientRects()].map((box) => box.top);
    }""")
    assert len(set(tops)) == 1


def test_that_check_notices_what_is_wrong(screen, tmp_path):
    picture = (
        "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' width='1000' height='700'/>"
    )
    planted = {
        "too full": "<p>a</p>" * 30,
        "too wide": "w" * 200,
        "14 px text": '<p style="font-size: 14px">small</p>',
        "a picture's text": f'<figure><img src="{picture}" width="1256"></figure>',
        "13 lines of python": f'<pre class="python">{chr(10).join("x" * 13)}</pre>',
        "code wraps": f'<pre class="python">{"x" * 120}</pre>',
        "maths that": '<span class="math">\\nothing{</span>',
        "80 words": "word " * 80,
        "nearly empty": "Hello",
    }
    slides = [Slide("A title", block(body), kind="written") for body in planted.values()]
    (path := tmp_path / "bad.html").write_text(slides_page("Bad", slides), "utf-8")
    faults = page_faults(screen, path)
    for n, fault in enumerate(planted, 1):
        assert any(x.startswith(f"slide {n} ") and fault in x for x in faults), fault


def test_a_printout_fits_in_a_column(screen, tmp_path):
    columns = f'<div class="column">{block(listing(["x" * 40] * 6, "text"))}</div>' * 2
    slide = Slide("A title", f'<div class="columns">{columns}</div>', kind="written")
    (path := tmp_path / "columns.html").write_text(slides_page("Columns", [slide]), "utf-8")
    assert page_faults(screen, path) == []


def test_a_lecturers_maths_pictures_and_wide_table_are_whole(screen, tmp_path):
    (tmp_path / "a.png").write_bytes(png("red"))
    cells = [
        text(r"$\R \E \best_a \mbox{b} \label{c}$ $$\begin{eqnarray} x &=& 1 \end{eqnarray}$$"),
        text(r"$\newcommand{\R}{r} \newcommand\E{e} \DeclareMathOperator*{\best}{b}$", "notes"),
        text("Our **new** robot *Rosie*: ![](a.png)"),
        text(f"|{'column|' * 25}\n|{'-|' * 25}", "slide"),
    ]
    slides = compose(own(tmp_path / "mine.ipynb", cells), Showing(tmp_path))
    (path := tmp_path / "mine.html").write_text(slides_page("Mine", slides), "utf-8")
    assert [x for x in page_faults(screen, path) if "maths" in x] == []
    assert len({screen.locator(x).bounding_box()["y"] for x in ("strong", "em")}) == 1
    screen.reload()  # that check has changed the size of the type
    screen.wait_for_selector("body[data-ready]", state="attached")
    screen.emulate_media(media="print")
    table = screen.locator("table").bounding_box()
    screen.emulate_media(media="null")
    assert table["x"] + table["width"] < 1280


def test_keys_clicks_touch_and_the_address_move_the_talk(screen, gae):
    asked = []
    screen.on("request", lambda request: asked.append(request.url))
    screen.goto(f"{gae.as_uri()}#3")
    second = screen.locator(".current .column").last.get_by_text("in Dreamer")
    assert not second.is_visible()
    for key, expected in [
        *[("PageDown", (2, 1)), ("Space", (2, 2)), ("ArrowRight", (3, 0)), ("PageUp", (2, 2))],
        *[("ArrowLeft", (2, 1)), ("Home", (0, 0)), ("PageUp", (0, 0)), ("ArrowDown", (1, 0))],
    ]:
        screen.keyboard.press(key)
        assert place(screen) == expected
    screen.mouse.click(1275, 400)
    screen.touchscreen.tap(900, 400)
    screen.wait_for_function("String(talk.place()) == '2,1'")
    screen.mouse.click(5, 400)
    assert place(screen) == (2, 0)
    touch = screen.context.new_cdp_session(screen)
    for kind, points in [("touchStart", [900]), ("touchMove", [600]), ("touchEnd", [])]:
        touch.send(
            "Input.dispatchTouchEvent",
            {"type": kind, "touchPoints": [{"x": x, "y": 400} for x in points]},
        )
    screen.wait_for_function("String(talk.place()) == '2,1'")
    assert {url.partition("#")[0] for url in asked if not url.startswith("data:")} == {gae.as_uri()}


def test_the_notes_are_in_a_window_that_follows_and_leads(screen, gae):
    screen.goto("about:blank")
    screen.goto(f"{gae.as_uri()}#4")
    with screen.expect_popup() as opened:
        screen.keyboard.press("n")
    speaker = opened.value
    assert "Count the hands" in speaker.inner_text("main")
    assert "Count the hands" not in screen.inner_text("body")
    speaker.keyboard.press("PageDown")
    assert place(screen) == (4, 0)
    assert "To improve the critic" in speaker.inner_text("main")
    speaker.close()


def test_it_prints_one_slide_a_page_with_its_steps_whole(screen, gae):
    page_faults(screen, gae)
    assert (
        len(re.findall(rb"/Type /Page\b", screen.pdf(prefer_css_page_size=True)))
        == screen.locator("section").count()
    )
    screen.evaluate("talk.show(2)")
    screen.emulate_media(media="print")
    assert screen.locator(".later").count() == screen.locator(".later:visible").count() > 0
    assert screen.locator("aside:visible").count() == 0
    screen.emulate_media(media="null")


def test_a_live_deck_runs_private_cells_unseen_and_goes_on_past_errors(lab, info, page, folder):
    failed = nbformat.v4.new_output("error", ename="ZeroDivisionError", evalue="", traceback=[])
    cells = [
        code("key = 41\nprint('exam')\ndisplay('exam')\n'exam'", "notes"),
        *(code(draft, "skip") for draft in ("exam", "exam(", "%%exam")),
        code("1 / 0", None, failed),
        code("print('key:', key + 1)"),
    ]
    write_slides(folder, [own(folder / "mine.ipynb", cells)], print)
    lab.open_notebook(page, info, folder / f"mine{DECK}")
    assert [x["ename"] for x in lab.run_all(page)] == ["ZeroDivisionError"]
    lab.expect(page.get_by_text("key: 42")).to_be_attached()
    assert "exam" not in page.locator(".jp-Notebook").inner_text()


def test_a_live_deck_moves_its_sliders_and_obeys_a_clicker(lab, info, page, folder):
    source = source_of(LESSONS["05"])
    write_slides(folder, [source], print)
    deck = nbformat.read(path := folder / f"{source.name}{DECK}", 4)
    deck.cells = deck.cells[: [x.source for x in deck.cells].index("lesson.identity()") + 1]
    nbformat.write(deck, path)
    lab.open_notebook(page, info, path)
    assert lab.run_all(page) == []
    settings = {x: x.read_bytes() for x in info["settings"].rglob("*.*settings")}
    page.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(0)")
    page.get_by_role("button", name="Present", exact=True).click()

    def slides():
        frame = page.wait_for_selector("iframe[title=Slides]").content_frame()
        frame.wait_for_selector("body[data-ready]", state="attached")
        return frame

    frame = slides()
    page.keyboard.press("PageDown")
    assert place(frame) == (1, 0)
    frame.evaluate("talk.show(11)")
    widget = frame.locator(".current .rl-explorer")
    lab.expect(widget.locator("img")).to_be_visible()
    lab.move_a_slider(widget)
    assert place(frame) == (11, 0)
    assert widget.locator("img").bounding_box()["height"] >= 430 * 1.25
    assert widget.locator("label").first.evaluate("x => getComputedStyle(x).fontSize") == "20px"
    value = widget.get_by_role("slider").input_value()
    page.keyboard.press("PageDown")
    assert place(frame) == (12, 0)
    page.keyboard.press("PageUp")
    assert (place(frame), widget.get_by_role("slider").input_value()) == ((11, 0), value)
    page.mouse.click(1277, 10)
    page.keyboard.press("PageDown")
    assert place(frame) == (13, 0)
    for state in ("document.fullscreenElement", "!document.fullscreenElement"):
        page.keyboard.press("F5")
        frame.wait_for_function(state)

    page.keyboard.press("Escape")
    lab.expect(page.locator("iframe[title=Slides]")).to_have_count(0)
    assert lab.run_all(page) == []  # which makes a new button
    page.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(0)")
    page.get_by_role("button", name="Present", exact=True).click()
    assert place(slides()) == (13, 0)
    page.keyboard.press("Escape")
    assert {x: x.read_bytes() for x in info["settings"].rglob("*.*settings")} == settings

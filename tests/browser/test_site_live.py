"""A live site with one lesson, a lecturer's own widget and a notebook that cannot run."""

import io
import itertools
import json
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from nbformat.v4 import new_output
from PIL import Image

from rl_lessons.classroom import sources
from rl_lessons.classroom.live import recording
from rl_lessons.course import lessonL1
from rl_lessons.course.table import LESSONS
from tests.browser.serving import serving
from tests.classroom.lecturers import (
    WIDGET,
    code,
    files_with,
    lesson_cells,
    own,
    page_of,
    save,
    small_site,
    source_of,
    text,
)

pytestmark = pytest.mark.filterwarnings("ignore:.myst_parser")  # its own use of Sphinx's API
LESSON = LESSONS["L1"].file.removesuffix(".ipynb")
FAILED = new_output("error", ename="ZeroDivisionError", evalue="", traceback=[])
MINE = [
    text("# My bar", "slide"),
    code(WIDGET),
    text("Zebra", "notes"),
    text("## The end", "slide"),
]
MATHS = [r"$\newcommand{\R}[1]{Q_#1}$", r"\begin{equation}a < \R{b} \label{c}\end{equation}"]
SET_UP = [code("%matplotlib inline\nimport helper  # zebra", "skip"), code("1 / 0", "skip", FAILED)]
HAS_FONT = "[...document.fonts].some(x => x.family == 'KaTeX_Main' && x.status == 'loaded')"
LOADED = "picture => [...picture.children].every(image => image.complete && image.naturalWidth)"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, out = tmp_path_factory.mktemp("mine"), tmp_path_factory.mktemp("out") / "site"
    save(folder / "my bar.ipynb", [*SET_UP, *MINE])
    save(folder / "maths.ipynb", list(map(text, MATHS)))
    save(folder / "lacking.ipynb", [code("import an_absent_extra"), code(WIDGET)])
    cells = lesson_cells("L1")
    save(folder / f"{LESSON}.ipynb", [*cells[:3], text("Zebra", "notes"), *cells[3:]])
    (folder / "helper.py").write_text("")
    with pytest.MonkeyPatch.context() as patch, serving(out) as address:
        patch.setattr(recording, "CACHE", tmp_path_factory.mktemp("cache"))
        printed = small_site(out, ["L1"], "--from", folder, "--live")
        yield SimpleNamespace(out=out, folder=folder, printed=printed, address=address)


@pytest.fixture
def page(lab, chromium):
    """A phone's. No test may leave an error on it, or make it ask another host."""
    faults = []
    with chromium.new_context(viewport={"width": 375, "height": 700}, has_touch=True) as phone:
        page = phone.new_page()
        page.set_default_timeout(lab.PATIENCE)
        page.on("pageerror", lambda error: faults.append(str(error)))
        ours = ("http://127.0.0.1:", "file:", "data:")
        page.on("request", lambda asked: asked.url.startswith(ours) or faults.append(asked.url))
        yield page
    assert faults == []


def test_a_notebook_that_cannot_run_is_named_and_the_rest_are_built(site):
    assert "lacking keeps its still pictures, since cell 1 raised ModuleNotFound" in site.printed
    assert "their sliders do not move: lacking." in site.printed


def test_nothing_private_is_on_the_site_or_its_slides(site):
    assert (site.out / "slides/my bar.html").is_file()
    assert files_with("zebra", site.out) == []


def test_each_still_gave_way_to_a_player_and_the_slides_share_its_frames(site):
    page = page_of(site.out, LESSON)
    players = page.select("[data-player]")
    assert len(players) == 4
    assert not {x.div["aria-label"] for x in players} & {x["alt"] for x in page.select("img")}
    assert len(list((site.out / "frames").iterdir())) == 5
    assert json.loads(players[0]["data-player"])["folder"] in (
        site.out / f"slides/{LESSON}.html"
    ).read_text("utf-8")


@pytest.mark.browser
def test_the_slides_take_katex_from_the_site(site, page):
    for name in (f"{LESSON}.html", "notes/05.html"):
        assert "base64,d09G" not in (site.out / "slides" / name).read_text("utf-8")  # a font
        page.goto(f"{site.address}slides/{name}")
        page.wait_for_selector(".katex", state="attached")
        page.wait_for_function(HAS_FONT)
    assert (site.out / "slides/notes/05.html").stat().st_size < 50_000


@pytest.mark.browser
def test_a_lecturers_environments_and_macros_render(site, page):
    page.goto(f"{site.address}notebooks/maths.html")
    assert page.locator("div.math .katex-html").text_content().strip("\u200b") == "a<Qb"


def test_a_frame_is_what_the_lessons_own_widget_draws(site):
    explorer = lessonL1.scoring()
    player = page_of(site.out, LESSON).find(attrs={"aria-label": explorer.alt}).parent
    folder = site.out / "notebooks" / json.loads(player["data-player"])["folder"]
    settings = itertools.product(*(control.options for control in explorer.controls.values()))
    for number, values in enumerate(settings):
        explorer.move(**dict(zip(explorer.controls, values, strict=True)))
        layers = (Image.open(folder / f"{x}.webp").convert("RGBA") for x in ("axes", number))
        shown = np.asarray(Image.alpha_composite(*layers), int)[..., :3]
        assert abs(shown - np.asarray(explorer.render())[: len(shown)]).max() <= 2


def test_the_cache_outlasts_prose_but_not_code_or_damage(site, monkeypatch):
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("It ran again."))
    moved, shipped = source_of("L1", site.folder), source_of("L1")
    assert [i - 1 for i in recording.record(moved).widgets] == [*recording.record(shipped).widgets]

    path = site.folder / "my bar.ipynb"
    assert recording.cached(own(path, [*SET_UP, code(WIDGET.replace("red", "green"))])) is None
    archive = recording.cached(own(path, [*SET_UP, *MINE])).archive
    archive.write_bytes(archive.read_bytes()[:-99])
    assert recording.cached(sources._source(path, None)) is None


def bar_on(page):
    """Its length, colour and whether it is thick, from the screen's pixels, or else None."""
    picture = page.locator(".rl-picture")
    screen = np.asarray(Image.open(io.BytesIO(picture.screenshot())).convert("RGB"), int)
    lead = screen[..., 0] - screen[..., 2]
    rows, columns = np.nonzero(abs(lead) > 200)
    if not len(rows):
        return None
    length, thickness = np.ptp(columns) / screen.shape[1], np.ptp(rows) / screen.shape[1]
    return int(length * 6.5 + 0.3), "red" if lead.sum() > 0 else "blue", thickness > 0.015


def settled_bar_on(page):
    page.wait_for_function(LOADED, arg=page.locator(".rl-picture").element_handle())
    return bar_on(page)


@pytest.mark.browser
@pytest.mark.parametrize("from_disk", [False, True])
def test_keys_and_touch_move_the_picture(lab, site, page, from_disk):
    page.goto(f"{site.out.as_uri() + '/' if from_disk else site.address}notebooks/my-bar.html")
    slider = page.get_by_role("slider", name="length <b>")
    slider.press("ArrowRight")
    assert settled_bar_on(page) == (3, "red", False)
    page.get_by_role("combobox").press("ArrowDown")
    page.get_by_role("checkbox").tap()
    assert settled_bar_on(page) == (3, "blue", True)
    slider.tap(position={"x": 3, "y": 15})
    assert settled_bar_on(page) == (1, "blue", True)
    page.get_by_role("button", name="Play").tap()
    lab.expect(page.locator(".rl-readout")).to_have_text("5")
    assert settled_bar_on(page) == (5, "blue", True)


@pytest.mark.browser
def test_a_frame_that_is_late_or_lost_never_leaves_another_in_its_place(lab, site, page):
    held = []
    page.route("**/8.webp", lambda route: held.append(route))  # 3, red and thin
    page.goto(f"{site.address}notebooks/my-bar.html", wait_until="domcontentloaded")
    slider = page.get_by_role("slider")
    slider.press("ArrowRight")
    assert bar_on(page) is None
    held.pop().abort()
    lab.expect(page.locator(".rl-explorer p")).to_contain_text("could not be loaded")
    assert bar_on(page) is None
    page.unroute("**/8.webp")
    for key in ("ArrowRight", "ArrowLeft"):
        slider.press(key)
    assert settled_bar_on(page) == (3, "red", False)


@pytest.mark.browser
def test_a_long_move_does_not_wait_behind_the_frames_that_are_fetched_ahead(site, page):
    held = {}
    page.route("**/frames/**", lambda route: held.update({route.request.url.split("/")[-1]: route}))
    with page.expect_request("**/8.webp"):  # the next notch
        page.goto(f"{site.address}notebooks/my-bar.html", wait_until="domcontentloaded")
        page.get_by_role("slider").scroll_into_view_if_needed()
    page.wait_for_timeout(200)
    assert len(held) < 6  # a browser's connections
    with page.expect_request("**/16.webp"):
        page.get_by_role("slider").press("End")
    while "16.webp" not in held:  # a route's handler runs after its request's event
        page.wait_for_timeout(20)
    held.pop("16.webp").continue_()
    page.wait_for_function("document.querySelector('.rl-picture').lastChild.naturalWidth")
    while held:  # each one that ends lets another begin
        held.popitem()[1].abort()


@pytest.mark.browser
def test_a_lesson_fits_a_phone_and_its_prediction_answers(lab, site, page):
    page.goto(f"{site.address}notebooks/{LESSON}.html")
    lab.expect(page.locator("[data-player] fieldset")).to_have_count(4)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    answer = page.locator("details", has_text="Yes.").first
    lab.expect(answer.locator("blockquote")).to_be_hidden()
    answer.locator("summary").tap()
    lab.expect(answer.locator("blockquote")).to_be_visible()


@pytest.mark.browser
def test_on_a_slide_the_arrows_move_the_slider_and_a_clicker_turns_the_page(lab, site, page):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{site.address}notebooks/my-bar.html")
    page.get_by_role("link", name="Slides", exact=True).click()
    page.wait_for_url("**/slides/*")
    page.wait_for_selector("body[data-ready]", state="attached")
    slider = page.locator("input[type=range]")
    for _ in range(3):
        if not slider.is_visible():
            page.keyboard.press("PageDown")
    assert slider.is_visible()
    slider.press("ArrowRight")
    assert settled_bar_on(page) == (3, "red", False)
    page.keyboard.press("PageDown")
    lab.expect(slider).to_be_hidden()
    assert slider.input_value() == "2"

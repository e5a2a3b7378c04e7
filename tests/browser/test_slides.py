"""The HTML slides' controls, and decks with live widgets. every_deck.py has the other lessons."""

import re

import pytest

from rl_lessons.classroom.slides.pages import slides_page
from rl_lessons.classroom.slides.planning import plan
from rl_lessons.classroom.slides.writing import DECK, write_slides

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def slides(lab):
    from tests.browser import slides

    return slides


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("slides")
    write_slides(out, ["00", "05"], print)
    return out


@pytest.fixture(scope="module")
def page(lab, slides):
    with lab.browser(*slides.SCREEN) as page:
        yield page


@pytest.fixture
def gae(folder):
    return next(folder.glob("05_*.html"))


def shown(page):
    assert page.locator("section:visible").count() == 1
    return int(page.locator("section:visible footer span").inner_text().split()[0])


def test_every_html_slide_fits_and_needs_no_other_file(slides, page, gae):
    assert slides.html_faults(page, gae) == []


def test_that_check_notices_what_is_wrong(slides, page, tmp_path):
    faulty = {
        "hides": "<p>line</p>" * 20,
        "off the top or bottom": f"<details><summary>A</summary>{'<p>line</p>' * 20}</details>",
        "bad maths": r'<span class="math">\frac{1</span>',
        "text of 9px": '<p style="font-size: 9px">tiny</p>',
        "asked for": '<img src="beside.png">',
    }
    text = slides_page(plan([{"cell_type": "markdown", "source": "# A title\n\n$x$"}]))
    for number, (fault, content) in enumerate(faulty.items()):
        path = tmp_path / f"{number}.html"
        path.write_text(text.replace('class="body">', f'class="body">{content}', 1), "utf-8")
        assert fault in str(slides.html_faults(page, path))


def test_keys_clicks_and_the_address_choose_the_slide(page, gae):
    page.goto(f"{gae.as_uri()}#5")
    last = page.locator("section").count()
    moves = [("Space", 6), ("ArrowLeft", 5), ("End", last), ("ArrowRight", last), ("Home", 1)]
    for key, expected in moves:
        page.keyboard.press(key)
        assert (shown(page), page.evaluate("location.hash")) == (expected, f"#{expected}")
    for x, expected in [(1250, 2), (1250, 3), (20, 2)]:
        page.mouse.click(x, 400)
        assert shown(page) == expected


def test_an_answer_opens_on_its_own_slide(lab, page, gae):
    page.goto(f"{gae.as_uri()}#Predict")
    lab.expect(page.locator("section:visible h2")).to_have_text("Predict")
    while not page.locator("summary:visible").count():
        page.keyboard.press("Space")
    before, fold = shown(page), page.locator("details:visible").first
    assert not fold.locator("blockquote").is_visible()
    fold.locator("summary").click()
    assert fold.locator("blockquote").is_visible()
    assert shown(page) == before


def test_it_prints_one_slide_a_page(page, gae):
    page.goto(gae.as_uri())
    pdf = page.pdf(prefer_css_page_size=True)
    assert len(re.findall(rb"/Type /Page\b", pdf)) == page.locator("section").count()


def test_a_deck_fits_and_its_sliders_are_live(lab, slides, page, folder):
    path = next(folder.glob(f"00_*{DECK}"))
    with lab.server(folder, slides.LAB_IN_THIS_FOLDER) as info:
        faults, moved = slides.live_faults(page, info, path)
    assert faults == []
    assert moved >= 2

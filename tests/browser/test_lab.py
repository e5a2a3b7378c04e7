import urllib.error
import urllib.request

import pytest

from rl_lessons.course.table import LESSONS, START
from tests.course.widgets import widgets_of
from tests.sweeps import sweep_lessons

pytestmark = pytest.mark.browser


def test_it_listens_on_localhost_and_wants_its_token(info):
    assert info["hostname"] == "localhost"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{info['url']}api/contents?token={info['token']}") as response:
        assert b"00_start_here" in response.read()
    with pytest.raises(urllib.error.HTTPError, match="403"):
        direct.open(f"{info['url']}api/contents")


def test_from_the_start_page_to_a_lesson_and_the_answer_to_its_question(lab, info, page, folder):
    expect = lab.expect
    lab.visit(page, info)
    expect(page.get_by_role("heading", name="00 · Start here")).to_be_visible()
    expect(page.get_by_text("Nbgrader", exact=True)).to_have_count(0)
    page.get_by_role("link", name="the map of the course").click()
    expect(page.get_by_role("heading", name="The map")).to_be_in_viewport()
    page.get_by_role("link", name="05 · GAE").first.click()
    expect(page.get_by_role("heading", name="two things, or one?")).to_be_visible()

    lab.open_notebook(page, info, folder / LESSONS["05"].file)
    expect(page.locator(".jp-RenderedImage img").first).to_be_visible()
    explanation = page.get_by_text("Only at λ = 1")
    expect(explanation).to_be_hidden()
    page.get_by_text("The discounted sum of the rewards that followed").click()
    expect(explanation).to_be_visible()
    assert page.get_by_text("Error displaying widget").count() == 0


WATCHES = ["rl_lessons/launch/", "rl_lessons/course/kit/", "tests/browser/jupyterlab.py"]


@pytest.mark.runs_notebook
@pytest.mark.parametrize("label", sweep_lessons(sample=[START.label], watches=WATCHES))
def test_a_lesson_opens_runs_and_answers_its_sliders(lab, info, page, folder, label):
    copied = set(folder.glob("[!.]*"))
    lab.open_notebook(page, info, folder / LESSONS[label].file)
    lab.expect(page.get_by_role("heading", name=f"{label} · ").first).to_be_visible()
    lab.expect(page.locator(".jp-RenderedImage img").first).to_be_visible()

    assert lab.run_all(page) == []
    moved = 0
    for widget in lab.widgets(page):
        before = widget.locator("img").screenshot()
        lab.move_a_slider(widget)
        assert widget.locator("img").screenshot() != before
        moved += 1
    assert moved >= len(widgets_of(label))
    assert page.get_by_text("Error displaying widget").count() == 0
    assert set(folder.glob("[!.]*")) == copied, "it left files behind"

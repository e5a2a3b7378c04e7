import urllib.error
import urllib.request

import pytest

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def info(lab, tmp_path_factory):
    with lab.server(tmp_path_factory.mktemp("lab")) as info:
        yield info


def test_it_listens_on_localhost_and_wants_its_token(info):
    assert info["hostname"] == "localhost"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{info['url']}api/contents?token={info['token']}") as response:
        assert b"00_start_here" in response.read()
    with pytest.raises(urllib.error.HTTPError, match="403"):
        direct.open(f"{info['url']}api/contents")


def test_from_the_start_page_to_a_moving_slider(lab, info):
    expect = lab.expect
    with lab.browser() as page:
        lab.visit(page, info)
        expect(page.get_by_role("heading", name="00 · Start here")).to_be_visible()
        expect(page.get_by_text("Nbgrader", exact=True)).to_have_count(0)
        page.get_by_role("link", name="the map of the course").click()
        expect(page.get_by_role("heading", name="The map")).to_be_in_viewport()
        page.get_by_role("link", name="05 · GAE").first.click()
        expect(page.get_by_role("heading", name="two things, or one?")).to_be_visible()

        lab.visit(page, info, "lab/workspaces/one/tree/05_gae_vs_lambda_returns.ipynb")
        expect(page.locator(".jp-RenderedImage img").first).to_be_visible()
        explanation = page.get_by_text("Only at λ = 1")
        expect(explanation).to_be_hidden()
        page.get_by_text("The discounted sum of the rewards that followed").click()
        expect(explanation).to_be_visible()
        assert page.get_by_text("Error displaying widget").count() == 0

        assert lab.run_all(page) == []
        widget = next(lab.widgets(page))
        picture = widget.locator("img")
        before, source = picture.screenshot(), picture.get_attribute("src")
        widget.get_by_role("slider").first.press("ArrowLeft")
        expect(picture).not_to_have_attribute("src", source)
        picture.evaluate("image => image.decode()")
        assert picture.screenshot() != before

"""Every lesson, opened and run in JupyterLab, with a slider moved in each of its widgets.

This repeats all the training that nbval does, so the file is not named as the test command would
collect it. CI runs: python start.py test --dist load tests/browser/every_lesson.py
"""

import pytest

from rl_lessons.launch.copies import shipped_lessons

pytestmark = pytest.mark.browser


@pytest.mark.parametrize("path", shipped_lessons(), ids=lambda path: path.stem)
def test_it_opens_runs_and_answers_its_sliders(lab, path, tmp_path):
    with lab.server(tmp_path) as info, lab.browser() as page:
        lab.visit(page, info, f"lab/tree/{path.name}")
        lab.expect(page.get_by_role("heading", name=f"{path.name[:2]} · ").first).to_be_visible()
        lab.expect(page.locator(".jp-RenderedImage img").first).to_be_visible()
        copied = set((tmp_path / "lessons").glob("[!.]*"))

        assert lab.run_all(page) == []
        moved = 0
        for widget in lab.widgets(page):
            picture, handle = widget.locator("img"), widget.get_by_role("slider").first
            source = picture.get_attribute("src")
            handle.press(lab.inward_keys(handle)[0])
            lab.expect(picture).not_to_have_attribute("src", source, timeout=30_000)
            picture.evaluate("image => image.decode()")
            moved += 1
        assert moved >= 2
        assert page.get_by_text("Error displaying widget").count() == 0
        assert set((tmp_path / "lessons").glob("[!.]*")) == copied, "it left files behind"

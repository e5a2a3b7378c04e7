"""Every slide of every lesson on a 1280 x 720 screen, as HTML and in JupyterLab.

This takes minutes, so the file is not named as the test command would collect it.
CI runs: python start.py test --dist load tests/browser/every_deck.py
"""

import pytest

from rl_lessons.classroom.slides.writing import DECK, write_slides
from rl_lessons.launch.copies import shipped_notebooks

pytestmark = pytest.mark.browser


@pytest.mark.parametrize("lesson", shipped_notebooks(), ids=lambda path: path.stem)
def test_every_saved_slide_fits(lab, lesson, tmp_path):
    from tests.browser import slides

    write_slides(tmp_path, [lesson.name[:2]], print)
    path = tmp_path / f"{lesson.stem}{DECK}"
    with (
        lab.server(tmp_path, slides.LAB_IN_THIS_FOLDER) as info,
        lab.browser(*slides.SCREEN) as page,
    ):
        assert slides.html_faults(page, tmp_path / f"{lesson.stem}.html") == []
        slides.open_deck(page, info, path)
        slides.present(page)
        assert slides.deck_faults(page, path) == []


def test_a_lesson_that_trains_agents_still_fits_after_run_all(lab, tmp_path):
    from tests.browser import slides

    write_slides(tmp_path, ["05"], print)
    (path,) = tmp_path.glob(f"05_*{DECK}")
    with (
        lab.server(tmp_path, slides.LAB_IN_THIS_FOLDER) as info,
        lab.browser(*slides.SCREEN) as page,
    ):
        faults, moved = slides.live_faults(page, info, path)
    assert faults == []
    assert moved >= 3

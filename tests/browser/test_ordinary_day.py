"""What a student does besides Run All: saving, restarting, interrupting, and using the keyboard."""

import io

import numpy as np
import pytest
from PIL import Image

pytestmark = pytest.mark.browser

IMPORTS = "import rl_lessons as rl\nfrom rl_lessons.course import lesson00, lesson05"


@pytest.fixture
def open_notebook(lab, folder, info, page):
    def open_notebook(*cells):
        lab.open_cells(page, info, path := folder / "day.ipynb", *cells)
        return path

    return open_notebook


def run_cell(page, index):
    """Returns the text that the cell showed."""
    page.evaluate(
        """async index => {
            jupyterapp.shell.currentWidget.content.activeCellIndex = index;
            await jupyterapp.commands.execute('notebook:run-cell');
        }""",
        index,
    )
    return page.locator(".jp-CodeCell").nth(index).locator(".jp-OutputArea")


def test_saved_and_opened_without_its_kernel_it_shows_its_pictures(lab, info, page, open_notebook):
    path = open_notebook(IMPORTS, "lesson05.weights()")
    assert lab.run_all(page) == []
    next(lab.widgets(page))
    page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    lab.expect(page.get_by_role("slider").first).to_be_enabled()
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    page.goto("about:blank")
    lab.open_notebook(page, info, path)
    lab.expect(page.locator(".jp-RenderedImage img")).to_be_visible(timeout=30_000)
    assert page.get_by_text("Error displaying widget").count() == 0


def test_restarted_its_sliders_and_cells_say_what_to_run(lab, page, open_notebook):
    open_notebook(IMPORTS, "def gae(): ...", "lesson05.weights()", "gae()", "a_typo")
    run_cell(page, 0)
    slider = run_cell(page, 2).get_by_role("slider").first
    lab.expect(slider).to_be_enabled()
    lab.expect(run_cell(page, 3)).to_contain_text("It begins `def gae(): ...`", timeout=30_000)
    lab.expect(typo := run_cell(page, 4)).to_contain_text("NameError")
    assert "Run All Above" not in typo.inner_text()

    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    lab.expect(slider).to_be_disabled(timeout=30_000)
    lab.expect(page.get_by_text("The kernel that drew this has stopped")).to_be_visible()
    lab.expect(run_cell(page, 2)).to_contain_text("since the kernel started", timeout=30_000)


def test_shut_down_its_sliders_say_what_to_run(lab, page, open_notebook):
    open_notebook(IMPORTS, "lesson05.weights()")
    run_cell(page, 0)
    widget = run_cell(page, 1)
    lab.expect(slider := widget.get_by_role("slider").first).to_be_enabled()
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    slider.press("ArrowLeft")
    lab.expect(widget.get_by_role("status")).to_contain_text("un the cells above", timeout=30_000)


def test_keys_in_a_control_stay_there_and_it_has_a_name(lab, page, open_notebook):
    open_notebook(IMPORTS, "lesson05.identity()", "lesson00.look_ahead()")
    assert lab.run_all(page) == []
    identity, look_ahead = lab.widgets(page)
    menu, picture = identity.get_by_role("combobox").first, identity.get_by_role("img")
    source, first = picture.get_attribute("src"), menu.input_value()
    other = next(text for text in menu.locator("option").all_inner_texts() if text[0] != first[0])
    menu.press(other[0])
    lab.expect(picture).not_to_have_attribute("src", source, timeout=30_000)
    for control in (menu, identity.get_by_role("slider", name="λ", exact=True)):
        control.press_sequentially("rmdd")
    kinds = page.evaluate(
        "jupyterapp.shell.currentWidget.model.toJSON().cells.map(c => c.cell_type)"
    )
    assert kinds == ["code"] * 3
    for control in page.locator(f"{lab.WIDGET} :is(input, select, button, img)").all():
        assert '"' in control.aria_snapshot().splitlines()[0], "it has no accessible name"

    step = look_ahead.get_by_role("slider", name="step")
    look_ahead.get_by_role("button", name="Play").click()
    lab.expect(step).not_to_have_value("5")
    look_ahead.get_by_role("button", name="Pause").click()


def test_dark_themes_get_dark_figures(lab, page, open_notebook):
    open_notebook(IMPORTS, "lesson05.opening()", "lesson05.weights()")
    assert lab.run_all(page) == []
    pictures = page.locator(".jp-OutputArea img")
    lab.expect(pictures).to_have_count(2)
    for theme, is_light in {"Dark": False, "Light": True}.items():
        command = "theme => jupyterapp.commands.execute('apputils:change-theme', {theme})"
        page.evaluate(command, f"JupyterLab {theme}")
        lab.expect(page.locator("body")).to_have_attribute(
            "data-jp-theme-name", f"JupyterLab {theme}"
        )
        lab.expect(page.locator("#jupyterlab-splash")).to_have_count(0)
        for picture in pictures.all():
            shot = Image.open(io.BytesIO(picture.screenshot())).convert("L")
            assert (np.median(shot) > 128) == is_light


EXPERIMENT = """\
def gae(*series, **rest):
    with open("updates", "a") as file:
        file.write(".")
    while Path("updates").stat().st_size == 13 and not Path("interrupted").exists():
        time.sleep(0.05)
    return rl.gae(*series, **rest)

variants = {"a": {"gae": gae}, "b": {"gae": gae, "lam": 0.5}}
tiny = {"seeds": 2, "steps": 320, "envs": 8, "rollout": 4, "hidden": 8}
result = rl.compare("ppo", rl.CartPole(), variants, **tiny)"""


def test_an_interrupt_stops_run_all_and_the_cell_goes_on(lab, page, open_notebook):
    imports = f"import time\nfrom pathlib import Path\n{IMPORTS}"
    path = open_notebook(imports, EXPERIMENT, "print(result.runs['b'].step, 'steps')")
    updates = path.with_name("updates")
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    lab.wait_until(page, lambda: updates.exists() and updates.stat().st_size == 13)
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.session.kernel.interrupt()")
    page.wait_for_timeout(500)
    path.with_name("interrupted").touch()
    outputs = page.locator(".jp-OutputArea")
    lab.expect(outputs.nth(1)).to_contain_text("Run this cell again to go on")
    lab.expect(outputs.nth(2)).to_be_empty()

    run_cell(page, 1)
    lab.expect(run_cell(page, 2)).to_have_text("320 steps")
    assert updates.stat().st_size == 20, "ten updates a variant, and none made twice"

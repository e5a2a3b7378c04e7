"""An edition in classic Notebook, which has the front end of ipywidgets 7."""

import secrets
import shutil
import socket
import subprocess
import tempfile
import urllib.request
from contextlib import suppress
from pathlib import Path
from typing import Any

from tests.browser import jupyterlab as lab

from .environment import VARIABLES

_KERNEL_IS_READY = (
    "!!(window.Jupyter?.notebook?.kernel?.info_reply?.status && Jupyter.WidgetManager)"
)
_HAS_RUN = "!Jupyter.notebook.get_cells().some(cell => cell.input_prompt_number == '*')"


def move_sliders(python: Path, edition: Path) -> str:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port, token = free.getsockname()[1], secrets.token_hex()
    with (
        tempfile.TemporaryDirectory() as folder,
        lab.browser() as chromium,
        open(edition.parent.parent / "notebook.log", "w") as log,
    ):
        shutil.copy(edition, folder)
        private = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"], folder)
        options = ["--no-browser", "--allow-root", "--ip=127.0.0.1"]
        server = subprocess.Popen(
            [python, "-m", "notebook", *options, f"--port={port}", "--port-retries=0"],
            cwd=folder,
            stdout=log,
            stderr=log,
            env=VARIABLES | private | {"JUPYTER_TOKEN": token},
        )
        try:
            page = lab.new_page(chromium)
            lab.wait_until(page, lambda: _answers(port))
            page.goto(f"http://127.0.0.1:{port}/notebooks/{edition.name}?token={token}")
            return _run_and_move(page, edition.parent.parent / "browser.png")
        finally:
            server.terminate()
            server.wait()


def _answers(port: int) -> bool:
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/api"):
        return True
    return False


def _run_and_move(page: Any, screenshot: Path) -> str:
    page.wait_for_function(_KERNEL_IS_READY)
    page.evaluate("Jupyter.notebook.execute_all_cells()")
    page.wait_for_function(_HAS_RUN, polling=500)
    if errors := page.locator(".output_error").all_inner_texts():
        raise RuntimeError(errors[0])
    count = page.locator(".output_subarea.jupyter-widgets-view").count()
    if not count:
        raise RuntimeError("The browser shows no widget.")
    lab.expect(page.locator(".rl-explorer")).to_have_count(count)
    for widget in page.locator(".rl-explorer").all():
        lab.move_a_slider(widget)
    widget.screenshot(path=screenshot)
    return f"In the browser, {count} widgets answered a key. The last is in {screenshot}."

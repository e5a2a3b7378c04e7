"""One JupyterLab for the whole run, and one Chromium for each file of tests.

Playwright keeps an event loop running while it is open, which other files' tests must not meet.
"""

import importlib.util
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from rl_lessons.launch.copies import copy_lessons


@pytest.fixture(scope="session")
def lab():
    """The helpers. In CI a missing browser is a failure; elsewhere it is a reason to skip."""
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    if not importlib.util.find_spec("playwright"):
        give_up("Playwright is not installed: pip install playwright")
    from tests.browser import jupyterlab

    if not jupyterlab.CHROMIUM or not shutil.which(jupyterlab.CHROMIUM):
        give_up("Chromium was not found: install it, or set CHROMIUM to its path")
    return jupyterlab


@pytest.fixture(scope="session")
def info(lab, tmp_path_factory):
    with lab.server(tmp_path_factory.mktemp("lab")) as info:
        yield info


@pytest.fixture(scope="module")
def chromium(lab):
    with lab.browser() as chromium:
        yield chromium


@pytest.fixture(scope="module")
def page(lab, chromium):
    return lab.new_page(chromium)


@pytest.fixture
def folder(lab, info, page):
    """A student's folder of lessons, which JupyterLab serves. Kernels are stopped afterwards."""
    folder = Path(tempfile.mkdtemp(dir=info["root_dir"]))
    copy_lessons(folder)
    yield folder
    lab.stop_kernels(page)
    shutil.rmtree(info["settings"], ignore_errors=True)  # such as the theme

"""How the committed notebooks read before they are run. nbval runs them."""

import base64
import io
import re
from pathlib import Path

import nbformat
import pytest
from PIL import Image

from rl_lessons.course.catalogue import exercises
from rl_lessons.course.table import LESSONS

ROOT = Path(__file__).parents[2]
NOTEBOOKS = [ROOT / "notebooks" / lesson.file for lesson in LESSONS.values()]
each = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


@each
def test_it_is_small_clean_and_was_run_in_order(path):
    text = path.read_text(encoding="utf-8")
    nbformat.validate(nbformat.reads(text, 4))
    assert path.stat().st_size <= 700_000
    assert not re.search(r'jupyter\.widget|"stderr"|"traceback"|/home/|/tmp/|site-packages', text)
    assert [cell.execution_count for cell in code(path)] == list(range(1, len(code(path)) + 1))


@each
def test_it_opens_with_a_picture_and_every_picture_decodes_and_has_alt_text(path):
    assert "image/png" in code(path)[0].outputs[0].data
    outputs = [output for cell in code(path) for output in cell.outputs]
    for output in (o for o in outputs if "image/png" in o.get("data", {})):
        image = Image.open(io.BytesIO(base64.b64decode(output.data["image/png"])))
        assert len(image.getcolors()) > 10
        assert len(output.metadata["image/png"]["alt"]) > 40


@each
def test_it_uses_only_public_names_and_its_links_lead_somewhere(path):
    assert not re.search(
        r"\._[a-z]|rl_lessons\.(?!course )", "\n".join(c.source for c in code(path))
    )
    links = re.findall(r"\]\((\w+\.ipynb)\)", path.read_text(encoding="utf-8"))
    assert links
    assert all((path.parent / link).exists() for link in links)


def test_every_lesson_sets_its_exercises_in_order():
    for label, path in zip(LESSONS, NOTEBOOKS, strict=True):
        asked = re.findall(r'course\.exercise\("(\w+)"\)', "\n".join(c.source for c in code(path)))
        assert asked == [name for name, e in exercises().items() if e.lesson == label]

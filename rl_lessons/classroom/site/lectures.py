"""The HTML slides, as a part of the site."""

import re
from importlib.resources import files
from pathlib import Path

from ..live.recording import Recording
from ..slides.writing import MANIFEST, write_slides
from ..sources import Source

FRAMES = "frames"
_KATEX_STYLE = re.compile(r"<style>(?=[^<]*font/woff2;base64)[^<]*</style>")


def write_lectures(
    site: Path, course: list[Source], pages: list[Source], recordings: dict[str, Recording]
) -> list[str]:
    """Returns the warnings."""
    out, frames = site / "slides", site / FRAMES
    said: list[str] = []
    write_slides(
        out, course, said.append, pages=pages, recordings=recordings, frames=frames, public=True
    )
    (out / MANIFEST).unlink()  # the site keeps its own
    for page in out.rglob("*.html"):
        _share_katex(page, "../" * len(page.relative_to(out).parts) + "_static")
    return [line for line in said if str(out) not in line]


def _share_katex(page: Path, static: str) -> None:
    """Each page comes with a copy, so as to stand alone. Together those would be 50 MB."""
    script = (files("sphinxcontrib") / "katex.min.js").read_text("utf-8")
    text = page.read_bytes().decode()
    text = text.replace(f"<script>{script}", f'<script src="{static}/katex.min.js">', 1)
    # Not a link, since the speaker's window copies the style elements.
    text = _KATEX_STYLE.sub(f'<style>@import "{static}/katex/katex.min.css";</style>', text, 1)
    page.write_bytes(text.encode())

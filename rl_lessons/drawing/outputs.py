"""What a cell shows. Each kind reads the same live, saved, exported and on GitHub."""

import base64
import io
from dataclasses import dataclass
from typing import Any

from PIL import Image


@dataclass(frozen=True, repr=False)
class Page:
    """Markdown. `summary` stands in for it where only plain text can be shown."""

    markdown: str
    summary: str = ""

    def __repr__(self) -> str:
        return self.summary or self.markdown

    def _repr_markdown_(self) -> str:
        return self.markdown


@dataclass(frozen=True, repr=False)
class Picture:
    """An image, and the words for a reader who cannot see it."""

    image: Image.Image
    alt: str

    def __repr__(self) -> str:
        return self.alt

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        # A palette makes a plot a third of the size, and notebooks are committed with their plots.
        small = self.image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
        data = base64.b64encode(png(small, compress_level=9)).decode()
        metadata = {"image/png": {"alt": self.alt}, "needs_background": "light"}  # for dark themes
        return {"image/png": data, "text/plain": self.alt}, metadata


def png(image: Image.Image, *, compress_level: int) -> bytes:
    file = io.BytesIO()
    image.save(file, "png", compress_level=compress_level)
    return file.getvalue()


def folded(title: str, markdown: str) -> str:
    """Markdown that stays hidden until its title is clicked."""
    return f"<details><summary>{title}</summary>\n\n{markdown}\n\n</details>\n"

"""HTML that needs nothing but itself: the slides, and the plain pages beside them."""

import base64
import functools
import html
import re
from importlib.resources import files
from pathlib import Path

from pygments.formatters.html import HtmlFormatter

from .. import katex
from .markup import to_html, words
from .planning import Slide


def slides_page(slides: list[Slide]) -> str:
    title = words(slides[0].title)
    sections = (_section(slide, title, n, len(slides)) for n, slide in enumerate(slides, 1))
    return _document(title, "".join(sections), _own("slides.css"), _own("slides.js"))


def plain_page(title: str, markdown: str) -> str:
    return _document(title, f"<main>{to_html(markdown)}</main>", _own("page.css"), "")


def _section(slide: Slide, lesson: str, number: int, count: int) -> str:
    body = "".join(
        f'<div class="{" ".join(("part", *part.tags))}">{to_html(part.markdown)}</div>'
        for part in slide.parts
    )
    # The same anchors as JupyterLab gives to headings, so that the lessons' links hold.
    anchor = f' id="{html.escape(words(slide.title).replace(" ", "-"))}"' if slide.level else ""
    title = to_html(f"{'#' * (slide.level or 6)} {slide.title}")
    captions = html.escape("   ".join(part.caption for part in slide.parts if part.caption))
    footer = f'<a href="index.html">{html.escape(lesson)}</a><code>{captions}</code>'
    return (
        f'<section{anchor}><header>{title}</header><div class="body">{body}</div>'
        f"<footer>{footer}<span>{number} / {count}</span></footer></section>\n"
    )


def _document(title: str, body: str, style: str, script: str) -> str:
    highlighting = HtmlFormatter(style="default").get_token_style_defs("pre")
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(title)}</title><link rel="icon" href="data:,">
{_maths() if 'class="math' in body else ""}
<style>{"".join(highlighting)}\n{style}</style></head>
<body>{body}<script>{script}</script></body></html>
"""


@functools.cache
def _maths() -> str:
    def inlined(url: re.Match[str]) -> str:
        font = base64.b64encode((katex.FOLDER / url[1]).read_bytes()).decode()
        return f"url(data:font/woff2;base64,{font})"

    style = (katex.FOLDER / "katex.min.css").read_text("utf-8")
    style = re.sub(r"url\((fonts/[^)]+)\)", inlined, style)
    script = (files("sphinxcontrib") / "katex.min.js").read_text("utf-8")
    return f"<style>{style}</style><script>{script}</script><script>{_own('maths.js')}</script>"


def _own(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")

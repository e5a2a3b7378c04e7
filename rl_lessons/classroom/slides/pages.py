"""HTML that needs nothing but itself: the slides, and the plain pages beside them."""

import base64
import functools
import html
import re
from importlib.resources import files
from pathlib import Path

from pygments.formatters.html import HtmlFormatter

from .. import katex
from .markup import words
from .slide import Slide

_KEYS = "→ next &emsp; N speaker notes &emsp; F full screen"


def slides_page(title: str, slides: list[Slide], player: str = "") -> str:
    """`player` is the style and script that recorded widgets need."""
    sections = "".join(_section(slide, n, len(slides)) for n, slide in enumerate(slides, 1))
    return _document(words(title), sections + player, _own("slides.css"), _own("slides.js"))


def plain_page(title: str, markup: str) -> str:
    def anchored(found: re.Match[str]) -> str:  # as JupyterLab does, so that links to them hold
        name = html.unescape(re.sub(r"<[^>]*>", "", found[2])).replace(" ", "-")
        return f'<{found[1]} id="{html.escape(name)}">{found[2]}</{found[1]}>'

    markup = re.sub(r"<(h\d)>(.*?)</\1>", anchored, markup)
    return _document(words(title), f"<main>{markup}</main>", _own("page.css"), "")


def _section(slide: Slide, number: int, count: int) -> str:
    footer = _KEYS if number == 1 and slide.kind == "cover" else f"{number} / {count}"
    title = _with_whole_words(slide.title) if slide.kind == "cover" else slide.title
    return (
        f'<section class="{slide.kind}"><h2>{title}</h2><div class="body">{slide.body}</div>'
        f"<footer>{footer}</footer><aside hidden>{''.join(slide.notes)}</aside></section>\n"
    )


def _with_whole_words(markup: str) -> str:
    """A browser would end a line at the hyphen of "Q-learning"."""
    tag_or_word = r"<[^>]*>|([^\s<>]+-[^\s<>]+)"
    return re.sub(
        tag_or_word, lambda x: f'<span class="word">{x[1]}</span>' if x[1] else x[0], markup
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

"""Reading the lessons' Markdown, and turning it into HTML."""

import functools
import html
import re
from collections.abc import Callable

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

# Code comes first, so that what only looks like a link inside it is passed over.
_LINK = re.compile(r"(?s:```.*?```)|`[^`\n]*`|\[((?:[^\[\]]|\[[^\[\]]*\])*)\]\(([^()\s]+)\)")


def _highlighted(code: str, language: str, _attributes: str) -> str:
    if language != "python":
        return html.escape(code)
    return highlight(code, PythonLexer(stripnl=False), HtmlFormatter(nowrap=True))


_PARSER = (
    MarkdownIt("commonmark", {"highlight": _highlighted})
    .enable("table")
    .use(dollarmath_plugin, allow_labels=False, double_inline=False)
)


@functools.lru_cache(maxsize=512)  # a block is measured many times while slides are planned
def tree(markdown: str) -> SyntaxTreeNode:
    return SyntaxTreeNode(_PARSER.parse(markdown))


def to_html(markdown: str) -> str:
    """Maths stays TeX, inside elements of class `math`, for KaTeX to render in the browser."""
    return _PARSER.render(markdown)


def words(markdown: str) -> str:
    """One line of Markdown without its marks."""
    return html.unescape(re.sub(r"<[^>]*>", "", to_html(markdown))).strip()


def fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def relinked(markdown: str, target_of: Callable[[str], str | None]) -> str:
    """Links to files go where `target_of` says. Where it says None, only their words stay."""

    def replace(match: re.Match[str]) -> str:
        text, address = match.groups()
        if address is None or re.match(r"#|\w+:", address):
            return match[0]
        path, mark, anchor = address.partition("#")
        target = target_of(path)
        return text if target is None else f"[{text}]({target}{mark}{anchor})"

    return _LINK.sub(replace, markdown)

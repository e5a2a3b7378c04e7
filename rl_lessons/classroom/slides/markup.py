"""Reading Markdown, and turning it into HTML."""

import html
import re

from markdown_it import MarkdownIt
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer
from turbohtml.clean import Policy, sanitize

# Code and pictures come first, so that what only looks like a link is passed over.
_LINK = re.compile(
    r"(?s:```.*?```)|`[^`\n]*`|!\[[^\]]*\]|\[((?:[^\[\]]|\[[^\[\]]*\])*)\]\(([^()\s]+)\)"
)


_SAFE = Policy(
    tags=Policy.relaxed().tags | {"details", "summary", "center", "font", "kbd"},
    attributes={
        "*": frozenset({"class", "style", "title"}),
        "a": frozenset({"href"}),
        "img": frozenset({"src", "alt", "width", "height"}),
        "font": frozenset({"color"}),
        "ol": frozenset({"start"}),
        **dict.fromkeys(("td", "th"), frozenset({"colspan", "rowspan"})),
    },
    url_schemes=frozenset({"http", "https", "mailto", "data", "attachment"}),
    css_properties=frozenset({"color", "background-color", "text-align", "font-weight", "width"}),
    remove_with_content=frozenset({"style"}),  # pandas puts one before each table
)


def highlighted(code: str, language: str = "python", _attributes: str = "") -> str:
    if language != "python":
        return html.escape(code)
    return highlight(code, PythonLexer(stripnl=False), HtmlFormatter(nowrap=True))


_PARSER = (
    MarkdownIt("commonmark", {"highlight": highlighted})
    .enable(["table", "strikethrough"])
    .use(dollarmath_plugin, allow_labels=False, double_inline=True)
    .use(amsmath_plugin)
)


def to_html(markdown: str) -> str:
    """Maths stays TeX, inside elements of class `math`, for KaTeX to render in the browser."""
    return safe(_PARSER.render(markdown))


def inline(markdown: str) -> str:
    return safe(_PARSER.renderInline(markdown))


def safe(markup: str) -> str:
    """A tag that does more than format text is shown as text. A live deck shares JupyterLab's
    origin, where a script could run any code."""
    return sanitize(markup, _SAFE)


def paragraphs(markdown: str, level: int = 0) -> list[str]:
    """The top-level blocks, or at level 1 a list's items. An HTML element is never cut."""
    lines = re.split(r"\r\n?|\n", markdown)
    starts = [x.map[0] for x in _PARSER.parse(markdown) if x.map and x.level == level]
    found: list[str] = []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        text = "\n".join(lines[start:end]).rstrip()
        tags = re.findall(r"<(/?)(?:details|div|table|center)\b", found[-1]) if found else []
        if tags.count("") > tags.count("/") and found[-1].lstrip().startswith("<"):
            text = f"{found.pop()}\n\n{text}"
        found.append(text)
    return found


def heading(markdown: str) -> str:
    """Its text, if this block is a heading."""
    tokens = _PARSER.parse(markdown)
    return tokens[1].content if tokens and tokens[0].type == "heading_open" else ""


def is_table(markdown: str) -> bool:
    return [token.type for token in _PARSER.parse(markdown)[:1]] == ["table_open"]


def words(markdown: str) -> str:
    """One line of Markdown without its marks."""
    return html.unescape(re.sub(r"<[^>]*>", "", inline(markdown))).strip()


def fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def unlinked(markdown: str) -> str:
    """With only the words of each link to a file."""

    def replace(match: re.Match[str]) -> str:
        text, address = match.groups()
        return match[0] if address is None or re.match(r"#|\w+:", address) else text

    return _LINK.sub(replace, markdown)

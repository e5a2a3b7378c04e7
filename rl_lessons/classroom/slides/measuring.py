"""How tall Markdown will be on a 1280 x 720 slide, in pixels, worked out without a browser.

The sizes are those of slides.css and deck_style.json, and the browser tests hold all three
together. Both ask for Arial or a font with its widths, so one estimate serves on every system.
"""

import functools
import html
import math
import re

from markdown_it.tree import SyntaxTreeNode

from .markup import tree

WIDTH = 1160
BODY_HEIGHT = 636  # under the title
GAP = 12
TEXT = 24
DENSE_TEXT = 20  # for what must stay on one slide, such as a question and its answers
LARGE_TEXT = 30  # for a slide with little on it
_LEADING = 4 / 3
_CODE, _CODE_LINE, _CODE_PADDING = 19, 24, 8
_TABLE = _QUOTE = 21
_MONOSPACE = 0.602  # of the font's size
_INDENT = 34

# Widths of letters, as shares of the font's size, rounded up by kind.
_LETTERS = {
    **dict.fromkeys("ijl'|", 0.23),
    **dict.fromkeys(" ftI.,:;!/[]", 0.28),
    **dict.fromkeys("r()-", 0.34),
    **dict.fromkeys("cksvxyz", 0.5),
    **dict.fromkeys("wABCDEFGHKNOPQRSTUVXYZ", 0.72),
    **dict.fromkeys("mMW%→—", 0.9),
}
_TALL_MATHS = re.compile(r"\\(d?frac|sum|prod|int|underbrace|overbrace|Big|bigg|binom|m(ax|in)_)")


@functools.lru_cache(maxsize=4096)
def height(markdown: str, size: int = TEXT) -> float:
    """With the gap that follows it, and with everything that is folded opened."""
    return sum(_block(node, WIDTH, size) for node in tree(markdown).children)


def lines(markdown: str, size: float) -> int:
    return _wrapped(_spans(tree(markdown)), WIDTH / size)


def _block(node: SyntaxTreeNode, width: float, size: int) -> float:
    match node.type:
        case "fence" | "code_block":
            return _code(node.content, width)
        case "math_block":
            rows = node.content.split(r"\\")
            return sum(_equation(row) for row in rows) * size + 2 * GAP
        case "table":
            return _table(node, width)
        case "html_block":
            return _html(node.content, width, size)
        case "blockquote":
            return sum(_block(child, width - _INDENT, min(size, _QUOTE)) for child in node.children)
        case "bullet_list" | "ordered_list":
            return sum(_block(child, width - _INDENT, size) for child in node.children)
        case "list_item":
            return sum(_block(child, width, size) for child in node.children)
    return _text(node, width, size) + GAP


def _equation(tex: str) -> float:
    if re.search(r"\\(sum|prod|underbrace)", tex):
        return 3.4
    return 2.7 if _TALL_MATHS.search(tex) else 1.6


def _text(node: SyntaxTreeNode, width: float, size: float) -> float:
    count = _wrapped(_spans(node), width / size)
    formulas = sum(inner.type == "math_inline" for inner in node.walk())
    return count * size * _LEADING + 3 * min(count, formulas)  # indices push lines apart


def _code(code: str, width: float) -> float:
    columns = (width - 2 * _CODE_PADDING) // (_CODE * _MONOSPACE)
    count = sum(max(1, math.ceil(len(line) / columns)) for line in code.splitlines())
    return count * _CODE_LINE + 2 * _CODE_PADDING + GAP


def _table(table: SyntaxTreeNode, width: float) -> float:
    """Browsers give each column its longest word, and share the rest by what each still wants."""
    rows = [row.children for part in table.children for row in part.children]
    columns = [[_words(_spans(cell)) for cell in column] for column in zip(*rows, strict=True)]
    least = [max(max(cell, default=0) for cell in column) * _TABLE for column in columns]
    most = [max(map(sum, columns[i])) * _TABLE + 1 for i in range(len(columns))]
    spare = width - 24 * len(columns) - sum(least)
    share = min(1, max(0, spare) / (sum(most) - sum(least)))
    widths = [low + share * (high - low) for low, high in zip(least, most, strict=True)]
    heights = (
        max(_text(cell, available, _TABLE) for cell, available in zip(row, widths, strict=True))
        for row in rows
    )
    return sum(row + 11 for row in heights) + GAP


def _html(source: str, width: float, size: int) -> float:
    """The two kinds that lessons show: the titles of folds, and the checker's verdicts."""
    total = 0.0
    for piece in re.split(r"(?s)(<pre.*?</pre>)|<br>|</summary>", source):
        text = html.unescape(re.sub(r"<[^>]*>", "", piece or "")).strip()
        if piece and piece.startswith("<pre"):
            total += _code(text, width - _INDENT)
        elif text:
            total += _wrapped([(text, 1.05)], (width - _INDENT) / size) * size * _LEADING
    return total + source.count("<summary") * GAP + source.count("<div") * (8 + GAP + size)


def _spans(node: SyntaxTreeNode, weight: float = 1) -> list[tuple[str, float]]:
    """Runs of text, each with how much wider than plain text it is."""
    match node.type:
        case "text":
            return [(node.content, weight)]
        case "softbreak" | "hardbreak":
            return [(" ", weight)]
        case "code_inline":
            return [(re.sub(r"\S", "0", node.content).replace(" ", "r "), 1)]
        case "math_inline":
            symbols = re.sub(r"\\(text|math|operator)\w*|\\left|\\right", "", node.content)
            symbols = re.sub(r"[{}_^\s]", "", re.sub(r"\\[a-zA-Z]+", "00", symbols))
            return [(re.sub(r"[-+=<>]", "00 ", re.sub(r"[^-+=<>.,]", "0", symbols)), 1)]
    weight = 1.09 if node.type in ("strong", "th", "heading") else weight
    return [span for child in node.children for span in _spans(child, weight)]


def _words(spans: list[tuple[str, float]]) -> list[float]:
    widths = [0.0]
    for text, weight in spans:
        for letter in text:
            widths[-1] += _LETTERS.get(letter, 0.57) * weight
            if letter == " ":
                widths.append(0.0)
    return widths


def _wrapped(spans: list[tuple[str, float]], width: float) -> int:
    count, used = 1, 0.0
    for word in _words(spans):
        if used and used + word > width:
            count, used = count + 1, 0.0
        used += word
    return count

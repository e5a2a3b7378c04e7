"""Finding the headings, links and pictures in Markdown, and leaving the rest as it was written."""

import html
import re
from collections.abc import Callable, Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference
from mdit_py_plugins.dollarmath import dollarmath_plugin

# Takes an address, the words that go with it, and whether it is a picture's. None means "nowhere".
Moving = Callable[[str, str, bool], str | None]

_PARSER = MarkdownIt("commonmark").use(dollarmath_plugin, allow_labels=False)
_TAG = (
    r"(?P<tag><(?P<kind>(?i:a|img))\s(?:[^<>]*?\s)?(?i:href|src)\s*=\s*)"
    r"""(?P<value>"[^"]*"|'[^']*'|[^\s<>]+)(?P<rest>[^<>]*>)"""
)
# Maths, comments, escapes and code come first, so that what only looks like a link is passed over.
_LINK_OR_TAG = re.compile(
    r"(?s:\\begin(?P<env>\{[a-z]+\*?\}).*?\\end(?P=env)|\\\\\(.*?\\\\\)|\\\\\[.*?\\\\\]|<!--.*?-->)"
    r"|\\.|(?P<ticks>`+).*?(?P=ticks)|(?s:\$\$.*?\$\$)|\$[^$\s][^$\n]*(?<!\s)\$"
    r"|(?P<picture>!?)\[(?P<words>(?:[^\[\]]|\[[^\[\]]*\])*)\]"
    r"(?:\(\s*(?P<address><[^<>\n]*>|(?:[^()\n]|\([^()\n]*\))*?)"
    r"""(?P<title>\s+(?:"[^"]*"|'[^']*'))?\s*\)|\[(?P<label>[^\[\]]*)\])?"""
    rf"|{_TAG}"
)


def sections(markdown: str) -> Iterator[tuple[str, str]]:
    """The text, cut before each heading. Each piece comes after its heading's words, or ""."""
    lines, tokens = _lines(markdown), _PARSER.parse(markdown)
    headings = {0: ""} | {
        token.map[0]: tokens[i + 1].content
        for i, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    }
    # Not within a fold, or any other element that would then be left open.
    starts = [start for start in headings if not _is_open("".join(lines[:start]))]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        if (text := "".join(lines[start:end])).strip():
            yield headings[start], text.rstrip()


def targets(markdown: str) -> list[str]:
    """The names that tags such as `<a id="name">` give to places in it."""
    return re.findall(r"""<\w+\s(?:[^<>]*?\s)?(?:id|name)\s*=\s*["']?([^"'<>]+)""", markdown)


def references(markdown: str) -> dict[str, str]:
    """The addresses that lines such as `[label]: address` define."""
    return {label: found["href"] for label, found in _parsed(markdown)[1].items()}


def moved(markdown: str, move: Moving, defined: dict[str, str]) -> str:
    """With each link and picture where `move` says. Of one that goes nowhere, the words stay."""

    def replace(found: re.Match[str]) -> str:
        if found["tag"]:
            return _moved_tag(found, move)
        if (words := found["words"]) is None:
            return found[0]
        address = found["address"]
        if address is None:
            address = defined.get(normalizeReference(found["label"] or words))
        inner = _LINK_OR_TAG.sub(replace, words)
        if address is None:
            return found[0].replace(words, inner, 1)
        if (new := move(address.strip("<>"), words, bool(found["picture"]))) is None:
            return inner
        new = f"<{new}>" if " " in new else new
        return f"{found['picture']}[{inner}]({new}{found['title'] or ''})"

    lines, pieces, done = _lines(markdown), [], 0
    code, definitions = _parsed(markdown)
    for start, end in sorted([*code, *(x["map"] for x in definitions.values()), [len(lines)] * 2]):
        pieces.append(_LINK_OR_TAG.sub(replace, "".join(lines[done:start])))
        pieces += lines[start:end] if [start, end] in code else []
        done = end
    return "".join(pieces)


def moved_html(markup: str, move: Moving) -> str:
    return re.sub(_TAG, lambda found: _moved_tag(found, move), markup)


def _moved_tag(found: re.Match[str], move: Moving) -> str:
    is_picture = found["kind"].lower() == "img"
    if (new := move(html.unescape(found["value"].strip("\"'")), "", is_picture)) is None:
        return "" if is_picture else "<a>"
    return f'{found["tag"]}"{html.escape(new)}"{found["rest"]}'


def _parsed(markdown: str) -> tuple[list[list[int]], dict[str, Any]]:
    """The lines of each block of code, and the definitions of references."""
    found: dict[str, Any] = {}
    tokens = _PARSER.parse(markdown, found)
    code = [list(x.map) for x in tokens if x.map and x.type in ("fence", "code_block")]
    return code, found.get("references", {})


def _lines(markdown: str) -> list[str]:
    return re.findall(r"[^\r\n]*(?:\r\n?|\n|$)", markdown)


def _is_open(markdown: str) -> bool:
    tags = re.findall(r"<(/?)(?:details|div|table|center)\b", markdown)
    return tags.count("") > tags.count("/")

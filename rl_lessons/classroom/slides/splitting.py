"""Cutting Markdown into pieces that each fit on a slide, and are each whole Markdown."""

import re
from collections.abc import Callable

from markdown_it.tree import SyntaxTreeNode

from ...drawing.outputs import folded
from .markup import fenced, tree
from .measuring import height

_FOLD = re.compile(r"(?s)<details><summary>(.*?)</summary>\n(.*)</details>")
# What a sentence cannot end inside: code, maths, a link, or emphasis.
_SENTENCE_END = re.compile(r"`[^`]*`|\$[^$]*\$|\[[^\]]*\]|(\*\*?)[^*]+\1|(?<=[.?!])\s+(?=[A-Z])")


def blocks(markdown: str) -> list[str]:
    """Its paragraphs, headings, lists, tables, equations and code. A fold counts as one."""
    found: list[str] = []
    for source in _sources(tree(markdown), markdown):
        if found and found[-1].count("<details") > found[-1].count("</details"):
            found[-1] += f"\n\n{source}"
        else:
            found.append(source)
    return found


def kind(block: str) -> str:
    return "fold" if _FOLD.fullmatch(block) else tree(block).children[0].type


def tallest(markdown: str) -> float:
    """The most room that it can take. Folded code, once opened, hides all that is beside it."""
    every = blocks(markdown)
    listings = [block for block in every if kind(block) == "fold" and "```" in block]
    beside = (_FOLD.sub(r"<summary>\1</summary>", b) if b in listings else b for b in every)
    return max([sum(map(height, beside)), *map(height, listings)])


def pieces(markdown: str, room: float) -> list[str]:
    """The blocks, with each that is taller than `room` cut where that does the least harm."""
    return [piece for block in blocks(markdown) for piece in _cut(block, room)]


def _cut(block: str, room: float) -> list[str]:
    if height(block) <= room:
        return [block]
    if fold := _FOLD.fullmatch(block):
        title, body = fold.groups()
        inside = room - height(folded(f"{title} (1 of 2)", ""))
        parts = _grouped(pieces(body, inside), "\n\n".join, inside)
        titles = (f"{title} ({n} of {len(parts)})" for n in range(1, len(parts) + 1))
        return [folded(*pair).strip() for pair in zip(titles, parts, strict=True)]
    node, rows = tree(block).children[0], block.split("\n")
    match node.type:
        case "fence":
            code = node.content.splitlines()
            return _grouped(
                code, lambda some: fenced("\n".join(some).strip("\n"), node.info), room, _in_code
            )
        case "table":
            return _grouped(rows[2:], lambda some: "\n".join([*rows[:2], *some]), room)
        case "bullet_list" | "ordered_list":
            return _grouped(_sources(node, block), "\n".join, room)
        case "paragraph":
            return _grouped(_sentences(block), " ".join, room)
        case "blockquote":
            inner = pieces(re.sub(r"(?m)^> ?", "", block), 0.9 * room)
            return [re.sub(r"(?m)^", "> ", piece) for piece in inner]
    return [block]


def _sources(parent: SyntaxTreeNode, markdown: str) -> list[str]:
    rows = markdown.split("\n")
    return ["\n".join(rows[slice(*node.map)]).strip() for node in parent.children if node.map]


def _sentences(paragraph: str) -> list[str]:
    ends = [match.end() for match in _SENTENCE_END.finditer(paragraph) if match[0].isspace()]
    return [paragraph[a:b].strip() for a, b in zip([0, *ends], [*ends, None], strict=True)]


def _in_code(before: str, after: str) -> float:
    """The harm of a cut between two lines: least between definitions, most inside a statement."""
    depth = len(after) - len(after.lstrip())
    unfinished = before.rstrip().endswith((":", ",", "(", "[", "{")) or before.startswith("@")
    return depth / 40 + (0.3 if before.strip() else 0) + unfinished + (not after.strip())


def _grouped(
    units: list[str],
    join: Callable[[list[str]], str],
    room: float,
    harm: Callable[[str, str], float] = lambda before, after: 0,
) -> list[str]:
    def cost(start: int, end: int) -> float | None:
        used = height(join(units[start:end]))
        if used > room and end - start > 1:
            return None
        return 1 + (1 - used / room) ** 2 + (harm(*units[start - 1 : start + 1]) if start else 0)

    return [join(units[run]) for run in cheapest_runs(len(units), cost)]


def cheapest_runs(count: int, cost: Callable[[int, int], float | None]) -> list[slice]:
    """Divide `range(count)` into runs at the least total cost, as TeX divides a paragraph.

    `cost(start, end)` is None for a run that is too long, which a run of one never is.
    """
    best: list[tuple[float, list[slice]]] = [(0, [])]
    for end in range(1, count + 1):
        options = []
        for start in reversed(range(end)):
            if (price := cost(start, end)) is None:
                break
            options.append((best[start][0] + price, [*best[start][1], slice(start, end)]))
        best.append(min(options, key=lambda option: option[0]))
    return best[-1][1]

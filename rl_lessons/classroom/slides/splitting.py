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


def pieces(markdown: str, limit: float) -> list[str]:
    """The blocks, with each that is taller than `limit` cut where that does the least harm."""
    return [piece for block in blocks(markdown) for piece in _cut(block, limit)]


def _cut(block: str, limit: float) -> list[str]:
    if height(block) <= limit:
        return [block]
    if fold := _FOLD.fullmatch(block):
        title, body = fold.groups()
        inside = limit - height(folded(f"{title} (1 of 2)", ""))
        parts = _grouped(pieces(body, inside), "\n\n".join, inside)
        titles = (f"{title} ({n} of {len(parts)})" for n in range(1, len(parts) + 1))
        return [folded(*pair).strip() for pair in zip(titles, parts, strict=True)]
    node, rows = tree(block).children[0], block.split("\n")
    match node.type:
        case "fence":
            code = node.content.splitlines()
            return _grouped(
                code,
                lambda some: fenced("\n".join(some).strip("\n"), node.info),
                limit,
                _code_penalty,
            )
        case "table":
            return _grouped(rows[2:], lambda some: "\n".join([*rows[:2], *some]), limit)
        case "bullet_list" | "ordered_list":
            return _grouped(_sources(node, block), "\n".join, limit)
        case "paragraph":
            return _grouped(_sentences(block), " ".join, limit)
        case "blockquote":
            inner = pieces(re.sub(r"(?m)^> ?", "", block), 0.9 * limit)
            return [re.sub(r"(?m)^", "> ", piece) for piece in inner]
    return [block]


def _sources(parent: SyntaxTreeNode, markdown: str) -> list[str]:
    rows = markdown.split("\n")
    return ["\n".join(rows[slice(*node.map)]).strip() for node in parent.children if node.map]


def _sentences(paragraph: str) -> list[str]:
    ends = [match.end() for match in _SENTENCE_END.finditer(paragraph) if match[0].isspace()]
    return [paragraph[a:b].strip() for a, b in zip([0, *ends], [*ends, None], strict=True)]


def _code_penalty(before: str, after: str) -> float:
    """The harm of a cut between two lines: least between definitions, most inside a statement."""
    depth = len(after) - len(after.lstrip())
    unfinished = before.rstrip().endswith((":", ",", "(", "[", "{")) or before.startswith("@")
    return depth / 40 + (0.3 if before.strip() else 0) + unfinished + (not after.strip())


def _grouped(
    units: list[str],
    join: Callable[[list[str]], str],
    limit: float,
    penalty: Callable[[str, str], float] = lambda before, after: 0,
) -> list[str]:
    def cost(start: int, end: int) -> float | None:
        used = height(join(units[start:end]))
        if used > limit and end - start > 1:
            return None
        return (
            1 + (1 - used / limit) ** 2 + (penalty(*units[start - 1 : start + 1]) if start else 0)
        )

    return [join(units[run]) for run in cheapest_runs(len(units), cost)]


def cheapest_runs(count: int, cost: Callable[[int, int], float | None]) -> list[slice]:
    """Divide `range(count)` into runs at the least total cost, as TeX divides a paragraph.

    `cost(start, end)` is None for a run that is too long, which a run of one never is.
    """
    best: list[tuple[float, list[slice]]] = [(0, [])]
    for end in range(1, count + 1):
        options = []
        for start in reversed(range(end)):
            if (run_cost := cost(start, end)) is None:
                break
            options.append((best[start][0] + run_cost, [*best[start][1], slice(start, end)]))
        best.append(min(options, key=lambda option: option[0]))
    return best[-1][1]

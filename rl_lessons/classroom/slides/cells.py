"""Slides straight from cells: by Jupyter's slide types, or else by headings and by what fits."""

import math
import re
from collections.abc import Collection, Iterator

from ..sources import is_private, slide_type
from . import quizzes
from .markup import fenced, heading, inline, is_table, paragraphs, safe, to_html
from .passages import Passage
from .showing import Showing, has_picture, listing, printed
from .slide import CODE_LINES, Slide, block

# Rough heights in pixels. The page shrinks the pictures and text of a slide that is still too full.
_ROOM, _LINE, _CODE_LINE, _PICTURE, _GAP = 600, 40, 32, 440, 20
_MOST_PRINTED = 3 * CODE_LINES
_TABLE_ROWS = 9


def from_cells(
    chosen: list[Passage],
    showing: Showing,
    title: str,
    *,
    public: bool,
    without_outputs: Collection[Passage] = (),
) -> tuple[list[str], list[Slide]]:
    """The speaker notes that come before any slide, and the slides."""
    by_types = any(slide_type(x.cell) in ("slide", "subslide") for x in chosen)
    slides, title = [Slide("")], inline(title)  # the first only gathers notes
    room, step, is_bare = 0.0, 0, False
    for passage in chosen:
        if is_private(passage.cell):
            slides[-1].notes += [] if public else as_notes(passage, showing)
            continue
        kind = slide_type(passage.cell) if passage.opens else ""
        named = heading(passage.text) if passage.cell.cell_type == "markdown" else ""
        room *= kind not in ("slide", "subslide")
        if named and not (by_types and room):
            title = inline(named)
            slides.append(Slide(title))
            room, step, is_bare = _ROOM, 0, True
            continue
        step += kind == "fragment"
        for markup, height in _pieces(passage, showing, passage not in without_outputs):
            # A slide that its author laid out is cut only where even small type would not do.
            is_full = height > room + by_types * _ROOM / 3 and not is_bare
            if not room or is_full or _code_lines(slides[-1].body + markup) > CODE_LINES:
                slides.append(Slide(title))
                room, step = _ROOM, 0
            slides[-1].body += block(markup, step)
            room, is_bare = (room - height - _GAP) or -1, False
    for slide in slides:
        slide.kind = "cells" if slide.body else "cover"
    return slides[0].notes, slides[1:]


def as_notes(passage: Passage, showing: Showing) -> list[str]:
    if slide_type(passage.cell) == "skip":
        return []
    return [
        showing.prose(
            fenced(passage.text, "python") if passage.is_code else passage.text, passage.cell
        )
    ]


def _pieces(passage: Passage, showing: Showing, with_outputs: bool) -> Iterator[tuple[str, float]]:
    """Each thing to show, and about how high it is."""
    if passage.cell.cell_type == "markdown":
        yield from _prose(passage.text, passage, showing)
        return
    yield from _listings(passage.text.splitlines(), "python" if passage.is_code else "text")
    lines: list[str] = []
    for output in passage.cell.get("outputs", []) * with_outputs:
        lines += printed(output)
        if not (data := output.get("data", {})) or printed(output):
            continue
        yield from _printout(lines)
        lines = []
        if has_picture(output):
            yield showing.figure(passage, output), _PICTURE + 100 * ("explorer" in output.metadata)
        elif text := data.get("text/markdown") or data.get("text/latex"):
            for paragraph in paragraphs(text):
                yield from _prose(paragraph, passage, showing)
        elif "text/html" in data and "<script" not in data["text/html"]:
            for markup in _cut_by_rows(showing.with_pictures(safe(data["text/html"]))):
                yield markup, _height(markup)
        else:
            yield "<p><i>Shown only in the notebook.</i></p>", _LINE
    yield from _printout(lines)


def _prose(text: str, passage: Passage, showing: Showing) -> Iterator[tuple[str, float]]:
    lines, parts = text.splitlines(), [text]
    if fence := re.match(r"(`{3,}|~{3,}) *(\w*)", text):
        code = [line for line in lines[1:] if line.strip() != fence[1]]
        yield from _listings(code, "python" if fence[2] in ("python", "py") else "text")
        return
    if is_table(text):
        parts = ["\n".join(lines[:2] + rows) for rows in _shares(lines[2:], _TABLE_ROWS)] or parts
    elif re.match(r"[-*+] ", text):
        parts = paragraphs(text, level=1)
    elif numbered := re.match(r"(\d+)\. ", text):
        items = enumerate(paragraphs(text, level=1), int(numbered[1]))
        parts = [re.sub(r"^\d+", str(n), item) for n, item in items]
    for part in parts:
        seen = quizzes.unfolded(part) or "."
        yield showing.prose(part, passage.cell), _height(to_html(seen))


def _cut_by_rows(markup: str) -> list[str]:
    """A long table, such as pandas shows, as several that each have its head."""
    parts = re.split(r"(?<=<tbody>)|(?=</tbody>)", markup)
    if len(parts) != 3 or "rowspan" in parts[1]:
        return [markup]
    shares = _shares(re.findall(r"(?s)<tr.*?</tr>", parts[1]), _TABLE_ROWS)
    return [f"{parts[0]}{''.join(rows)}{parts[2]}" for rows in shares] or [markup]


def _printout(lines: list[str]) -> Iterator[tuple[str, float]]:
    if (more := len(lines) - _MOST_PRINTED + 1) > 1:
        lines = [*lines[:-more], f"... and {more:,} more lines"]
    return _listings(lines, "text")


def _listings(lines: list[str], language: str) -> Iterator[tuple[str, float]]:
    for share in _shares(lines, CODE_LINES):
        rows = sum(len(line) // 101 + 1 for line in share)
        yield listing(share, language), _CODE_LINE * rows + _GAP


def _shares(rows: list[str], most: int) -> list[list[str]]:
    count = math.ceil(len(rows) / most)
    return [rows[len(rows) * n // count : len(rows) * (n + 1) // count] for n in range(count)]


def _code_lines(markup: str) -> int:
    found = re.findall(r'(?s)<pre class="python".*?</pre>', markup)
    return sum(code.count("\n") + 1 for code in found)


def _height(markup: str) -> float:
    rows = re.sub(r"<(?!/(tr|p|li)>|br)[^>]*>", "", markup)
    lines = sum(math.ceil(len(x.strip()) / 80) for x in re.split(r"<[^>]*>", rows))
    formulas = markup.count('<div class="math')
    return _LINE * (lines + formulas + markup.count("<tr") / 4) + _PICTURE * ("<img" in markup)

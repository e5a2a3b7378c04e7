"""Which parts of a lesson share a slide."""

import math
import re
from dataclasses import dataclass, replace
from itertools import pairwise

from .markup import fenced
from .measuring import BODY_HEIGHT, DENSE_TEXT, LARGE_TEXT, TEXT, height, lines
from .parts import Cell, Part, code_parts, imports, shrunk, text_parts
from .splitting import cheapest_runs

_TITLE, _TITLE_LINE = 32, 42
_MUCH_PROSE = 400  # pixels: more than this is a wall of text, even if it fits
_UNDER_A_WIDGET = 140
_SMALLEST_WIDGET = 400
_PROSE = ("paragraph", "bullet_list", "ordered_list")


@dataclass(frozen=True)
class Slide:
    title: str  # Markdown
    parts: list[Part]
    level: int = 0  # of the heading that it opens with, or 0 if it goes on under an earlier one


def plan(cells: list[Cell]) -> list[Slide]:
    sections: list[tuple[str, int, list[Part]]] = [("", 1, [])]
    for part in _parts(cells):
        if part.kind == "heading" and (heading := re.fullmatch(r"(#+) +(.*)", part.markdown)):
            sections.append((heading[2], len(heading[1]), []))
        else:
            sections[-1][2].append(part)
    if set_up := "\n".join(imports(c) for c in cells if c["cell_type"] == "code").strip():
        sections.append(("What the code imports", 2, text_parts(fenced(set_up, "python"))))
    return [
        slide for section in sections if section[0] or section[2] for slide in _slides(*section)
    ]


def _parts(cells: list[Cell]) -> list[Part]:
    parts = []
    for cell, after in zip(cells, [*cells[1:], {"source": ""}], strict=True):
        if cell["cell_type"] == "code":
            is_widget = "**Try" in after["source"]
            parts += code_parts(cell, BODY_HEIGHT - _UNDER_A_WIDGET if is_widget else BODY_HEIGHT)
        else:
            parts += text_parts(cell["source"])
    return parts


def _slides(title: str, level: int, parts: list[Part]) -> list[Slide]:
    limit = BODY_HEIGHT - (lines(f"# {title}", _TITLE) - 1) * _TITLE_LINE
    slides: list[Slide] = []
    start = 0
    for index, part in enumerate(parts):
        if part.kind == "picture" and (count := _instructions(parts[index + 1 :])):
            text = parts[index + 1 : index + 1 + count]
            early = []
            while len(text) > 1 and not _beside(part, text, limit):
                if "**Try" in text[-1].markdown:
                    early.append(text.pop(0))
                else:
                    text.pop()
            slides += [Slide(title, run) for run in _packed([*parts[start:index], *early], limit)]
            together = _beside(part, text, limit) or [part]
            slides.append(Slide(title, together))
            start = index + len(early) + len(together)
    slides += [Slide(title, run) for run in _packed(parts[start:], limit)]
    first_slide, *others = map(_enlarged, slides or [Slide(title, [])])
    return [replace(first_slide, level=level), *others]


def _enlarged(slide: Slide) -> Slide:
    """A slide with only a little text gets bigger letters."""
    if any(part.kind not in _PROSE for part in slide.parts):
        return slide
    if sum(height(part.markdown, LARGE_TEXT) for part in slide.parts) > 0.85 * BODY_HEIGHT:
        return slide
    return replace(slide, parts=[replace(part, tags=("large",)) for part in slide.parts])


def _beside(widget: Part, text: list[Part], limit: float) -> list[Part]:
    """A widget and its text on one slide, with both made smaller if need be. Empty if too long."""
    for size, tags in ((TEXT, ()), (DENSE_TEXT, ("dense",))):
        under = [replace(part, height=height(part.markdown, size), tags=tags) for part in text]
        excess = math.ceil(max(0, widget.height + sum(part.height for part in under) - limit))
        if not excess or widget.picture - excess >= _SMALLEST_WIDGET:
            return [shrunk(widget, excess), *under]
    return []


def _instructions(following: list[Part]) -> int:
    """How many paragraphs after a picture lead up to its "Try", or carry on from it."""
    count = 0
    for index, part in enumerate(following):
        if part.kind != "paragraph":
            break
        continues = 0 < count == index and part.markdown.startswith(("Then ", "Now "))
        if "**Try" in part.markdown or (continues and not part.markdown.endswith(":")):
            count = index + 1
    return count


def _packed(parts: list[Part], limit: float) -> list[list[Part]]:
    def cost(start: int, end: int) -> float | None:
        run = parts[start:end]
        used = sum(part.height for part in run)
        # What follows a question usually answers it, so it has to wait for the next slide.
        reveals_answer = any(
            a.kind == "fold" and (b.kind != "fold" or b.cell) for a, b in pairwise(run)
        )
        if len(run) > 1 and (used > limit or reveals_answer):
            return None
        prose = sum(part.height for part in run if part.kind == "paragraph")
        badness = (1 - used / limit) ** 2 + 3 * max(0, prose - _MUCH_PROSE) / limit
        return badness + (_break_penalty(parts[start - 1], parts[start]) if start else 0)

    return [parts[run] for run in cheapest_runs(len(parts), cost)]


def _break_penalty(before: Part, after: Part) -> float:
    """Of starting a new slide between these two."""
    if before.kind == "hidden":
        return 10
    if after.kind == "math_block" or before.markdown.endswith(":"):
        return 0.8
    introduces = before.kind == "paragraph" and after.kind in ("bullet_list", "table")
    if before.kind == "math_block" or introduces:
        return 0.4
    return 0.2 if (before.kind == "paragraph") != (after.kind == "paragraph") else 0

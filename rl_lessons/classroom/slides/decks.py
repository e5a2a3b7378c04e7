"""The slides as a notebook, for jupyterlab-deck to present.

Each slide opens with a cell for its title. The rest are layers over that one, because the deck
stops at every cell that is not a layer, and a key press would then often change nothing.

deck_style.json makes a cell's own box invisible and its contents visible. Such a cell cannot take
the focus, which stays with the notebook, and only there do the deck's keys work. It also removes
JupyterLab's room for scrolling past the end, in which a slide could slip off the top of the screen.
"""

import json
from pathlib import Path
from typing import Any

from .parts import Cell, Part
from .planning import Slide

# This comes with jupyterlab-deck, and styles a notebook from its metadata, trusted or not.
_STYLES = "@deathbeds/jupyterlab-fonts"
_DECK = "jupyterlab-deck"


def deck(lesson: dict[str, Any], slides: list[Slide]) -> str:
    cells = [cell for slide in slides for cell in (_title(slide), *map(_layer, slide.parts))]
    # A layer shows only if some slide comes after it.
    cells.append(_markdown("The end", {"slideshow": {"slide_type": "slide"}, "tags": ["end"]}))
    cells = [{"id": f"slide-cell-{index}", **cell} for index, cell in enumerate(cells)]
    style = json.loads(Path(__file__).with_name("deck_style.json").read_text("utf-8"))
    metadata = {**lesson["metadata"], _STYLES: {"styles": {":root": style}}}
    notebook = {**lesson, "metadata": metadata, "cells": cells}
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"


def _title(slide: Slide) -> Cell:
    source = f"{'#' * slide.level} {slide.title}".strip()
    return _markdown(source, {"slideshow": {"slide_type": "slide"}, "tags": ["title"]})


def _layer(part: Part) -> Cell:
    metadata: dict[str, Any] = {_DECK: {"layer": "slide"}, "tags": list(part.tags)}
    if part.picture:
        metadata[_STYLES] = {"styles": {":root": {"--picture": f"{part.picture}px"}}}
    if part.cell is None:
        return _markdown(part.markdown, metadata)
    tags = [*part.cell["metadata"].get("tags", []), *part.tags]
    return {**part.cell, "metadata": {**part.cell["metadata"], **metadata, "tags": tags}}


def _markdown(source: str, metadata: dict[str, Any]) -> Cell:
    return {"cell_type": "markdown", "metadata": metadata, "source": source}

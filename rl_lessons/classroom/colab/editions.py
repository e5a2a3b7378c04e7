"""A notebook as its edition: the cell that installs, and then its public cells, made for Colab."""

import functools
import re
from collections.abc import Iterator

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from ...launch.server import WIDGET_VIEW
from ..site.notebooks import for_download
from ..slides.markup import fenced
from ..sources import Source
from .links import TERMS_CELL, Links, anchor
from .markdown import moved, moved_html, references, sections, targets

# What the lessons say of JupyterLab, and what is true on Colab.
REWORDED = {
    "Run ▸ Run All Cells": "Runtime ▸ Run all",
    "to a file beside the notebook": (
        "to a file in Colab's *Files* pane (download it before the runtime ends)"
    ),
    "in a small file beside the notebooks. Run this cell whenever you come back.": (
        "until the runtime ends. On Colab each notebook has a runtime of its own, so this cell "
        "counts only the exercise on this page."
    ),
    "(*File ▸ New ▸ Terminal*, in JupyterLab)": "(or in a cell, with `!` before each command)",
    "`python my_": "`!python my_",
}
_ENTRY = re.compile(r"^(\*\*.+?\*\*): .+", re.MULTILINE)


class Edition:
    """Each heading starts a cell, since Colab can link to, list and fold only whole cells."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.headings: dict[str, str] = {}  # the ids of their cells, by their anchors
        self._notebook = nbformat.v4.reads(for_download(source))
        self._cells: list[tuple[NotebookNode, dict[str, str]]] = []  # each with its references
        for whole in self._notebook.cells:
            defined = references(whole.source) if whole.cell_type == "markdown" else {}
            for heading, cell in _pieces(whole):
                cell.id = f"cell-{len(self._cells) + 1}"
                self._cells.append((cell, defined))
                named = targets(cell.source) if whole.cell_type == "markdown" else []
                for name in filter(None, map(anchor, [heading, *named])):
                    self.headings.setdefault(name, cell.id)

    def terms(self) -> dict[str, str]:
        """Of the glossary: each entry, by each of its names."""
        entries = (x for cell, _ in self._cells for x in _ENTRY.finditer(cell.source))
        return {
            name.casefold(): entry[0]
            for entry in entries
            for name in re.findall(r"\*\*(.+?)\*\*", entry[1])
        }

    def written(self, links: Links, first_cell: NotebookNode) -> str:
        cells = [_linked(cell, links, defined) for cell, defined in self._cells]
        if links.terms:
            text = "\n\n".join(["## Words used here", *sorted(links.terms, key=str.casefold)])
            cells.append(_linked(new_markdown_cell(text, id=TERMS_CELL), links, {}))
        if any(cell.cell_type == "code" for cell in cells):
            cells.insert(0, nbformat.from_dict(first_cell | {"id": "set-up"}))
        for cell in cells:
            cell.metadata.id = cell.id  # where Colab keeps it
        metadata = self._notebook.metadata | {"colab": {"toc_visible": True}}
        notebook = nbformat.from_dict(self._notebook | {"cells": cells, "metadata": metadata})
        return nbformat.v4.writes(notebook) + "\n"


def _pieces(cell: NotebookNode) -> Iterator[tuple[str, NotebookNode]]:
    if cell.cell_type == "code":
        yield "", cell
    elif cell.cell_type == "raw":  # which Colab does not have
        yield "", new_markdown_cell(fenced(cell.source, "text"))
    else:
        for heading, text in sections(cell.source):
            yield heading, nbformat.from_dict(cell | {"source": text})


def _linked(cell: NotebookNode, links: Links, defined: dict[str, str]) -> NotebookNode:
    cell = nbformat.from_dict(cell)  # a copy
    move = functools.partial(links.move, cell.pop("attachments", {}))
    if cell.cell_type == "markdown":
        for theirs, colabs in REWORDED.items():
            cell.source = cell.source.replace(theirs, colabs)
        cell.source = moved(cell.source, move, defined)
    for data in (output.data for output in cell.get("outputs", []) if "data" in output):
        data.pop(WIDGET_VIEW, None)  # its kernel has gone
        if markdown := data.get("text/markdown"):
            data["text/markdown"] = moved(markdown, move, references(markdown))
        if markup := data.get("text/html"):
            data["text/html"] = moved_html(markup, move)
    return cell

"""The live deck: a notebook that runs the lesson's code, and puts its widgets into the slides."""

import copy
import hashlib
import json
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from ..sources import Source, is_private, read_notebook, slide_type
from . import unseen
from .markup import heading, paragraphs

_HOW = (
    "Choose *Run ▸ Run All Cells*, come back here, and press **Present**. "
    "Each widget goes live in its slide as soon as its cell has run."
)
_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
_WRITTEN = "rl_lessons_deck"  # in its metadata: the fingerprint of its cells, as they were written


def deck(source: Source, folder: str | None) -> str:
    """The cells run in `folder`, if given, where a lecturer's code finds its own files."""
    new = nbformat.v4
    arguments = repr(f"{source.name}.html") + f", folder={folder!r}" * bool(folder)
    start = f"from rl_lessons import course\n\ncourse.present({arguments})"
    if any(x.cell_type == "code" and is_private(x) for x in source.notebook.cells):
        start = f"%reload_ext {unseen.__name__}\n{start}"
    cells = [new.new_markdown_cell(_HOW), new.new_code_cell(start)]
    for cell in source.notebook.cells:
        if cell.cell_type == "code":
            cells.append(_to_run(cell))
        elif cell.cell_type == "markdown" and not is_private(cell):
            cells += [new.new_markdown_cell(x) for x in paragraphs(cell.source) if heading(x)]
    for index, cell in enumerate(cells):
        cell["id"] = f"cell-{index}"
    kernel = source.notebook.metadata.get("kernelspec", _KERNEL)
    metadata = {"kernelspec": kernel, _WRITTEN: _fingerprint(cells)}
    notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": cells}
    return f"{new.writes(nbformat.from_dict(notebook))}\n"


def unedited_fingerprint(path: Path) -> str | None:
    """None if its cells have been edited. JupyterLab also saves a deck that has only been run."""
    try:
        saved = read_notebook(path)
    except (OSError, ValueError):
        return None
    fingerprint = _fingerprint(saved.cells)
    return fingerprint if saved.metadata.get(_WRITTEN) == fingerprint else None


def _to_run(cell: NotebookNode) -> NotebookNode:
    if is_private(cell):  # later cells may need it. Folded, it shows only its first line
        folded = {"jupyter": {"source_hidden": True}}
        return nbformat.v4.new_code_cell(f"%%unseen\n{cell.source}", metadata=folded)
    cell = copy.deepcopy(cell)
    if any(x.output_type == "error" for x in cell.outputs):  # or Run All would end here
        cell.metadata.tags = sorted({*cell.metadata.get("tags", []), "raises-exception"})
    return cell


def _fingerprint(cells: list[NotebookNode]) -> str:
    texts = [(x.cell_type, x.source, slide_type(x)) for x in cells if x.source.strip()]
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()

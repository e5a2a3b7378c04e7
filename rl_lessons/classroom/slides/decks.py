"""The live deck: a notebook that runs the lesson's code, and puts its widgets into the slides."""

import copy

import nbformat

from ..sources import Source, is_private
from .markup import heading, paragraphs

_HOW = (
    "Choose *Run ▸ Run All Cells*, come back here, and press **Present**. "
    "Each widget goes live in its slide as soon as its cell has run."
)
_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def deck(source: Source, folder: str | None) -> str:
    """The cells run in `folder`, if given, where a lecturer's code finds its own files."""
    new = nbformat.v4
    arguments = repr(f"{source.name}.html") + f", folder={folder!r}" * bool(folder)
    cells = [
        new.new_markdown_cell(_HOW),
        new.new_code_cell(f"from rl_lessons import course\n\ncourse.present({arguments})"),
    ]
    for cell in source.notebook.cells:
        if cell.cell_type == "markdown" and not is_private(cell):
            cells += [new.new_markdown_cell(x) for x in paragraphs(cell.source) if heading(x)]
        elif cell.cell_type == "code" and is_private(cell):
            # It must run, since later cells may need it. A folded cell shows only its first line.
            hidden = {"collapsed": True, "jupyter": {"source_hidden": True, "outputs_hidden": True}}
            comment = "# Marked Notes or Skip\n" * (not cell.source.startswith("%%"))
            cells.append(new.new_code_cell(comment + cell.source, metadata=hidden))
        elif cell.cell_type == "code":
            cells.append(copy.copy(cell))
    for index, cell in enumerate(cells):
        cell["id"] = f"cell-{index}"
    kernel = source.notebook.metadata.get("kernelspec", _KERNEL)
    notebook = nbformat.from_dict(
        {"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": kernel}, "cells": cells}
    )
    return f"{new.writes(notebook)}\n"

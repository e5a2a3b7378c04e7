"""A notebook as the site offers it for download, and as Sphinx is given it to show."""

import base64
import copy
import hashlib
import html
import io
import mimetypes
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import quote

import nbformat
from nbformat import NotebookNode
from PIL import Image

from ..sources import Source, is_private

ATTACHED = "_attached"
# An output is shown in the first of these that it has. The rest need a kernel, or other hosts.
_KINDS = (
    "text/html", "image/svg+xml", "image/png", "image/jpeg", "image/gif",
    "text/markdown", "text/latex", "text/plain",
)  # fmt: skip
_FENCE_OR_TITLE = re.compile(r"(?s:```.*?```)|^ {0,3}(#) ", re.MULTILINE)


def for_download(source: Source) -> str:
    return _written(source, [cell for _, cell in _public_cells(source)])


def for_page(
    source: Source, folder: Path, player: Callable[[int], str | None], edition: str | None
) -> str:
    """Attachments are written to `folder`. `edition` is the address of its copy on Colab."""
    cells = []
    for index, cell in _public_cells(source):
        if cell.cell_type == "markdown":
            _detach(cell, folder)
        elif cell.cell_type == "code":
            if widget := player(index):
                others = [x for x in cell.outputs if "explorer" not in x.get("metadata", {})]
                cell.outputs = [*others, _html(widget)]
            cell.outputs = [x for x in cell.outputs if "data" not in x or _keep_one_kind(x)]
            if edition and re.search(r"\bexercise\(", cell.source):
                link = (
                    f'<a class="colab" href="{html.escape(edition)}">Do this exercise in Colab</a>'
                )
                cell.outputs.append(_html(f"<p>{link}</p>"))
        cells.append(cell)
    return _written(source, _under_one_title(cells, source.name))


def _public_cells(source: Source) -> Iterator[tuple[int, NotebookNode]]:
    for index, cell in enumerate(copy.deepcopy(source.notebook.cells)):
        if is_private(cell):
            continue
        cell.metadata = {k: x for k, x in cell.metadata.items() if k in ("tags", "slideshow")}
        yield index, cell


def _written(source: Source, cells: list[NotebookNode]) -> str:
    """Without the saved state of widgets, which may hold a private cell's output."""
    metadata = {
        "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
        "language_info": {"name": "python"},
    }
    notebook = nbformat.from_dict({**source.notebook, "cells": cells, "metadata": metadata})
    return nbformat.v4.writes(notebook) + "\n"


def _detach(cell: NotebookNode, folder: Path) -> None:
    attachments = cell.pop("attachments", {})
    for name in sorted(attachments, key=len, reverse=True):  # one name may begin another
        for kind, data in attachments[name].items():
            content = data.encode() if data.lstrip().startswith("<") else _decoded(data)
            suffix = mimetypes.guess_extension(kind) or Path(name).suffix
            file = f"{ATTACHED}/{hashlib.sha256(content).hexdigest()[:16]}{suffix}"
            (folder / ATTACHED).mkdir(exist_ok=True)
            (folder / file).write_bytes(content)
            for written in (name, quote(name), name.replace(" ", "%20")):
                cell.source = cell.source.replace(f"attachment:{written}", file)


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data)
    except ValueError:
        return b""


def _html(text: str) -> NotebookNode:
    return nbformat.v4.new_output("display_data", {"text/html": text})


def _keep_one_kind(output: NotebookNode) -> bool:
    """False if it has none that a page can show."""
    usable = [kind for kind in _KINDS if kind in output.data and _is_whole(kind, output.data[kind])]
    output.data = {kind: output.data[kind] for kind in usable[:1]}
    return bool(usable)


def _is_whole(kind: str, data: str) -> bool:
    if kind.startswith("text/") or kind.endswith("xml"):
        return True
    try:
        return bool(Image.open(io.BytesIO(_decoded(data))).width)
    except OSError:
        return False


def _under_one_title(cells: list[NotebookNode], name: str) -> list[NotebookNode]:
    """The menu has an entry for each title, and none for a page that lacks one."""
    prose = [cell for cell in cells if cell.cell_type == "markdown" and cell.source.strip()]
    has_title = bool(prose) and re.match(r"\s*# +\S", prose[0].source) is not None
    kept = [has_title]

    def lowered(found: re.Match[str]) -> str:
        return found[0] if not found[1] or (kept and kept.pop()) else "## "

    for cell in prose:
        cell.source = _FENCE_OR_TITLE.sub(lowered, cell.source)
    if has_title:
        return cells
    words = re.sub(r"[^\w\s]|_", lambda mark: f"&#{ord(mark[0])};", " ".join(name.split()))
    return [nbformat.v4.new_markdown_cell(f"# {words}"), *cells]

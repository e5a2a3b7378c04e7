"""The notebooks that slides, the site and editions are made from: the course's, or a lecturer's."""

import copy
import filecmp
import json
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from .._files import decoded
from ..course.table import LESSONS, PAGES, Lesson
from ..launch.copies import shipped_folder
from ..launch.server import keep_pictures_only

MAX_MB = 100
_DECK = ".deck.ipynb"  # `class slides` may have written into the same folder
_HEADING = re.compile(r"(?s:```.*?```)|^ {0,3}#{1,6} +(\S.*?)(?: +#+)? *$", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    """`notebook` has every cell, private ones too. `original` is the course's, if it has one."""

    name: str
    title: str
    path: Path
    notebook: NotebookNode
    lesson: Lesson | None
    original: NotebookNode | None


def read_course(folder: Path | None) -> list[Source]:
    """The lessons in order, each from `folder` if it is there, and then its other notebooks."""
    if folder is not None and not folder.is_dir():
        raise ValueError(f"{folder} is not a folder. Give --from the folder of your notebooks.")
    if folder is not None and not _notebooks(folder):
        raise ValueError(f"{folder} holds no notebook. Give --from the folder of your notebooks.")
    lessons = [_source(_chosen(folder, x.file), x) for x in LESSONS.values()]
    own = [_source(path, None) for path in _own(folder)]
    return lessons + [
        source
        for source in own  # but no blank or wholly private one
        if any(cell.source.strip() and not is_private(cell) for cell in source.notebook.cells)
    ]


def read_pages(folder: Path | None) -> list[Source]:
    """The notation and the glossary, which the lessons link to."""
    return [_source(_chosen(folder, name), None) for name in PAGES]


def slide_type(cell: NotebookNode) -> str:
    """Jupyter's "slide", "subslide", "fragment", "skip" or "notes", or "" if it has none."""
    slideshow = cell["metadata"].get("slideshow")
    kind = slideshow.get("slide_type") if isinstance(slideshow, dict) else None
    return str(kind or "").lower().strip("-")


def is_private(cell: NotebookNode) -> bool:
    return slide_type(cell) in ("notes", "skip")


def which_copy(folder: Path | None) -> Iterator[str]:
    """Lines that tell the lecturer which of their notebooks are used, and which are not."""
    if folder is None:
        clone = shipped_folder("notebooks").parent
        for mine in dict.fromkeys((root / "my_lessons").resolve() for root in (Path(), clone)):
            if differing := _differing(mine):
                yield (
                    f"Using the course's own notebooks. Yours in {mine} differ "
                    f"({_listed(differing)}). To use yours, add: --from {mine}"
                )
        return
    differing = _differing(folder)
    yield f"Using the notebooks in {folder}. Changed or added: {_listed(differing) or 'none'}."
    if nested := [x for sub in sorted(folder.glob("[!.]*/")) for x in _notebooks(sub)]:
        yield f"Left out, since they are in folders within it: {_listed(nested)}."


def read_notebook(path: Path) -> NotebookNode:
    """In today's format, whichever program saved it."""
    if path.stat().st_size > MAX_MB * 1e6:
        raise ValueError(f"{path} is over {MAX_MB} MB. Clear its largest outputs, and save it.")
    text = decoded(path.read_bytes())
    try:
        json.loads(text)  # nbformat's own error does not say where
        with warnings.catch_warnings(action="ignore"):  # about cells' ids, which it mends
            notebook = nbformat.convert(nbformat.reader.reads(text), 4)
            notebook.nbformat_minor = 5
            for cell in _code(notebook):
                cell.setdefault("outputs", [])
                cell.setdefault("execution_count", None)
            _, notebook = nbformat.validator.normalize(notebook, relax_add_props=True)
            for cell in notebook.cells:
                if not re.fullmatch(r"[\w-]{1,64}", str(cell.id), re.ASCII):
                    cell.id = nbformat.v4.new_raw_cell().id
            nbformat.validate(notebook, relax_add_props=True)
    except Exception as error:  # nbformat raises many kinds, by where the damage is
        why = str(error).partition("\n")[0][:200]
        if re.search(r"^<{7} ", text, re.MULTILINE):
            why = "it holds an unresolved merge conflict"
        raise ValueError(
            f"{path} cannot be read as a notebook: {why if text.strip() else 'it is empty'}. "
            "Mend it, or move it out of the folder."
        ) from None
    keep_pictures_only(notebook)
    return notebook


def _source(path: Path, lesson: Lesson | None) -> Source:
    notebook, original = read_notebook(path), None
    if (shipped := shipped_folder("notebooks") / path.name) == path:
        original = copy.deepcopy(notebook)
    elif lesson or path.name in PAGES:
        original = read_notebook(shipped)
        _restore_outputs(notebook, original)
    _remove_private_quotes(notebook)
    prose = (x.source for x in notebook.cells if x.cell_type == "markdown" and not is_private(x))
    headings = (found for text in prose for found in _HEADING.findall(text) if found)
    return Source(path.stem, next(headings, path.stem), path, notebook, lesson, original)


def _restore_outputs(notebook: NotebookNode, original: NotebookNode) -> None:
    """Cleared outputs come from the course, as far as the code is the same. After a changed
    cell they might no longer be true."""
    for cell, saved in zip(_code(notebook), _code(original), strict=False):
        if cell.source.strip() != saved.source.strip():
            break
        if not cell.outputs:
            cell.outputs = copy.deepcopy(saved.outputs)


def _remove_private_quotes(notebook: NotebookNode) -> None:
    """A traceback or a warning quotes the code that raised it, which may be a private cell's."""
    private = "\n".join(cell.source for cell in notebook.cells if is_private(cell))
    quotes = {line.strip() for line in private.splitlines()} - {""}
    for output in (x for cell in _code(notebook) for x in cell.outputs):
        if output.output_type == "error":
            output.traceback = [f"{output.ename}: {output.evalue}"]
        elif output.output_type == "stream":
            lines = output.text.splitlines(keepends=True)
            output.text = "".join(x for x in lines if x[0] != " " or x.strip() not in quotes)


def _code(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _chosen(folder: Path | None, name: str) -> Path:
    is_theirs = folder is not None and (folder / name).is_file()
    return (folder if folder and is_theirs else shipped_folder("notebooks")) / name


def _notebooks(folder: Path) -> list[Path]:
    found = sorted(folder.glob("[!.]*.ipynb"))
    return [path for path in found if path.is_file() and not path.name.endswith(_DECK)]


def _own(folder: Path | None) -> list[Path]:
    ours = {*PAGES, *(lesson.file for lesson in LESSONS.values())}
    return [path for path in (_notebooks(folder) if folder else []) if path.name not in ours]


def _texts(notebook: NotebookNode) -> list[tuple[str, str]]:
    return [(x.source.strip(), slide_type(x)) for x in notebook.cells if x.source.strip()]


def _differing(folder: Path) -> list[Path]:
    def differs(path: Path) -> bool:
        shipped = shipped_folder("notebooks") / path.name
        if shipped.is_file() and filecmp.cmp(shipped, path, shallow=False):
            return False
        try:
            theirs = _texts(read_notebook(path))
        except (ValueError, OSError):
            return True
        return theirs != (_texts(read_notebook(shipped)) if shipped.is_file() else [])

    return list(filter(differs, _notebooks(folder)))


def _listed(paths: Iterable[Path]) -> str:
    names = [path.name for path in paths]
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")

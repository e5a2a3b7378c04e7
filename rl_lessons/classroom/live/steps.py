"""The code that must run before a notebook's widgets can be drawn, which is seldom much of it.

The course's own cells patch nothing, and its widgets seed themselves. So those cells matter only to
later code that uses a variable of theirs, and otherwise their imports are enough. A cell that a
lecturer wrote may do anything: all of theirs run, up to the last widget.
"""

import ast
import functools
import re
import symtable
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode

from ...course.table import LESSONS, Lesson
from ..sources import Source


class Step(NamedTuple):
    """`cell` is the index of the cell that `code` is from."""

    cell: int
    code: str
    is_theirs: bool
    may_fail: bool = False


def steps(source: Source) -> list[Step]:
    """None at all, if the notebook has no widget."""
    cells = {i: x for i, x in enumerate(source.notebook.cells) if x.cell_type == "code"}
    ours = {x.source for x in source.original.cells} if source.original else set()
    if not (widgets := list(_widget_cells(cells, ours))):
        return []
    cells = {i: cell for i, cell in cells.items() if i <= widgets[-1]}
    whole = {i for i, cell in cells.items() if i in widgets or cell.source not in ours}
    variables: set[str] = set()
    for index, cell in cells.items():
        if index not in whole:
            variables |= _names(cell.source).assigned
        elif _names(cell.source).used & variables:
            whole |= {earlier for earlier in cells if earlier < index}
    return [
        Step(index, code, cell.source not in ours, _may_fail(cell))
        for index, cell in cells.items()
        if (code := cell.source if index in whole else _imports(cell.source))
    ]


def lessons_named(code: str) -> list[Lesson]:
    """Those that the code reaches as `course.lessonLABEL`."""
    return [LESSONS[x] for x in re.findall(r"\blesson(\w+)", code) if x in LESSONS]


def _widget_cells(cells: dict[int, NotebookNode], ours: set[str]) -> Iterator[int]:
    lessons = lessons_named("\n".join(cell.source for cell in cells.values()))
    makers = {name for lesson in lessons for name in _widget_makers(lesson.name)}
    leads = {"Explorer"}  # and each variable that may hold one
    for index, cell in cells.items():
        is_saved_widget = any("explorer" in x.get("metadata", {}) for x in cell.outputs)
        if cell.source in ours:
            called = set(re.findall(r"\blesson\w*\.(\w+)\(", cell.source))
            if is_saved_widget or called & makers:
                yield index
        elif is_saved_widget or set(re.findall(r"\w+", cell.source)) & (makers | leads):
            leads |= _names(cell.source).assigned
            yield index


@functools.cache
def _widget_makers(name: str) -> set[str]:
    """Read from the lesson's files, since importing them takes seconds."""
    folder = next(lesson.folder for lesson in LESSONS.values() if lesson.name == name)
    texts = (path.read_text("utf-8") for path in folder.glob("*.py"))
    return {
        node.name
        for text in texts
        if "-> Explorer" in text
        for node in ast.parse(text).body
        if isinstance(node, ast.FunctionDef) and getattr(node.returns, "id", "") == "Explorer"
    }


def _may_fail(cell: NotebookNode) -> bool:
    """It failed for its author too, who kept it."""
    failed = any(output.output_type == "error" for output in cell.outputs)
    return failed or "raises-exception" in cell.metadata.get("tags", [])


def _imports(code: str) -> str:
    nodes = ast.parse(_as_python(code)).body
    return "\n".join(ast.unparse(x) for x in nodes if isinstance(x, ast.Import | ast.ImportFrom))


def _as_python(code: str) -> str:
    return TransformerManager().transform_cell(code)


class _Names(NamedTuple):
    used: set[str]
    assigned: set[str]


@functools.lru_cache(maxsize=1024)
def _names(code: str) -> _Names:
    """The global ones, those within its functions too. Imports assign nothing here."""
    python, names = _as_python(code), _Names(set(), set())
    with suppress(SyntaxError):  # running it will say so
        tables = [symtable.symtable(python, "cell", "exec")]
        for table in tables:
            tables.extend(table.get_children())
            symbols = [x for x in table.get_symbols() if x.is_global()]
            names.used.update(x.get_name() for x in symbols if x.is_referenced())
            names.assigned.update(x.get_name() for x in symbols if x.is_assigned())
    if "get_ipython(" in python or re.search(r"[-+*/@|&]=", python):
        names.used.update(re.findall(r"\w+", code))  # the table misses `%time f(x)` and `x += 1`
    return names

"""Finding what the lecturer has changed in grades.csv, or added to a student's feedback."""

import html
import math
import re
from collections.abc import Iterator
from pathlib import Path

from ..._files import decoded
from ...experiments.spreadsheets import LARGEST_FILE, rows_under_header
from ..assignment import Assignment, Student
from .gradebooks import ROW_KEY, as_text, column_of
from .ledger import Ledger, Row

_NOT_EDITABLE = ("", "id", "name", "out_of", ROW_KEY)
_BREAKS = r"(?i)\n|</?(?:p|div|br|h\d|li|ul|ol|pre|tr|summary|details|blockquote|title)\b[^>]*>"


class NotATable(ValueError):
    """It no longer has a column of ids."""


def read_rows(path: Path, assignment: Assignment) -> Iterator[tuple[Student | None, Row]]:
    """However a spreadsheet saved it: sorted, with other delimiters, or without leading zeros."""
    try:
        table = rows_under_header(path, lambda cells: "id" in cells, "the ids", LARGEST_FILE)
    except ValueError as error:
        raise NotATable(str(error)) from None
    by_id = {as_text(student.id): student for student in assignment.students}
    for _, cells in table.rows:
        cells += [""] * (len(table.header) - len(cells))
        row = {
            name.lower() if name.lower() in ("id", "score", "comment") else name: cell.strip()
            for name, cell in zip(table.header, cells, strict=False)
        }
        student = by_id.get(row["id"])
        namesakes = [] if student else [s for s in by_id.values() if s.name == row.get("name")]
        unpadded = [] if student else [s for s in by_id.values() if s.id.lstrip("0") == row["id"]]
        yield student or next((own[0] for own in (unpadded, namesakes) if len(own) == 1), None), row


def collect_edits(path: Path, assignment: Assignment, ledger: Ledger) -> int:
    """Adds to `ledger.edits`, and returns how many rows are of no student.

    A row is compared with the one that its key names, and not with the latest. So saving a table
    that has been open since before the last run takes nobody's new marks away.
    """
    marks, unmatched = ["score", *map(column_of, assignment.tasks)], 0
    latest = {row["id"]: row for row in ledger.rows.values()}
    for student, row in read_rows(path, assignment):
        written = ledger.rows.get(row.get(ROW_KEY, ""))
        if student and (not written or written["id"] != as_text(student.id)):
            written = latest.get(as_text(student.id), {})
        if written is None:
            unmatched += 1
            continue
        owner = student or next(s for s in assignment.students if as_text(s.id) == written["id"])
        edits = ledger.edits.setdefault(owner.id, {})
        for column in (column for column in row if column not in _NOT_EDITABLE):
            cell, before = row[column], written.get(column, "")
            if cell and column in marks:
                cell = _mark(cell, f"In {path}, {column} of {owner.name} ({owner.id})")
            if cell not in (before, before.encode("cp1252", "replace").decode("cp1252")):
                edits[column] = cell
        ledger.edits[owner.id] = {column: cell for column, cell in edits.items() if cell}
    return unmatched


def _mark(cell: str, where: str) -> str:
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(
            f"{where} is {cell!r:.40}. Write a number, or leave it empty for the grader's mark, "
            "and grade again. Words can go under `comment`."
        )
    return f"{number:g}"


def paragraphs(page: str) -> list[str]:
    """What a reader sees of a page."""
    blocks = re.split(_BREAKS, re.sub(r"(?is)<(style|script)\b.*?</\1>|<meta[^>]*>", "", page))
    texts = (html.unescape(re.sub(r"<[a-zA-Z/!][^>]*>", "", block)) for block in blocks)
    return list(filter(None, (" ".join(text.split()) for text in texts)))


def remarks(page: Path, written: list[str]) -> list[str]:
    """The paragraphs of a page of feedback that the grader did not write."""
    found = paragraphs(decoded(page.read_bytes())) if page.exists() else []
    return [text for text in found if text not in written]

"""The marks as a spreadsheet, and as nbgrader's database."""

import csv
import hashlib
import io
import os
import re
import sysconfig
import warnings
from unittest import mock

from nbgrader.api import Gradebook

from ..assignment import Assignment
from ..tasks import Task
from .grades import Grade

ROW_KEY = "row_key"


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins so. It may also split cells at a semicolon."""
    if re.fullmatch(r"-[\d.]*", cell):
        return cell
    return re.sub(r"(^|;)(?=\s*[=+\-@])", r"\1'", " ".join(cell.split()))


def csv_file(rows: list[dict[str, str]]) -> bytes:
    header, table = list({column: None for row in rows for column in row}), io.StringIO()
    lines = [header, *([row.get(column, "") for column in header] for row in rows)]
    csv.writer(table).writerows(map(as_text, line) for line in lines)
    return table.getvalue().encode()


def column_of(task: Task) -> str:
    return f"{task.lesson}_{task.name}"


def grade_row(assignment: Assignment, own: Grade) -> dict[str, str]:
    numbers = {"score": own.score, "out_of": assignment.points}
    numbers |= {column_of(task): own.points[task.name] for task in assignment.tasks}
    row = {"id": own.student.id, "name": own.student.name}
    row |= {column: f"{number:g}" for column, number in numbers.items()}
    inherited = re.sub(r"No notebook for lesson \w+ came in\.", "", own.inherited.get("notes", ""))
    for note in own.notes:
        inherited = inherited.replace(note, "")
    found = {
        "status": own.status.split("; "),
        "mistakes": [f"{name}:{x}" for name, mark in own.marks.items() for x in mark.mistakes],
        "notes": [*own.notes, inherited.strip()],
    }
    for column, parts in found.items():  # the lecturer's words, and then any of ours that they lack
        edited = own.edits.get(column, "")
        parts = [edited, *(part for part in parts if part not in edited)]
        row[column] = ("; " if column == "status" else " ").join(filter(None, parts))
    row |= {"comment": "", ROW_KEY: ""} | {k: x for k, x in own.edits.items() if k not in row}
    row = {column: as_text(cell) for column, cell in row.items()}
    return row | {ROW_KEY: "r" + hashlib.sha256(repr(row).encode()).hexdigest()[:10]}


def _empty_gradebook() -> Gradebook:
    """nbgrader runs `alembic` by name, and this Python's programs may not be on the PATH."""
    schemes = sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")
    folders = [sysconfig.get_path("scripts", scheme) for scheme in schemes]
    with mock.patch.dict(os.environ, PATH=os.pathsep.join([*folders, *os.get_exec_path()])):
        return Gradebook("sqlite:///:memory:")


def gradebook(name: str, assignment: Assignment, grades: list[Grade]) -> bytes:
    """For `nbgrader export`, and for the plug-ins that send its marks to a learning platform."""
    # nbgrader's own way of adding a submission makes SQLAlchemy warn.
    with warnings.catch_warnings(action="ignore"), _empty_gradebook() as book:
        book.add_assignment(name)
        for lesson in assignment.lessons:
            book.add_notebook(sheet := f"assignment_{lesson}", name)
            for task in assignment.tasks_of(lesson):
                book.add_grade_cell(task.name, sheet, name, max_score=task.points, cell_type="code")
        for own in grades:
            student = as_text(own.student.id)
            book.add_student(student, last_name=as_text(own.student.name))
            notebooks = book.add_submission(name, student).notebooks
            cells = [cell for notebook in notebooks for cell in notebook.grades]
            for cell in cells:
                cell.auto_score, cell.needs_manual_grade = own.automatic[cell.name], False
                if own.points[cell.name] != cell.auto_score:
                    cell.manual_score = own.points[cell.name]
            cells[0].extra_credit = own.score - sum(own.points.values()) or None
        book.db.commit()
        return book.db.connection().connection.driver_connection.serialize()

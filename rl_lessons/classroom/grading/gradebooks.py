"""The marks as a spreadsheet, and as nbgrader's database."""

import csv
import io
import os
import re
import sysconfig
import warnings
from unittest import mock

from nbgrader.api import Gradebook

from ..assignment import Assignment
from .records import Standing


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins so. It may also split cells at a semicolon."""
    return re.sub(r"(^|;)(?=\s*[=+\-@])", r"\1'", " ".join(cell.split()))


def grades_csv(assignment: Assignment, standings: list[Standing]) -> bytes:
    table, names = io.StringIO(), [task.name for task in assignment.tasks]
    writer, most = csv.writer(table), sum(task.points for task in assignment.tasks)
    points = [f"{task.lesson}_{task.name}" for task in assignment.tasks]
    writer.writerow(["id", "name", "score", "out_of", *points, "status", "mistakes", "notes"])
    for own in standings:
        numbers = (f"{x:g}" for x in (own.score, most, *(own.points[name] for name in names)))
        mistakes = " ".join(f"{n}:{mistake}" for n in names for mistake in own.marks[n].mistakes)
        row = own.student.id, own.student.name, *numbers, own.status, mistakes, " ".join(own.notes)
        writer.writerow(map(_as_text, row))
    return table.getvalue().encode()


def _empty_gradebook() -> Gradebook:
    """nbgrader runs `alembic` by name, and this Python's programs may not be on the PATH."""
    schemes = sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")
    folders = [sysconfig.get_path("scripts", scheme) for scheme in schemes]
    with mock.patch.dict(os.environ, PATH=os.pathsep.join([*folders, *os.get_exec_path()])):
        return Gradebook("sqlite:///:memory:")


def gradebook(name: str, assignment: Assignment, standings: list[Standing]) -> bytes:
    """For `nbgrader export`, and for the plug-ins that send its marks to a learning platform."""
    # nbgrader's own way of adding a submission makes SQLAlchemy warn.
    with warnings.catch_warnings(action="ignore"), _empty_gradebook() as book:
        book.add_assignment(name)
        for lesson in assignment.lessons:
            book.add_notebook(sheet := f"assignment_{lesson}", name)
            for task in assignment.tasks_of(lesson):
                book.add_grade_cell(task.name, sheet, name, max_score=task.points, cell_type="code")
        for own in standings:
            student = _as_text(own.student.id)
            book.add_student(student, last_name=_as_text(own.student.name))
            for notebook in book.add_submission(name, student).notebooks:
                for grade in notebook.grades:
                    grade.auto_score, grade.needs_manual_grade = own.points[grade.name], False
        book.db.commit()
        return book.db.connection().connection.driver_connection.serialize()

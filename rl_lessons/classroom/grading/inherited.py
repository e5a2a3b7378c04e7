"""Taking over the marks in a folder that has grades but no ledger, as the first release left it.

It kept no submissions. So its marks count as one more submission each, which cannot be run again.
"""

import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ..._files import decoded, write_whole
from ..assignment import Assignment
from .edits import NotATable, paragraphs, read_rows
from .gradebooks import as_text, column_of
from .ledger import Ledger, Row

_AUTOMATIC = """SELECT student_id, base_cell.name, auto_score FROM grade
JOIN base_cell ON base_cell.id = cell_id
JOIN submitted_notebook ON submitted_notebook.id = grade.notebook_id
JOIN submitted_assignment ON submitted_assignment.id = submitted_notebook.assignment_id"""
_ANSWER = re.compile(
    r'<h2>(\w+): [\d.]+ of [\d.]+</h2>\s*(<div class="mathjax_ignore".*?</div>)', re.S
)
_HEADING = re.compile(r"<title>.*?</h1>|<p>Id .*?</p>(?:\s*<ul>.*?</ul>)?|<h2>\w+: \S+ of \S+</h2>")


def inherit(folder: Path, assignment: Assignment) -> Ledger:
    """gradebook.db has the grader's own marks, which tells the lecturer's changes apart."""
    ledger, automatic = Ledger(), {}
    if (database := folder / "gradebook.db").exists():
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(database)) as book:
            automatic = {(id_, name): x for id_, name, x in book.execute(_AUTOMATIC)}
    rows: dict[str, Row] = {}
    with suppress(FileNotFoundError, NotATable):
        rows = {s.id: row for s, row in read_rows(folder / "grades.csv", assignment) if s}

    for student in assignment.students:
        page, id_, row = "", as_text(student.id), rows.get(student.id, {})
        if (path := folder / "feedback" / f"{student.folder}.html").exists():
            page = decoded(content := path.read_bytes())
            write_whole(folder / "replaced" / "feedback" / path.name, content)
        # The grader's answers have no paragraphs, so any there is the lecturer's.
        answers = {name: re.sub(r"(?s)<p\b.*?</p>", "", x) for name, x in _ANSWER.findall(page)}
        ours = "\n".join([*_HEADING.findall(page), *answers.values()])
        ledger.paragraphs[student.id] = paragraphs(ours)
        answers = {k: x.replace("waiting for you", "not attempted") for k, x in answers.items()}
        if not row and (id_, assignment.tasks[0].name) not in automatic:
            continue
        points = {}
        for task in assignment.tasks:
            listed = task.points * (row.get(column_of(task)) == f"{task.points:g}")
            points[task.name] = automatic.get((id_, task.name), listed)
        texts = {column: row.get(column, "") for column in ("status", "mistakes", "notes")}
        written = {column_of(task): f"{points[task.name]:g}" for task in assignment.tasks}
        ledger.rows[id_] = {"id": id_, "score": f"{sum(points.values()):g}"} | written | texts
        record: dict[str, Any] = {"points": points, "feedback": answers}
        ledger.inherited[student.id] = record | texts
    return ledger

"""Writing what grading found into the assignment's folder, with the lecturer's changes kept."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..._files import write_or_set_aside, write_whole
from ..assignment import Assignment
from .edits import NotATable, collect_edits, paragraphs, remarks
from .gradebooks import ROW_KEY, column_of, csv_file, grade_row, gradebook
from .grades import Grade
from .ledger import Ledger
from .pages import count_mistakes, feedback_page, mistakes_picture, report_page, with_remarks
from .submissions import Submission
from .uploads import upload_csv

_LISTED = 20


def write_reports(
    folder: Path, assignment: Assignment, grades: list[Grade], ledger: Ledger
) -> Iterator[str]:
    """Gives the lines to tell the lecturer."""
    # Those that were written beside a locked grades.csv may have been edited too.
    tables = [*folder.glob("grades.csv"), *folder.glob("grades.new-*.csv")]
    tables.sort(key=lambda path: path.stat().st_mtime)
    for path in tables:
        try:
            if unmatched := collect_edits(path, assignment, ledger):
                yield f"Rows of {path} that are no student's, and were passed over: {unmatched}."
        except NotATable as error:
            yield f"No change of yours could be read from {path}: {error}"

    pages, rows = {}, []
    for own in grades:
        id_, name = own.student.id, f"feedback/{own.student.folder}.html"
        written = ledger.paragraphs.get(id_, [])
        own.remarks = remarks(folder / name, written)
        ledger.edits[id_] = own.apply(
            ledger.edits.get(id_, {}), {task.name: column_of(task) for task in assignment.tasks}
        )
        page = feedback_page(assignment, own)
        ledger.paragraphs[id_] = list(dict.fromkeys([*written, *paragraphs(page)]))
        pages[name] = with_remarks(page, own.remarks)
        rows.append(row := grade_row(assignment, own))
        ledger.rows.pop(row[ROW_KEY], None)  # so that each student's latest comes last
        ledger.rows[row[ROW_KEY]] = row

    title, unmatched_files = folder.resolve().name, [s for s in ledger.submissions if not s.student]
    chart = mistakes_picture(count_mistakes(assignment, grades), len(grades))
    upload, left_out = upload_csv(title, assignment.points, grades)
    files = {
        "grades.csv": csv_file(rows),
        "upload.csv": upload,
        "gradebook.db": gradebook(title, assignment, grades),
        "mistakes.png": chart,
        "report.html": report_page(assignment, grades, unmatched_files, chart),
    }
    ledger.write(folder)
    for path in tables:
        if (old := path.read_bytes()) != files["grades.csv"]:
            kept = folder / "replaced" / f"grades-{hashlib.sha256(old).hexdigest()[:8]}.csv"
            write_whole(kept, old)
            yield f"The earlier {path.name} is kept as {kept}."
    for name, content in (files | pages).items():
        if (path := write_or_set_aside(folder / name, content)) != folder / name:
            yield f"{name} is open in another program, so the new one is {path}."
        elif name == "grades.csv":
            for stale in set(tables) - {path}:
                with suppress(PermissionError):
                    stale.unlink()

    yield from _listed(
        [f"{s.student.id} ({s.student.name}): {s.status}" for s in grades if s.flags]
    )
    yield from unmatched_lines(unmatched_files)
    if left_out:
        names = ", ".join(own.student.name for own in left_out[:_LISTED])
        yield f"Not in upload.csv: {names}. Run `assign` with a roster that has everyone."
    mean = sum(own.score for own in grades) / len(grades)
    yield f"{len(grades)} students, with a mean of {mean:.2f} of {assignment.points:g}."
    yield f"Wrote grades.csv, upload.csv, feedback/, mistakes.png and report.html in {folder}."


def unmatched_lines(unmatched_files: list[Submission]) -> list[str]:
    advice = "Files that match no student. To have one marked, put it in a folder named by the id."
    doubtful_first = sorted(unmatched_files, key=lambda file: not file.cells)
    return (
        [advice, *_listed([file.description for file in doubtful_first])] if unmatched_files else []
    )


def _listed(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - _LISTED} more."] * (len(lines) > _LISTED)
    return [f"  {line}" for line in lines[:_LISTED] + more]

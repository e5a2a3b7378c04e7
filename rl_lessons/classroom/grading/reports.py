"""Writing what grading found into the assignment's folder."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from ..._files import write_whole
from ..assignment import Assignment
from .gradebooks import gradebook, grades_csv
from .pages import commonest, feedback_page, mistakes_picture, report_page
from .records import Standing
from .submissions import Submission

_LISTED = 20


def write_reports(
    folder: Path, assignment: Assignment, standings: list[Standing], strays: list[Submission]
) -> Iterator[str]:
    """Gives the lines to tell the lecturer."""
    chart = mistakes_picture(commonest(assignment, standings), len(standings))
    files = {
        "grades.csv": grades_csv(assignment, standings),
        "gradebook.db": gradebook(folder.resolve().name, assignment, standings),
        "mistakes.png": chart,
        "report.html": report_page(assignment, standings, strays, chart),
    }
    files |= {f"feedback/{s.student.folder}.html": feedback_page(assignment, s) for s in standings}
    if (path := folder / "grades.csv").exists() and (old := path.read_bytes()) != files[path.name]:
        kept = folder / "replaced" / f"grades-{hashlib.sha256(old).hexdigest()[:8]}.csv"
        write_whole(kept, old)  # it may have been edited, or be of other submissions
        yield f"The grades have changed. The earlier ones are in {kept}."
    for name, content in files.items():
        write_whole(folder / name, content)

    troubled = [own for own in standings if own.troubles]
    for own in troubled[:_LISTED]:
        yield f"  {own.student.id} ({own.student.name}): {own.status}"
    if len(troubled) > _LISTED:
        yield f"  and {len(troubled) - _LISTED} more to look at."
    if strays:
        yield f"  Files that are nobody's: {len(strays)}, such as {strays[0].path}."
    mean, most = (
        sum(own.score for own in standings) / len(standings),
        sum(t.points for t in assignment.tasks),
    )
    yield f"{len(standings)} students, with a mean of {mean:.2f} of {most:g}."
    yield f"Wrote {path}, feedback/, mistakes.png and report.html."

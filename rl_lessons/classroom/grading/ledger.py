"""All that grading remembers of an assignment, so that a later run only adds to it."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from ..._files import write_whole
from ..assignment import Assignment
from .submissions import Submission

LEDGER, _VERSION = "ledger.json", 1
Row = dict[str, str]


@dataclass
class Ledger:
    """`submissions` hold their code, so that they can be marked again after a correction.

    `rows` and `paragraphs` are all that was ever written into grades.csv and the feedback. Anything
    else there is the lecturer's. The rest is by student: `edits` are the lecturer's cells, and
    `inherited` is what the folder held before it had a ledger.
    """

    submissions: list[Submission] = field(default_factory=list)
    rows: dict[str, Row] = field(default_factory=dict)
    paragraphs: dict[str, list[str]] = field(default_factory=dict)
    edits: dict[str, Row] = field(default_factory=dict)
    inherited: dict[str, dict[str, Any]] = field(default_factory=dict)

    def add(self, found: list[Submission]) -> None:
        """The same work again, under whatever name, stays one submission.

        A notebook that is nobody's stays until it is claimed. Other such files are forgotten.
        """
        known = {_identity(s): s for s in self.submissions if s.student or s.cells}
        for new in found:
            new.received = f"{datetime.now():%Y-%m-%d %H:%M}"
            kept = known.setdefault(_identity(new), new)
            if kept.late is None or new.late is False:
                kept.late = new.late
        claimed = {_content(submission) for submission in known.values() if submission.student}
        self.submissions = [s for s in known.values() if s.student or _content(s) not in claimed]

    def write(self, folder: Path) -> None:
        listed = [vars(s) | {"student": s.student and s.student.id} for s in self.submissions]
        record = {"version": _VERSION} | vars(self) | {"submissions": listed}
        write_whole(folder / LEDGER, json.dumps(record).encode())

    @classmethod
    def read(cls, folder: Path, assignment: Assignment) -> Self | None:
        if not (path := folder / LEDGER).exists():
            return None
        students = {None: None} | {student.id: student for student in assignment.students}
        try:
            record = json.loads(path.read_bytes())
            if record.pop("version") > _VERSION:
                raise OSError(f"{path} was written by a later release. Upgrade rl_lessons.")
            listed = [own | {"student": students[own["student"]]} for own in record["submissions"]]
            return cls(**record | {"submissions": [Submission(**entry) for entry in listed]})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(
                f"{path} is damaged ({error!r}). Restore it from a backup, or delete it and grade "
                "again, which keeps the marks that are in grades.csv."
            ) from error


def _content(submission: Submission) -> str:
    return json.dumps(submission.cells or submission.path.rpartition("/")[2])


def _identity(submission: Submission) -> tuple[object, ...]:
    owner = submission.student.id if submission.student else [submission.path]
    return repr(owner), submission.lesson, submission.error, _content(submission)

"""Reading what was handed in: each file's code, its lesson and its student."""

import json
import re
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ..._files import decoded
from ..assigning.sheets import EXAMPLE
from ..assignment import TICKET, Assignment, Student
from .archives import files_in
from .owners import Owners

OTHER_ASSIGNMENT = "it is a sheet of another assignment"
_LONGEST_CODE = 1_000_000


@dataclass
class Submission:
    """`cells` is its code, with each cell's number. `error` is why it cannot be marked.

    `late` is None where nothing says. `received` is when the grader first saw it.
    """

    path: str
    student: Student | None = None
    lesson: str | None = None
    cells: list[tuple[int, str]] = field(default_factory=list)
    error: str = ""
    notes: list[str] = field(default_factory=list)
    late: bool | None = None
    received: str = ""

    @property
    def description(self) -> str:
        heading = f"{self.path}: {self.error}." if self.error else f"{self.path}."
        return " ".join([heading, *self.notes])


def find_submissions(
    source: Path, assignment: Assignment, excluded: Container[Path] = ()
) -> list[Submission]:
    """Those that were made from a sheet come first."""
    if not source.exists():
        raise ValueError(f"{source} does not exist. Give the folder or the zip of submissions.")
    tickets = {t: (s, lesson) for s in assignment.students for lesson, t in s.tickets.items()}
    found = [_read(*file, assignment, tickets) for file in files_in(source, excluded)]
    if not found:
        raise ValueError(f"There are no files in {source}.")
    found.sort(key=lambda submission: submission.student is None)

    sheets_in = defaultdict(set)
    for submission in found:
        for folder in PurePosixPath(submission.path).parents if submission.student else ():
            sheets_in[str(folder)].add(id(submission.student))
    shared = {folder for folder, students in sheets_in.items() if len(students) > 2}
    owners = Owners(assignment.students)
    for submission in found:
        made_for = submission.student
        claim = owners.of(submission.path, made_for, shared)
        if "." not in shared and submission.path != source.name:
            claim = owners.within(source.name, claim)
        students, submission.late = claim
        submission.student = students[0] if len(students) == 1 else None
        places = [source.name, *submission.path.split("/")]
        if submission.late is None and any(re.fullmatch(r"(?i)late(\.\w+)?", x) for x in places):
            submission.late = True
        if submission.student and made_for and submission.student is not made_for:
            submission.notes.append("It was made from another student's sheet.")
        elif not submission.student and (students or made_for):
            likely = students or ([made_for] if made_for else [])
            whose = " or ".join(f"{s.name} ({s.id})" for s in likely)
            submission.notes.append(f"It may be from {whose}.")
    return found


def _read(
    path: str, content: bytes | str, assignment: Assignment, tickets: dict[str, tuple[Student, str]]
) -> Submission:
    """Its `student` is, so far, the one whose ticket it holds."""
    text = decoded(content) if isinstance(content, bytes) else ""
    printed = [found.decode() for found in TICKET.findall(text.encode())]
    made_for, lesson = next(filter(None, map(tickets.get, printed)), (None, None))
    submission = Submission(path, made_for)
    try:
        submission.cells, submission.notes = _code(text, {task.name for task in assignment.tasks})
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        broken = "it is damaged" if made_for or path.endswith(".ipynb") else "it is not a notebook"
        submission.error = content if isinstance(content, str) else broken
    code = "\n".join(source for _, source in submission.cells)
    defined = [t.lesson for t in assignment.tasks if re.search(rf"def {t.name}\b", code)]
    named = re.findall(
        rf"(?:^|assignment_)({'|'.join(assignment.lessons)})[_.\W]", PurePosixPath(path).name
    )
    only = assignment.lessons if len(assignment.lessons) == 1 else []
    submission.lesson = lesson or next(iter([*defined, *named, *only]), None)
    if len(code) > _LONGEST_CODE:
        submission.cells, submission.error = [], "it has over a million characters of code"
    elif printed and not made_for and not defined:
        submission.error = OTHER_ASSIGNMENT
    elif not submission.lesson:
        submission.error = submission.error or "it answers none of the problems"
    return submission


def _code(text: str, problems: set[str]) -> tuple[list[tuple[int, str]], list[str]]:
    """Only the code counts, so a notebook that Jupyter would refuse for its metadata is marked.

    One key turns a cell into Markdown or raw text, so such a cell is run if the notebook lacks a
    function that it defines. Otherwise it may be a draft that was put aside on purpose.
    """
    cells = [
        (cell["cell_type"], "".join(cell["source"]).encode(errors="replace").decode())
        for cell in json.loads(text)["cells"]
    ]
    code = "\n".join(source for kind, source in cells if kind == "code")
    defined = set(re.findall(r"(?m)^def (\w+)", code))
    found, notes = [], []
    for number, (kind, source) in enumerate(cells, 1):
        if kind == "code":
            found += [(number, source)] * (not source.startswith(EXAMPLE) or "def " in source)
        elif not source.startswith("## Problem"):
            source = "\n".join(source.split("```")[1::2]).removeprefix("python") or source
            source = re.sub(r"^#+ (?=def |import )", "", source)  # as the keys 1 to 6 leave it
            names = set(re.findall(r"(?m)^def (\w+)", source))
            if names and not names & defined:
                found.append((number, source))
                notes.append(f"Cell {number} is not a code cell, but was run as one.")
            elif names & problems:
                notes.append(
                    f"Cell {number} has an answer, but is not a code cell and was not run."
                )
    return found, notes

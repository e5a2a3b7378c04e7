"""Finding the notebooks in a folder or a zip, and whose they are."""

import io
import json
import os
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from ..._files import decoded
from ..assigning.sheets import EXAMPLE
from ..assignment import TICKET, Assignment, Student

LARGEST_FILE, MOST_FILES, _MOST_INSIDE = 20_000_000, 50_000, 200
_LITTER = {
    "__MACOSX",
    ".ipynb_checkpoints",
    ".git",
    ".venv",
    "__pycache__",
    ".DS_Store",
    "Thumbs.db",
}
_UNREADABLE = (OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError)


@dataclass
class Submission:
    """`cells` is its code, with each cell's number. `trouble` is why it cannot be marked."""

    path: str
    student: Student | None = None
    lesson: str | None = None
    cells: list[tuple[int, str]] = field(default_factory=list)
    trouble: str = ""
    notes: list[str] = field(default_factory=list)


def find_submissions(source: Path, assignment: Assignment) -> list[Submission]:
    if not source.exists():
        raise ValueError(f"{source} does not exist. Give the folder or the zip of submissions.")
    owners = _Owners(assignment)
    found = [_read(path, content, assignment, owners) for path, content in _files(source)]
    if not found:
        raise ValueError(f"There are no files in {source}.")
    return found


def _files(source: Path) -> Iterator[tuple[str, bytes | str]]:
    """Each file's path, with its bytes or why they cannot be had. Nothing is unpacked to disk."""
    if source.is_file() and source.suffix.lower() == ".zip":
        try:
            with zipfile.ZipFile(source) as archive:
                yield from _opened(_members(archive, ""), MOST_FILES, nested=False)
        except zipfile.BadZipFile:
            raise ValueError(f"{source} is not a whole zip file. Download it again.") from None
    else:
        yield from _opened(_walk(source), MOST_FILES, nested=False)


Entry = tuple[str, Callable[[], bytes]]


def _walk(source: Path) -> Iterator[Entry]:
    def read(path: Path) -> bytes:
        if path != source and (path.is_symlink() or not path.is_file()):
            raise OSError("it is a link or a device, and not a file")
        with open(path, "rb") as file:
            return file.read(LARGEST_FILE + 1)

    if source.is_file():
        yield source.name, partial(read, source)
    for folder, folders, names in os.walk(source):
        folders[:] = sorted(set(folders) - _LITTER)
        for path in (Path(folder, name) for name in sorted(names)):
            yield (
                os.fsencode(path.relative_to(source).as_posix()).decode(errors="replace"),
                partial(read, path),
            )


def _members(archive: zipfile.ZipFile, prefix: str) -> Iterator[Entry]:
    def read(member: zipfile.ZipInfo) -> bytes:
        with archive.open(member) as file:
            return file.read(LARGEST_FILE + 1)

    for member in sorted(archive.infolist(), key=lambda member: member.filename):
        if not member.is_dir():
            yield prefix + member.filename.replace("\\", "/"), partial(read, member)


def _opened(entries: Iterator[Entry], most: int, nested: bool) -> Iterator[tuple[str, bytes | str]]:
    wanted = []
    for path, read in entries:
        if not _LITTER & set(parts := path.split("/")) and not parts[-1].startswith("._"):
            wanted.append((path, read))
        if len(wanted) > most:
            raise ValueError(f"There are over {most:,} files, which is the limit.")
    for path, read in wanted:
        try:
            content = read()
            if len(content) > LARGEST_FILE:
                yield path, f"it is over the limit of {LARGEST_FILE // 10**6} MB"
            elif path.lower().endswith(".zip") and not nested:
                with zipfile.ZipFile(io.BytesIO(content)) as inner:
                    yield from _opened(_members(inner, f"{path}/"), _MOST_INSIDE, nested=True)
            else:
                yield path, content
        except (*_UNREADABLE, ValueError) as error:
            yield path, f"it cannot be opened ({error})"


def _read(path: str, content: bytes | str, assignment: Assignment, owners: "_Owners") -> Submission:
    text = decoded(content) if isinstance(content, bytes) else ""
    tickets = (owners.tickets.get(found.decode()) for found in TICKET.findall(text.encode()))
    made_for, lesson = next(filter(None, tickets), (None, None))
    submission = Submission(path, owners.of(path, made_for), lesson)
    if submission.student and made_for and submission.student is not made_for:
        submission.notes.append("It was made from another student's sheet.")
    try:
        submission.cells = _cells(text)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        broken = "it is damaged" if made_for or path.endswith(".ipynb") else "it is not a notebook"
        submission.trouble = content if isinstance(content, str) else broken
    code = "\n".join(source for _, source in submission.cells)
    defined = [t.lesson for t in assignment.tasks if re.search(rf"def {t.name}\b", code)]
    named = re.findall(
        rf"(?:^|assignment_)({'|'.join(assignment.lessons)})[_.\W]", PurePosixPath(path).name
    )
    only = assignment.lessons if len(assignment.lessons) == 1 else []
    submission.lesson = lesson or next(iter([*defined, *named, *only]), None)
    return submission


def _cells(text: str) -> list[tuple[int, str]]:
    """Only the code counts, so a notebook that Jupyter would refuse for its metadata is marked."""
    cells = [
        (number, "".join(cell["source"]).encode(errors="replace").decode())
        for number, cell in enumerate(json.loads(text)["cells"], 1)
        if cell["cell_type"] == "code"
    ]
    return [(n, code) for n, code in cells if not code.startswith(EXAMPLE) or "def " in code]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


class _Owners:
    """Where a file lies counts before what it says, since a learning platform chose that place."""

    def __init__(self, assignment: Assignment) -> None:
        students = assignment.students
        self.tickets = {t: (s, lesson) for s in students for lesson, t in s.tickets.items()}
        self._ids = {key.casefold(): s for s in students for key in (s.folder, s.id)}
        self._names: dict[str, list[Student]] = {}
        for student in students:
            words = student.name.split()
            for key in {_letters("".join(words[i:] + words[:i])) for i in range(len(words))} - {""}:
                self._names.setdefault(key, []).append(student)

    def of(self, path: str, made_for: Student | None) -> Student | None:
        """From the outermost part of the path that names anyone."""
        *folders, name = path.split("/")
        for part in [*folders, re.sub(r"assignment_\d\d", "", name)]:
            if named := self._named(part, has_ticket=made_for is not None and part not in folders):
                return made_for if made_for in named or len(named) > 1 else named[0]
        return made_for

    def _named(self, part: str, has_ticket: bool) -> list[Student]:
        stem = re.sub(r"\.(ipynb|zip|json|txt|pdf|html|py)$", "", part, flags=re.I)
        first, *rest = stem.split("_")
        by_name = self._names.get(_letters(first), [])
        if "assignsubmission" in rest:  # Moodle's, whose number is not the roster's
            return (
                by_name or [s for s in self._ids.values() if s.id == f"Participant {rest[0]}"][:1]
            )
        # A short number is as likely to count drafts or weeks as to be an id.
        words = [
            word
            for word in [*stem.split("_"), *re.split(r"[_ -]", stem)]
            if len(word) > 3 or by_name
        ]
        words = words if has_ticket and re.fullmatch(r"\d\d?", stem) else [stem, *words]
        by_id = [self._ids[word.casefold()] for word in words if word.casefold() in self._ids]
        return by_id[:1] or by_name

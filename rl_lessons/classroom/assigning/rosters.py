"""Who is in the class, from a CSV file of Canvas's, Moodle's or a spreadsheet's."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...experiments.spreadsheets import column_name, rows_under_header
from ..assignment import Student

MOST_STUDENTS, _LARGEST, _LONGEST = 1000, 20_000_000, 200
# In order of preference. Canvas's "ID" is the one in its downloads' file names.
_IDS = [
    "id", "student id", "id number", "student number", "sis user id", "user id",
    "matriculation number", "username", "sis login id", "login id", "login", "identifier",
    "email address", "email", "e mail",
]  # fmt: skip
_FIRST = ["first name", "firstname", "given name"]
_LAST = ["last name", "lastname", "surname", "family name"]
_WHOLE = ["name", "student", "student name", "full name", "fullname"]
_CANVAS_EXTRAS = ("", "points possible", "student, test", "test student")
_CANVAS = [
    "student", "lastname", "firstname", "id", "sis user id", "sis login id", "integration id",
    "root account", "section",
]  # fmt: skip
# Sent back, these would overwrite what has been written in Moodle since.
_MOODLE_TEXTS = ("feedback comments", "online text")


class _Line(NamedTuple):
    number: int
    name: str
    cells: dict[str, str]


def read_roster(path: Path, id_column: str | None, name_column: str | None) -> list[Student]:
    ids = [column_name(id_column)] if id_column else _IDS
    names = [[column_name(name_column)]] if name_column else [_FIRST, _LAST, _WHOLE]

    def is_header(cells: list[str]) -> bool:
        return any(name in cells for name in ids) and any(n in cells for own in names for n in own)

    wanted = "a column of ids and one of names, as `id,name` does (or pass --id and --name)"
    try:
        found = rows_under_header(path, is_header, wanted, _LARGEST)
        header = [column_name(cell) for cell in found.header]
        # A first and a last name if it has both, and otherwise whatever it has.
        naming = [name for own in names for name in [n for n in own if n in header][:1]][:2]
        lines = list(_lines(header, found.rows, naming))
        while lines and _is_footer(lines[-1]):
            lines.pop()
        platform = _platform(header)
        needed = {
            "canvas": _CANVAS,
            "moodle": [name for name in header if name not in _MOODLE_TEXTS],
            "": [*_IDS, *ids, *naming],
        }[platform]
        titles = {name: found.header[header.index(name)] for name in header if name in needed}
        return _students(lines, [name for name in ids if name in header], platform, titles)
    except ValueError as error:
        raise ValueError(f"The roster {path} cannot be used: {error}") from None


def _platform(header: list[str]) -> str:
    """By what each one's importer insists on."""
    starts = header[:2] == ["student", "id"] or header[:3] == ["lastname", "firstname", "id"]
    if starts and "section" in header:
        return "canvas"
    return "moodle" if {"identifier", "grade", "last modified (grade)"} <= set(header) else ""


def _lines(
    header: list[str], rows: list[tuple[int, list[str]]], naming: list[str]
) -> Iterator[_Line]:
    for number, row in rows:
        cells = [*map(_clean, row), *[""] * (len(header) - len(row))]
        if any(cells[len(header) :]):
            raise ValueError(
                f"line {number} has more cells than the header. Put a name with a comma in quotes."
            )
        named = {column: cells[header.index(column)] for column in header}
        name = " ".join(filter(None, (named[column] for column in naming)))
        is_canvas = "sis login id" in header or _platform(header) == "canvas"
        from_canvas = is_canvas and name.lower() in _CANVAS_EXTRAS
        repeats_header = list(map(column_name, cells[: len(header)])) == header
        if any(cells) and not (from_canvas or repeats_header):
            yield _Line(number, name, named)


def _is_footer(line: _Line) -> bool:
    """A total, or a sentence under the table. A name or an id on its own is neither."""
    first, *others = list(filter(None, line.cells.values())) or [""]
    if re.match(r"(grand )?(total|count|sum)(:| \d| students|$)", first, re.I):
        return not any(re.search(r"[^\W\d]", cell) for cell in others)
    return not others and bool(re.search(r"^#|^\W*$|: |\d.* | .*\d|( .*){5}", first))


def _students(
    lines: list[_Line], ids: list[str], platform: str, titles: dict[str, str]
) -> list[Student]:
    if not 0 < len(lines) <= MOST_STUDENTS:
        raise ValueError(f"it must list 1 to {MOST_STUDENTS:,} students, and has {len(lines):,}.")
    # Moodle writes its "ID number" column even where nobody has one.
    column = next((name for name in ids if any(line.cells[name] for line in lines)), ids[0])
    seen: dict[str, tuple[int, Student]] = {}
    for number, name, cells in lines:
        own_id = _checked_id(number, cells[column], column)
        columns = {title: (cells | {column: own_id})[key] for key, title in titles.items()}
        student = Student(own_id, name or own_id, platform=platform, columns=columns)
        if max(len(name), len(own_id)) > _LONGEST:
            raise ValueError(f"line {number} has over {_LONGEST} characters in its id or name.")
        earlier, other = seen.setdefault(own_id.casefold(), (number, student))
        if (other.id, other.name) != (own_id, student.name):  # or it is one, in two sections
            raise ValueError(f"lines {earlier} and {number} both have the id {own_id!r}.")
    return [student for _, student in seen.values()]


def _clean(cell: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(cell.split()))
    # Other invisible marks, such as joiners, are part of some names.
    return re.sub(
        r"[\x00-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]", "", text
    ).strip()


def _checked_id(line: int, text: str, column: str) -> str:
    if kept_as_text := re.fullmatch(r"""="(\d+)"|'(\d+)""", text):  # how spreadsheets keep zeros
        return kept_as_text[1] or kept_as_text[2]
    if not text:
        raise ValueError(
            f"line {line} has no {column!r}. Fill it in, or choose a column with --id."
        )
    if re.fullmatch(r"\d[.,]\d+E\+\d+", text, re.I):
        raise ValueError(
            f"line {line} has the id {text}, which a spreadsheet has rounded. Export it again, "
            "with that column formatted as text."
        )
    return text

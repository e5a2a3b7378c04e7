"""Who is in the class, from a CSV file of Canvas's, Moodle's or a spreadsheet's."""

import re
import unicodedata
from pathlib import Path

from ...experiments.spreadsheets import column_name, rows_under_header
from ..assignment import Student

MOST_STUDENTS, _LARGEST, _LONGEST = 1000, 20_000_000, 200
# In order of preference. Canvas's "ID" is the one in its downloads' file names.
_IDS = (
    "id", "student id", "id number", "student number", "sis user id", "user id", "matriculation number",
    "username", "sis login id", "login id", "login", "identifier", "email address", "email", "e mail",
)  # fmt: skip
_NAMES = ("name", "student", "student name", "full name", "fullname")
_PARTS = ("first name", "firstname", "given name"), ("last name", "lastname", "surname", "family name")
_CANVAS_EXTRAS = ("points possible", "student, test", "test student")


def read_roster(path: Path, id_column: str | None, name_column: str | None) -> list[Student]:
    ids = [column_name(id_column)] if id_column else list(_IDS)
    whole = [column_name(name_column)] if name_column else list(_NAMES)
    parts = () if name_column else _PARTS

    def is_header(cells: list[str]) -> bool:
        return bool({*ids} & {*cells}) and bool({*whole, *sum(parts, ())} & {*cells})

    wanted = "a column of ids and one of names, as `id,name` does (or pass --id and --name)"
    try:
        _, header, rows = rows_under_header(path, is_header, wanted, _LARGEST)[:3]
        return _students([column_name(cell) for cell in header], rows, ids, whole, parts)
    except ValueError as error:
        raise ValueError(f"The roster {path} cannot be used: {error}") from None


def _students(
    header: list[str], rows: list[tuple[int, list[str]]], ids: list[str], whole: list[str],
    parts: tuple[tuple[str, ...], ...],
) -> list[Student]:  # fmt: skip
    def first_of(names: "list[str] | tuple[str, ...]") -> list[str]:
        return [name for name in names if name in header][:1]

    split = [name for names in parts for name in first_of(names)]
    naming = split if len(split) == 2 else [*split, *first_of(whole)]
    people = []
    for line, row in rows:
        cells = list(map(_clean, row))
        record = dict.fromkeys(header, "") | dict(reversed(list(zip(header, cells, strict=False))))
        name = " ".join(filter(None, (record[column] for column in naming)))
        is_extra = "sis login id" in header and (not name or name.lower() in _CANVAS_EXTRAS)
        if is_extra or list(map(column_name, cells[: len(header)])) == header:
            continue
        if any(cells[len(header) :]):
            raise ValueError(
                f"line {line} has more cells than the header. Put a name with a comma in quotes."
            )
        people.append((line, name, record, sum(map(bool, cells))))
    while people and _is_footer(*people[-1][2:], ids):
        people.pop()
    if not 0 < len(people) <= MOST_STUDENTS:
        raise ValueError(f"it must list 1 to {MOST_STUDENTS:,} students, and has {len(people):,}.")

    # Moodle writes its "ID number" column even where nobody has one.
    present = [name for name in ids if name in header]
    column = next((c for c in present if any(record[c] for _, _, record, _ in people)), present[0])
    seen: dict[str, tuple[int, Student]] = {}
    for line, name, record, _ in people:
        student = Student(_checked_id(line, record[column], column), name or record[column])
        if max(len(name), len(student.id)) > _LONGEST:
            raise ValueError(f"line {line} has over {_LONGEST} characters in its id or name.")
        earlier, other = seen.setdefault(student.id.casefold(), (line, student))
        if other != student:  # the same row twice is a student in two sections
            raise ValueError(f"lines {earlier} and {line} both have the id {student.id!r}.")
    return [student for _, student in seen.values()]


def _is_footer(record: dict[str, str], filled: int, ids: list[str]) -> bool:
    """A total, or a sentence under the table. Never a student who lacks an id or a name."""
    first = next(filter(None, record[name] for name in record), "").lower() if filled else ""
    if re.match(r"(grand )?(total|count|sum)\b(:| \d| students|$)", first):
        return True
    in_id = any(record.get(name, "").count(" ") > 1 for name in ids)
    return filled == 1 and (in_id or first.startswith("#") or bool(re.search(r"[:\d]", first) and " " in first))


def _clean(cell: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(cell.split()))
    # Other invisible marks, such as joiners, are part of some names.
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]", "", text).strip()


def _checked_id(line: int, text: str, column: str) -> str:
    if kept_as_text := re.fullmatch(r"""="(\d+)"|'(\d+)""", text):  # how spreadsheets keep zeros
        return kept_as_text[1] or kept_as_text[2]
    if not text:
        raise ValueError(f"line {line} has no {column!r}. Fill it in, or choose a column with --id.")
    if re.fullmatch(r"\d[.,]\d+E\+\d+", text, re.I):
        raise ValueError(
            f"line {line} has the id {text}, which a spreadsheet has rounded. Export it again, "
            "with that column formatted as text."
        )
    return text

"""A table from a CSV file, however a program or a spreadsheet saved it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._files import decoded

LARGEST_FILE = 200_000_000
_MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "—", "–"}
_MISSING |= {"#div/0!", "#value!", "#ref!", "#num!", "#name?"}
_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A)")
_NUMBER = re.compile(r"[+-]?([0-9][0-9.,]*|[.,][0-9]+)(e[+-]?[0-9]+)?|[+-]?inf(inity)?")
_GROUPED = {mark: re.compile(rf"[+-]?[1-9][0-9]{{0,2}}(\{mark}[0-9]{{3}})+") for mark in ".,"}
_CLEANED = str.maketrans("−–", "--", " \t\xa0\u202f\u2009\u200b'’")
_FOOTERS = ("total", "sum", "mean", "average", "grand total")


def column_name(cell: str) -> str:
    return " ".join(re.sub(r"[_\-]", " ", cell).lower().split())


def _number_text(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).translate(_CLEANED).lower()
    if text[:1] in ("(", "="):  # an accountant's minus, or a spreadsheet's ="12"
        text = f"-{text[1:-1]}" if text[0] + text[-1] == "()" else text[1:].strip('"')
    return text


class Rows(NamedTuple):
    """`rows` pairs each line's number with its cells, and leaves out the empty ones."""

    preamble: str
    header: list[str]
    rows: list[tuple[int, list[str]]]
    delimiter: str


def rows_under_header(
    path: Path, is_header: Callable[[list[str]], bool], wanted: str, largest: int
) -> Rows:
    """The header is the first line that `is_header` accepts. Titles above it are passed over."""
    if path.stat().st_size > largest:
        raise ValueError(f"it is over the limit of {largest // 10**6} MB.")
    content = path.read_bytes()
    text = decoded(content).rstrip("\0\x1a")
    if "\0" in text or content.startswith(b"PK\x03\x04"):
        raise ValueError("it is not a text file. From a spreadsheet, save it as CSV.")
    lines = io.StringIO(text, newline=None)
    top = [lines.readline() for _ in range(100)]
    try:
        start, delimiter = _find_header(top, is_header, wanted)
        lines.seek(0)
        preamble = "".join(lines.readline() for _ in range(start))
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        header = [cell.strip() for cell in next(reader)]
        rows = [(start + reader.line_num, row) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise ValueError(f"it cannot be read as CSV ({error}).") from None
    return Rows(preamble, header, rows, delimiter)


def _find_header(
    lines: Sequence[str], is_header: Callable[[list[str]], bool], wanted: str
) -> tuple[int, str]:
    for number, line in enumerate(lines):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if is_header([column_name(cell) for cell in cells]):
                return number, delimiter
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        raise ValueError("it is empty.")
    raise ValueError(f"no line names {wanted}. Its first line is {first!r:.120}.")


class Sheet:
    """Columns of numbers, without the comments among them or the notes below them."""

    def __init__(self, path: Path, is_header: Callable[[list[str]], bool], wanted: str) -> None:
        found = rows_under_header(path, is_header, wanted, LARGEST_FILE)
        self.preamble, self.header, self.rows, self.delimiter = found
        self.names = [column_name(cell) for cell in self.header]
        self._drop_notes()

    def _drop_notes(self) -> None:
        def is_note(row: list[str]) -> bool:
            filled = [cell.strip() for cell in row if cell.strip()]
            return column_name(filled[0]).rstrip(":") in _FOOTERS or (
                len(filled) == 1 and not _NUMBER.fullmatch(_number_text(filled[0]))
            )

        while self.rows and is_note(self.rows[-1][1]):
            self.rows.pop()
        self.rows = [  # without comments, or the header again where two files were joined
            (line, row)
            for line, row in self.rows
            if not _COMMENT.match(row[0]) and [c.strip() for c in row] != self.header
        ]
        for line, row in self.rows:
            if len(row) > len(self.header) and "".join(row[len(self.header) :]).strip():
                raise ValueError(
                    f"line {line} has {len(row)} cells, but the header has {len(self.header)}. "
                    "If numbers have commas in them, save it with semicolons between cells."
                )

    def texts(self, column: int) -> list[str]:
        return [row[column].strip() if column < len(row) else "" for _, row in self.rows]

    def numbers(self, column: int, decimal: str | None, *, whole: bool = False) -> np.ndarray:
        """NaN where a cell is empty. In a `whole` column, such as steps, 1.000 is a thousand."""
        texts = self.texts(column)
        if decimal != "," and not any(_GROUPED["."].fullmatch(text) for text in texts[-1000:]):
            try:
                return np.array(texts, dtype=np.float64)
            except ValueError:
                pass
        cells = [_number_text(text) for text in texts]
        for (line, _), text, cell in zip(self.rows, texts, cells, strict=True):
            if cell not in _MISSING and not _NUMBER.fullmatch(cell):
                raise ValueError(
                    f"line {line}: {self.header[column]} is {text!r:.40}, not a number."
                )
        mark = decimal or self._decimal_mark(column, cells, whole)
        values = []
        for (line, _), cell in zip(self.rows, cells, strict=True):
            group = "," if mark == "." else "."
            before, _, after = cell.partition(mark)
            fits = (group not in before or _GROUPED[group].fullmatch(before)) and not {
                ".",
                ",",
            } & set(after)
            if not fits:
                raise ValueError(
                    f"line {line}: {self.header[column]} is {cell!r}, which is no number if "
                    f"{mark!r} is the decimal mark. Use one way of writing numbers throughout."
                )
            values.append(
                math.nan if cell in _MISSING else float(cell.replace(group, "").replace(mark, "."))
            )
        return np.array(values)

    def _decimal_mark(self, column: int, cells: list[str], whole: bool) -> str:
        doubtful = [cell for cell in cells if "." in cell or "," in cell]
        if mark := _evidence(doubtful):
            return mark
        if not doubtful:
            return "."
        used = "." if "." in doubtful[0] else ","  # and always before three digits, as in 1.234
        if whole and not (used == "." and self.delimiter == ","):
            return "," if used == "." else "."
        others = (_number_text(cell) for _, row in self.rows[:1000] for cell in row)
        if mark := _evidence([cell for cell in others if _NUMBER.fullmatch(cell)]):
            return mark
        if used == "." and self.delimiter == ",":
            return "."
        raise ValueError(
            f"{self.header[column]} has numbers such as {doubtful[0]}, where {used!r} could mark "
            "decimals or thousands. Say which marks decimals: --decimal . or --decimal ,"
        )


def _evidence(cells: Sequence[str]) -> str | None:
    """The decimal mark, from the first number that can be read in only one way."""
    for cell in cells:
        marks = [character for character in cell if character in ".,"]
        if len(set(marks)) == 2 or (len(marks) == 1 and not _GROUPED[marks[0]].fullmatch(cell)):
            return marks[-1]
        if len(marks) > 1 and _GROUPED[marks[0]].fullmatch(cell):
            return "," if marks[0] == "." else "."
    return None

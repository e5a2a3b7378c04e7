"""A table from a CSV file, however a program or a spreadsheet saved it."""

import array
import collections
import csv
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._files import decoded

LARGEST_FILE = 200_000_000
_CELLS_AT_ONCE = 20_000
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
    preamble, delimiter, rows = _read(path, is_header, wanted, largest)
    return Rows(preamble, [cell.strip() for cell in next(rows)[1]], list(rows), delimiter)


def _read(
    path: Path, is_header: Callable[[list[str]], bool], wanted: str, largest: int
) -> tuple[str, str, Iterator[tuple[int, list[str]]]]:
    """The preamble, the delimiter, and the numbered rows from the header on, one at a time."""
    if path.stat().st_size > largest:
        raise ValueError(f"it is over the limit of {largest // 10**6} MB.")
    content = decoded(path.read_bytes()).rstrip("\0\x1a").encode()
    if b"\0" in content or content.startswith(b"PK\x03\x04"):
        raise ValueError("it is not a text file. From a spreadsheet, save it as CSV.")
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8")  # a StringIO is four times the size
    top = list(itertools.islice(lines, 100))
    with _as_csv():
        start, delimiter = _find_header(top, is_header, wanted)

    def rows() -> Iterator[tuple[int, list[str]]]:
        rest = itertools.chain(top[start:], lines)
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True)
        with _as_csv():
            yield from ((start + reader.line_num, row) for row in reader if "".join(row).strip())

    return "".join(top[:start]), delimiter, rows()


@contextmanager
def _as_csv() -> Iterator[None]:
    try:
        yield
    except csv.Error as error:
        raise ValueError(f"it cannot be read as CSV ({error}).") from None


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


class CsvTable:
    """Columns of numbers, without the comments among them or the notes below them.

    A column is kept as a few long strings, since a string for each cell takes ten times the memory.
    """

    def __init__(self, path: Path, is_header: Callable[[list[str]], bool], wanted: str) -> None:
        self.preamble, self.delimiter, rows = _read(path, is_header, wanted, LARGEST_FILE)
        _, header = next(rows)
        self.header = [cell.strip() for cell in header]
        self.names = [column_name(cell) for cell in self.header]
        self._lines = array.array("I")
        self._columns: list[list[str]] = [[] for _ in header]
        # Without comments, or the header again where two files were joined.
        headers = header, self.header
        rows = ((n, row) for n, row in rows if not _COMMENT.match(row[0]) and row not in headers)
        size = 100 + _CELLS_AT_ONCE // len(header)
        latest: list[tuple[int, list[str]]] = []  # held back, since they may be the notes
        while more := list(itertools.islice(rows, size)):
            self._keep(latest[:-size])
            latest = latest[-size:] + more
        while latest and _is_note(latest[-1][1]):
            latest.pop()
        self._keep(latest)

    def _keep(self, rows: list[tuple[int, list[str]]]) -> None:
        width = len(self.header)
        for line, row in rows:
            if len(row) > width and "".join(row[width:]).strip():
                raise ValueError(
                    f"line {line} has {len(row)} cells, but the header has {width}: "
                    f"{self.delimiter.join(row)!r:.80}. If two rows ran together, part them or "
                    "delete the line. If a number has a comma in it, put it in quotes."
                )
            row += [""] * (width - len(row))
            self._lines.append(line)
        columns = zip(*(row for _, row in rows), strict=False)
        for kept, cells in zip(self._columns, columns, strict=False):
            kept.append("\0".join(map(str.strip, cells)))

    def texts(self, column: int) -> Iterator[str]:
        return itertools.chain.from_iterable(part.split("\0") for part in self._columns[column])

    def numbers(self, column: int, decimal: str | None, *, whole: bool = False) -> np.ndarray:
        """NaN where a cell is empty. In a `whole` column, such as steps, 1.000 is a thousand."""
        last = collections.deque(self.texts(column), maxlen=1000)
        if decimal != "," and not any(map(_GROUPED["."].fullmatch, last)):
            with suppress(ValueError):
                return np.fromiter(map(float, self.texts(column)), np.float64)
        mark = decimal or self._decimal_mark(column, whole)
        return np.fromiter(self._values(column, mark), np.float64)

    def _cells(self, column: int) -> Iterator[tuple[int, str]]:
        for line, text in zip(self._lines, self.texts(column), strict=True):
            if (cell := _number_text(text)) not in _MISSING and not _NUMBER.fullmatch(cell):
                raise ValueError(
                    f"line {line}: {self.header[column]} is {text!r:.40}, not a number."
                )
            yield line, cell

    def _values(self, column: int, mark: str) -> Iterator[float]:
        group = "," if mark == "." else "."
        for line, cell in self._cells(column):
            before, _, after = cell.partition(mark)
            misplaced = group in before and not _GROUPED[group].fullmatch(before)
            if misplaced or "." in after or "," in after:
                raise ValueError(
                    f"line {line}: {self.header[column]} is {cell!r}, which is no number if "
                    f"{mark!r} is the decimal mark. Use one way of writing numbers throughout."
                )
            yield (
                math.nan if cell in _MISSING else float(cell.replace(group, "").replace(mark, "."))
            )

    def _decimal_mark(self, column: int, whole: bool) -> str:
        doubtful = (cell for _, cell in self._cells(column) if "." in cell or "," in cell)
        if (first := next(doubtful, None)) is None:
            return "."
        if mark := _unambiguous_mark(itertools.chain([first], doubtful)):
            return mark
        used = "." if "." in first else ","  # and always before three digits, as in 1.234
        if whole and not (used == "." and self.delimiter == ","):
            return "," if used == "." else "."
        rows = itertools.islice(zip(*map(self.texts, range(len(self.header))), strict=True), 1000)
        others = map(_number_text, itertools.chain.from_iterable(rows))
        if mark := _unambiguous_mark(filter(_NUMBER.fullmatch, others)):
            return mark
        if used == "." and self.delimiter == ",":
            return "."
        raise ValueError(
            f"{self.header[column]} has numbers such as {first}, where {used!r} could mark "
            "decimals or thousands. Say which marks decimals: --decimal . or --decimal ,"
        )


def _is_note(row: list[str]) -> bool:
    filled = [cell.strip() for cell in row if cell.strip()]
    return column_name(filled[0]).rstrip(":") in _FOOTERS or (
        len(filled) == 1 and not _NUMBER.fullmatch(_number_text(filled[0]))
    )


def _unambiguous_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, from the first number that can be read in only one way."""
    for cell in cells:
        marks = [character for character in cell if character in ".,"]
        if len(set(marks)) == 2 or (len(marks) == 1 and not _GROUPED[marks[0]].fullmatch(cell)):
            return marks[-1]
        if len(marks) > 1 and _GROUPED[marks[0]].fullmatch(cell):
            return "," if marks[0] == "." else "."
    return None

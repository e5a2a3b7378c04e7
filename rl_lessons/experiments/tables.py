"""A table of results that reads well in a terminal and in a notebook."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .logs import printable


@dataclass(frozen=True, repr=False)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        rows = [
            [printable(" ".join(cell.split())) for cell in row] for row in (self.header, *self.rows)
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*(lines if self.rows else []), *map(printable, self.notes)])

    def _repr_markdown_(self) -> str:
        header, *rows = (list(map(escape_markdown, row)) for row in (self.header, *self.rows))
        table = markdown_table(header, rows).rstrip() if rows else ""
        return "\n\n".join([table, *map(escape_markdown, self.notes)])


def markdown_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], *, numeric: bool = False
) -> str:
    """The cells are Markdown. If `numeric`, all but the first column are aligned to the right."""
    lines = [[cell.replace("|", "\\|") for cell in row] for row in (header, *rows)]
    lines.insert(1, [":--", *["--:" if numeric else ":--"] * (len(header) - 1)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def escape_markdown(text: str) -> str:
    """A name stays a name: never a link, a tag, a formula or the end of its cell."""
    text = re.sub(
        r"[\\`*_<>|&!#~]|\](?=[(\[])", lambda m: f"&#{ord(m[0])};", " ".join(text.split())
    )
    return text.replace("$", "<span>&#36;</span>")  # two in one piece of text would be maths

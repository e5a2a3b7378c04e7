"""A table of results that reads well in a terminal and in a notebook."""

import re
from collections.abc import Sequence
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
        header, *rows = (
            [escape_markdown(cell) for cell in row] for row in (self.header, *self.rows)
        )
        lines = [f"| {' | '.join(row)} |" for row in (header, [":--"] * len(header), *rows)]
        return "\n\n".join(["\n".join(lines if rows else []), *map(escape_markdown, self.notes)])


def escape_markdown(text: str) -> str:
    """A name stays a name: never a link, a tag, a formula or the end of its cell."""
    text = re.sub(
        r"[\\`*_<>|&!#~]|\](?=[(\[])", lambda m: f"&#{ord(m[0])};", " ".join(text.split())
    )
    return text.replace("$", "<span>&#36;</span>")  # two in one piece of text would be maths

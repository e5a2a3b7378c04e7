"""A notebook as a flat list of its paragraphs and code cells."""

import hashlib
from dataclasses import dataclass

from nbformat import NotebookNode

from .markup import paragraphs, unlinked


@dataclass(frozen=True, eq=False)
class Passage:
    """`index` is its cell's place in the notebook. `opens` if it is the first of that cell."""

    text: str
    cell: NotebookNode
    index: int
    opens: bool
    fingerprint: str

    @property
    def is_code(self) -> bool:
        return bool(self.cell.cell_type == "code")


def passages(notebook: NotebookNode) -> list[Passage]:
    found = []
    for index, cell in enumerate(notebook.cells):
        is_prose = cell.cell_type == "markdown"
        texts = paragraphs(cell.source) if is_prose else [cell.source.strip("\n")]
        for n, text in enumerate(filter(str.strip, texts)):
            # The build moves links to the glossary about, which is no change to the text.
            plain = unlinked(text) if is_prose else text
            fingerprint = hashlib.sha256(" ".join(plain.split()).encode()).hexdigest()[:8]
            found.append(Passage(text, cell, index, n == 0, fingerprint))
    return found

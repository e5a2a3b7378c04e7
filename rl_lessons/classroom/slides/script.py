"""Reading a lesson's slides.md. docs/development.md describes the format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .markup import is_table, paragraphs, unlinked
from .passages import Passage

FILE = "slides.md"
_OF_CELLS = ("figure", "output", "table", "code", "predict", "choices", "answer", "hint")
_OTHERS = ("mark", "prose", "left", "right", "full", "notes")


@dataclass
class Item:
    """Markdown if `kind` is "text", a pause if "step", and otherwise `@kind text :: options`.

    `passage` is the place in the lesson of what it refers to.
    """

    kind: str
    text: str
    where: str
    options: list[str] = field(default_factory=list)
    passage: int | None = None


@dataclass
class Written:
    title: str
    items: list[Item] = field(default_factory=list)
    notes: str = ""

    @property
    def kinds(self) -> set[str]:
        return {item.kind for item in self.items}

    @property
    def quoted(self) -> list[int]:
        """The passages that it shows."""
        return [x.passage for x in self.items if x.passage is not None and x.kind != "prose"]


def read_script(path: Path, lesson: list[Passage]) -> list[Written]:
    slides: list[Written] = []
    in_notes = False
    for number, line, is_fenced in _lines(path):
        where = f"{path}:{number}"
        if line.startswith("## ") and not is_fenced:
            slides.append(Written(line[3:].strip()))
            in_notes = False
        elif not slides:
            if line.strip():
                raise ValueError(f"{where}: Begin with '## A title'. The cover is made for you.")
        elif in_notes:
            slides[-1].notes += f"{line}\n"
        elif line.startswith("@notes") and not is_fenced:
            slides[-1].notes, in_notes = f"{line.removeprefix('@notes').strip()}\n", True
        elif line.startswith("@") and not is_fenced:
            slides[-1].items.append(_directive(line, where, lesson))
        elif line.strip() == ". . ." and not is_fenced:
            slides[-1].items.append(Item("step", "", where))
        elif (items := slides[-1].items) and items[-1].kind == "text":
            items[-1].text += f"\n{line}"
        elif line.strip():
            items.append(Item("text", line, where))
    return slides


def _lines(path: Path) -> Iterator[tuple[int, str, bool]]:
    is_fenced = False
    for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
        is_fenced ^= line.startswith("```")
        yield number, line, is_fenced


def _directive(line: str, where: str, lesson: list[Passage]) -> Item:
    kind, _, rest = line[1:].partition(" ")
    if kind not in (*_OF_CELLS, *_OTHERS):
        known = ", ".join(f"@{name}" for name in (*_OF_CELLS, *_OTHERS))
        raise ValueError(f"{where}: There is no @{kind}. Use one of {known}.")
    text, *options = (part.strip() for part in rest.split(" :: "))
    item = Item(kind, text, where, options)
    if kind == "prose" or (kind in _OF_CELLS and not is_library_file(item)):
        item.passage = _find(item, lesson)
    return item


def is_library_file(item: Item) -> bool:
    return item.kind == "code" and bool(re.fullmatch(r"rl_lessons/[\w/]+\.py", item.text))


def _find(item: Item, lesson: list[Passage]) -> int:
    """The one passage that holds the text. Among several, one that has it as a whole line."""

    def may_be(passage: Passage) -> bool:
        if item.kind == "prose":
            return not passage.is_code
        return passage.is_code or (item.kind == "table" and is_table(passage.text))

    def holds(passage: Passage) -> bool:
        """Whichever of its words the build has linked to the glossary."""
        plain = passage.text if passage.is_code else unlinked(passage.text)
        return item.text in plain or item.text in passage.text

    found = [i for i, x in enumerate(lesson) if may_be(x) and holds(x)]
    exact = [i for i in found if item.text in lesson[i].text.splitlines()]
    if len(chosen := exact or found) != 1:
        what = "paragraphs" if item.kind == "prose" else "cells"
        raise ValueError(
            f"{item.where}: {len(chosen)} of the lesson's {what} hold {item.text!r}. "
            "Quote a piece that only one has."
        )
    return chosen[0]


def tables(markdown: str) -> list[str]:
    return list(filter(is_table, paragraphs(markdown)))

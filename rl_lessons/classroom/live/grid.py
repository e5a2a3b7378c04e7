"""Which settings of a widget get a frame: all where they are few, or else those the text names."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import TypedDict

from ...launch.copies import shipped_folder
from ..sources import Source

WHOLE = 200  # a widget with no more settings than this keeps them all
FRAMES = 150  # for a larger one, unless the values that its text names need more
_SHORT = 4  # a slider with no more notches than this keeps them all
_LEADING = 9  # the fewest notches for the slider that shows a widget's idea

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
_TEENS = "fifteen sixteen seventeen eighteen nineteen twenty"
_WORDS = {word: float(n) for n, word in enumerate((_UNITS + _TEENS).split())} | {
    "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "seventy": 70, "eighty": 80,
    "ninety": 90, "hundred": 100, "thousand": 1e3, "million": 1e6, "dozen": 12,
    "half": 0.5, "quarter": 0.25, "fifth": 0.2, "tenth": 0.1, "hundredth": 0.01,
}  # fmt: skip
_NUMBER = re.compile(r"(?<![\w.])([-±]?)((?:\d+(?:,\d{3})*(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?)(%?)")
_POWER = re.compile(r"10\^\{?(-?\d+)")
_NOT_PROSE = re.compile(r"(?s:\$\$.*?\$\$)|\[lesson [^\]]*|\]\([^)]*\)|\^\{?-?\d+", re.I)
_HEADING = re.compile(r"^#+ .*", re.MULTILINE)


class Control(TypedDict):
    """As the browser gets it, with the position at which it starts."""

    kind: str
    label: str
    texts: list[str]
    play: bool
    start: int


def text_around(source: Source, index: int) -> str:
    """The prose on both sides of a cell, up to a heading or other code, and what the
    teaching notes and the slides say of its widget."""
    cells = source.notebook.cells

    def prose(side: Sequence[int]) -> list[str]:
        beyond = itertools.dropwhile(lambda i: cells[i].cell_type == "code", side)
        run = itertools.takewhile(lambda i: cells[i].cell_type != "code", beyond)
        return [cells[i].source for i in sorted(run)]

    before = _HEADING.split("\n\n".join(prose(range(index - 1, -1, -1))))[-1]
    after = _HEADING.split("\n\n".join(prose(range(index + 1, len(cells)))))[0]
    calls = re.findall(r"\blesson\w*(\.\w+\()", cells[index].source)
    notes = [item for item in _notes(source) if any(call in item for call in calls)]
    return "\n\n".join([before, after, *notes])


def _notes(source: Source) -> list[str]:
    if source.lesson is None:
        return []
    path = shipped_folder("notebooks") / "teaching" / f"{source.lesson.label}.md"
    items = re.split(r"\n(?=\S)", path.read_text("utf-8"))
    for deck in source.lesson.folder.glob("slides.md"):
        items += re.split(r"\n(?=## )", deck.read_text("utf-8"))
    return items


def numbers(text: str) -> set[float]:
    """In digits or in words. 30% counts as 30, and as 0.3."""
    text = text.replace("−", "-").replace("{,}", ",").replace("\\%", "%")
    found = {10.0 ** int(power) for power in _POWER.findall(text) if abs(int(power)) < 300}
    text = _NOT_PROSE.sub(" ", text)
    for sign, digits, percent in _NUMBER.findall(text):
        size = float(digits.replace(",", ""))
        values = {"": [size], "-": [-size], "±": [size, -size]}[sign]
        found |= {*values, *(value / 100 for value in values if percent)}
    return found | {_WORDS[word] for word in re.findall(r"[a-z]+", text.lower()) if word in _WORDS}


def required(control: Control, text: str) -> set[int]:
    """The positions that no thinning may drop."""
    texts, said = control["texts"], numbers(text)
    every = re.search(rf"\bevery [*$]*{re.escape(control['label'])}(?!\w)", text)
    if control["kind"] != "slider" or len(texts) <= _SHORT or every:
        return set(range(len(texts)))

    def is_named(option: str) -> bool:
        if not _NUMBER.fullmatch(option.replace("−", "-")):
            return True  # a notch with a name of its own is there to be tried
        return any(math.isclose(a, b) for a in numbers(option) for b in said)

    return {0, control["start"], len(texts) - 1} | {i for i, x in enumerate(texts) if is_named(x)}


def grid(controls: Sequence[Control], text: str) -> list[list[int]]:
    """For each control, the positions to keep. Every combination of them gets a frame."""
    sizes = [len(control["texts"]) for control in controls]
    if math.prod(sizes) <= WHOLE:
        return [list(range(size)) for size in sizes]
    kept = [required(control, text) for control in controls]
    # The slider that plays, or else the first long one.
    ranks = [(not x["play"], size < _LEADING) for x, size in zip(controls, sizes, strict=True)]
    leading = ranks.index(min(ranks))

    def widest_gap(c: int) -> tuple[int, int]:
        return max(itertools.pairwise(sorted(kept[c])), key=lambda gap: gap[1] - gap[0])

    def coarseness(c: int) -> float:
        low, high = widest_gap(c)
        return (high - low) / (sizes[c] - 1) * (3 if c == leading else 1)

    def has_room(c: int) -> bool:
        frames = math.prod(len(x) + (i == c) for i, x in enumerate(kept))
        is_too_coarse = c == leading and len(kept[c]) < _LEADING
        return len(kept[c]) < sizes[c] and (frames <= FRAMES or is_too_coarse)

    while growing := list(filter(has_room, range(len(controls)))):
        coarsest = max(growing, key=coarseness)
        kept[coarsest].add(sum(widest_gap(coarsest)) // 2)
    return [sorted(positions) for positions in kept]

"""A notebook's slides: the lesson's written deck with the lecturer's edits, or else its cells."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator

from ...course.table import Lesson
from ...launch.copies import shipped_folder
from ..sources import Source, is_private, slide_type
from .cells import as_notes, from_cells
from .edits import Edits, recognised
from .markup import heading, inline, words
from .passages import Passage, passages
from .placing import Placing
from .quoting import rendered
from .script import FILE, Written, read_script
from .showing import Showing, pictures
from .slide import Slide, block


def compose(source: Source, showing: Showing, *, public: bool = False) -> list[Slide]:
    """If `public`, cells marked Notes are left out of the speaker notes too."""
    source = source if source.lesson else recognised(source)
    if source.lesson and (source.lesson.folder / FILE).is_file():
        return _lecture(source, source.lesson, showing, public)
    notes, slides = from_cells(passages(source.notebook), showing, source.title, public=public)
    slides = slides or [Slide(inline(source.title), kind="cover")]
    slides[0].notes[:0] = notes
    return slides


def _lecture(source: Source, lesson: Lesson, showing: Showing, public: bool) -> list[Slide]:
    edits = Edits(source, lesson)
    script = read_script(lesson.folder / FILE, edits.ours)
    placing = Placing(script, edits.ours)
    drawn = [_drawn(x, home, edits, showing) for x, home in zip(script, placing.homes, strict=True)]
    if left_out := [words(x.title) for x, slide in zip(script, drawn, strict=True) if not slide]:
        showing.warn(f"Left out with the cells that they draw on: {'; '.join(left_out)}.")

    title = (
        heading(edits.theirs[0].text)
        if edits.theirs and not is_private(edits.theirs[0].cell)
        else ""
    )
    renamed = title and edits.is_own(edits.theirs[0]) and edits.twins.get(0) is edits.theirs[0]
    cover = Slide(
        inline(title if renamed else str(lesson)), block(inline(lesson.question)), kind="cover"
    )
    notes = _speaker_notes(lesson, edits, placing, showing, public)
    cover.notes = notes[None]

    kept = [written for written, slide in zip(script, drawn, strict=True) if slide]
    added: dict[int, list[Passage]] = defaultdict(list)
    for after, passage in _additions(edits, placing, kept):
        added[after] += [] if renamed and passage is edits.theirs[0] else [passage]
    shown = [
        edits.twins.get(x.passage)
        for w in kept
        for x in w.items
        if x.kind != "code" and x.passage is not None
    ]

    slides = [cover]
    for n in [-1, *edits.reordered(placing.ends)]:
        if n >= 0:
            slide = drawn[n]
            slides += [slide] if slide else []
            if slide or not public:
                slides[-1].notes += notes[n]
        if added[n]:
            section = _section(edits.theirs, added[n][0]) or source.title
            first, more = from_cells(
                added[n], showing, section, public=public, without_outputs=[x for x in shown if x]
            )
            slides[-1].notes += first
            slides += more
    return slides


def _drawn(written: Written, home: int, edits: Edits, showing: Showing) -> Slide | None:
    """From the lecturer's cells. None if they have gone, or no longer have what the slide shows."""
    others = [x for x in written.items if x.kind != "answer" or x.passage not in edits.gone]
    if any(item.kind != "step" for item in others):  # a derivation outlives the vote that it ends
        written = dataclasses.replace(written, items=others)
    if edits.gone & set(written.quoted or [home]):
        return None
    cells = {x.passage: _version(x.passage, edits) for x in written.items if x.passage is not None}
    try:
        return rendered(written, cells, showing)
    except ValueError:
        ours = {i: dataclasses.replace(x, cell=edits.ours[i].cell) for i, x in cells.items()}
        if any(edits.is_own(x) for x in cells.values()):
            return None
        return rendered(written, ours, showing)  # their outputs were cleared, or are errors


def _version(i: int, edits: Edits) -> Passage:
    """Theirs, unless it is only an older release's."""
    ours, theirs = edits.ours[i], edits.twins.get(i)
    if theirs is None or edits.is_outdated(theirs):
        return dataclasses.replace(ours, index=-1)  # no widget of their notebook is this one
    is_widget = [any("explorer" in x.metadata for x in pictures(y.cell)) for y in (ours, theirs)]
    if is_widget == [True, False] and not edits.is_own(theirs):
        return dataclasses.replace(theirs, cell=ours.cell)
    return theirs


def _speaker_notes(
    lesson: Lesson, edits: Edits, placing: Placing, showing: Showing, public: bool
) -> dict[int | None, list[str]]:
    notes = defaultdict(list)
    teaching = shipped_folder("notebooks") / "teaching" / f"{lesson.label}.md"
    for n, text in placing.teaching_notes(teaching.read_text("utf-8")):
        notes[n].append(f'<div class="teaching">{showing.prose(text)}</div>')
    for i, passage in enumerate(edits.ours):
        if not passage.is_code and i not in edits.gone and not heading(passage.text):
            passage = _version(i, edits)
            notes[placing.owners[i]] += as_notes(passage, showing)
    return notes


def _additions(
    edits: Edits, placing: Placing, kept: list[Written]
) -> Iterator[tuple[int, Passage]]:
    """What the deck would otherwise lack, each with the slide that it follows: -1 is the cover."""
    origins = {twin: i for i, twin in edits.twins.items()}
    whole = {x.passage for w in kept for x in w.items if x.kind == "code" and not x.options}
    quoted = {i for written in kept for i in written.quoted}
    after = -1
    for passage in edits.theirs:
        i, kind = origins.get(passage), slide_type(passage.cell)
        if i:
            after = placing.owners[i]
            while after + 1 < len(placing.ends) and placing.ends[after + 1] <= i:
                after += 1
        asked_for = kind in ("slide", "subslide", "fragment") and i not in quoted
        is_there = i in whole and not passage.cell.get("outputs")
        if kind == "notes" or asked_for or (edits.is_own(passage) and not is_there):
            yield after, passage


def _section(theirs: list[Passage], passage: Passage) -> str:
    before = (x for x in theirs[: theirs.index(passage)] if not (x.is_code or is_private(x.cell)))
    return ["", *filter(None, (heading(x.text) for x in before))][-1]

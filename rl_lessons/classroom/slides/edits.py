"""What a lecturer has changed in their copy of a lesson."""

import dataclasses
import difflib
import functools
import itertools
import json
from pathlib import Path

from ...course.table import LESSONS, Lesson
from ...launch.copies import shipped_folder
from ..sources import Source, is_private, read_notebook
from .passages import Passage, passages

# For each lesson, the fingerprints of its passages in each release. tools/editions.py adds to it.
EDITIONS = Path(__file__).with_name("editions.json")


class Edits:
    """`ours` are the course's passages and `theirs` the copy's. `twins[i]` is what has become of
    our passage i, and `gone` are those of ours that were deleted, or marked Notes or Skip."""

    def __init__(self, source: Source, lesson: Lesson) -> None:
        self.ours, self.theirs = (
            passages(source.original or source.notebook),
            passages(source.notebook),
        )
        now, found = ([x.fingerprint for x in each] for each in (self.ours, self.theirs))
        copied = min([now, *_editions_of(lesson)], key=lambda x: len({*x} ^ {*found}))
        self._now, self._copied, self._known = {*now}, copied, {*now, *copied}
        self.twins = _paired(self.ours, self.theirs)
        fates = {
            i: i not in self.twins or is_private(self.twins[i].cell)
            for i, passage in enumerate(self.ours)
            if i in self.twins or passage.fingerprint in copied
        }
        self.gone = {i for i, is_gone in fates.items() if is_gone}
        # What is newer than their copy goes only if all around it has gone.
        for i in set(range(len(self.ours))) - set(fates):
            around = [j for j in fates if j < i][-1:] + [j for j in fates if j > i][:1]
            self.gone |= {i} if all(fates[j] for j in around) else set()

    def is_own(self, passage: Passage) -> bool:
        """Whether the lecturer wrote or changed it."""
        return passage.fingerprint not in self._known

    def is_outdated(self, passage: Passage) -> bool:
        return passage.fingerprint in self._known and passage.fingerprint not in self._now

    def reordered(self, anchors: list[int]) -> list[int]:
        """The order of slides that draw on these passages of ours, once cells have been moved.

        A deck need not follow its lesson's order, so slides keep theirs within each run of
        passages that the lecturer has left together.
        """
        was = {
            i: self._copied.index(x.fingerprint)
            for i in self.twins.keys() & anchors
            for x in (self.ours[i], self.twins[i])
            if x.fingerprint in self._copied
        }
        follower = dict(itertools.pairwise(sorted(was, key=was.__getitem__)))
        order = sorted(was, key=lambda i: self.theirs.index(self.twins[i]))
        runs = dict.fromkeys(order[:1], 0)
        for before, i in itertools.pairwise(order):
            runs[i] = runs[before] + (follower.get(before) != i)
        keys = list(itertools.accumulate(anchors, lambda run, i: runs.get(i, run), initial=0))
        return sorted(range(len(anchors)), key=lambda n: keys[n + 1])


def recognised(source: Source) -> Source:
    """A notebook that holds most of a lesson is a copy of that lesson, whatever its name."""
    found = {x.fingerprint for x in passages(source.notebook)}

    def share(lesson: Lesson) -> float:
        return max((len(found & {*x}) / len(x) for x in _editions_of(lesson)), default=0)

    if share(lesson := max(LESSONS.values(), key=share)) <= 0.5:
        return source
    original = read_notebook(shipped_folder("notebooks") / lesson.file)
    return dataclasses.replace(source, lesson=lesson, original=original)


def _editions_of(lesson: Lesson) -> list[list[str]]:
    return [edition.split() for edition in _editions().get(Path(lesson.file).stem, [])]


@functools.cache
def _editions() -> dict[str, list[str]]:
    return dict(json.loads(EDITIONS.read_bytes()))


def _paired(ours: list[Passage], theirs: list[Passage]) -> dict[int, Passage]:
    """First what is the same and in order, then what has moved, and then what is most alike."""
    a, b = ([x.fingerprint for x in each] for each in (ours, theirs))
    runs = difflib.SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
    pairs = {i + k: j + k for i, j, size in runs for k in range(size)}
    free = set(range(len(b))) - set(pairs.values())
    left = set(range(len(a))) - set(pairs)
    scored = [(_likeness(ours[i], theirs[j]), i, j) for i in left for j in free]
    for score, i, j in sorted(scored, reverse=True):
        if score >= 0.5 and i not in pairs and j in free:
            pairs[i] = j
            free.remove(j)
    return {i: theirs[j] for i, j in pairs.items()}


def _likeness(a: Passage, b: Passage) -> float:
    if a.is_code != b.is_code:
        return 0
    if a.fingerprint == b.fingerprint or (a.is_code and a.cell.id == b.cell.id):
        return 2
    matcher = difflib.SequenceMatcher(None, a.text.split(), b.text.split())
    return matcher.ratio() if matcher.real_quick_ratio() >= 0.5 else 0

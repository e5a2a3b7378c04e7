"""What a lecturer has changed in their copy of a lesson."""

import difflib
import functools
import json
from pathlib import Path

from ..sources import Source, is_private
from .passages import Passage, passages

# For each lesson, the fingerprints of its passages in each release. tools/editions.py adds to it.
EDITIONS = Path(__file__).with_name("editions.json")


class Edits:
    """`ours` are the course's passages and `theirs` the copy's. `twins[i]` is what has become of
    our passage i, and `gone` are those of ours that were deleted, or marked Notes or Skip."""

    def __init__(self, source: Source) -> None:
        self.ours, self.theirs = (
            passages(source.original or source.notebook),
            passages(source.notebook),
        )
        now, found = ({x.fingerprint for x in each} for each in (self.ours, self.theirs))
        editions = [now, *(set(x.split()) for x in _editions().get(source.name, []))]
        copied = min(editions, key=lambda edition: len(edition ^ found))
        self._now, self._known = now, now | copied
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

"""Which slide each paragraph of a lesson belongs to, by the words they share and where they are."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator

from .markup import heading, is_table, paragraphs, unlinked
from .passages import Passage
from .quizzes import unfolded
from .script import Written
from .showing import markdown_of

_GOES_ON = re.compile(r"Then (?!what|why|how)")  # a question starts something new


class Placing:
    """`owners[i]` is the slide of the lesson's passage i. `homes[n]` is the paragraph that slide n
    was written from, and `ends[n]` the last passage that it draws on."""

    def __init__(self, slides: list[Written], lesson: list[Passage]) -> None:
        self._slides, self._lesson = slides, lesson
        texts = [_tokens(_all_text(slide, lesson)) for slide in slides]
        self._rarity = {
            word: math.log(1 + len(slides) / count)
            for word, count in Counter(word for text in texts for word in text).items()
        }
        self._texts = texts
        prose = [i for i, x in enumerate(lesson) if not x.is_code and not heading(x.text)]
        likeness = {i: self._likeness(lesson[i].text) for i in prose}
        spans = _spans(slides, len(lesson))
        fit = {
            i: [x + _nearness(i, spans[n], slides[n]) for n, x in enumerate(likeness[i])]
            for i in prose
        }
        self.homes = [max(prose, key=lambda i: fit[i][n]) for n in range(len(slides))]
        owners = {i: scores.index(max(scores)) for i, scores in fit.items()}
        owners |= _by_form(lesson, prose, len(slides))
        ties: dict[int, int] = {}
        for n, slide in enumerate(slides):
            ties |= {x.passage: n for x in slide.items if x.passage is not None}
            pinned = (x.passage for x in slide.items if x.kind == "prose")
            self.homes[n] = next(pinned, None) or self.homes[n]
        owners |= ties
        for i in prose:  # what to try goes with the widget above it, whatever its words
            above = max((j for j in range(i) if lesson[j].is_code), default=i)
            if i in ties:
                continue
            if lesson[i].text.startswith("**Try") and above in owners:
                owners[i] = owners[above]
            elif _GOES_ON.match(lesson[i].text) and i - 1 in owners:
                owners[i] = owners[i - 1]
        self.ends = [max(x.quoted or [home]) for x, home in zip(slides, self.homes, strict=True)]
        self.owners: list[int] = []
        for i in range(len(lesson)):  # the rest go with what is before them
            self.owners.append(owners.get(i, self.owners[-1] if i else 0))

    def _likeness(self, text: str) -> list[float]:
        """The cosine with each slide, where a word counts for more the fewer slides have it."""

        def length(words: set[str]) -> float:
            return math.sqrt(sum(self._rarity.get(word, 1) ** 2 for word in words)) or 1

        words = _tokens(text)
        return [length(words & x) ** 2 / length(words) / length(x) for x in self._texts]

    def teaching_notes(self, notes: str) -> Iterator[tuple[int | None, str]]:
        """Each entry of notes.md, and its slide. None stands for the cover."""
        for paragraph in paragraphs(notes):
            if is_table(paragraph):
                yield from self._timings(paragraph)
            elif re.match(r"(-|\d+\.) ", paragraph):
                for item in paragraphs(paragraph, level=1):
                    text = " ".join(item.split()[1:])
                    yield self._slide_for(text), text
            elif not heading(paragraph):
                yield None, re.sub(r"^\[Open the lesson\]\S* ", "", paragraph)

    def _timings(self, table: str) -> Iterator[tuple[int | None, str]]:
        sections = {heading(x.text): i for i, x in enumerate(self._lesson) if not x.is_code}
        for row in table.splitlines()[2:]:
            minutes, section, advice = (x.strip() for x in row.strip("|").split("|", 2))
            start = sections.get(section, 0 if section == "The opening" else None)
            if start is None:
                slide = self._slide_for(f"{section} {advice}")
            else:
                slide = self._first_slide_of(start)
            yield slide, f"**{section}, {minutes} min.** {advice}"

    def _first_slide_of(self, start: int) -> int:
        """Its first paragraph's, unless the cells that the slides quote say otherwise."""
        first = self.owners[min(start + 1, len(self.owners) - 1)]
        first += max(self._slides[first].quoted, default=start) < start
        after = range(start + 1, len(self._lesson))
        section = set(
            itertools.takewhile(lambda i: not self._lesson[i].text.startswith("## "), after)
        )
        quoting = (n for n, slide in enumerate(self._slides) if section & set(slide.quoted))
        return min([first, *quoting, len(self._slides) - 1])

    def _slide_for(self, text: str) -> int:
        if mistake := re.match(r"`\w+` in `(\w+)`", text):  # it goes where its exercise is set
            for i, passage in enumerate(self._lesson):
                if passage.is_code and f'course.exercise("{mistake[1]}")' in passage.text:
                    return self.owners[i]
        if text.startswith("The bug hunt"):  # if the lecture has none, it is homework
            hunts = [n for n, x in enumerate(self._slides) if x.title.startswith("Find the bug")]
            return hunts[-1] if hunts else len(self._slides) - 1
        asking = [n for n, x in enumerate(self._slides) if x.kinds & {"predict", "choices"}]
        if asking and (prediction := re.match(r"The (second )?prediction:", text)):
            return asking[-1 if prediction[1] else 0]
        call = re.match(r"`(lesson\.\w+\()", text)
        for n, slide in enumerate(self._slides):
            if call and any(call[1] in self._lesson[i].text for i in slide.quoted):
                return n
        scores = self._likeness(text)
        return scores.index(max(scores))


def _by_form(lesson: list[Passage], prose: list[int], count: int) -> dict[int, int]:
    """Every lesson says first what it needs, and ends with what to take away. These paragraphs
    touch on all of it, so their words would scatter them."""
    end = next((i for i, x in enumerate(lesson) if x.text == "## Take away"), len(lesson))
    needs = [i for i in prose if re.match(r"\W*You need", lesson[i].text)][:1]
    return dict.fromkeys(needs, 0) | {i: count - 1 for i in prose if i > end}


def _all_text(slide: Written, lesson: list[Passage]) -> str:
    quoted = [unfolded(markdown_of(lesson[i].cell)) for i in slide.quoted]
    quoted += [lesson[i].text for i in slide.quoted]
    return " ".join([slide.title, *(item.text for item in slide.items), *quoted])


def _tokens(text: str) -> set[str]:
    """Words, numbers and symbols, and each pair of neighbours."""
    found = re.findall(r"[\d.]*\d|[^\W\d_]+", unlinked(text).lower())
    return {*found, *map(" ".join, itertools.pairwise(found))}


def _spans(slides: list[Written], count: int) -> list[tuple[int, int]]:
    """The passages that a slide quotes. If none, those between its neighbours' quotations."""
    spans = []
    for n, slide in enumerate(slides):
        before = [0, *(i for x in slides[:n] for i in x.quoted)][-1]
        after = [*(i for x in slides[n:] for i in x.quoted), count][0]
        around = slide.quoted or [before, after]
        spans.append((min(around), max(around)))
    return spans


def _nearness(i: int, span: tuple[int, int], slide: Written) -> float:
    distance = max(span[0] - i, i - span[1], 0)
    return (0.2 if slide.quoted else 0.12) / (1 + distance / 3) - 0.006 * distance

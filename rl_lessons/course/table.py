"""The lessons, in order, from course.toml and each lesson.toml. It needs only the standard library.

A label, such as "05" or "F1", names a lesson for ever and says nothing about its place.
"""

import functools
import importlib
import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

HERE = Path(__file__).parent
PAGES = ("notation.ipynb", "glossary.ipynb")  # beside the lessons, which refer to them

# How `needs` names a lesson: [04], [lesson 04] or [04 · TD and n-step returns].
MENTION = re.compile(r"\[(?:lesson )?(\w+)(?: · [^\]]+)?\]")


@dataclass(frozen=True)
class Lesson:
    """`name` is its folder's. The other fields are its lesson.toml."""

    name: str
    label: str
    file: str
    title: str
    short_title: str
    question: str
    needs: str
    symptoms: Sequence[str] = ()
    extra: str | None = None  # of the package, which its edition for Colab installs

    def __str__(self) -> str:
        return f"{self.label} · {self.title}"

    @property
    def folder(self) -> Path:
        return HERE / "lessons" / self.name

    @property
    def prerequisites(self) -> list["Lesson"]:
        """The lessons that `needs` mentions."""
        return [LESSONS[label] for label in in_order(MENTION.findall(self.needs))]

    def link(self, folder: str = "") -> str:
        return f"[{self}]({folder}{self.file})"

    def module(self, name: str = "lesson") -> ModuleType:
        return importlib.import_module(f"{__package__}.lessons.{self.name}.{name}")


@dataclass(frozen=True)
class Week:
    title: str
    lessons: list[Lesson]
    outcome: str
    reading: str
    note: str = ""


def _read(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text("utf-8"))


@functools.cache
def _lesson(name: str) -> Lesson:
    return Lesson(name, **_read(HERE / "lessons" / name / "lesson.toml"))


def _lessons(names: Iterable[str]) -> list[Lesson]:
    return [_lesson(name) for name in names]


_COURSE = _read(HERE / "course.toml")
PARTS = {part: _lessons(names) for part, names in _COURSE["parts"].items()}
LESSONS = {lesson.label: lesson for part in PARTS.values() for lesson in part}
START = next(iter(LESSONS.values()))
ROUTES = {route: _lessons(names) for route, names in _COURSE["routes"].items()}
CORE = ROUTES["core"]
WEEKS = [Week(**week | {"lessons": _lessons(week["lessons"])}) for week in _COURSE["weeks"]]


def find_lesson(label: object) -> Lesson:
    """By its label as people type it: 5, "05" or "f1"."""
    if (lesson := LESSONS.get(str(label).upper().zfill(2))) is None:
        raise ValueError(f"There is no lesson {label!r:.60}. The labels are {', '.join(LESSONS)}.")
    return lesson


def in_order(labels: Iterable[str]) -> list[str]:
    """Each label once, in the order of the course."""
    return sorted(set(labels), key=list(LESSONS).index)

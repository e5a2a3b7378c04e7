"""A hash of all that could change a notebook's frames, and of little else."""

import hashlib
import importlib.metadata
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ...course.table import HERE, LESSONS
from ..sources import Source
from .steps import Step, lessons_named

_PACKAGE = HERE.parent
_LIBRARIES = ("torch", "numpy", "gymnasium", "matplotlib", "pillow")
_RECORDER = ("drawing.py", "grid.py")
_DRAWS_NOTHING = {"classroom", "commands", "launch", "cli.py", "docs", "notebooks"}
_PROSE = {"notebook.py", "questions.py", "problems.py", "lesson.toml"}  # and all Markdown


def key(source: Source, steps: list[Step]) -> str:
    code = "\n".join(step.code for step in steps)
    files = [*_library(), *_lessons(code), *map(Path(__file__).with_name, _RECORDER)]
    if any(step.is_theirs for step in steps):
        files += _beside(source.path.parent, code)
    versions = [importlib.metadata.version(name) for name in _LIBRARIES]
    digest = hashlib.sha256(repr([versions, [step.code for step in steps]]).encode())
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:20]


def _library() -> Iterator[Path]:
    for path in sorted(_PACKAGE.rglob("*.py")):
        parts = path.relative_to(_PACKAGE).parts
        if parts[0] not in _DRAWS_NOTHING and parts[:2] != ("course", "lessons"):
            yield path


def _files(name: str) -> list[Path]:
    paths = sorted((HERE / "lessons" / name).glob("[!.]*.*"))
    return [x for x in paths if x.is_file() and x.suffix != ".md" and x.name not in _PROSE]


def _text(name: str) -> str:
    return "\n".join(path.read_text("utf-8") for path in _files(name) if path.suffix == ".py")


def _lessons(code: str) -> list[Path]:
    """The files of those that the code reaches: by label, by import, or for a known mistake."""
    texts = {lesson.name: _text(lesson.name) for lesson in LESSONS.values()}
    exercises = {
        exercise: name
        for name, text in texts.items()
        for exercise in re.findall(r'Exercise\(\s*name="(\w+)"', text)
    }
    reached, to_read = {}, [code]
    for text in to_read:
        names = [lesson.name for lesson in lessons_named(text)]
        names += re.findall(r"from (?:rl_lessons\.course\.lessons\.|\.\.)(\w+)", text)
        if re.search(r"(?<!\w)(?:mistake|yours)\(", text):
            names += [
                exercises[x] for x in re.findall(r"""["'](\w+)["']""", text) if x in exercises
            ]
        for name in names:
            if name in texts and name not in reached:
                reached[name] = _files(name)
                to_read.append(texts[name])
    files = [path for name in sorted(reached) for path in reached[name]]
    if any("course.table" in text for text in to_read):  # as the map of the course does
        files += sorted(HERE.rglob("*.toml"))
    return files


def _beside(folder: Path, code: str) -> list[Path]:
    """A lecturer's modules, and the files that their code names."""
    modules = sorted(folder.glob("[!.]*.py"))
    for package in re.findall(r"(?m)^\s*(?:from|import) (\w+)", code):
        modules += sorted(folder.glob(f"{package}/**/*.py"))
    text = "\n".join([code, *(path.read_text("utf-8", "replace") for path in modules)])
    named = (folder / name for name in re.findall(r"""["']([^"'\n\0]{1,200}\.\w+)["']""", text))
    return modules + [path for path in named if os.path.isfile(path)]

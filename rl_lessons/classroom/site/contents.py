"""What the site holds. Pages keep their places in the repository, so their links need no change."""

import itertools
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...course.table import CORE, LESSONS
from ...launch.copies import shipped_folder
from ..sources import Source
from .api import api_pages

_READ_FIRST = ("installing", "debugging", "library", "checker", "mistakes", "agents", "experiments")

_FRONT = """\
# rl_lessons

A Jupyter course that takes you from no reinforcement learning to a DQN, PPO, SAC and GRPO of your
own, and the tested library under it. Sliders set each estimate against the exact truth, a checker
names your mistake, and claims are measured over many seeds, on a laptop.

{widgets}

Read the lessons in order, or take those marked ★, which each stand alone. There is a
[glossary](notebooks/glossary.ipynb), one page of [notation](notebooks/notation.ipynb), a
[guide to the library](docs/library.md), and a [reference](api/library.md) for its names.

"""
_STILL = """\
These pages show every lesson as it was saved, with a still picture in place of each widget. To move
the sliders and have your answers checked, [install the course](docs/installing.md) and open it in
JupyterLab."""
_LIVE = """\
The sliders move and the predictions answer right here, with nothing to install. The lectures are
here too, as <a href="slides/index.html">slides</a>. To run the code and have your answers checked,
[install the course](docs/installing.md) and open it in JupyterLab."""


def page_names(notebooks: Sequence[Source]) -> dict[str, str]:
    """For each notebook's file, a name that suits an address and any file system."""
    names: dict[str, str] = {}
    for notebook in sorted(notebooks, key=lambda x: x.original is None):  # the course's keep theirs
        plain = re.sub(r"[^\w-]+", "-", notebook.name).strip("-")[:80] or "notebook"
        taken = {"index", *(name.casefold() for name in names.values())}
        choices = itertools.chain([plain], (f"{plain}-{n}" for n in itertools.count(2)))
        names[notebook.path.name] = next(x for x in choices if x.casefold() not in taken)
    return names


def gather(source: Path, notebooks: Sequence[Source], *, live: bool) -> None:
    """Write the manual, the reference, the notes and the front page into `source`."""
    docs, names = shipped_folder("docs"), page_names(notebooks)
    teaching = sorted(shipped_folder("notebooks").glob("teaching/[!.]*.md"))
    manual = [path for path in docs.rglob("*") if _is_content(path, docs)]
    for path in (*teaching, *manual):
        copy = source / path.relative_to(docs.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)

    pages = api_pages()
    reference = list(pages)
    lecturers = [f"notebooks/teaching/{path.name}" for path in teaching if path.stem not in LESSONS]
    lecturers.append("notebooks/teaching/index.md")
    pages[lecturers[-1]] = "# Teaching notes\n\n" + _toctree(
        [f"{lesson} <{label}.md>" for label, lesson in LESSONS.items()], ":maxdepth: 1"
    )
    files = [(x, f"notebooks/{names[x.path.name]}.ipynb") for x in notebooks]
    sections = {
        "Lessons": [_menu_entry(notebook, file) for notebook, file in files],
        "Manual": [
            path.relative_to(docs.parent).as_posix()
            for path in sorted(manual, key=_reading_order)
            if path.suffix == ".md"
        ],
        "Reference": reference,
        "For lecturers": lecturers,
    }
    pages["index.md"] = _FRONT.format(widgets=_LIVE if live else _STILL) + "".join(
        f"- []({file}){' ★' if notebook.lesson in CORE else ''}\n"  # MyST fills in its title
        for notebook, file in files
        if notebook.lesson or not notebook.original
    )
    for caption, entries in sections.items():
        if entries:
            hidden = [":hidden:"] if caption == "Lessons" else []  # the page lists them already
            pages["index.md"] += _toctree(entries, f":caption: {caption}", ":maxdepth: 1", *hidden)
    for name, text in pages.items():
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text(text, encoding="utf-8")


def _is_content(path: Path, docs: Path) -> bool:
    parts = path.relative_to(docs).parts
    return path.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts)


def _reading_order(path: Path) -> tuple[int, bool, Path]:
    return (*_READ_FIRST, path.stem).index(path.stem), path.stem == "development", path


def _menu_entry(notebook: Source, file: str) -> str:
    """A lesson goes by its short title, unless the lecturer gave it another."""
    if notebook.lesson and notebook.original:
        heading = notebook.original.cells[0].source.partition("\n")[0]
        if heading == f"# {notebook.title}":
            return f"{notebook.lesson} <{file}>"
    return file


def _toctree(entries: Iterable[str], *options: str) -> str:
    return "\n".join(["", "```{toctree}", *options, "", *entries, "```", ""])

"""`rl-lessons class`. Each action imports its own tools, which are an optional extra."""

import argparse
import importlib.util
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import filelock

from ..blocks._inputs import count
from ..course.table import find_lesson, in_order
from ..experiments.logs import printable
from ..experiments.timing import usable_cores

_NEEDED = ("nbgrader", "sphinx", "myst_nb", "sphinxcontrib.katex", "furo")
_FOR_PAGES = ("turbohtml",)  # assigning and grading go on without it


def teach(arguments: argparse.Namespace) -> int:
    needed = _NEEDED if arguments.action in ("assign", "grade") else _NEEDED + _FOR_PAGES
    if missing := [name for name in needed if not _is_installed(name)]:
        raise ValueError(
            f"The tools for teaching need {missing[0]}, from the `class` extra. In a clone, run "
            'pip install ".[class]". Without one, run pip install "rl-lessons[class] @ URL", '
            "with the git URL or the wheel that you installed."
        )
    actions = {
        "site": _site,
        "slides": _slides,
        "colab": _colab,
        "assign": _assign,
        "grade": _grade,
    }
    actions[arguments.action](arguments)
    return 0


def _is_installed(name: str) -> bool:
    return all(map(importlib.util.find_spec, dict.fromkeys([name.partition(".")[0], name])))


def _log(text: str) -> None:
    print(printable(text), flush=True)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _lessons(given: Sequence[str]) -> list[str]:
    return in_order(find_lesson(x).label for word in given for x in word.split(",") if x)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        with filelock.FileLock(folder / ".lock", timeout=1):
            yield
    except filelock.Timeout:
        raise ValueError(f"Another command is working in {folder}. Wait for it to end.") from None


def _site(arguments: argparse.Namespace) -> None:
    from ..classroom.site.building import build_site

    folder = None if arguments.folder is None else _path(arguments.folder)
    build_site(_path(arguments.out), _log, folder, live=arguments.live, colab=arguments.colab)


def _slides(arguments: argparse.Namespace) -> None:
    from ..classroom.live.recording import record_all
    from ..classroom.slides.writing import check_folder, write_slides
    from ..classroom.sources import read_course, read_pages, which_copy

    out = _path(arguments.out)
    folder = None if arguments.folder is None else _path(arguments.folder)
    check_folder(out)
    sources = read_course(folder)
    if named := [Path(word).name.removesuffix(".ipynb") for word in arguments.lessons or []]:
        try:
            labels = _lessons([word for word in named if word not in {x.name for x in sources}])
        except ValueError as error:
            own = ", ".join(x.name for x in sources if not x.lesson)
            hint = f"Your own are {own}." if own else "One of your own must be in --from."
            raise ValueError(f"{error} {hint}") from None
        sources = [x for x in sources if x.name in named or (x.lesson and x.lesson.label in labels)]
    for line in which_copy(folder):
        _log(line)
    recordings = record_all(sources, _log) if arguments.live else {}
    sources = [recordings[x.name].with_stills(x) if x.name in recordings else x for x in sources]
    write_slides(out, sources, _log, pages=read_pages(folder), recordings=recordings)


def _colab(arguments: argparse.Namespace) -> None:
    from ..classroom.colab.writing import write_editions

    out = _path(arguments.out)
    folder = None if arguments.folder is None else _path(arguments.folder)
    write_editions(out, arguments.source, _log, folder, url=arguments.url, site=arguments.site)


def _assign(arguments: argparse.Namespace) -> None:
    from ..classroom.assigning.releasing import assign
    from ..classroom.assigning.rosters import read_roster

    folder, lessons = _path(arguments.dir), _lessons(arguments.lessons)
    files = [*map(_path, arguments.exercise), *sorted(folder.glob("exercises/[!.]*.py"))]
    own = list({path.resolve(): path for path in files}.values())
    if not lessons and not own:
        raise ValueError("Choose what to set, with --lessons LABEL or --exercise FILE.py.")
    roster = read_roster(_path(arguments.roster), arguments.id, arguments.name)
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        assign(folder, lessons, roster, own, _log)


def _grade(arguments: argparse.Namespace) -> None:
    from ..classroom.assignment import Assignment
    from ..classroom.grading.grader import grade
    from ..classroom.grading.processes import Limits

    folder = _path(arguments.dir)
    workers = usable_cores() if arguments.workers is None else count("--workers", arguments.workers)
    limits = Limits(count("--timeout", arguments.timeout), count("--memory", arguments.memory, 100))
    if (assignment := Assignment.read(folder)) is None:
        raise ValueError(f"{folder} holds no assignment. Give the folder that `assign` made.")
    with _locked(folder):
        source = _path(arguments.submissions)
        grade(folder, assignment, source, limits, workers, _log, trust=arguments.trust)

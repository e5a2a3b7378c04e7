"""`rl-lessons class colab`: a folder of editions, each under its notebook's own file name."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from ..._manifest import Manifest
from ...launch.copies import shipped_folder
from ..addresses import escaped, is_web_folder
from ..site.contents import page_names
from ..sources import read_course, read_pages, which_copy
from .editions import Edition
from .installing import first_cell, read_source
from .links import GLOSSARY, Course, Links

MANIFEST = ".rl-lessons-colab.json"
_ON_GITHUB = "https://colab.research.google.com/github/"
_EXAMPLES = {"--url": f"{_ON_GITHUB}YOU/REPO/blob/main", "--site": "https://YOU.github.io/REPO"}


def write_editions(
    out: Path,
    source: str,
    log: Callable[[str], None],
    folder: Path | None = None,
    *,
    url: str | None = None,
    site: str | None = None,
) -> None:
    """`url` is where `out` will be opened from, and `site` is where the course's site is.

    No lesson is run. Only a file that is still as this command wrote it is replaced or removed.
    """
    requirement = read_source(source)
    url, site = _address("--url", url), _address("--site", site)
    manifest = _manifest_of(out, folder)
    notebooks = [*read_course(folder), *read_pages(folder)]
    for line in which_copy(folder):
        log(line)
    editions = {notebook.path.name: Edition(notebook) for notebook in notebooks}
    headings = {name: edition.headings for name, edition in editions.items()}
    course = Course(url, site, page_names(notebooks), headings, editions[GLOSSARY].terms())

    files = {}
    for name, edition in editions.items():
        said: list[str] = []
        lesson, links = edition.source.lesson, Links(course, edition.source, said.append)
        cell = first_cell(requirement, lesson.extra if lesson else None, course.lessons_at)
        files[name] = edition.written(links, cell).encode(errors="replace")
        for line in dict.fromkeys(said):
            log(f"{name}: {line}")
    kept = manifest.edited(files)
    for name in kept:
        log(f"Kept your {name}. To get a new one, rename yours and run this again.")
    manifest.write(files)
    manifest.remove_all_but(files)  # or a notebook that was withdrawn would stay published

    if (requirement.url or "").startswith(("file:", "git+file:")):
        log(f"The editions install from {requirement.url}, which must then be on Colab's machine.")
    if not url and not site:
        log("With no --url or --site, a link to another lesson keeps only its words.")
    log(f"{len(files) - len(kept)} editions are in {out}. Put them on GitHub, or in Google Drive.")


def _manifest_of(out: Path, folder: Path | None) -> Manifest:
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise ValueError(f"{nearest} is not a folder. Move it, or choose another --out.")
    if out.resolve() in (x.resolve() for x in (folder, shipped_folder("notebooks")) if x):
        raise ValueError(f"{out} holds the lessons themselves. Give --out another folder.")
    if folder and (folder / MANIFEST).exists():
        raise ValueError(f"{folder} holds editions. Give --from the notebooks they were made from.")
    if (manifest := Manifest(out / MANIFEST)).is_newer:
        raise ValueError(f"A later release wrote {out}. Upgrade, or choose another --out.")
    return manifest


def _address(option: str, address: str | None) -> str | None:
    if address is None:
        return None
    address = address.strip().removesuffix("/index.html").rstrip("/")
    if not is_web_folder(address):
        raise ValueError(
            f"{option} takes the web address of a folder, with no ? or #, and not "
            f"{address!r:.100}. One is {_EXAMPLES[option]}"
        )
    if "//drive.google.com" in address:
        raise ValueError(f"A file in Drive has no address by its name. Leave {option} out.")
    if option == "--url":  # a folder as GitHub shows it, whose notebooks would not run there
        on_github = r"(?:https://github\.com/|https://colab\.research\.google\.com/github/)"
        if found := re.fullmatch(rf"{on_github}([^/]+/[^/]+)(?:/(?:tree|blob)/(.+))?", address):
            if not found[2]:
                raise ValueError(f"--url needs the branch too, as in {address}/blob/main")
            address = f"{_ON_GITHUB}{found[1]}/blob/{found[2]}"
    return escaped(address)

"""A student's own copy of the notebooks."""

from pathlib import Path

from .._manifest import Manifest
from ..course.table import LESSONS, PAGES, START

MANIFEST = ".rl-lessons.json"


def shipped_folder(name: str) -> Path:
    """The notebooks or the docs: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    for root in (package, package.parent):
        if (root / "notebooks" / START.file).is_file():
            return root / name
    raise FileNotFoundError("The lessons are missing from this installation. Install it again.")


def shipped_lessons() -> list[Path]:
    return [shipped_folder("notebooks") / lesson.file for lesson in LESSONS.values()]


def shipped_notebooks() -> list[Path]:
    """The lessons, and the pages that they refer to."""
    return [*shipped_lessons(), *(shipped_folder("notebooks") / name for name in PAGES)]


def is_for_lectures(folder: Path) -> bool:
    """Whether `class slides` wrote here, and the lessons were never copied here."""
    return any(folder.glob("*.deck.ipynb")) and not (folder / MANIFEST).exists()


def copy_lessons(folder: Path) -> list[str]:
    """Bring `folder` up to date, keeping the student's edits. Returns the lines to print."""
    manifest = Manifest(folder / MANIFEST)
    files = {path.name: path.read_bytes() for path in shipped_notebooks()}
    kept = [name for name in manifest.edited(files) if not manifest.records(name, files[name])]
    lines = []
    if written := manifest.write(files):
        lines.append(f"Copied {len(written)} of the notebooks to {folder}.")
    if kept:
        lines.append(
            f"Kept your {', '.join(kept)}.\nThis release has another version of each. To get it, "
            "rename yours or move it into a subfolder, and start again. Your progress stays."
        )
    return lines

"""A student's own copy of the notebooks."""

from pathlib import Path

from .._manifest import Manifest
from ..course.table import LESSONS, START

MANIFEST = ".rl-lessons.json"


def shipped_lessons() -> list[Path]:
    """They are inside the package if it came from a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    for folder in (package / "notebooks", package.parent / "notebooks"):
        if (folder / START.file).is_file():
            return [folder / lesson.file for lesson in LESSONS.values()]
    raise FileNotFoundError("The lessons are missing from this installation. Install it again.")


def shipped_notebooks() -> list[Path]:
    """The lessons, and the page that they refer to."""
    lessons = shipped_lessons()
    return [*lessons, lessons[0].with_name("notation.ipynb")]


def shipped_folder(name: str) -> Path:
    """The notebooks or the docs, which lie side by side in a wheel as in a checkout."""
    return shipped_lessons()[0].parents[1] / name


def copy_lessons(folder: Path) -> list[str]:
    """Bring `folder` up to date, keeping the student's edits. Returns the lines to print."""
    manifest = Manifest(folder / MANIFEST)
    files = {path.name: path.read_bytes() for path in shipped_notebooks()}
    kept = [
        f"Kept your {name}. This release has another version: "
        "to get it, rename yours and start again."
        for name in manifest.edited(files)
        if not manifest.records(name, files[name])
    ]
    written = manifest.write(files)
    return [f"Copied {len(written)} of the notebooks to {folder}.", *kept] if written else kept

"""A student's own copy of the notebooks."""

import hashlib
import json
import os
from pathlib import Path

from .._files import write_whole
from ..course.table import LESSONS, START

MANIFEST = ".rl-lessons.json"
_MANIFEST_VERSION = 1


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
    """Bring `folder` up to date, and return a line about each thing that is worth telling.

    The manifest holds a hash of each file as it was copied. Only a file that still has that hash
    is ever replaced.
    """
    folder.mkdir(parents=True, exist_ok=True)
    recorded = read_manifest(folder / MANIFEST)
    hashes, messages, written = dict(recorded or {}), [], 0
    for lesson in shipped_notebooks():
        content, copy = lesson.read_bytes(), folder / lesson.name
        latest = content_hash(content)
        present = content_hash(copy.read_bytes()) if copy.is_file() else None
        untouched = present is not None and present == hashes.get(lesson.name)
        if present != latest and (untouched or not os.path.lexists(copy)):
            write_whole(copy, content)  # half a notebook would be taken for a student's edit
            present, written = latest, written + 1
        if present == latest:
            hashes[lesson.name] = latest
        elif hashes.get(lesson.name) != latest:
            messages.append(
                f"Kept your {lesson.name}. This release has another version: "
                "to get it, rename yours and start again."
            )
    if recorded is not None and hashes != recorded:
        write_manifest(folder / MANIFEST, hashes)
    return [f"Copied {written} of the notebooks to {folder}.", *messages] if written else messages


def write_manifest(path: Path, hashes: dict[str, str]) -> None:
    manifest = {"version": _MANIFEST_VERSION, "sha256": hashes}
    write_whole(path, json.dumps(manifest, indent=1).encode())


def read_manifest(path: Path) -> dict[str, str] | None:
    """The recorded hashes, or None for a later release's manifest, which is then left alone."""
    try:
        manifest = json.loads(path.read_bytes())
        return dict(manifest["sha256"]) if manifest["version"] == _MANIFEST_VERSION else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}  # which is safe: with no record, every file counts as the student's


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

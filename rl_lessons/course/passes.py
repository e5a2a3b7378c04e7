"""Which exercises have been passed, in a small file beside the notebooks.

A pass is only ever added, under a lock, so two kernels cannot undo each other. Where that file
cannot be written, one in the user's home takes its place, and both are always read.
"""

import datetime
import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import filelock

from .._files import decoded, write_whole
from .table import LESSONS

FILE = ".rl-lessons-progress.json"
# An edition for Colab sets this to the lessons' address, with {} for a file's stem, or to "".
EDITIONS = "RL_LESSONS_EDITIONS"
_VERSION, _LARGEST = 1, 1_000_000
_UNSAVED: dict[Path, dict[str, str]] = {}


def _folder() -> Path | None:
    """The working directory, if it holds lessons or runs an edition. Elsewhere no file is left."""
    with suppress(OSError):
        labels = (path.name.partition("_")[0] for path in Path.cwd().glob("*_*.ipynb"))
        if EDITIONS in os.environ or any(label in LESSONS for label in labels):
            return Path.cwd()
    return None


def _files(folder: Path) -> list[Path]:
    key = hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
    try:
        home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    except RuntimeError:  # a user without a home
        return [folder / FILE]
    return [folder / FILE, home / "rl-lessons" / f"progress-{key}.json"]


def _read(path: Path) -> dict[str, Any]:
    """Raises ValueError if it is damaged."""
    try:
        with open(path, "rb") as file:
            state = json.loads(decoded(file.read(_LARGEST)))
    except FileNotFoundError:
        return {"version": _VERSION, "passed": {}}
    except RecursionError:
        state = None
    if not isinstance(state, dict) or not isinstance(state.get("version"), int):
        raise ValueError("not a progress file")
    if state["version"] <= _VERSION and not isinstance(state.get("passed"), dict):
        raise ValueError("not a progress file")
    return state


def passed() -> dict[str, str]:
    """The day on which each exercise was first passed in this folder."""
    if (folder := _folder()) is None:
        return {}
    found = dict(_UNSAVED.get(folder, {}))
    for path in reversed(_files(folder)):
        with suppress(OSError, ValueError):
            if isinstance(own := _read(path).get("passed"), dict):
                found |= own
    return found


def record_pass(name: str) -> str:
    """Never raises. Returns what the student should be told, which is usually nothing."""
    if (folder := _folder()) is None:
        return ""
    if name in (known := passed()) and not _UNSAVED.get(folder):
        return ""
    known.setdefault(name, datetime.date.today().isoformat())
    for path in _files(folder):
        with suppress(OSError):  # a lock's timeout is one too
            if _add(path, known):
                _UNSAVED.pop(folder, None)
                return ""
    _UNSAVED[folder] = known
    return "This pass could not be saved, here or in your home folder. It lasts until a restart."


def _add(path: Path, passes: dict[str, str]) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.with_suffix(".lock"), timeout=0.5):
        try:
            state = _read(path)
        except ValueError:  # kept, in case it can be mended
            digest = hashlib.sha256(path.read_bytes()).hexdigest()[:8]
            path.replace(path.with_suffix(f".damaged-{digest}"))
            state = _read(path)
        if state["version"] > _VERSION:  # a later release's, which this one must not rewrite
            return False
        state["passed"] = passes | state["passed"]
        write_whole(path, (json.dumps(state, indent=1, sort_keys=True) + "\n").encode())
    return True

"""Writing files whole, and reading text. Standard library only, since the launcher uses it too."""

import itertools
import json
import os
import secrets
import shutil
from pathlib import Path


def write_whole(target: Path, content: bytes) -> None:
    """If this fails or is interrupted, `target` is as it was."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with open(partial, "xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        if target.is_file():
            shutil.copymode(target, partial)
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def write_or_set_aside(path: Path, data: bytes) -> Path:
    """Write a file that a person may have open, and return the path that was really written.

    Windows refuses to replace a file that Excel has open. The data then goes beside it, to
    `grades.new-1.csv` or the next free number, since an earlier one may have been edited too.
    """
    try:
        write_whole(path, data)
    except PermissionError:
        siblings = (path.with_stem(f"{path.stem}.new-{n}") for n in itertools.count(1))
        path = next(sibling for sibling in siblings if not sibling.exists())
        write_whole(path, data)
    return path


def decoded(content: bytes) -> str:
    """Text as editors and spreadsheets save it: Unicode, marked or not, or else Windows-1252."""
    encoding = json.detect_encoding(content)
    try:
        return content.decode(encoding).replace("\ufeff", "")
    except UnicodeDecodeError:
        return content.decode("cp1252" if encoding == "utf-8" else encoding, errors="replace")

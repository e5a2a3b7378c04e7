"""Updating the files that a command put in a user's folder, without touching any they edited."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from ._files import write_whole

_VERSION = 2


class Manifest:
    """`hashes` lists, for each file's name, what a command has written there.

    With no readable record, every file counts as the user's. So it does if the record `is_newer`
    than this release, which then leaves it alone.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.folder, self.is_newer = path, path.parent, False
        self.hashes: dict[str, list[str]] = {}
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            record = json.loads(path.read_bytes())
            self.is_newer = record["version"] > _VERSION
            self.hashes = {
                name: [stored] if isinstance(stored, str) else list(stored)  # version 1 has both
                for name, stored in dict(record["sha256"]).items()
                if not self.is_newer
                and (self.folder / name).resolve().is_relative_to(self.folder.resolve())
            }

    def records(self, name: str, content: bytes) -> bool:
        return _hash(content) in self.hashes.get(name, [])

    def edited(self, files: Mapping[str, bytes]) -> list[str]:
        """The names at which writing these files would destroy something of the user's."""
        taken = (name for name in self._changed(files) if os.path.lexists(self.folder / name))
        return [name for name in taken if not self._is_untouched(name)]

    def write(self, files: Mapping[str, bytes]) -> list[str]:
        """Write all those that the user has not edited, or none. Returns the ones that changed."""
        edited = self.edited(files)
        files = {name: content for name, content in files.items() if name not in edited}
        new = {name: [_hash(content)] for name, content in files.items()}
        if changed := self._changed(files):
            # Both versions are recorded meanwhile, so that a later run can go on after a power cut.
            self._save(self.hashes | {k: self.hashes.get(k, []) + new[k] for k in changed})
            self._replace({name: files[name] for name in changed})
        self._save(self.hashes | new)
        return changed

    def remove_all_but(self, names: Collection[str]) -> None:
        """Forget the other recorded files, and delete those that are untouched."""
        for name in filter(self._is_untouched, self.hashes.keys() - names):
            self._remove(name)
        self._save({name: self.hashes[name] for name in self.hashes if name in names})

    def _content(self, name: str) -> bytes | None:
        return path.read_bytes() if (path := self.folder / name).is_file() else None

    def _changed(self, files: Mapping[str, bytes]) -> list[str]:
        return [name for name, content in files.items() if self._content(name) != content]

    def _is_untouched(self, name: str) -> bool:
        return (content := self._content(name)) is not None and self.records(name, content)

    def _replace(self, files: Mapping[str, bytes]) -> None:
        """The writing, which can fill a disk, is over before the first file moves."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=self.folder) as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            for name, content in files.items():
                write_whole(new / name, content)
                if (previous := self._content(name)) is not None:
                    write_whole(old / name, previous)
                    for copy in (new / name, old / name):
                        shutil.copymode(self.folder / name, copy)
            try:
                for name in files:
                    (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                    os.replace(new / name, self.folder / name)
            except BaseException:
                for name in (name for name in files if not (new / name).exists()):
                    if (old / name).exists():
                        os.replace(old / name, self.folder / name)
                    else:
                        self._remove(name)
                raise

    def _remove(self, name: str) -> None:
        (self.folder / name).unlink()
        with suppress(OSError):  # at the first folder that still holds something
            for folder in Path(name).parents[:-1]:
                (self.folder / folder).rmdir()

    def _save(self, hashes: dict[str, list[str]]) -> None:
        if hashes != self.hashes and not self.is_newer:
            record = {"version": _VERSION, "sha256": hashes}
            write_whole(self.path, json.dumps(record, indent=1).encode())
        self.hashes = hashes


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

"""The files in a folder or a zip, and in the zips within. Nothing is unpacked to disk."""

import io
import os
import zipfile
import zlib
from collections.abc import Container, Iterator
from pathlib import Path
from typing import IO

LARGEST_FILE, LARGEST_INNER_ZIP, MOST_FILES = 20_000_000, 500_000_000, 50_000
# One zip packs at best about 1,030 to 1, so only zips of zips that are made to explode pass this.
_MOST_PACKED, _DEEPEST = 2000, 4
_IGNORED = {"__MACOSX", ".ipynb_checkpoints", ".git", ".venv", "__pycache__"}
_IGNORED |= {".DS_Store", "Thumbs.db"}
_UNREADABLE = (OSError, RuntimeError, EOFError, ValueError, zipfile.BadZipFile, zlib.error)

File = tuple[str, bytes | str]


def files_in(source: Path, excluded: Container[Path]) -> Iterator[File]:
    """Each file's path, with its bytes or why they cannot be had."""
    if source.is_file() and _is_zip(source.name):
        try:
            yield from _members(source, "", _MOST_PACKED * source.stat().st_size, 1)
        except zipfile.BadZipFile:
            raise ValueError(f"{source} is not a whole zip file. Download it again.") from None
        return
    paths = [source] if source.is_file() else []
    for folder, folders, names in os.walk(source):
        wanted = (name for name in folders if Path(folder, name).resolve() not in excluded)
        folders[:] = sorted(set(wanted) - _IGNORED)
        paths += [Path(folder, name) for name in sorted(names) if not _is_ignored(name)]
        _require_few(len(paths))
    for path in paths:
        name = path.name if path == source else path.relative_to(source).as_posix()
        name = os.fsencode(name).decode(errors="replace")
        try:
            if path != source and (path.is_symlink() or not path.is_file()):
                raise OSError("it is a link or a device, and not a file")
            if _is_zip(name):
                yield from _members(path, f"{name}/", _MOST_PACKED * path.stat().st_size, 1)
            else:
                with open(path, "rb") as file:
                    yield name, _content(file, LARGEST_FILE)
        except _UNREADABLE as error:
            yield name, f"it cannot be opened ({error})"


def _members(source: Path | IO[bytes], prefix: str, allowed: float, depth: int) -> Iterator[File]:
    """`allowed` is the bytes that it may unpack to, which the zips within it share by size."""
    with zipfile.ZipFile(source) as archive:
        members = {m.filename.replace("\\", "/"): m for m in archive.infolist() if not m.is_dir()}
        members = {name: members[name] for name in sorted(members) if not _is_ignored(name)}
        _require_few(len(members))
        if depth > _DEEPEST or sum(m.file_size for m in members.values()) > allowed:
            raise ValueError("it unpacks to far more than any coursework")
        packed = sum(m.compress_size for m in members.values()) or 1
        for name, member in members.items():
            try:
                with archive.open(member) as file:
                    content = _content(file, LARGEST_INNER_ZIP if _is_zip(name) else LARGEST_FILE)
                if _is_zip(name) and isinstance(content, bytes):
                    share = allowed * member.compress_size / packed
                    yield from _members(io.BytesIO(content), f"{prefix}{name}/", share, depth + 1)
                else:
                    yield prefix + name, content
            except _UNREADABLE as error:
                yield prefix + name, f"it cannot be opened ({error})"


def _content(file: IO[bytes], largest: int) -> bytes | str:
    content = file.read(largest + 1)
    return content if len(content) <= largest else f"it is over the limit of {largest // 10**6} MB"


def _require_few(files: int) -> None:
    if files > MOST_FILES:
        raise ValueError(f"There are over {MOST_FILES:,} files, which is the limit.")


def _is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def _is_ignored(path: str) -> bool:
    parts = path.split("/")
    return not _IGNORED.isdisjoint(parts) or parts[-1].startswith("._")

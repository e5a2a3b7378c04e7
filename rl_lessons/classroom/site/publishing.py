"""Putting a built site into the user's folder, which may hold an older one and files of theirs."""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ..._files import write_whole

MANIFEST = ".rl-lessons-site.json"

_Hashes = dict[str, list[str]]  # for each file of ours, what it may hold


def check_folder(out: Path) -> None:
    """Refuse a folder that is in use for something else, before any time is spent on building."""
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise ValueError(f"{nearest} is not a folder. Give --out a new or empty folder.")
    if not os.access(nearest, os.W_OK):
        raise ValueError(f"You cannot write to {nearest}. Give --out another folder.")
    if not out.exists() or _recorded(out):
        return
    # A new repository for GitHub Pages has only these.
    if others := [name for name in os.listdir(out) if name[0] != "." and name != "CNAME"]:
        raise ValueError(
            f"{out} holds {min(others)}, and no site that this command made. "
            "Give --out a new or empty folder."
        )


def publish(built: Path, out: Path) -> None:
    """Only a file that is still as an earlier build left it is ever replaced or removed."""
    old = _recorded(out)
    files = sorted(path for path in built.rglob("*") if path.is_file())
    new = {path.relative_to(built).as_posix(): [_hash(path)] for path in files}
    changed = [name for name in new if _hash(out / name) not in new[name]]
    for name in changed:
        if os.path.lexists(out / name) and _hash(out / name) not in old.get(name, []):
            raise ValueError(
                f"{out / name} was added or edited by hand, and the site needs its name. "
                "Move it away, or give --out another folder. Nothing was changed."
            )

    # Both versions count as ours meanwhile, so that even after a power cut a build can go on.
    _record(out, {name: old.get(name, []) + new.get(name, []) for name in old | new})
    _replace(sorted(changed, key=lambda name: name.endswith(".html")), built, out)
    _remove((name for name in old.keys() - new if _hash(out / name) in old[name]), out)
    _record(out, new)


def _replace(names: list[str], built: Path, out: Path) -> None:
    """All or none. The copying, which can fill a disk, is over before the first file moves."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as scratch:
        moves = [
            (n, Path(scratch, f"{i}.new"), Path(scratch, f"{i}.old")) for i, n in enumerate(names)
        ]
        for name, fresh, backup in moves:
            shutil.copyfile(built / name, fresh)
            if (out / name).exists():
                shutil.copy2(out / name, backup)
        try:
            for name, fresh, _ in moves:
                (out / name).parent.mkdir(parents=True, exist_ok=True)
                os.replace(fresh, out / name)
        except BaseException:
            for name, fresh, backup in moves:
                if fresh.exists():
                    break
                if backup.exists():
                    os.replace(backup, out / name)
                else:
                    _remove([name], out)
            raise


def _remove(names: Iterable[str], out: Path) -> None:
    for name in names:
        (out / name).unlink()
        with contextlib.suppress(OSError):  # at the first folder that still holds something
            for folder in Path(name).parents[:-1]:
                (out / folder).rmdir()


def _recorded(out: Path) -> _Hashes:
    """With no readable record, every file counts as the user's."""
    try:
        hashes = json.loads((out / MANIFEST).read_bytes())["sha256"]
        return {
            name: list(hashes[name])
            for name in hashes
            if (out / name).resolve().is_relative_to(out.resolve())
        }
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}


def _record(out: Path, hashes: _Hashes) -> None:
    write_whole(out / MANIFEST, json.dumps({"version": 1, "sha256": hashes}, indent=1).encode())


def _hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""

"""Putting a built site into the user's folder, which may hold an older one and files of theirs."""

import os
from pathlib import Path

from ..._manifest import Manifest

MANIFEST = ".rl-lessons-site.json"


def check_folder(out: Path) -> None:
    """Refuse a folder that is in use for something else, before any time is spent on building."""
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise ValueError(f"{nearest} is not a folder. Give --out a new or empty folder.")
    if not os.access(nearest, os.W_OK):
        raise ValueError(f"You cannot write to {nearest}. Give --out another folder.")
    if not out.exists() or Manifest(out / MANIFEST).hashes:
        return
    # A new repository for GitHub Pages has only these.
    if others := [name for name in os.listdir(out) if name[0] != "." and name != "CNAME"]:
        raise ValueError(
            f"{out} holds {min(others)}, and no site that this command made. "
            "Give --out a new or empty folder."
        )


def publish(built: Path, out: Path) -> None:
    """Only a file that is still as an earlier build left it is ever replaced or removed."""
    # Pages go last, so that a visitor never gets one before its pictures.
    paths = sorted(filter(Path.is_file, built.rglob("*")), key=lambda x: (x.suffix == ".html", x))
    files = {path.relative_to(built).as_posix(): path.read_bytes() for path in paths}
    manifest = Manifest(out / MANIFEST)
    if edited := manifest.edited(files):
        raise ValueError(
            f"{out / edited[0]} was added or edited by hand, and the site needs its name. "
            "Move it away, or give --out another folder. Nothing was changed."
        )
    manifest.write(files)
    manifest.remove_all_but(files)

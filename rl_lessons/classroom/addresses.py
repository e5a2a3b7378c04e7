"""Addresses that a lecturer types: of a folder on the web, and of a file beside a notebook."""

import re
from pathlib import Path
from urllib.parse import quote, unquote


def is_web_folder(address: str) -> bool:
    """With no query or fragment, so that a file's name can be added to it."""
    return bool(re.fullmatch(r"https?://[\w.-]+(:\d+)?(/[^?#\x00-\x1f\x7f]*)?", address))


def escaped(address: str) -> str:
    return quote(address, safe="/:%@+=,")


def paths_meant(folder: Path, address: str) -> list[Path]:
    """The files that it may name, in a notebook in `folder`, with the likeliest first."""
    name = unquote(re.split("[?#]", address)[0]).replace("\\", "/")
    # To JupyterLab, a path that starts with a slash starts in the folder that it serves.
    return [folder / x for x in (address, name, name.lstrip("/"))]

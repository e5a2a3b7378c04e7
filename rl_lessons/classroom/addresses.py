"""Addresses that a lecturer types: of a folder on the web, and of a file beside a notebook."""

import base64
import mimetypes
import re
from contextlib import suppress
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


def embedded_picture(folder: Path, address: str, max_mb: float) -> str | None:
    """The file as a `data:` address. None if it is missing, not a picture, or too large."""
    for path in paths_meant(folder, address):
        kind = "image/webp" if path.suffix == ".webp" else mimetypes.guess_type(path)[0] or ""
        with suppress(OSError, ValueError):
            if kind.startswith("image/") and path.stat().st_size <= max_mb * 1e6:
                return data_address(kind, path.read_bytes())
    return None


def data_address(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"

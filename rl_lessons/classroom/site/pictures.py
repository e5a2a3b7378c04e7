"""A Sphinx extension for the notebooks' pictures: those of outputs, and a lecturer's own files."""

import base64
import hashlib
import html
import io
import json
import mimetypes
import os
import re
from pathlib import Path

from docutils import nodes  # type: ignore[import-untyped]
from PIL import Image
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.util.typing import ExtensionMetadata

from ..addresses import paths_meant
from .notebooks import ATTACHED

_LOG = logging.getLogger(__name__)
_SRC = re.compile(r"""(<\w+\b[^<>]*?\ssrc\s*=\s*)("[^"]*"|'[^']*'|[^\s>]+)""", re.IGNORECASE)


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_config_value("own_folder", "", "env")
    for step in (_describe_outputs, _fetch_files):
        app.connect("doctree-read", step, priority=100)  # before Sphinx collects the pictures
    return {"parallel_read_safe": True}


def _describe_outputs(app: Sphinx, page: nodes.document) -> None:
    """myst-nb drops the alt text in an output's metadata. It names each file by its hash."""
    path = Path(app.env.doc2path(app.env.docname))
    if path.suffix != ".ipynb":
        return
    described = {}
    for cell in json.loads(path.read_bytes())["cells"]:
        for output in (x for x in cell.get("outputs", []) if "image/png" in x.get("data", {})):
            png = base64.b64decode("".join(output["data"]["image/png"]))
            alt = output["metadata"].get("image/png", {}).get("alt", "")
            described[hashlib.sha256(png).hexdigest()] = alt, Image.open(io.BytesIO(png)).width
    for image in filter(_is_output, page.findall(nodes.image)):
        image["alt"], width = described.get(Path(image["uri"]).stem, ("", None))
        if width:  # Sphinx then links it to its file, which a phone can enlarge
            image.setdefault("width", str(width))


def _is_output(image: nodes.image) -> bool:
    return image.parent.get("mime_type", "").startswith("image/")


def _fetch_files(app: Sphinx, page: nodes.document) -> None:
    if not app.env.docname.startswith("notebooks/"):
        return
    for image in [x for x in page.findall(nodes.image) if not _is_output(x)]:
        if address := _copied(app, image["uri"], Path(app.srcdir), "/"):
            image["uri"] = address
        else:
            image.replace_self(nodes.inline(text=image.get("alt", "")))

    def moved(found: re.Match[str]) -> str:
        address = _copied(app, html.unescape(found[2].strip("\"'")), Path(app.outdir), "../")
        return f'{found[1]}"{html.escape(address or "data:,")}"'

    for raw in list(page.findall(nodes.raw)):
        if "data-player=" not in raw.astext():
            raw[:] = [nodes.Text(_SRC.sub(moved, raw.astext()))]


def _copied(app: Sphinx, address: str, root: Path, way_to_root: str) -> str | None:
    """The picture's new address, or None if there is no such picture."""
    if address.startswith("data:"):
        return address
    if re.match(r"(https?:)?//", address):
        _LOG.warning("%s loads %s from another host.", app.env.docname, address)
        return address
    is_attached = address.startswith(f"{ATTACHED}/")
    folder = app.srcdir / "notebooks" if is_attached else Path(app.config.own_folder)
    file = next(filter(os.path.isfile, paths_meant(folder, address)), None)
    kind = mimetypes.guess_type(file)[0] if file else None
    if not file or not (file.suffix == ".webp" or re.match("image|video|audio", kind or "")):
        _LOG.warning("%s shows %s, but there is no such picture.", app.env.docname, address)
        return None
    content = file.read_bytes()
    copy = f"_images/{hashlib.sha256(content).hexdigest()[:16]}{file.suffix.lower()}"
    (root / "_images").mkdir(parents=True, exist_ok=True)
    (root / copy).write_bytes(content)
    return way_to_root + copy

"""A Sphinx extension, which makes pages written for JupyterLab and GitHub read the same here."""

import base64
import html
import io
import json
import posixpath
import re
from pathlib import Path

from docutils import nodes  # type: ignore[import-untyped]
from PIL import Image
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.transforms import SphinxTransform
from sphinx.util import logging
from sphinx.util.typing import ExtensionMetadata

_LOG = logging.getLogger(__name__)


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_transform(_LowerAnchors)
    for step in (_adapt_notebook, _adapt_maths, _adapt_links):
        app.connect("doctree-read", step, priority=100)  # before Sphinx collects the downloads
    return {"parallel_read_safe": True}


class _LowerAnchors(SphinxTransform):
    """JupyterLab's anchors keep the heading's capitals, and MyST's do not."""

    default_priority = 100  # before MyST looks for them

    def apply(self, **_: object) -> None:
        for link in self.document.findall(nodes.Element):
            key = "refuri" if link.get("id_link") else "reftargetid"
            if link.get(key):
                link[key] = link[key].lower()


def _adapt_notebook(app: Sphinx, page: nodes.document) -> None:
    path = Path(app.env.doc2path(app.env.docname))
    if path.suffix != ".ipynb":
        return
    link = addnodes.download_reference(
        "", "", nodes.inline(text="Download this notebook"), reftarget=path.name
    )
    title = next(page.findall(nodes.title))
    title.parent.insert(title.parent.index(title) + 1, nodes.paragraph("", "", link))

    # myst-nb drops the alt text in an output's metadata.
    cells = json.loads(path.read_bytes())["cells"]
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    pictures = [output for output in outputs if "image/png" in output.get("data", {})]
    images = [i for i in page.findall(nodes.image) if i.parent.get("mime_type") == "image/png"]
    for image, output in zip(images, pictures, strict=True):
        image["alt"] = output["metadata"].get("image/png", {}).get("alt", "")
        # Sphinx links an image that has a width to its file, which a phone can then enlarge.
        png = base64.b64decode("".join(output["data"]["image/png"]))
        image.setdefault("width", str(Image.open(io.BytesIO(png)).width))


def _adapt_maths(app: Sphinx, page: nodes.document) -> None:
    for block in page.findall(nodes.math_block):
        if not block.get("nowrap"):
            # sphinxcontrib-katex writes this out unescaped, so that `a<b` would open a tag.
            block["latex"] = html.escape(block.astext(), quote=False)
    for raw in list(page.findall(nodes.raw)):
        if "<summary>" in raw.astext() and "text_html" not in raw["classes"]:
            # To Markdown a fold's title is HTML, but JupyterLab renders the maths in it.
            raw[:] = [nodes.Text(re.sub(r"\$([^$\n]+)\$", r"\\(\1\\)", raw.astext()))]


def _adapt_links(app: Sphinx, page: nodes.document) -> None:
    for link in list(page.findall(addnodes.pending_xref)):
        if link["reftype"] != "myst" or link["refdomain"] == "doc":
            continue
        written = link["reftarget"].partition("#")[0]
        target = posixpath.normpath(posixpath.join(posixpath.dirname(app.env.docname), written))
        if target == "README.md":
            link.attributes.update(refdomain="doc", reftarget="index", reftargetid=None)
            continue
        # The site holds neither source code nor folders, so such a link becomes its words.
        if target.startswith(("docs/", "notebooks/")) and not (app.srcdir / target).is_dir():
            _LOG.warning("There is no %s to link to.", target, location=link)
        link.replace_self(link[0].children)

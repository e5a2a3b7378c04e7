"""A Sphinx extension, which makes pages written for JupyterLab and GitHub read the same here."""

import html
import posixpath
import re
from pathlib import Path
from urllib.parse import unquote

from docutils import nodes  # type: ignore[import-untyped]
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.transforms import SphinxTransform
from sphinx.util import logging
from sphinx.util.typing import ExtensionMetadata

DOWNLOADS = "downloads"
_LOG = logging.getLogger(__name__)


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_config_value("page_links", {}, "env")  # what follows each notebook's title
    app.add_config_value("page_names", {}, "env")  # by the name of the notebook's own file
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
    download = nodes.inline(text="Download this notebook")
    links = nodes.paragraph()
    links += addnodes.download_reference("", "", download, reftarget=f"/{DOWNLOADS}/{path.name}")
    for text, address in app.config.page_links.get(path.stem, {}).items():
        links += [nodes.Text(" · "), nodes.reference("", text, refuri=address)]
    title = next(page.findall(nodes.title))
    title.parent.insert(title.parent.index(title) + 1, links)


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
        if name := app.config.page_names.get(unquote(target).removeprefix("notebooks/")):
            link.attributes.update(refdomain="doc", reftarget=f"notebooks/{name}", reftargetid=None)
            continue
        # The site holds neither source code nor folders, so such a link becomes its words.
        if target.startswith(("docs/", "notebooks/")) and not (app.srcdir / target).is_dir():
            _LOG.warning("There is no %s to link to.", target, location=link)
        link.replace_self(link[0].children)

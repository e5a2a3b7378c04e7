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
# Code and tags come first, so that a dollar in them is passed over.
_MATHS = re.compile(
    r"(?s:<(pre|code|script|style)\b.*?</\1>)|<\w[^>]*>"
    r"|\$\$(?P<block>[^$]+)\$\$|\$(?P<inline>[^$\n]+)\$"
)
_LINK = re.compile(r"""(?P<tag><a\b[^>]*?)\shref=["'](?!\w+:|//)(?P<file>[^#"']+)[^"']*["']""")


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_config_value("page_links", {}, "env")  # what follows each notebook's title
    app.add_config_value("page_names", {}, "env")  # by the name of the notebook's own file
    app.add_transform(_Anchors)
    for step in (_adapt_notebook, _adapt_maths, _adapt_links):
        app.connect("doctree-read", step, priority=100)  # before Sphinx collects the downloads
    return {"parallel_read_safe": True}


class _Anchors(SphinxTransform):
    """A link may lead to a heading, or to an `<a id=...>` that MyST knows nothing of."""

    default_priority = 100  # before MyST looks for them

    def apply(self, **_: object) -> None:
        markup = "".join(raw.astext() for raw in _html_in_prose(self.document))
        in_html = re.findall(r"""\s(?:id|name)=["']?([^"'>]+)""", markup)
        for link in self.document.findall(nodes.Element):
            if link.get("reftargetid"):
                link["reftargetid"] = _slug(link["reftargetid"])
            elif link.get("id_link") and unquote(link["refuri"][1:]) in in_html:
                link["id_link"] = False
            elif link.get("id_link"):
                link["refuri"] = f"#{_slug(link['refuri'])}"


def _slug(anchor: str) -> str:
    """JupyterLab's anchors keep the heading's capitals and punctuation, and MyST's do not."""
    return re.sub(r"[^\w-]", "", unquote(anchor).lower())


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
        # KaTeX looks only between delimiters, even for an environment, and numbers those itself.
        block.attributes.update(nowrap=False, number=None)
        # sphinxcontrib-katex writes this out unescaped, so that `a<b` would open a tag.
        block["latex"] = html.escape(block.astext(), quote=False)

    def for_katex(found: re.Match[str]) -> str:
        block, inline = found["block"], found["inline"]
        return rf"\[{block}\]" if block else rf"\({inline}\)" if inline else found[0]

    for raw in _html_in_prose(page):  # such as a fold's title
        raw[:] = [nodes.Text(_MATHS.sub(for_katex, raw.astext()))]


def _adapt_links(app: Sphinx, page: nodes.document) -> None:
    for link in list(page.findall(addnodes.pending_xref)):
        if link["reftype"] != "myst" or link["refdomain"] == "doc":
            continue
        written, _, anchor = link["reftarget"].partition("#")
        if name := _page_meant(app, written, link):
            link.attributes.update(refdomain="doc", reftarget=name)
            link["reftargetid"] = None if name == "index" else _slug(anchor)
        else:
            link.replace_self(link[0].children)

    def to_page(found: re.Match[str]) -> str:
        if name := _page_meant(app, html.unescape(found["file"]), page):
            return f'{found["tag"]} href="{app.builder.get_relative_uri(app.env.docname, name)}"'
        return found["tag"]

    if app.env.docname.startswith("notebooks/"):
        for raw in _html_in_prose(page):
            raw[:] = [nodes.Text(_LINK.sub(to_page, raw.astext()))]


def _page_meant(app: Sphinx, written: str, place: nodes.Node) -> str | None:
    """The site holds neither source code nor folders, so a link to those becomes its words."""
    target = posixpath.normpath(posixpath.join(posixpath.dirname(app.env.docname), written))
    if target == "README.md":
        return "index"
    if name := app.config.page_names.get(unquote(target).removeprefix("notebooks/")):
        return f"notebooks/{name}"
    if target.startswith(("docs/", "notebooks/")) and not (app.srcdir / target).is_dir():
        _LOG.warning("There is no %s to link to.", target, location=place)
    return None


def _html_in_prose(page: nodes.document) -> list[nodes.raw]:
    """MyST passes it on untouched, but JupyterLab renders its maths and follows its links."""
    return [raw for raw in page.findall(nodes.raw) if "text_html" not in raw["classes"]]

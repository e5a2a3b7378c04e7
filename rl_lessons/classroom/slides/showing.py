"""What a notebook's cells hold, as HTML that needs no other file."""

import base64
import html
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from nbformat import NotebookNode
from PIL import Image

from ...course.kit.slots import slot_of
from ..addresses import data_address, embedded_picture
from .markup import highlighted, to_html
from .passages import Passage

_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml")
_WIDEST = 1256  # pixels. A figure's 16 px text then has 20
_MAX_MB = 20
_ANSI = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_STAND_IN = re.compile(r"^(Your \w+ .* the library's solution|The cells below use your \w+)\.$")
# The sanitizer writes every attribute in double quotes.
_LINK = re.compile(
    r'(?s)<a(?: \w+="[^"]*")*? href="(?P<address>[^"]*)"(?: \w+="[^"]*")*>(?P<words>.*?)</a>'
)


@dataclass(frozen=True)
class Showing:
    """`folder` is the notebook's. `player` gives the HTML of a cell's recorded widget, if any."""

    folder: Path
    target_of: Callable[[str], str | None] = lambda address: None
    player: Callable[[int], str | None] = lambda index: None
    warn: Callable[[str], None] = print

    def prose(self, markdown: str, cell: NotebookNode | None = None) -> str:
        return self.with_pictures(self._with_links(to_html(markdown)), cell)

    def _with_links(self, markup: str) -> str:
        """A link to a file goes where `target_of` says. If nowhere, only its words stay."""

        def linked(link: re.Match[str]) -> str:
            if re.match(r"\w+:|//", link["address"]):
                return link[0]
            path, mark, anchor = link["address"].partition("#")
            if (target := self.target_of(html.unescape(path))) is None:
                return link["words"]
            return f'<a href="{target}{mark}{anchor}">{link["words"]}</a>'

        return _LINK.sub(linked, markup)

    def with_pictures(self, markup: str, cell: NotebookNode | None = None) -> str:
        def embedded(tag: re.Match[str]) -> str:
            address = html.unescape(tag[2])
            if address.startswith("data:"):
                return tag[0]
            if re.match(r"(?i)(https?:)?//", address):
                self.warn(f"{address} will show only when you are online.")
                return f"{tag[1]}{'https:' * address.startswith('//')}{tag[2]}{tag[3]}"
            if data := self._picture(address, cell.get("attachments", {}) if cell else {}):
                return f"{tag[1]}{data}{tag[3]}"
            name = unquote(address)
            self.warn(f"Left out {name}: it is missing, not a picture, or over {_MAX_MB} MB.")
            return f"<i>[{html.escape(name)}]</i>"

        return re.sub(
            r'(<img(?: \w+="[^"]*")*? src=")([^"]*)("(?: \w+="[^"]*")*>)', embedded, markup
        )

    def _picture(self, address: str, attachments: dict[str, dict[str, str]]) -> str | None:
        if address.startswith("attachment:"):
            by_name = {unquote(name): bundle for name, bundle in attachments.items()}
            return _address(by_name.get(unquote(address.removeprefix("attachment:")), {}))
        return embedded_picture(self.folder, address, _MAX_MB)

    def figure(self, passage: Passage, output: NotebookNode) -> str:
        """A widget's still loses its footer, whose settings become text."""
        address = _address(output.data)
        alt = output.metadata.get("image/png", {}).get("alt") or output.data.get("text/plain", "")
        still, width = output.metadata.get("explorer"), _WIDEST
        if "image/png" in output.data:
            try:
                image = Image.open(io.BytesIO(base64.b64decode(output.data["image/png"])))
                width = min(width, round(1.6 * image.width))
                if still:
                    image.crop((0, 0, image.width, still["height"])).save(
                        png := io.BytesIO(), "png"
                    )
                    address = data_address("image/png", png.getvalue())
            except (OSError, ValueError):
                self.warn(f"Left out a damaged picture, under: {passage.text[:40]!r}")
                return ""
        picture = f'<img src="{address}" alt="{html.escape(alt)}" width="{width}">'
        if not still:
            return f"<figure>{picture}</figure>"
        pairs = (html.escape(setting).partition(": ") for setting in still["settings"])
        settings = "".join(f"<span>{name}: <b>{value}</b></span>" for name, _, value in pairs)
        return (
            f'<figure data-slot="{slot_of(passage.text)}"><div class="moving">'
            f"{self.player(passage.index) or ''}</div>"
            f'<div class="still"><p class="settings">{settings}</p>{picture}</div></figure>'
        )


def pictures(cell: NotebookNode) -> list[NotebookNode]:
    return [output for output in cell.get("outputs", []) if has_picture(output)]


def has_picture(output: NotebookNode) -> bool:
    return any(kind in output.get("data", {}) for kind in _PICTURES)


def markdown_of(cell: NotebookNode) -> str:
    return "\n\n".join(x.get("data", {}).get("text/markdown", "") for x in cell.get("outputs", []))


def printed(output: NotebookNode) -> list[str]:
    """The lines of an output that is plain text. Warnings and progress bars are left out."""
    if output.output_type == "error":
        text = f"{output.ename}: {output.evalue}"
    elif output.output_type == "stream":
        text = output.text if output.name == "stdout" else ""
    else:
        text = output.data.get("text/plain", "") if len(output.data) == 1 else ""
    lines = (x.rstrip("\r").rpartition("\r")[2] for x in _ANSI.sub("", text).rstrip().split("\n"))
    return [line for line in lines if not _STAND_IN.match(line)] if text.strip() else []


def listing(lines: list[str], language: str, marks: dict[int, int] | None = None) -> str:
    """In the largest type at which it fits. `marks` gives the step at which a line lights up."""
    rows = highlighted("\n".join(lines), language).split("\n")[: len(lines)]
    for row, step in (marks or {}).items():
        rows[row] = f'<mark data-step="{step}">{rows[row]}</mark>'
    text, columns = "\n".join(rows), max([1, *map(len, lines)])
    return f'<pre class="{language}" style="--columns: {columns}"><code>{text}</code></pre>'


def _address(bundle: dict[str, str]) -> str | None:
    for kind in _PICTURES:
        if kind in bundle and "<" in bundle[kind]:  # an output's SVG is text, and not base64
            return data_address(kind, bundle[kind].encode())
        if kind in bundle:
            return f"data:{kind};base64,{html.escape(''.join(bundle[kind].split()))}"
    return None

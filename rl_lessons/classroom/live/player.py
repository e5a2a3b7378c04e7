"""The HTML that plays a widget's frames. A page that holds any needs SCRIPT and STYLE, once."""

import html
import json
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import quote

from ...course.table import HERE
from .grid import Control


class Widget(TypedDict):
    """Frames are numbered in the order of `itertools.product(*kept)`."""

    number: int
    alt: str
    size: tuple[int, int]
    controls: list[Control]
    kept: list[list[int]]
    still: dict[str, Any]


def _joined(suffix: str) -> str:
    """The notebooks' own controls, and then the player."""
    paths = HERE / f"kit/explorer{suffix}", Path(__file__).with_suffix(suffix)
    return "\n".join(path.read_text("utf-8") for path in paths)


# Not a module, which a browser would refuse to load from disk.
SCRIPT = "(() => {\n" + _joined(".js").replace("export default ", "void ") + "})();\n"
STYLE = _joined(".css")


def player_html(widget: Widget, address: str) -> str:
    """It shows the first picture even where scripts are off."""
    controls, first = [], 0
    for control, kept in zip(widget["controls"], widget["kept"], strict=True):
        start = kept.index(control["start"])
        controls.append({**control, "texts": [control["texts"][i] for i in kept], "start": start})
        first = first * len(kept) + start
    folder, (width, height) = quote(address), widget["size"]
    data = html.escape(json.dumps({"folder": folder, "controls": controls}))
    shared = f'width="{width}" height="{height}" loading="lazy"'
    return (
        f'<div class="rl-explorer" data-player="{data}">'
        f'<div class="rl-picture" role="img" aria-label="{html.escape(widget["alt"])}">'
        f'<img alt="" src="{folder}/axes.webp" {shared}>'
        f'<img alt="" src="{folder}/{first}.webp" {shared}></div></div>'
    )

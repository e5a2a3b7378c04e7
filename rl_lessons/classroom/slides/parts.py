"""A lesson's cells as parts, none of them taller than a slide."""

import base64
import html
import io
import re
from dataclasses import dataclass, replace
from typing import Any

from PIL import Image

from .markup import fenced
from .measuring import BODY_HEIGHT, DENSE_TEXT, GAP, WIDTH, height
from .splitting import kind, pieces, tallest

Cell = dict[str, Any]

_IMPORT = re.compile(r"(?m)^(import|from) .*\n?")
_KIT_CALL = re.compile(r"(lesson|course)\.\w+\(.*\)")
_TALLEST_PICTURE = 480  # which leaves four lines of text under it
_SMALLEST_PICTURE = 0.85  # of its own size, or its labels are too small for a room


@dataclass(frozen=True)
class Part:
    """`markdown` is all that the part shows.

    In JupyterLab a code `cell` shows it instead, live, less what `tags` hide. A cell cannot be
    divided, so what is too long for a slide is hidden there and shown by parts with no cell.
    """

    markdown: str
    height: float
    kind: str
    cell: Cell | None = None
    tags: tuple[str, ...] = ()
    caption: str = ""  # code that only asks for the output, and so is not worth a slide's room
    picture: int = 0  # its height. A live widget fits its controls into that too


def text_parts(markdown: str, limit: float = BODY_HEIGHT) -> list[Part]:
    return [Part(piece, height(piece), kind(piece)) for piece in pieces(markdown, limit)]


def imports(cell: Cell) -> str:
    """The imports of a cell that is the lesson's set-up and nothing else, but for a picture."""
    rest = _IMPORT.sub("", cell["source"]).strip()
    is_set_up = not rest or _KIT_CALL.fullmatch(rest)
    return cell["source"].strip().removesuffix(rest).strip() if is_set_up else ""


def code_parts(cell: Cell, limit: float = BODY_HEIGHT) -> list[Part]:
    """Exactly one of the parts holds the cell."""
    source = cell["source"].strip().removeprefix(imports(cell)).strip()
    quiet = not source or (bool(_KIT_CALL.fullmatch(source)) and bool(cell["outputs"]))
    code = "" if quiet else fenced(source, "python")
    caption = source if quiet else ""

    if code and (both := _live(cell, code, limit)):
        return [both]
    listing = text_parts(code)
    if cell["outputs"] and (output := _live(cell, "", limit) or _live(cell, "", BODY_HEIGHT)):
        return [*listing, replace(output, caption=caption)]

    copies = [
        part
        for text, natural in _outputs(cell)
        for part in ([_picture(text, natural, BODY_HEIGHT)] if natural else _copy(text))
    ]
    if len(listing) == 1:
        return [replace(listing[0], cell=cell, tags=("no-output",)), *copies]
    return [Part("", 0, "hidden", cell, ("no-input", "no-output"), caption), *listing, *copies]


def shrunk(part: Part, by: int) -> Part:
    size = part.picture - by
    markdown = part.markdown.replace(_sized("<img", part.picture), _sized("<img", size))
    return replace(part, markdown=markdown, height=part.height - by, picture=size)


def _copy(output: str) -> list[Part]:
    """An exercise stays in one part, if only its solution was too long."""
    parts = text_parts(output)
    whole = "\n\n".join(part.markdown for part in parts)
    return [Part(whole, tallest(whole), "fold")] if tallest(whole) <= BODY_HEIGHT else parts


def _live(cell: Cell, code: str, limit: float) -> Part | None:
    """The code, if any, and all the outputs as one part, or None if they need more than `limit`."""
    outputs, tags = _outputs(cell), () if code else ("no-input",)
    text = "\n\n".join([code, *(text for text, natural in outputs if not natural)]).strip()
    pictures = [natural for _, natural in outputs if natural]
    used = tallest(text)
    if pictures:
        each = (limit - used) / len(pictures)
        if each - GAP < _SMALLEST_PICTURE * max(pictures):
            return None
        size = _picture("", max(pictures), each).picture
        shown = (_sized(text, size) if natural else text for text, natural in outputs)
        markdown = "\n\n".join([code, *shown]).strip()
        return Part(markdown, used + len(pictures) * (size + GAP), "picture", cell, tags, "", size)
    shape = "fold" if "</summary>\n" in text and "```python" not in text else "cell"
    if used <= limit:
        return Part(text, used, shape, cell, tags)
    if "<details" in text and "```" not in text and height(text, DENSE_TEXT) <= limit:
        return Part(text, limit, shape, cell, (*tags, "dense"))
    return None


def _picture(tag: str, natural: int, limit: float) -> Part:
    size = int(min(natural * WIDTH / 1000, _TALLEST_PICTURE, limit - GAP))
    return Part(_sized(tag, size), size + GAP, "picture", picture=size)


def _sized(tag: str, size: int) -> str:
    return tag.replace("<img", f'<img height="{size}"', 1)


def _outputs(cell: Cell) -> list[tuple[str, int]]:
    """Each output as Markdown, with its height if it is a picture and 0 if it is not."""
    found, printed = [], ""
    outputs: list[dict[str, Any]] = [*cell["outputs"], {}]  # the last one flushes what was printed
    for output in outputs:
        if "text" in output:
            printed += output["text"]
            continue
        if printed.strip():
            found.append((fenced(printed, "text"), 0))
        printed, data = "", output.get("data", {})
        if png := "".join(data.get("image/png", "").split()):
            natural = Image.open(io.BytesIO(base64.b64decode(png))).height
            alt = html.escape(" ".join(data.get("text/plain", "").split()))
            found.append((f'<img alt="{alt}" src="data:image/png;base64,{png}">', natural))
        elif "text/html" in data:  # on one line, since a blank one would end it in Markdown
            found.append((data["text/html"].strip().replace("\n", "&#10;"), 0))
        elif "text/markdown" in data:
            found.append((data["text/markdown"].strip(), 0))
        elif "text/plain" in data:
            found.append((fenced(data["text/plain"], "text"), 0))
        elif "ename" in output:
            found.append((fenced(f"{output['ename']}: {output['evalue']}", "text"), 0))
    return found

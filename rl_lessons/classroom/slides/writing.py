"""`rl-lessons class slides`: a folder of HTML slides, live decks and teaching notes."""

import html
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from ..._manifest import Manifest
from ...course.table import LESSONS
from ...launch.copies import shipped_folder
from ..sources import Source, is_private, read_pages
from .composing import compose
from .decks import deck, unedited_fingerprint
from .markup import inline, to_html
from .pages import plain_page, slides_page
from .showing import Showing

if TYPE_CHECKING:
    from ..live.recording import Recording

MANIFEST = ".rl-lessons-slides.json"
# Not the lesson's own name, so that `rl-lessons lab` can keep its copies in the same folder.
DECK = ".deck.ipynb"

_KEYS = """
Move with the arrows, space, PageDown and PageUp, a click or a swipe. **N** opens the speaker notes
in a window of their own, and **F** fills the screen. Print to get a handout, one slide a page.
The [syllabus](notes/syllabus.html) plans a term.
"""
_LIVE = """
For live widgets, run `rl-lessons lab .` here and open a deck. Choose *Run ▸ Run All Cells*, and
press **Present** at the top. Escape returns to the notebook.
"""


def check_folder(out: Path) -> None:
    for folder in (out, out / "notes"):
        if os.path.lexists(folder) and not folder.is_dir():
            raise ValueError(f"{folder} is not a folder. Move it, or choose another --out.")
    if Manifest(out / MANIFEST).is_newer:
        raise ValueError(f"A later release wrote {out}. Upgrade, or choose another --out.")


def write_slides(
    out: Path,
    sources: Sequence[Source],
    log: Callable[[str], None],
    *,
    pages: Sequence[Source] | None = None,
    recordings: Mapping[str, "Recording"] | None = None,
    frames: Path | None = None,
    public: bool = False,
) -> None:
    """No file that the user has edited is ever replaced.

    `recordings`, by a source's name, make its widgets move, with their pictures under `frames`.
    If `public`, there are no live decks, and nothing of the cells marked Notes.
    """
    check_folder(out)
    manifest = Manifest(out / MANIFEST)
    if taken := [x.path for x in sources if x.name.lower() == "index"]:
        raise ValueError(f"Rename {taken[0]}: index.html is the list of all the slides.")
    pages = read_pages(None) if pages is None else pages
    titles = _earlier(manifest) | {source.name: source.title for source in sources}
    notes = sorted((shipped_folder("notebooks") / "teaching").glob("*.md"))
    targets = {
        f"{name}.ipynb": f"{quote(name)}.html" for name in [*titles, *(x.name for x in pages)]
    }
    targets |= {path.name: f"notes/{path.stem}.html" for path in notes}

    def links(address: str, up: str = "", here: str = "") -> str | None:
        """No address means a heading in the page `here`. Slides have no such headings."""
        target = targets.get(PurePosixPath(unquote(address)).name or here)
        return target and up + target

    texts = {"index.html": _index(titles, public)}
    for source in sources:
        recording = (recordings or {}).get(source.name)
        said: list[str] = []
        player = _player(recording, frames or out / "frames", out / f"{source.name}.html")
        showing = Showing(source.path.parent, links, player, said.append)
        texts |= _lecture(source, showing, out, public, has_player=recording is not None)
        for line in dict.fromkeys(said):
            log(f"{source.path.name}: {line}")
    for page in pages:
        showing = Showing(page.path.parent, partial(links, here=page.path.name), warn=log)
        cells = (x for x in page.notebook.cells if x.cell_type == "markdown" and not is_private(x))
        markup = "".join(showing.prose(cell.source, cell) for cell in cells)
        texts[f"{page.name}.html"] = plain_page(page.title, markup)
    for path in notes:
        text = path.read_text("utf-8")
        showing = Showing(path.parent, partial(links, up="../", here=path.name))
        markup = f'<a href="../index.html">All the slides</a>{showing.prose(text)}'
        texts[f"notes/{path.stem}.html"] = plain_page(text.partition("\n")[0].strip("# "), markup)

    files = {name: text.encode(errors="replace") for name, text in texts.items()}
    for name in manifest.edited(files):
        if not (name.endswith(DECK) and (fingerprint := unedited_fingerprint(out / name))):
            log(f"Kept your {name}. To get a new one, rename yours and run this again.")
        elif fingerprint not in texts[name]:  # it has only been run, and its cells are out of date
            (out / name).unlink()
    manifest.write(files)
    log(f"The slides are ready. Open {out / 'index.html'}, which also says how to present live.")


def _player(recording: "Recording | None", frames: Path, page: Path) -> Callable[[int], str | None]:
    return lambda index: recording.player(index, frames, page) if recording else None


def _lecture(
    source: Source, showing: Showing, out: Path, public: bool, has_player: bool
) -> Iterator[tuple[str, str]]:
    player = ""
    if has_player:
        from ..live.player import SCRIPT, STYLE

        player = f'<style class="player">{STYLE}</style><script class="player">{SCRIPT}</script>'
    slides = compose(source, showing, public=public)
    yield f"{source.name}.html", slides_page(source.title, slides, player)
    if not public:
        folder = source.path.parent.resolve()
        is_elsewhere = folder not in (out.resolve(), shipped_folder("notebooks").resolve())
        yield source.name + DECK, deck(source, str(folder) if is_elsewhere else None)


def _earlier(manifest: Manifest) -> dict[str, str]:
    """The titles of the slides that earlier runs left here, by name."""
    titles = {Path(lesson.file).stem: str(lesson) for lesson in LESSONS.values()}
    own = (name.removesuffix(DECK) for name in manifest.hashes if name.endswith(DECK))
    titles = {name: name for name in own if name not in ("notation", "glossary")} | titles
    return {k: title for k, title in titles.items() if (manifest.folder / f"{k}.html").is_file()}


def _index(titles: dict[str, str], public: bool) -> str:
    labels = {Path(lesson.file).stem: label for label, lesson in LESSONS.items()}
    rows = ["<th>slides</th><th>teaching notes</th>" + "<th>live deck</th>" * (not public)]
    for name in [*(x for x in labels if x in titles), *sorted(titles.keys() - labels)]:
        notes = f'<a href="notes/{labels[name]}.html">notes</a>' if name in labels else ""
        slides = f'<a href="{quote(name)}.html">{inline(titles[name])}</a>'
        live = f"<td><code>{html.escape(name)}{DECK}</code></td>" * (not public)
        rows.append(f"<td>{slides}</td><td>{notes}</td>{live}")
    table = "".join(f"<tr>{row}</tr>" for row in rows)
    text = to_html(f"# Slides\n{_KEYS}{_LIVE * (not public)}")
    return plain_page("Slides", f"{text}<table>{table}</table>")

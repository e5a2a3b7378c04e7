"""A notebook's widgets as frames, drawn once and then kept in the user's cache folder."""

import copy
import hashlib
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs
from nbformat import NotebookNode
from nbformat.v4 import new_output

from ..._files import write_whole
from ...experiments.timing import usable_cores
from ..sources import Source
from .grid import required, text_around
from .keys import key
from .player import Widget, player_html
from .steps import Step, steps

CACHE = platformdirs.user_cache_path("rl-lessons", appauthor=False) / "frames"
MINUTES = 30  # for one notebook
_VERSIONS = 3  # of a notebook that stay in the cache


class CannotRecord(ValueError):
    """The notebook's code did not run."""


@dataclass(frozen=True)
class Recording:
    """`widgets` holds, by the index of a cell, those that it shows."""

    archive: Path | None
    widgets: dict[int, list[Widget]]

    def player(self, cell_index: int, folder: Path, page: Path) -> str | None:
        """Write this cell's frames under `folder`, and return the HTML that plays them in the
        file `page`. None if the cell shows no widget."""
        players = []
        for widget in self.widgets.get(cell_index, []):
            address = Path(os.path.relpath(self._unpack(widget, folder), page.parent)).as_posix()
            players.append(player_html(widget, address))
        return "\n".join(players) or None

    def with_stills(self, source: Source) -> Source:
        """With a new still of each widget, where the saved one may be old or missing."""
        notebook = copy.deepcopy(source.notebook)
        for index, widgets in self.widgets.items():
            cell, alts = notebook.cells[index], [widget["alt"] for widget in widgets]
            cell.outputs = [x for x in cell.outputs if not _is_still(x, alts)]
            cell.outputs += [new_output("display_data", **widget["still"]) for widget in widgets]
        return replace(source, notebook=notebook)

    def _unpack(self, widget: Widget, folder: Path) -> Path:
        assert self.archive
        with zipfile.ZipFile(self.archive) as archive:
            files = [x for x in archive.infolist() if x.filename.startswith(f"{widget['number']}/")]
            # Named by their content, so that no browser can hold old frames for a new page.
            folder /= hashlib.sha256(repr([x.CRC for x in files]).encode()).hexdigest()[:16]
            folder.mkdir(parents=True, exist_ok=True)
            for file in files:
                (folder / Path(file.filename).name).write_bytes(archive.read(file))
        return folder


def _is_still(output: NotebookNode, alts: list[str]) -> bool:
    metadata = output.get("metadata", {})
    return "explorer" in metadata or metadata.get("image/png", {}).get("alt") in alts


def cached(source: Source) -> Recording | None:
    """None if it must be drawn: its code changed, or its text names a setting with no frame."""
    if not (code := steps(source)):
        return Recording(None, {})
    try:
        recording = _read(_place(source, code), code)
    except (OSError, zipfile.BadZipFile):
        return None
    for index, widgets in recording.widgets.items():
        text = text_around(source, index)
        pairs = (x for w in widgets for x in zip(w["controls"], w["kept"], strict=True))
        if not all(required(control, text) <= set(kept) for control, kept in pairs):
            return None
    return recording


def record(source: Source, log: Callable[[str], None] = lambda _: None) -> Recording:
    """From the cache, or else by running the notebook. That may raise CannotRecord."""
    if (recording := cached(source)) is not None:
        return recording
    log(f"Drawing the widgets of {source.name}.")
    start, code = time.perf_counter(), steps(source)
    path = _place(source, code)
    write_whole(path, _drawn(source, code))
    for old in sorted(path.parent.glob("*.zip"), key=os.path.getmtime)[:-_VERSIONS]:
        old.unlink(missing_ok=True)
    recording = _read(path, code)
    frames = sum(math.prod(map(len, w["kept"])) for x in recording.widgets.values() for w in x)
    log(f"Drew {frames:,} frames of {source.name} in {time.perf_counter() - start:.0f} s.")
    return recording


def record_all(sources: Sequence[Source], log: Callable[[str], None]) -> dict[str, Recording]:
    """By name, one notebook a core. One that cannot run is reported, and left out."""
    found = {source.name: cached(source) for source in sources}
    if missing := [source for source in sources if found[source.name] is None]:
        log(
            f"Widgets to draw: those of {len(missing)} of the {len(sources)} notebooks. Each is "
            f"kept in {CACHE}, so you can stop, and the same command goes on."
        )

    def attempt(source: Source) -> None:
        try:
            found[source.name] = record(source, log)
        except CannotRecord as error:
            log(str(error))

    pool = ThreadPoolExecutor(usable_cores())
    try:
        list(pool.map(attempt, missing))
    finally:
        pool.shutdown(cancel_futures=True)
    return {name: recording for name, recording in found.items() if recording is not None}


def _place(source: Source, code: list[Step]) -> Path:
    return CACHE / source.name / f"{key(source, code)}.zip"


def _read(path: Path, code: list[Step]) -> Recording:
    widgets: dict[int, list[Widget]] = {}
    with zipfile.ZipFile(path) as archive:
        if archive.testzip():
            raise zipfile.BadZipFile(path)
        for number, widget in enumerate(json.loads(archive.read("widgets.json"))):
            widgets.setdefault(code[widget["step"]].cell, []).append(widget | {"number": number})
    with suppress(OSError):
        path.touch()  # as the latest to be used
    return Recording(path, widgets)


def _drawn(source: Source, code: list[Step]) -> bytes:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        job, out = Path(scratch, "job.json"), Path(scratch, "frames.zip")
        texts = [step._asdict() | {"text": text_around(source, step.cell)} for step in code]
        job.write_text(json.dumps(texts))
        try:
            done = subprocess.run(
                [sys.executable, "-P", "-m", f"{__package__}.drawing", job, out],
                # A lecturer's code may read files beside their notebook.
                cwd=source.path.parent if any(step.is_theirs for step in code) else scratch,
                env={"OMP_NUM_THREADS": "1", **os.environ, "MPLBACKEND": "Agg"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                timeout=60 * MINUTES,
            )
        except subprocess.TimeoutExpired:
            why = f"it ran for over {MINUTES} minutes"
        else:
            if done.returncode == -signal.SIGINT:  # Ctrl-C reaches it too
                raise KeyboardInterrupt
            if done.returncode == 0 and zipfile.is_zipfile(out):
                return out.read_bytes()
            if (error := job.with_suffix(".error")).exists():
                why = " ".join(error.read_text("utf-8").split())[:400]
            else:
                last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
                why = f"Python stopped with status {done.returncode}. {last}"
    raise CannotRecord(f"{source.name} keeps its still pictures, since {why}")

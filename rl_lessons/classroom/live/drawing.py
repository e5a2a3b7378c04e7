"""The process that runs a notebook's steps, and draws each widget that they show on its grid.

    python -m rl_lessons.classroom.live.drawing JOB.json OUT.zip

If a step fails, it leaves the reason in JOB.error and exits with 1.
"""

import io
import itertools
import json
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from IPython.core.interactiveshell import InteractiveShell
from PIL import Image
from traitlets.config import Config

from ...course.kit.explorer import Explorer
from ...drawing.style import MARGIN, pixels
from .grid import grid

# Steps of 5 in each colour cannot be seen, and smoothed edges then take less room.
_LEVELS = [5 * round(level / 5) for level in range(256)] * 3


class _Shell(InteractiveShell):
    def enable_gui(self, gui: str | None = None) -> None:
        """`%matplotlib inline` calls this."""


def draw(steps: list[dict[str, Any]], out: Path) -> None:
    shell = _Shell.instance(config=Config(HistoryManager={"enabled": False}))
    sys.path.insert(0, "")  # as in a kernel, for a module beside the notebook
    shown: list[Explorer] = []
    formatters: Any = shell.display_formatter
    formatters.ipython_display_formatter.for_type(Explorer, shown.append)
    widgets: list[dict[str, Any]] = []
    with zipfile.ZipFile(out, "w") as archive:
        for number, step in enumerate(steps):
            try:
                result = shell.run_cell(step["code"])
                if not step["may_fail"] or isinstance(result.error_in_exec, KeyboardInterrupt):
                    result.raise_error()
                for explorer in shown:
                    widget = _described(explorer, step["text"])
                    for name, frame in _frames(explorer, widget["kept"]):
                        archive.writestr(f"{len(widgets)}/{name}.webp", frame)
                    widgets.append(widget | {"step": number})
            except (Exception, SystemExit) as error:
                why = f"cell {step['cell'] + 1} raised {type(error).__name__}: {error}"
                raise RuntimeError(why) from error
            shown.clear()
        archive.writestr("widgets.json", json.dumps(widgets))


def _described(explorer: Explorer, text: str) -> dict[str, Any]:
    pairs = zip(explorer.view.controls, explorer.view.positions, strict=True)
    controls = [control | {"start": start} for control, start in pairs]
    data, metadata = explorer._repr_mimebundle_()
    return {
        "alt": explorer.alt,
        "size": _cropped(explorer.render()).size,
        "controls": controls,
        "kept": grid(controls, text),
        "still": {"data": {"image/png": data["image/png"]}, "metadata": metadata},
    }


def _frames(explorer: Explorer, kept: list[list[int]]) -> Iterator[tuple[str, bytes]]:
    """The axes once, and then for each setting only the pixels that differ from them."""
    view, canvas = explorer.view, explorer._figure.canvas
    canvas.restore_region(explorer._background)
    axes = _rgba(pixels(canvas))
    yield "axes", _webp(axes)

    start = view.positions
    view.unobserve(explorer._redraw, names="positions")  # or each frame would be drawn twice
    try:
        for number, positions in enumerate(itertools.product(*kept)):
            view.positions = list(positions)
            frame = _rgba(explorer.render())
            yield str(number), _webp(np.where(frame == axes, 0, frame))
    finally:  # a later cell may show it again
        view.positions = start
        view.observe(explorer._redraw, names="positions")


def _cropped(image: Image.Image) -> Image.Image:
    """Without the margin in which a still lists its settings."""
    return image.crop((0, 0, image.width, image.height - MARGIN))


def _rgba(image: Image.Image) -> np.ndarray:
    """One number a pixel. 0 is transparent."""
    return np.asarray(_cropped(image).point(_LEVELS).convert("RGBA")).view(np.uint32)


def _webp(rgba: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(rgba.view(np.uint8)).save(file, "webp", lossless=True, method=1, quality=60)
    return file.getvalue()


if __name__ == "__main__":
    job, out = map(Path, sys.argv[1:])
    try:
        draw(json.loads(job.read_bytes()), out)
    except RuntimeError as error:
        job.with_suffix(".error").write_text(str(error), "utf-8")
        raise SystemExit(1) from None

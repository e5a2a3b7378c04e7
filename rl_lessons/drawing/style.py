"""One look for every figure. pyplot and its backend are never touched."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import matplotlib.style
import matplotlib.transforms
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from .outputs import Picture

# Okabe and Ito's colours, which colour-blind readers can tell apart. Each has one meaning.
EXACT = "#000000"  # the truth
RIGHT = "#0072b2"  # a correct estimate
OTHER = "#009e73"  # another correct choice
THIRD = "#56b4e9"  # and another
WRONG = "#d55e00"  # the classic mistake
ALSO_WRONG = "#cc79a7"  # a second mistake
THIRD_WRONG = "#e69f00"
FAINT = "#b0b0b0"  # context

Panel: TypeAlias = Mapping[str, Any]
"""The arguments of `Axes.set` that fix one panel: its labels, limits and scales."""

SMALLEST_TEXT = 11.5  # points: 16 pixels here, and 20 where a figure fills a 1280 x 720 slide
MARGIN = 30  # pixels of height for a line of text above or below the panels

_STYLE = {
    "font.size": SMALLEST_TEXT,
    "axes.titlesize": 12,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 2.2,
    "legend.frameon": False,
    "legend.fontsize": SMALLEST_TEXT,
}
_drawing = threading.RLock()  # JupyterLab handles widget messages on a thread of their own


@contextmanager
def styled() -> Iterator[None]:
    with _drawing, matplotlib.style.context(["default", _STYLE]):
        yield


def new_axes(panels: Sequence[Panel], *, height: float, margins: bool = False) -> list[Axes]:
    """Panels side by side. `margins` keeps one line free above them, and one below."""
    figure = Figure(figsize=(10, height), dpi=100)
    FigureCanvasAgg(figure)
    edge = MARGIN / 100 / height if margins else 0
    figure.set_layout_engine("constrained", rect=(0, edge, 1, 1 - 2 * edge), wspace=0.05)
    axes = list(figure.subplots(1, len(panels), squeeze=False)[0])
    for ax, panel in zip(axes, panels, strict=True):
        ax.set(**panel)
        for axis in (ax.xaxis, ax.yaxis):
            if axis.get_scale() == "log":  # 0.01 and 100 read faster than powers of ten
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
    return axes


def add_legends(axes: Sequence[Axes]) -> None:
    """Under each panel, where no data can ever run into them."""
    figure: Any = axes[0].figure
    for ax in axes:
        if labels := ax.get_legend_handles_labels()[1]:
            fits = sum(len(label) + 7 for label in labels) <= 111 / len(axes)
            below = matplotlib.transforms.offset_copy(ax.transAxes, figure, y=-34, units="points")
            ax.legend(
                loc="upper center",
                bbox_to_anchor=(0.5, 0),
                bbox_transform=below,
                ncols=len(labels) if fits else 2,
                columnspacing=1.2,
                handletextpad=0.5,
            )


def shade_interval(ax: Axes, x: Any, low: Any, high: Any, colour: str) -> None:
    ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)


def pixels(canvas: Any) -> Image.Image:
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def with_footer(image: Image.Image, lead: str, items: Sequence[str]) -> Image.Image:
    """Grey text in the lower margin, which grows by a line wherever the next item would not fit."""
    font = ImageFont.truetype(findfont("DejaVu Sans"), round(SMALLEST_TEXT * 100 / 72))
    lines = [f"{lead} "]
    for item in [*(f"{item};" for item in items[:-1]), *items[-1:]]:
        if font.getlength(longer := f"{lines[-1]} {item}") <= image.width - 10:
            lines[-1] = longer
        else:
            lines.append(item)
    whole = Image.new("RGB", (image.width, image.height + 22 * (len(lines) - 1)), "white")
    whole.paste(image)
    for n, line in enumerate(lines):
        ImageDraw.Draw(whole).text((5, image.height - 24 + 22 * n), line, "#555555", font)
    return whole


def picture(draw: Callable[..., object], *panels: Panel, alt: str, height: float = 3.8) -> Picture:
    """A still figure. `draw` gets one Axes a panel."""
    with styled():
        axes = new_axes(panels, height=height)
        draw(*axes)
        add_legends(axes)
        axes[0].figure.canvas.draw()
        return Picture(pixels(axes[0].figure.canvas), alt)

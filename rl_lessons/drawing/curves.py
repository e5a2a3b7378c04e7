"""Learning curves, each in its band."""

import io
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from . import style
from .outputs import Picture


class Band(NamedTuple):
    """A line, and the interval around it if it has one."""

    x: Any
    y: Any
    low: Any = None
    high: Any = None


def bands(
    curves: Mapping[str, Band], *, title: str, xlabel: str, ylabel: str, **axes: Any
) -> Picture:
    """Names that start with "mistake" are warm and dashed, and the rest cool and solid.

    With no mistakes among them, every colour is used. `axes` go to matplotlib's `Axes.set`.
    """
    alt = f"Curves of {ylabel} against {xlabel} for: {'; '.join(curves)}. {title}."
    panel = {"xlabel": _literal(xlabel), "ylabel": _literal(ylabel), "title": title, **axes}
    return style.picture(lambda ax: _draw(ax, curves), panel, alt=alt, height=_height(curves))


def bands_file(curves: Mapping[str, Band], kind: str, **labels: str) -> bytes:
    """The same figure as the contents of a png, svg, pdf or jpg file."""
    panel = {name: text if name == "title" else _literal(text) for name, text in labels.items()}
    with style.styled():
        (ax,) = style.new_axes([panel], height=_height(curves) + 0.7)
        _draw(ax, curves)
        style.add_legends([ax])
        figure: Any = ax.figure
        figure.savefig(file := io.BytesIO(), format=kind, dpi=150)
    return file.getvalue()


def _height(curves: Mapping[str, Band]) -> float:
    return 3.8 + 0.25 * max(len(curves) // 2 - 2, 0)  # with room for a long legend


def _draw(ax: Axes, curves: Mapping[str, Band]) -> None:
    cool, warm = (
        [style.RIGHT, style.OTHER, style.THIRD],
        [style.WRONG, style.ALSO_WRONG, style.THIRD_WRONG],
    )
    mistakes = [name.startswith("mistake") for name in curves]
    spare = [] if any(mistakes) else warm
    right = itertools.cycle(itertools.product(["-", ":", "-."], [*cool, *spare, style.EXACT]))
    wrong = itertools.cycle(itertools.product(["--"], warm))

    for (name, (x, y, low, high)), mistake in zip(curves.items(), mistakes, strict=True):
        line, colour = next(wrong if mistake else right)
        if low is not None:
            style.shade_interval(ax, x, low, high, colour)
        marker = "o" if len(x) == 1 else ""
        ax.plot(x, y, linestyle=line, marker=marker, color=colour, label=_literal(name))


def _literal(text: str) -> str:
    """matplotlib would read $...$ as maths, and leave a name that starts with _ out of a legend."""
    text = "".join(c if c.isprintable() else " " for c in text)
    text = text if len(text) <= 50 else f"…{text[-49:]}"
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")

"""An agent's parts, and what flows between them."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes

from ....drawing.outputs import Picture
from ....drawing.style import EXACT, FAINT, RIGHT, picture
from ..panels import BARE


def diagram(
    boxes: Mapping[str, tuple[int, int, str]], arrows: Sequence[tuple[str, str, str]], alt: str
) -> Picture:
    """A box has a column from 0 to 2, a row from 0 to 2, and the names of what the reader writes
    for it. An arrow goes from one box to another, with a label."""

    def draw(ax: Axes) -> None:
        patches = {}
        for name, (x, y, written) in boxes.items():
            edge = RIGHT if written else FAINT
            frame = {"boxstyle": "round,pad=0.5", "fc": "white", "ec": edge, "lw": 2}
            label = f"{name}\n{written}".strip()
            patches[name] = ax.text(x, y, label, ha="center", va="center", bbox=frame)
        for start, end, label in arrows:
            (x0, y0, _), (x1, y1, _) = boxes[start], boxes[end]
            ends: dict[str, Any] = {
                "patchA": patches[start].get_bbox_patch(),
                "shrinkA": 3,
                "shrinkB": 3,
            }
            ends |= {"patchB": patches[end].get_bbox_patch(), "arrowstyle": "-|>", "color": EXACT}
            ax.annotate("", (x1, y1), (x0, y0), arrowprops=ends, zorder=4)
            middle = (x0 + x1) / 2, (y0 + y1) / 2
            # Above a level arrow, and to the right of any other.
            offset, side = ((0, 9), "center") if y0 == y1 else ((6, 0), "left")
            text: dict[str, Any] = {"ha": side, "va": "center", "style": "italic"}
            ax.annotate(label, middle, offset, textcoords="offset points", **text)

    rows = max(y for _, y, _ in boxes.values())
    panel = {**BARE, "xlim": (-0.4, 2.4), "ylim": (rows + 0.35, -0.35)}
    return picture(draw, panel, alt=alt, height=1.35 * rows + 1.1)

"""An experiment's results over seeds, as curves and as a table."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ...blocks.interop import to_numpy
from ...experiments.statistics import Interval, interval
from . import style
from .outputs import Page, Picture, table


def curves(
    results: Mapping[str, Any], *, xlabel: str, ylabel: str, x: Any = None, **axes: Any
) -> Picture:
    """Each variant's `[seeds, steps]` scores as a mean curve in its 95% interval.

    Variants whose name starts with "mistake" are warm and dashed, and the rest cool and solid.
    Other arguments go to matplotlib's `Axes.set`.
    """

    def draw(ax: Axes) -> None:
        right = itertools.cycle([style.RIGHT, style.OTHER, style.THIRD])
        wrong = itertools.cycle([style.WRONG, style.ALSO_WRONG, style.THIRD_WRONG])
        for name, scores in results.items():
            mean, low, high = interval(scores)
            steps = np.arange(len(mean)) if x is None else to_numpy(x)
            colour, line = (next(wrong), "--") if name.startswith("mistake") else (next(right), "-")
            ax.fill_between(steps, low, high, color=colour, alpha=0.2, linewidth=0)
            ax.plot(steps, mean, line, color=colour, label=name)

    seeds = len(next(iter(results.values())))
    title = f"Mean of {seeds} seeds, with 95% intervals"
    alt = f"Curves of {ylabel} against {xlabel} for: {'; '.join(results)}. {title}."
    return style.picture(
        draw, {"xlabel": xlabel, "ylabel": ylabel, "title": title, **axes}, alt=alt
    )


def compare(scores: Mapping[str, Any], measure: str) -> Page:
    """A table of each variant's `[seeds]` scores, and of its difference from the first variant.

    Variants share their seeds, so differences are taken seed by seed.
    """
    arrays = {name: to_numpy(values) for name, values in scores.items()}
    first = next(iter(arrays.values()))
    if any(values.shape != (len(first),) for values in arrays.values()):
        shapes = {name: list(values.shape) for name, values in arrays.items()}
        raise ValueError(f"Every variant needs one score for each of the same seeds, got {shapes}.")
    rows = []
    for name, values in arrays.items():
        gap = interval(values - first)
        verdict = "no clear difference" if gap.low <= 0 <= gap.high else _text(gap, "+")
        if max(-gap.low, gap.high) < 1e-4 * abs(first.mean()):
            verdict = "under 0.01%"  # where pairing would make much of rounding error
        rows.append([name, _text(interval(values)), "" if values is first else verdict])
    header = [f"{len(first)} seeds", f"{measure} [95% interval]", "minus the first row"]
    return Page(table(header, rows))


def _text(estimate: Interval, sign: str = "") -> str:
    mean, low, high = (f"{x:{sign}#.3g}".rstrip(".") for x in estimate)
    return f"{mean} [{low}, {high}]"

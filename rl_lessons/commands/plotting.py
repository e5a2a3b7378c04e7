"""`rl-lessons plot`."""

import sys
from argparse import Namespace
from pathlib import Path

import numpy as np

from .._files import write_or_set_aside
from ..drawing.curves import Band, bands_file
from ..experiments.curve_files import Columns, RecordedCurve, read_curves
from ..experiments.curves import lowest, on_grid, summarized, trailing_mean
from ..experiments.logs import printable
from ..experiments.statistics import with_intervals
from ..experiments.sweep_files import whole_number

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
_POINTS, _MOST_DRAWN, _STRETCHES = 400, 40, 2000


def plot(arguments: Namespace) -> int:
    out, window = Path(arguments.out).expanduser(), whole_number("--smooth", arguments.smooth)
    if (kind := out.suffix.lower()[1:]) not in _FORMATS:
        raise ValueError(f"--out must end in one of .{', .'.join(_FORMATS)}; got {out.name!r}.")
    columns = Columns(arguments.x, arguments.y, arguments.decimal)
    found = {path: read_curves(Path(path).expanduser(), columns) for path in arguments.paths}
    curves = [
        curve._replace(name=f"{path}: {curve.name}") if len(own) > 1 and len(found) > 1 else curve
        for path, own in found.items()
        for curve in own
    ]
    if len(curves) > _MOST_DRAWN:
        raise ValueError(
            f"That is {len(curves)} curves, and a plot holds {_MOST_DRAWN}. Name fewer."
        )

    drawn = {printable(curve.name): _thinned(_band(curve, window)) for curve in curves}
    seeds = max(len(curve.seeds) for curve in curves)
    titles = [f"Interquartile mean over seeds, {with_intervals(seeds)}"] * (seeds > 1)
    titles += [f"Trailing mean of {window}"] * (window > 1)
    xlabel = " or ".join(dict.fromkeys(curve.unit for curve in curves))
    labels = {"title": ". ".join(titles), "xlabel": xlabel, "ylabel": arguments.y or "return"}
    if (written := write_or_set_aside(out, bands_file(drawn, kind, **labels))) != out:
        note = f"{out} is open in another program. The picture is in {written.name}."
        print(printable(note), file=sys.stderr)
    for curve in curves:
        print(printable(_figures(curve)).replace("\n", " "))
    return 0


def _band(curve: RecordedCurve, window: int) -> Band:
    series = list(curve.seeds.values())
    if len(series) == 1:
        return Band(series[0][:, 0], trailing_mean(series[0][:, 1], window))
    # Seeds end their episodes at different steps. Each counts with its latest value.
    steps = np.unique(np.concatenate([own[:, 0] for own in series]))
    steps = steps[np.unique(np.linspace(0, len(steps) - 1, _POINTS).round().astype(int))]
    grid = on_grid(series, steps, window)
    for i, seed in enumerate(curve.seeds):
        grid.values[i, steps > curve.diverged.get(seed, np.inf)] = np.nan
    return Band(*summarized(grid, lowest(grid.values)))


def _thinned(band: Band) -> Band:
    """A long line looks the same with only its ends, and the extremes of each short stretch."""
    if (size := len(band.x) // _STRETCHES) < 3:
        return band
    kept = {0, len(band.x) - 1}
    for start in range(0, len(band.x), size):
        stretch = band.y[start : start + size]
        kept |= {start + stretch.argmin(), start + stretch.argmax()}
    return Band(band.x[sorted(kept)], band.y[sorted(kept)])


def _figures(curve: RecordedCurve) -> str:
    """Always of the raw curve: smoothing would lower its best value, and move it."""
    x, y, *_ = _band(curve, window=1)
    text = ", ".join(
        f"{which} {y[i]:.7g} at {curve.unit} {x[i]:.15g}"
        for which, i in (("best", y.argmax()), ("last", -1))
    )
    details = [f"{len(x)} points"]
    if len(curve.seeds) > 1:
        seed = max(curve.seeds, key=lambda seed: curve.seeds[seed][:, 1].max())
        step, value = curve.seeds[seed][curve.seeds[seed][:, 1].argmax()]
        details = [
            f"interquartile mean of {len(curve.seeds)} seeds",
            f"best of one seed {value:.7g} at {curve.unit} {step:.15g}, in seed {seed}",
        ]
    details += [f"diverged: seeds {', '.join(curve.diverged)}"] * bool(curve.diverged)
    return f"{curve.name}: {text} ({'; '.join(filter(None, [*details, curve.remark]))})"

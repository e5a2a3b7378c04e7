"""Learning curves from our runs, and from the files that other programs leave."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from .run_folders import RunFolder, latest_table, read_json
from .spreadsheets import LARGEST_FILE, CsvTable, column_name

_EVALUATION = Path("evaluation", "evaluation_reward.npy")
_STEPS = (
    "step",
    "steps",
    "timestep",
    "timesteps",
    "global step",
    "total timesteps",
    "time/total timesteps",
    "frame",
    "frames",
)
_COUNTS = ("episode", "iteration", "epoch")
_VALUES = (
    "return",
    "value",
    "reward",
    "episode return",
    "episode reward",
    "rollout/ep rew mean",
    "score",
    "returns",
    "rewards",
)


class RecordedCurve(NamedTuple):
    """One curve: for each seed, `[n, 2]` steps and values, in order of step."""

    name: str
    seeds: dict[str, np.ndarray]
    unit: str = "step"
    remark: str = ""
    diverged: Mapping[str, int] = MappingProxyType({})


@dataclass(frozen=True)
class Columns:
    """What a user can say about a CSV file, where its own header and numbers do not."""

    x: str | None = None
    y: str | None = None
    decimal: str | None = None


def read_curves(path: Path, columns: Columns) -> list[RecordedCurve]:
    """One curve, or one for each cell of a sweep."""
    if (path / "sweep.json").is_file():
        cells = read_json(path / "sweep.json").get("cells", {})
        folders = {name: path / Path(folder).name for name, folder in cells.items()}
        found = [_read(k, x, columns) for k, x in folders.items() if (x / "curves.csv").is_file()]
        if not found:
            raise ValueError(f"{path}: no cell of this sweep has a curve yet.")
        return found
    if not path.exists():
        raise ValueError(f"{path} does not exist.")
    return [_read(str(path), path, columns)]


@contextmanager
def _path_in_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if str(error).startswith(str(path)):
            raise
        raise ValueError(f"{path}: {error}") from error


def _read(name: str, path: Path, columns: Columns) -> RecordedCurve:
    with _path_in_errors(path):
        if path.is_dir():
            return _folder(name, path, columns)
        if not path.is_file():
            raise ValueError("it is not a file or a folder.")
        if path.suffix.lower() == ".npy":
            return _finite(_array(name, path))
        return _finite(_with_divergence(_csv(name, path, columns), path))


def _folder(name: str, path: Path, columns: Columns) -> RecordedCurve:
    if (path / "curves.csv").is_file():
        return _read(name, latest_table(path / "curves.csv"), columns)
    for file in (path / _EVALUATION, path / _EVALUATION.name):
        if file.is_file():
            return _read(name, file, columns)
    if monitors := sorted(path.glob("*monitor.csv")):
        return _finite(_monitors(name, monitors, columns))
    raise ValueError(
        f"found no curves.csv, sweep.json, {_EVALUATION.as_posix()} or monitor.csv in this folder. "
        "Name a run's folder, or a CSV file itself."
    )


def _array(name: str, path: Path) -> RecordedCurve:
    if path.stat().st_size > LARGEST_FILE:
        raise ValueError(f"it is over the limit of {LARGEST_FILE // 10**6} MB.")
    try:
        # Mapped, so that a header which claims more than the file holds is refused unread.
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, OSError, EOFError):
        raise ValueError("it is not a numpy array of numbers, as numpy.save writes.") from None
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"expected [n] or [n, k] numbers, got {list(array.shape)} {array.dtype}.")
    rows = np.array(array, dtype=np.float64).reshape(len(array), -1)
    first = rows[:, 0]
    if (
        rows.shape[1] == 2
        and first[0] >= 0
        and (np.diff(first) > 0).all()
        and not (first % 1).any()
    ):
        return RecordedCurve(name, {"": rows}, remark="columns read as step and value")
    remark = f"each the mean of {rows.shape[1]} columns" if rows.shape[1] > 1 else ""
    numbered = np.column_stack([np.arange(len(rows)), rows.mean(1)])
    return RecordedCurve(name, {"": numbered}, "evaluation", remark)


def _is_monitor(names: list[str]) -> bool:
    return {"r", "l", "t"} <= set(names)


def _monitors(name: str, files: list[Path], columns: Columns) -> RecordedCurve:
    """Stable-Baselines3's episodes. Several files are one agent's environments, merged by time.

    A resumed Monitor appends to its file with a clock that starts again. Each such session is
    placed after the one before it has ended in every file that was resumed.
    """
    sessions, starts = zip(*(_sessions(file, columns) for file in files), strict=True)
    for i in range(max(map(len, sessions))):
        ended = max(own[i - 1][-1, 2] for own in sessions if len(own) > i) if i else 0
        for own, start in zip(sessions, starts, strict=True):
            if len(own) > i:
                own[i][:, 2] += ended if i else start
    rows = np.concatenate([session for own in sessions for session in own])
    rows = rows[np.argsort(rows[:, 2], kind="stable")] if len(files) > 1 else rows
    ends = np.where(np.isnan(rows[:, 0]), np.nan, np.nancumsum(rows[:, 0]))  # a line cut short
    return RecordedCurve(name, {"": np.column_stack([ends, rows[:, 1]])})


def _sessions(file: Path, columns: Columns) -> tuple[list[np.ndarray], float]:
    """`[n, 3]` lengths, returns and times for each start of the clock, and when it first began."""
    with _path_in_errors(file):
        table = CsvTable(file, _is_monitor, "the columns r, l and t")
        rows = np.column_stack(
            [table.numbers(table.names.index(k), columns.decimal, whole=k == "l") for k in "lrt"]
        )
    times = rows[:, 2]
    timed = np.maximum.accumulate(np.where(np.isnan(times), 0, np.arange(len(times))))
    times[:] = np.nan_to_num(times[timed])  # a line cut short keeps its place
    start = re.search(r"t_start\W+([0-9]+\.?[0-9]*)", table.preamble)
    return np.split(rows, np.flatnonzero(np.diff(times) < 0) + 1), float(start[1]) if start else 0


def _csv(name: str, path: Path, columns: Columns) -> RecordedCurve:
    xs = [column_name(columns.x)] if columns.x else [*_STEPS, *_COUNTS]
    ys = [column_name(columns.y)] if columns.y else _VALUES

    def usable(names: list[str]) -> bool:
        has_x, has_y = set(xs) & set(names), set(ys) & set(names)
        return bool(has_x and (has_y or (not columns.y and len(list(filter(None, names))) > 1)))

    x_text, y_text = (
        repr(n) if n else usual for n, usual in ((columns.x, "'step'"), (columns.y, "'value'"))
    )
    wanted = f"the columns {x_text} and {y_text}. Name yours with --x and --y"
    if columns.y and path.name == "curves.csv":
        wanted += ". For a run's other figures, use rl.load_run(...).plot(metric) in Python"
    table = CsvTable(path, lambda names: usable(names) or _is_monitor(names), wanted)
    if not usable(table.names):
        del table  # it may be large
        return _monitors(name, [path], columns)
    x = next(n for n in xs if n in table.names)
    others = [n for n in table.names if n and n not in (x, "seed", "wall time")]
    known = [n for n in ys if n in table.names]
    if len(choices := known[:1] or others) != 1:
        raise ValueError(
            f"say which column to plot, with --y. There are: {', '.join(table.header)}."
        )
    for used in (x, choices[0]):
        if table.names.count(used) > 1:
            raise ValueError(f"two columns are called {used!r}. Rename one.")
    if "metric" in table.names and len(set(table.texts(table.names.index("metric")))) > 1:
        raise ValueError("it holds several metrics. In Python, use rl.load_run(...).plot(metric).")

    steps = table.numbers(table.names.index(x), columns.decimal, whole=True)
    values = table.numbers(table.names.index(choices[0]), columns.decimal)
    seeds, owners = _seeds(table) if "seed" in table.names else ([""], np.zeros(len(steps), bool))
    order = np.lexsort([steps, owners])
    rows = np.column_stack([steps[order], values[order]])
    each = np.split(rows, np.bincount(owners).cumsum()[:-1])
    return RecordedCurve(
        name, dict(zip(seeds, each, strict=False)), x if x not in _STEPS else "step"
    )


def _seeds(table: CsvTable) -> tuple[list[str], np.ndarray]:
    """The seeds, and for each row the index of its own. Seed 1.0 is seed 1."""
    column = table.names.index("seed")
    seeds: dict[str, int] = {}
    index: dict[str, int] = {}
    for typed in table.texts(column):
        if typed not in index:
            index[typed] = seeds.setdefault(re.sub(r"[.,]0+$", "", typed), len(seeds))
            if len(seeds) > 1024:
                raise ValueError("it has more seeds than the limit, 1,024.")
    return list(seeds), np.fromiter(map(index.get, table.texts(column)), np.int16)


def _with_divergence(curve: RecordedCurve, path: Path) -> RecordedCurve:
    """One of our runs knows which seeds stop because they diverged."""
    if not path.name.startswith("curves.") or not (path.parent / "config.json").is_file():
        return curve
    if (run := RunFolder(path.parent).result()) is None or not run.diverged:
        return curve
    return curve._replace(diverged={str(seed): found.step for seed, found in run.diverged.items()})


def _finite(curve: RecordedCurve) -> RecordedCurve:
    kept = {seed: rows[np.isfinite(rows).all(1)] for seed, rows in curve.seeds.items()}
    dropped = sum(map(len, curve.seeds.values())) - sum(map(len, kept.values()))
    if not (seeds := {seed: rows for seed, rows in kept.items() if len(rows)}):
        raise ValueError("it has no values yet.")
    remark = f"{dropped} empty or non-finite left out" if dropped else ""
    return curve._replace(seeds=seeds, remark="; ".join(filter(None, [curve.remark, remark])))

"""A progress bar that leaves nothing behind, in a terminal or a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .interrupts import notebook_shell


class _NotebookLine:
    """A file for tqdm that is one line of a cell's output. Unlike a widget, it needs no kernel."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self._display, self._handle = sys.modules["IPython.display"].display, None

    def write(self, text: str) -> None:
        if not text.strip():
            return
        if self._handle is None:
            self._handle = self._display({"text/plain": text.strip()}, raw=True, display_id=True)
        else:
            self._handle.update({"text/plain": text.strip()}, raw=True)

    def flush(self) -> None:
        pass

    def erase(self) -> None:
        if self._handle is not None:
            self._handle.update({}, raw=True)


@contextmanager
def progress_bar(
    total: int, label: str, *, shown: bool, unit: str = "step"
) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with how much is done. It draws in a terminal or a notebook."""
    in_notebook = notebook_shell() is not None
    if not shown or not (in_notebook or sys.stderr.isatty()):
        yield lambda done: None
        return
    from tqdm import tqdm  # here, so that importing the library needs only torch and numpy

    file: Any = _NotebookLine() if in_notebook else sys.stderr
    options = {"ncols": 100} if in_notebook else {"dynamic_ncols": True}
    bar = tqdm(
        total=total, desc=label, unit=unit, unit_scale=total > 9999, file=file,
        leave=False, mininterval=0.25, miniters=1, **options,
    )  # fmt: skip
    try:
        yield lambda done: bar.update(min(done, total) - bar.n)
    finally:
        bar.close()
        if in_notebook:
            file.erase()

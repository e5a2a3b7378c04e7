"""An IPython extension: after a NameError in a lesson, it says which cell to run.

It loads as the kernel starts, since after a restart not even the lesson's imports have run.
"""

import contextlib
import json
import os
import symtable
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any


def _defined_names(code: str) -> set[str]:
    with contextlib.suppress(SyntaxError):  # a magic, or an answer that is half written
        symbols = symtable.symtable(code, "cell", "exec").get_symbols()
        return {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}
    return set()


def hint(name: str, cells_above: Sequence[str], known: Collection[str]) -> str | None:
    """What to run so that `name` exists, if one of the cells above defines it."""

    home = next((code for code in cells_above if name in _defined_names(code)), None)
    if home is None:
        return None
    run_above = "choose Run > Run All Above Selected Cell, and then run this one again."
    if not _defined_names(cells_above[0]) & set(known):
        return (
            f"The cells above have not run since the kernel started. Select this cell, {run_above}"
        )
    start = home.strip().splitlines()[0]
    return (
        f"`{name}` comes from a cell above that has not run. It begins `{start}`.\n"
        f"Run that cell. Or select this one, {run_above}"
    )


def load_ipython_extension(shell: Any) -> None:
    def after_cell(result: Any) -> None:
        error, path = result.error_in_exec, Path(os.environ.get("JPY_SESSION_NAME", ""))
        if not isinstance(error, NameError) or path.suffix != ".ipynb" or not path.is_file():
            return
        cells = []
        for cell in json.loads(path.read_bytes())["cells"]:
            if cell.get("id", "") == result.info.cell_id:
                break
            if cell["cell_type"] == "code":
                cells.append("".join(cell["source"]))
        is_lesson = any("rl_lessons" in code for code in cells)
        if is_lesson and (advice := hint(error.name or "", cells, shell.user_ns)):
            print(advice, file=sys.stderr)

    shell.events.register("post_run_cell", after_cell)

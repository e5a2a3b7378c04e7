"""What the checker says, in a terminal and in a notebook."""

import html
import re
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from .records import Case
from .trial import Outcome, close

__all__ = ["Report"]


@dataclass(frozen=True, repr=False)
class Report:
    """The verdict of `rl.check`. It is true if the answer passed.

    `mistake` is the name of the known mistake that the answer behaves like, or None.
    `smallest` lays out the smallest failing input, with expected beside got.
    """

    exercise: str
    passed: bool
    message: str
    mistake: str | None = None
    smallest: str = ""
    attempted: bool = True

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        table = f"\n\nThe smallest failing input:\n{self.smallest}" if self.smallest else ""
        return f"{self._headline}\n{self.message}{table}"

    @property
    def _headline(self) -> str:
        if self.mistake:
            return f"{self.exercise}: this is a known mistake, {self.mistake}"
        verdict = "passed" if self.passed else "not yet" if self.attempted else "waiting for you"
        return f"{self.exercise}: {verdict}"

    def _repr_html_(self) -> str:
        colour = "#009e73" if self.passed else "#d55e00" if self.attempted else "#999999"
        message = re.sub(r"`([^`\n]+)`", r"<code>\1</code>", html.escape(self.message))
        body = message.replace("\n", "<br>")
        if self.smallest:
            body += f"<br><br>The smallest failing input:<pre>{html.escape(self.smallest)}</pre>"
        return (
            f'<div class="mathjax_ignore" style="border-left: 4px solid {colour}; '
            f'padding: 4px 12px"><b>{html.escape(self._headline)}</b><br>{body}</div>'
        )


def evidence(case: Case, expected: Outcome, got: Outcome) -> tuple[str, str]:
    """A sentence on what kind of failure this is, and the failing case as a table."""
    inputs = {k: x.numpy() if isinstance(x, Tensor) else x for k, x in case.inputs.items()}
    note, results = got.problem, {}
    if not note and got.arrays.keys() != expected.arrays.keys():
        note = f"Expected {', '.join(expected.arrays)}, but got {', '.join(got.arrays) or 'none'}."
    for label, right in ({} if note else expected.arrays).items():
        theirs = got.arrays[label]
        if theirs.shape != right.shape:
            note = f"Its {label} has shape {list(theirs.shape)}, not {list(right.shape)}."
            note += " It should be a single number, with no axis." * (right.ndim == 0)
        elif close(theirs, right).all():
            continue
        elif (np.isfinite(right) & ~np.isfinite(theirs)).any():
            note = f"Its {label} is NaN or infinite where the right answer is finite."
        results = {f"expected {label}": right, "got": theirs}
        break
    rows = {**inputs, **results}
    width = max(map(len, rows))
    lines = [f"  {name:<{width}}  {_cells(value, width + 4)}" for name, value in rows.items()]
    if got.printed:
        lines += ["It printed:", got.printed[:2000].rstrip()]
    return note, "\n".join(lines)


def _cells(value: object, indent: int) -> str:
    """One column a step, so that rows line up. A second axis goes down the page."""
    array = np.asarray(value)
    if array.size > 64:
        return f"(shape {list(array.shape)})"
    columns = array.reshape(len(array) if array.ndim else 1, -1) if array.size else array[None].T
    lines = (
        "".join(f"{x!s:>13}" if array.dtype == bool else f"{x:>13.{_digits(x)}g}" for x in row)
        for row in columns.T
    )
    return ("\n" + " " * indent).join(lines)


def _digits(x: float) -> int:
    return 11 if float(x).is_integer() else 6

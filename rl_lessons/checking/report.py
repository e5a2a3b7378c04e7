"""What the checker says, in a terminal and in a notebook."""

import html
import re
import textwrap
from dataclasses import dataclass

from ..experiments.logs import printable

__all__ = ["Report"]


@dataclass(frozen=True, repr=False)
class Report:
    """The verdict of `rl.check`. It is true if the answer passed.

    `mistake` is the name of the known mistake that the answer behaves like, or None, and `why`
    explains it. `smallest` lays out the smallest failing input, with expected beside got.
    """

    exercise: str
    passed: bool
    message: str
    mistake: str | None = None
    smallest: str = ""
    attempted: bool = True
    why: str = ""

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        why = f"\nWhy: {self.why}" if self.why else ""
        lines = f"{self._headline}\n{self.message}{why}".splitlines()
        text = "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines)
        return printable(
            text + f"\n\nThe smallest failing input:\n{self.smallest}" * bool(self.smallest)
        )

    @property
    def _headline(self) -> str:
        if self.mistake:
            return f"{self.exercise}: this is a known mistake, {self.mistake}"
        verdict = "passed" if self.passed else "not passed" if self.attempted else "not attempted"
        return f"{self.exercise}: {verdict}"

    def _repr_html_(self) -> str:
        colour = "#009e73" if self.passed else "#d55e00" if self.attempted else "#999999"
        body = _marked_up(self.message)
        if self.smallest:
            table = (
                f'<pre style="overflow: auto; white-space: pre">{html.escape(self.smallest)}</pre>'
            )
            body += f"<br><br>The smallest failing input:{table}"
        if self.why:  # folded, since it gives the answer away
            body += f"<details><summary>Why it is wrong</summary>{_marked_up(self.why)}</details>"
        # Only the border has a colour of its own, so the text suits a light theme and a dark one.
        return (
            f'<div class="mathjax_ignore" style="border-left: 4px solid {colour}; '
            f'padding: 4px 12px"><b>{html.escape(self._headline)}</b><br>{body}</div>'
        )


def _marked_up(text: str) -> str:
    return re.sub(r"`([^`\n]+)`", r"<code>\1</code>", html.escape(text)).replace("\n", "<br>")

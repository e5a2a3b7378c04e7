"""Predictions and bug hunts, read back from the folded Markdown that their cells show."""

import re
from typing import NamedTuple

from .markup import inline, to_html

_FOLD = re.compile(r"<details><summary>(.*?)</summary>\n\n(.*?)\n\n</details>", re.DOTALL)
_CHOICE = re.compile(r"<b>([A-H])\.</b> (.*)", re.DOTALL)
_VERDICT = re.compile(r"\*\*(Yes|No)\.\*\* (.*)", re.DOTALL)


class Choice(NamedTuple):
    letter: str
    text: str
    is_right: bool
    why: str


def folds(markdown: str) -> dict[str, str]:
    return {title: re.sub(r"(?m)^> ?", "", text) for title, text in _FOLD.findall(markdown)}


def unfolded(markdown: str) -> str:
    return _FOLD.sub("", markdown)


def choices(markdown: str) -> list[Choice]:
    pairs = ((_CHOICE.match(a), _VERDICT.match(b)) for a, b in folds(markdown).items())
    return [Choice(a[1], a[2], b[1] == "Yes", b[2]) for a, b in pairs if a and b]


def question(markdown: str) -> str:
    return to_html(markdown.partition("\n\n*Decide first")[0])


def ballot(options: list[Choice], step: int | None) -> str:
    """At `step`, the right choice lights up."""
    rows = []
    for choice in options:
        row = f"<b>{choice.letter}</b><span>{inline(choice.text)}</span>"
        lit = f' data-step="{step}"' if choice.is_right and step else ""
        rows.append(f'<li class="{"right" if lit else ""}"{lit}>{row}</li>')
    return f'<ul class="ballot">{"".join(rows)}</ul>'


def explanations(options: list[Choice]) -> str:
    rows = (f"- **{x.letter}, {'right' if x.is_right else 'wrong'}.** {x.why}" for x in options)
    return to_html("\n".join(rows))

"""A slide, ready to be put on a page."""

from dataclasses import dataclass, field

CODE_LINES = 12


@dataclass
class Slide:
    """All of it is HTML. `kind` is "cover", "written" in the lesson's deck, or "cells"."""

    title: str
    body: str = ""
    notes: list[str] = field(default_factory=list)
    kind: str = "cells"


def block(markup: str, step: int = 0) -> str:
    """One of the things that a slide stacks. It is hidden until that many presses of a key."""
    return f'<div class="block" data-step="{step}">{markup}</div>'

"""The code of a saved lesson, for tests of what it defines."""

import re
from pathlib import Path

import nbformat
import numpy as np
import torch
from nbval.plugin import get_sanitize_patterns

import rl_lessons as rl


def suspect(number, **given):
    """What the lesson's cell that starts `def suspect` or `class Suspect` defines last."""
    (path,) = (Path(__file__).parents[2] / "notebooks").glob(f"{number}_*.ipynb")
    starts = ("def suspect", "class Suspect")
    (cell,) = (c for c in nbformat.read(path, 4).cells if c.source.startswith(starts))
    names = {"np": np, "torch": torch, "rl": rl, **given}
    exec(cell.source, names)
    return list(names.values())[-1]


def sanitized(output):
    """What nbval compares of it."""
    rules = get_sanitize_patterns((Path(__file__).parents[1] / "sanitize.cfg").read_text())
    for pattern, replacement in rules:
        output = re.sub(pattern, replacement, output)
    return output

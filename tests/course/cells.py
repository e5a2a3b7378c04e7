"""What a lesson's cells and its own tests define."""

import importlib
import re
from pathlib import Path

import jupytext
import numpy as np
import torch
from nbval.plugin import get_sanitize_patterns

import rl_lessons as rl
from rl_lessons.course.table import LESSONS


def table_of(label, name):
    """A dict at the top level of the lesson's file in tests/lessons. It may have none."""
    return getattr(importlib.import_module(f"tests.lessons.test_{LESSONS[label].name}"), name, {})


def cell(label, starts):
    """The source of the one cell that starts so."""
    cells = jupytext.read(LESSONS[label].folder / "notebook.py", fmt="py:percent").cells
    (source,) = (each.source for each in cells if each.source.startswith(starts))
    return source


def suspect(label, **given):
    """What the lesson's cell that starts `def suspect` or `class Suspect` defines last."""
    names = {"np": np, "torch": torch, "rl": rl, **given}
    exec(cell(label, ("def suspect", "class Suspect")), names)
    return list(names.values())[-1]


def sanitized(output):
    """What nbval compares of it."""
    rules = get_sanitize_patterns((Path(__file__).parents[1] / "sanitize.cfg").read_text())
    for pattern, replacement in rules:
        output = re.sub(pattern, replacement, output)
    return output

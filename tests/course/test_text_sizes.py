"""A figure's text must be large enough for a slide."""

import ast

import numpy as np
from PIL import Image

from rl_lessons.course.table import HERE
from rl_lessons.drawing.style import MARGIN, SMALLEST_TEXT, with_footer

SIZES = {"size", "fontsize", "labelsize", "font_size", "title_fontsize"}


def small_texts(code):
    """Lines that give a text's size as a small number, or by a name such as "small"."""
    for node in ast.walk(ast.parse(code)):
        pairs = []
        if isinstance(node, ast.Call) and "rng" not in ast.unparse(node.func):
            pairs = [(keyword.arg, keyword.value) for keyword in node.keywords]
        elif isinstance(node, ast.Dict):
            pairs = [
                (getattr(k, "value", None), x) for k, x in zip(node.keys, node.values, strict=True)
            ]
        for name, given in pairs:
            size = getattr(given, "value", None) if name in SIZES else None
            if "small" in str(size) or (isinstance(size, int | float) and size < SMALLEST_TEXT):
                yield given.lineno


def test_no_figure_asks_for_small_text():
    assert list(small_texts("ax.text(size=9)\nx = {'fontsize': 'small'}\nf(size=12)")) == [1, 2]
    paths = [*HERE.rglob("*.py"), *(HERE.parent / "drawing").glob("*.py")]
    drawing = {path: code for path in paths if "matplotlib" in (code := path.read_text("utf-8"))}
    assert [(path, n) for path, code in drawing.items() for n in small_texts(code)] == []


def test_a_long_footer_wraps_and_is_not_cut():
    blank = Image.new("RGB", (1000, 100), "white")
    assert with_footer(blank, "Run:", ["a: 1"]).size == blank.size
    ink = np.asarray(with_footer(blank, "Run:", ["a long label: 0.5"] * 14).convert("L")) < 255
    assert len(ink) == 100 + 2 * 22
    assert ink[-20:].any()
    assert not any(edge.any() for edge in (ink[: 100 - MARGIN], ink[-1], ink[:, -1]))

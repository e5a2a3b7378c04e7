"""Rows of arrays that are nested in dicts and tuples."""

from typing import Any

import numpy as np

from ...blocks._nested import Nested, each


def joined(nests: list[Nested]) -> Nested:
    return each(lambda *parts: np.concatenate(parts), *nests)


def rows_of(nest: Nested, index: Any) -> Nested:
    return each(lambda x: x[index], nest)

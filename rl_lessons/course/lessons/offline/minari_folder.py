"""Trying Minari without leaving a data set behind."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

from rl_lessons.envs._extras import is_installed


def has_minari() -> bool:
    return is_installed("offline")


@contextmanager
def temporary_minari_folder() -> Iterator[None]:
    """Inside, Minari keeps its data sets in a folder that is deleted afterwards."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, MINARI_DATASETS_PATH=folder),
    ):
        yield

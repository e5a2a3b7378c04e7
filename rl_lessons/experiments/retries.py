"""Trying again when a file system falters."""

import errno
import os
import time
from collections.abc import Callable
from typing import TypeVar

from ..blocks._inputs import count, number

__all__ = ["retry"]

T = TypeVar("T")

# Waiting cures none of these. On Windows a file is also "denied" while a scanner has it open.
_LASTING = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError) + (
    () if os.name == "nt" else (PermissionError,)
)
_LASTING_CODES = (errno.ENOSPC, errno.EROFS, errno.ENAMETOOLONG)


def retry(action: Callable[[], T], *, attempts: int = 5, delay: float = 0.1) -> T:
    """Call `action` until it raises no OSError, waiting `delay` seconds and then twice as long.

    A wait is at most a minute. An error that waiting cannot cure, such as a missing file or a
    full disk, is raised at once. When the attempts are used up, the last error is the cause.
    """
    attempts, delay = count("attempts", attempts), number("delay", delay, high=60)
    tried = 0
    while True:
        try:
            return action()
        except OSError as error:
            tried += 1
            if isinstance(error, _LASTING) or error.errno in _LASTING_CODES:
                raise
            if tried == attempts:
                raise OSError(f"Gave up after {tried} attempts. The last error: {error}") from error
        time.sleep(delay)
        delay = min(2 * delay, 60)

"""Messages on the console, in colour where that is welcome."""

import logging
import os
import sys
import time
from typing import TextIO

__all__ = ["log_to_console"]

LOGGER = logging.getLogger("rl_lessons")
_COLOURS = {"DEBUG": 2, "INFO": 36, "WARNING": 33, "ERROR": 31, "CRITICAL": 31}


def printable(text: str) -> str:
    """Text from a user or a file, with nothing left in it that a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def _wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    understood = os.environ.get("TERM") != "dumb" and (
        os.name != "nt" or "WT_SESSION" in os.environ
    )
    return os.environ.get("FORCE_COLOR", "") not in ("", "0") or (stream.isatty() and understood)


class _Console(logging.Handler):
    def __init__(self, stream: TextIO | None) -> None:
        super().__init__()
        self._stream = stream

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        try:
            stream, level = self._stream or sys.stderr, f"{record.levelname.lower():<7}"
            if _wants_colour(stream):
                level = f"\x1b[{_COLOURS.get(record.levelname, 0)}m{level}\x1b[0m"
            line = f"{time.strftime('%H:%M:%S')} {level} {printable(self.format(record))}"
            tqdm.write(line, file=stream)  # which moves a progress bar out of the way
            stream.flush()
        except Exception:
            self.handleError(record)


def log_to_console(level: int | str = "INFO", *, stream: TextIO | None = None) -> logging.Logger:
    """Show the library's messages on `stream`, or on stderr. Returns the logger, for your own.

    Levels are coloured on a terminal or with FORCE_COLOR, and never if NO_COLOR is set.
    """
    LOGGER.setLevel(level.upper() if isinstance(level, str) else level)
    for handler in [h for h in LOGGER.handlers if isinstance(h, _Console)]:
        LOGGER.removeHandler(handler)
    LOGGER.addHandler(_Console(stream))
    return LOGGER

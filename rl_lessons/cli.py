"""The `rl-lessons` command."""

import argparse
import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path

from . import __version__
from .launch.copies import copy_lessons
from .launch.doctor import doctor
from .launch.lab import open_lab

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="rl-lessons", description="A course on the parts of RL that fail silently."
    )
    parser.add_argument("--version", action="version", version=f"rl-lessons {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    lab = commands.add_parser(
        "lab",
        help="copy the lessons to a folder, keeping your edits, and open them",
        usage="rl-lessons lab [DIR] [JupyterLab's options]",
        epilog="Options after DIR, such as --no-browser or --port 8900, go to JupyterLab.",
        allow_abbrev=False,
    )
    lab.add_argument(
        "dir", nargs="?", default="my_lessons", metavar="DIR", help="default: my_lessons"
    )
    commands.add_parser("doctor", help="check the set-up, and say what to do about each problem")

    ours, options = _split(words) if words[:1] == ["lab"] else (words, [])
    arguments = parser.parse_args(ours)
    if arguments.command == "doctor":
        return doctor()
    return _lab(Path(arguments.dir).expanduser(), options)


def _split(words: list[str]) -> tuple[list[str], list[str]]:
    """Our words, and JupyterLab's. In `--port 8900` the number is JupyterLab's, and not DIR."""
    ours: list[str] = []
    theirs: list[str] = []
    wants_value = False
    for word in words:
        is_option = word.startswith("-") and word not in ("-h", "--help")
        (theirs if is_option or wants_value else ours).append(word)
        wants_value = is_option and "=" not in word and word not in _JUPYTER_FLAGS
    return ours, theirs


_JUPYTER_FLAGS = {"--no-browser", "--allow-root", "--debug", "-y"}


def _lab(folder: Path, options: Sequence[str]) -> int:
    if importlib.util.find_spec("jupyterlab") is None:
        print("JupyterLab is not installed. Run `rl-lessons doctor` for the fix.", file=sys.stderr)
        return 1
    try:
        for line in copy_lessons(folder):
            print(line)
    except OSError as error:
        print(
            f"Could not copy the lessons to {folder}: {error}\n"
            "Name a folder that you can write to, as in: rl-lessons lab my_lessons",
            file=sys.stderr,
        )
        return 1
    return open_lab(folder, options)

"""The `rl-lessons` command."""

import argparse
import importlib.util
import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import __version__
from .commands.audit_options import add_audit
from .commands.benchmark_options import add_benchmark
from .commands.class_options import add_class
from .commands.env_options import add_check_env
from .commands.plot_options import add_plot
from .commands.probe_options import add_probe
from .commands.train_options import add_sweep, add_train
from .experiments.logs import printable
from .launch.copies import copy_lessons, is_for_lectures
from .launch.doctor import doctor
from .launch.lab import open_lab

__all__ = ["main"]

# Each command's module and function. Only the one that is run is imported.
_COMMANDS = {
    "train": ("training", "train"),
    "sweep": ("training", "sweep"),
    "plot": ("plotting", "plot"),
    "probe": ("probing", "probe"),
    "check-env": ("env_checking", "check_env"),
    "audit": ("auditing", "audit"),
    "bench": ("benchmarking", "bench"),
    "benchmark": ("benchmark_tasks", "benchmark"),
    "class": ("teaching", "teach"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has no λ, for one
        sys.stdout.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="rl-lessons",
        description="A course in reinforcement learning, with tools to debug an agent and to "
        "teach a class.",
        epilog="To open the course, run: rl-lessons lab",
    )
    parser.add_argument("--version", action="version", version=f"rl-lessons {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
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
    add_train(commands)
    add_sweep(commands)
    add_plot(commands)
    add_probe(commands)
    add_check_env(commands)
    add_audit(commands)
    _add_bench(commands)
    add_benchmark(commands)
    add_class(commands)

    ours, theirs = _split(words or ["--help"])
    arguments = parser.parse_args(ours, argparse.Namespace(words=theirs))
    if arguments.command == "doctor":
        return doctor()
    if arguments.command == "lab":
        return _lab(Path(arguments.dir).expanduser(), theirs)
    try:
        module, name = _COMMANDS[arguments.command]
        return getattr(importlib.import_module(f".commands.{module}", __package__), name)(arguments)
    except (ValueError, OSError) as error:
        print(f"rl-lessons {arguments.command}: {printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        resumes = arguments.command in ("train", "sweep", "benchmark", "class")
        print(
            "Interrupted." + " The same command goes on from what was saved." * resumes,
            file=sys.stderr,
        )
        return 130


def _add_bench(commands: Any) -> None:
    bench = commands.add_parser(
        "bench",
        help="time the library on the CPU, and on a GPU beside it (for returns, see benchmark)",
        description="This measures speed; `rl-lessons benchmark` measures returns.",
    )
    bench.add_argument("--device", help="cpu, cuda or mps (default: the GPU, if there is one)")
    bench.add_argument("--json", action="store_true", help="print one JSON record, in seconds")


def _split(words: list[str]) -> tuple[list[str], list[str]]:
    """Our words, and those that are for another program."""
    if words[:1] == ["probe"] and "--" in words:
        return words[: words.index("--")], words[words.index("--") + 1 :]
    return _split_lab(words) if words[:1] == ["lab"] else (words, [])


def _split_lab(words: list[str]) -> tuple[list[str], list[str]]:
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
    if is_for_lectures(folder):  # copies of the lessons would bury the decks among like names
        print(f"Opening the lectures in {folder}. For the lessons, name another folder.")
        return open_lab(folder, options)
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

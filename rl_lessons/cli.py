"""The `rl-lessons` command."""

import argparse
import importlib.util
import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import __version__
from .commands.class_options import add_class
from .experiments.logs import printable
from .launch.copies import copy_lessons
from .launch.doctor import doctor
from .launch.lab import open_lab

__all__ = ["main"]

_MODULES = {"plot": "plotting", "audit": "auditing", "bench": "benchmarking", "class": "teaching"}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has no λ, for one
        sys.stdout.reconfigure(errors="backslashreplace")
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
    _add_train(commands)
    _add_sweep(commands)
    _add_plot(commands)
    _add_audit(commands)
    _add_bench(commands)
    add_class(commands)

    ours, options = _split(words) if words[:1] == ["lab"] else (words, [])
    arguments = parser.parse_args(ours)
    if arguments.command == "doctor":
        return doctor()
    if arguments.command == "lab":
        return _lab(Path(arguments.dir).expanduser(), options)
    try:
        module = _MODULES.get(arguments.command, "training")
        name = "teach" if arguments.command == "class" else arguments.command
        return getattr(importlib.import_module(f".commands.{module}", __package__), name)(arguments)
    except (ValueError, OSError) as error:
        print(f"rl-lessons {arguments.command}: {printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from what was saved.", file=sys.stderr)
        return 130


def _add_train(commands: Any) -> None:
    train = commands.add_parser(
        "train",
        help="train an agent's seeds at once, in a folder that the same command resumes",
        epilog="Example: rl-lessons train ppo --env CartPole-v1 --steps 50000 --out runs/ppo",
    )
    agents = "reinforce, dqn, ppo, ppo_rnd, sac, td3, meta_critic or imagination"
    train.add_argument("agent", metavar="AGENT", help=agents)
    worlds = "a Gymnasium id, or Maze, Corridor, RandomWalk or Treadmill"
    train.add_argument("--env", required=True, metavar="ID", help=worlds)
    train.add_argument("--seeds", default="16", metavar="N", help="seeds 0 to N-1 (default: 16)")
    train.add_argument("--steps", required=True, metavar="N", help="environment steps of each seed")
    train.add_argument("--out", required=True, metavar="DIR", help="the run's folder")
    train.add_argument(
        "--set", action="extend", nargs="+", default=[], metavar="KEY=VALUE",
        help="change the agent's settings; an unknown KEY lists them all",
    )  # fmt: skip
    train.add_argument("--device", default="cpu", help="cpu (the default), cuda or mps")
    train.add_argument(
        "--checkpoint-every", type=float, default=10.0, metavar="SECONDS", help="default: 10"
    )


def _add_sweep(commands: Any) -> None:
    sweep = commands.add_parser(
        "sweep",
        help="train every cell of a YAML grid that is not finished yet",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="FILE is like this:\n\n  agent: ppo\n  env: CartPole-v1\n  seeds: 16\n"
        "  steps: 20000\n  set:\n    epochs: 4\n"
        "  grid:\n    lr: [0.001, 0.003]\n    lam: [0.5, 0.95]",
    )
    sweep.add_argument("file", metavar="FILE")
    sweep.add_argument("--out", required=True, metavar="DIR", help="gets a run's folder a cell")
    where = sweep.add_mutually_exclusive_group()
    where.add_argument("--workers", metavar="N", help="local processes (default: one a core)")
    where.add_argument(
        "--scheduler", metavar="ADDRESS", help="a Dask scheduler, as tcp://HOST:PORT"
    )
    sweep.add_argument("--device", default="cpu", help="cpu (the default), cuda or mps")


def _add_plot(commands: Any) -> None:
    plot = commands.add_parser("plot", help="draw learning curves, and print each one's best value")
    plot.add_argument(
        "paths", nargs="+", metavar="PATH",
        help="a run's or a sweep's folder, a folder with evaluation/evaluation_reward.npy or "
        "monitor.csv, or a CSV file",
    )  # fmt: skip
    plot.add_argument("--out", required=True, metavar="FILE", help=".png, .svg, .pdf or .jpg")
    plot.add_argument(
        "--smooth", default="1", metavar="N", help="draw the mean of the last N points"
    )
    plot.add_argument("--x", metavar="COLUMN", help="a CSV's column of steps, if it is not found")
    plot.add_argument("--y", metavar="COLUMN", help="a CSV's column of values, if it is not found")
    plot.add_argument(
        "--decimal", choices=[".", ","], metavar="MARK", help=". or , if a CSV leaves it open"
    )


def _add_audit(commands: Any) -> None:
    audit = commands.add_parser(
        "audit",
        help="run an exercise's checks on your own function or class",
        epilog="It imports the file, and exits with 0 if the code is right, 1 if it is wrong, and "
        "2 if it could not be run.",
    )
    audit.add_argument("target", metavar="FILE.py:FUNCTION")
    audit.add_argument("--as", dest="name", required=True, help="the exercise, such as gae")
    audit.add_argument(
        "--args", metavar="LIST",
        help="its arguments in order, as our names or KEYWORD=name: "
        "rewards,values,done,gamma,l=lam",
    )  # fmt: skip
    kinds = audit.add_mutually_exclusive_group()
    for kind in ("numpy", "torch"):
        text = f"give it {kind}'s arrays (default: whichever run)"
        kinds.add_argument(f"--{kind}", dest="arrays", action="store_const", const=kind, help=text)
    for flag, text in {
        "--batch-first": "it takes and gives [B, T]",
        "--t-plus-one": "its values have T + 1 rows, and it has no next_values",
        "--done": "it takes one flag for both terminated and truncated",
    }.items():
        audit.add_argument(flag, action="store_true", help=text)
    audit.add_argument(
        "--result", metavar="PART", help="check this part of a tuple (from 0) or a dict"
    )
    audit.add_argument("--no-gradient", dest="gradient", action="store_false", help="values only")
    audit.add_argument(
        "--allow", action="extend", nargs="+", default=[], metavar="MISTAKE",
        help="count this known mistake, or any limit of 'precision', as a pass",
    )  # fmt: skip


def _add_bench(commands: Any) -> None:
    bench = commands.add_parser("bench", help="time the library on the CPU, and on a GPU beside it")
    bench.add_argument("--device", help="cpu, cuda or mps (default: the GPU, if there is one)")
    bench.add_argument("--json", action="store_true", help="print one JSON record, in seconds")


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

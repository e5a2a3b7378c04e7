"""The options of `rl-lessons benchmark`."""

from typing import Any


def add_benchmark(commands: Any) -> None:
    benchmark = commands.add_parser(
        "benchmark",
        help="train on published tasks, and set our returns beside theirs (for speed, see bench)",
        description="Train on tasks that people report, in folders that the same command resumes. "
        "This measures returns; `rl-lessons bench` measures speed.",
        epilog="Example: rl-lessons benchmark lunarlander-ppo",
    )
    benchmark.add_argument(
        "tasks", nargs="*", metavar="TASK",
        help="a name from --list, or a settings file (default: all the names)",
    )  # fmt: skip
    instead = benchmark.add_mutually_exclusive_group()
    instead.add_argument("--list", action="store_true", help="only print the stored results")
    instead.add_argument("--copy", metavar="DIR", help="only copy the settings files there")
    instead.add_argument(
        "--store", action="store_true", help="also replace the results that the package holds"
    )
    benchmark.add_argument(
        "--out", default="runs/benchmark", metavar="DIR",
        help="gets a run's folder a task (default: runs/benchmark)",
    )  # fmt: skip
    benchmark.add_argument("--device", default="cpu", help="cpu (the default), cuda or mps")

"""The options of `rl-lessons train` and `rl-lessons sweep`."""

import argparse
from typing import Any


def add_train(commands: Any) -> None:
    train = commands.add_parser(
        "train",
        help="train an agent's seeds at once, in a folder that the same command resumes",
        description="With more --steps or --seeds, it extends the run that is in the folder.",
        epilog="Example: rl-lessons train ppo --env CartPole-v1 --steps 50000 --out runs/ppo",
    )
    agents = "reinforce, dqn, ppo, ppo_rnd, sac, td3, meta_critic, imagination, grpo, dpo, "
    agents += "recurrent_ppo, bc, dagger, td3_bc, or your own function, as FILE.py:NAME"
    train.add_argument("agent", metavar="AGENT", help=agents)
    worlds = "a Gymnasium id; Maze, Corridor, RandomWalk, Treadmill or LanguageWorld; "
    worlds += "or the function or class that makes your own, as FILE.py:NAME"
    train.add_argument("--env", required=True, metavar="ID", help=worlds)
    train.add_argument("--seeds", default="16", metavar="N", help="seeds 0 to N-1 (default: 16)")
    train.add_argument("--steps", required=True, metavar="N", help="each seed's steps, or updates")
    train.add_argument("--out", required=True, metavar="DIR", help="the run's folder")
    train.add_argument(
        "--set", action="extend", nargs="+", default=[], metavar="KEY=VALUE",
        help="change the agent's settings; an unknown KEY lists them all",
    )  # fmt: skip
    train.add_argument(
        "--network", metavar="FILE.py:NAME", help="a function that makes the agent's networks"
    )
    train.add_argument("--data", metavar="ID", help="for bc and td3_bc: a Minari id or folder")
    train.add_argument(
        "--expert", metavar="FILE.py:NAME", help="for dagger: from observations to actions"
    )
    train.add_argument(
        "--workers", metavar="N", help="processes for a function's seeds (default: one a core)"
    )
    _add_shared(train)
    train.add_argument(
        "--checkpoint-every", type=float, default=10.0, metavar="SECONDS", help="default: 10"
    )


def add_sweep(commands: Any) -> None:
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
    _add_shared(sweep)


def _add_shared(command: argparse.ArgumentParser) -> None:
    command.add_argument("--device", default="cpu", help="cpu (the default), cuda or mps")
    command.add_argument(
        "--tensorboard", nargs="?", const=True, default=False, metavar="DIR",
        help="write TensorBoard's logs: in each run's folder, or else in DIR",
    )  # fmt: skip
    command.add_argument(
        "--hang-after", type=float, default=120.0, metavar="SECONDS",
        help="fail a function's seed that neither steps nor logs for so long (default: 120)",
    )  # fmt: skip

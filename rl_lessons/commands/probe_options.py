"""The options of `rl-lessons probe`."""

from typing import Any


def add_probe(commands: Any) -> None:
    probe = commands.add_parser(
        "probe",
        help="find the bugs in your own agent, from what it does in small environments",
        usage="rl-lessons probe [options] FILE.py:FUNCTION\n"
        "       rl-lessons probe [options] -- python ppo.py --env-id {env} "
        "--total-timesteps {steps}",
        epilog="After the two dashes comes your own command, with your script's own options. In "
        "it, {env} becomes an id for gymnasium.make, and {steps} and the optional {seed} become "
        "numbers. It exits with 0 if there is no finding, 1 if there is one, and 2 if the agent "
        "could not be run.",
    )
    probe.add_argument("target", nargs="?", metavar="FILE.py:FUNCTION")
    probe.add_argument(
        "--actions", choices=["discrete", "continuous"], default="discrete",
        help="continuous is for an agent that takes a Box (default: discrete)",
    )  # fmt: skip
    probe.add_argument(
        "--observations", choices=["box", "discrete"], default="box",
        help="discrete is for an agent that keeps a table (default: box)",
    )  # fmt: skip
    probe.add_argument(
        "--only", action="append", metavar="PROBE", help="run this probe and its controls"
    )
    probe.add_argument("--steps", metavar="N", help="the most steps of a trial (default: 40000)")
    probe.add_argument(
        "--seconds", type=float, default=60.0,
        help="the most processor time of a trial (default: 60)",
    )  # fmt: skip
    probe.add_argument("--seed", type=int, default=0, help="the first trial's seed (default: 0)")
    probe.add_argument(
        "--set", action="extend", nargs="+", default=[], metavar="KEY=VALUE",
        help="change a function's settings",
    )  # fmt: skip

"""A benchmark's task: a sweep file of one cell, with a few more keys."""

import dataclasses
import math
from pathlib import Path
from typing import Any, NamedTuple

from ..envs.collector import seed_list
from ..experiments.plans import FunctionPlan, Plan
from ..experiments.sweep_files import KEYS, plans_in, read_document, whole_number

SHIPPED = Path(__file__).parent / "tasks"
_OWN_KEYS = ("first_seed", "episodes", "published")


class Published(NamedTuple):
    score: float
    source: str
    differs: str


class Task(NamedTuple):
    name: str
    path: Path
    plan: Plan | FunctionPlan
    episodes: int  # of evaluation, for each seed
    published: Published | None


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def find_task(given: str) -> Task:
    """By the name of one that ships with the package, or by its file."""
    if given.lower() in shipped_names():
        return read_task(SHIPPED / f"{given.lower()}.yaml")
    if not (path := Path(given).expanduser()).is_file():
        raise ValueError(
            f"{given!r:.80} is neither a file nor one of the tasks: {', '.join(shipped_names())}."
        )
    return read_task(path)


def read_task(path: Path) -> Task:
    try:
        document = read_document(path, (*KEYS, *_OWN_KEYS))
        first, episodes = document.pop("first_seed", "0"), document.pop("episodes", "30")
        if not isinstance(first, str) or not first.isdecimal():
            raise ValueError(f"first_seed must be a whole number, such as 100; got {first!r:.60}.")
        if (episodes := whole_number("episodes", str(episodes))) > 10_000:
            raise ValueError(f"episodes must be at most 10,000, got {episodes:,}.")
        published = _published(document.pop("published", None))
        plan, *others = plans_in(document, path.parent).values()
        if others:
            raise ValueError("a task has one value for each key. For lists, use rl-lessons sweep.")
        plan = dataclasses.replace(plan, seeds=seed_list(int(first) + x for x in plan.seeds))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    return Task(path.stem, path, plan, episodes, published)


def _published(given: Any) -> Published | None:
    if given is None:
        return None
    is_text = isinstance(given, dict) and all(isinstance(x, str) for x in given.values())
    if not is_text or set(given) != set(Published._fields):
        raise ValueError("'published' needs three indented lines: score, source and differs.")
    try:
        score = float(given["score"])
    except ValueError:
        score = math.nan
    if not math.isfinite(score):
        raise ValueError(f"the published score must be like 2410.4, got {given['score']!r:.60}.")
    return Published(score, given["source"], given["differs"])

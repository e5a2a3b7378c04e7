"""Reading a sweep's YAML file into one checked plan for each cell of its grid."""

import functools
import itertools
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._files import decoded
from .functions import is_function_agent
from .plans import FunctionPlan, Plan, as_dataset, find_agent, plan_from_text

_LARGEST_FILE, _MOST_CELLS = 100_000, 1000
KEYS = ("agent", "env", "seeds", "steps", "network", "data", "expert", "set", "grid")


def whole_number(name: str, text: str) -> int:
    """As people write them: 100000, 100_000, 100,000, 1e5 or 100k."""
    digits = text.strip().lower()
    if re.fullmatch(r"\d{1,3}(,\d{3})+", digits):
        digits = digits.replace(",", "")
    try:
        value = float(re.sub(r"m$", "e6", re.sub(r"k$", "e3", digits)))
    except ValueError:
        value = math.nan
    if not value >= 1 or value % 1 or value > 1e15:
        raise ValueError(f"{name} must be a whole number of at least 1, got {text!r:.60}.")
    return int(value)


def read_sweep(path: Path) -> dict[str, Plan | FunctionPlan]:
    """Each cell's plan, by a name such as "lam=0.9,lr=0.001"."""
    try:
        return plans_in(read_document(path), path.parent)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def read_document(path: Path, allowed: Sequence[str] = KEYS) -> dict[str, Any]:
    import yaml

    class Loader(yaml.BaseLoader):  # every value stays text, and is read as `--set` would read it
        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            keys = [str(key.value) for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
            if len(set(keys)) < len(keys):
                twice = max(set(keys), key=keys.count)
                raise ValueError(f"{twice!r} is given twice. Put its values in one list.")
            return super().construct_mapping(node, deep)

    with open(path, "rb") as file:
        if len(content := file.read(_LARGEST_FILE + 1)) > _LARGEST_FILE:
            raise ValueError(f"a sweep file may be at most {_LARGEST_FILE // 1000} KB.")
    try:
        document = yaml.load(decoded(content).expandtabs(4).replace("\xa0", " "), Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"this is not valid YAML. {error}") from None
    known = ", ".join(allowed)
    if not isinstance(document, dict):
        raise ValueError(f"expected lines such as 'agent: ppo', with the keys {known}.")
    if unknown := [key for key in document if key not in allowed]:
        raise ValueError(
            f"{unknown[0]!r} is not one of {known}. An agent's settings go under 'set', "
            "or with a list of values under 'grid'."
        )
    return document


def _located(target: str, folder: Path) -> str:
    """FILE.py:NAME is looked for beside the sweep's file, and then in the working directory."""
    file, colon, name = target.rpartition(":")
    return f"{folder / file}:{name}" if colon and (folder / file).is_file() else target


def plans_in(document: dict[str, Any], folder: Path) -> dict[str, Plan | FunctionPlan]:
    fixed, grid = (document.pop(key, None) or {} for key in ("set", "grid"))
    if not isinstance(fixed, dict) or not isinstance(grid, dict):
        raise ValueError("'set' and 'grid' each need indented lines such as 'lr: [0.001, 0.003]'.")
    axes: dict[str, list[str]] = {}
    varied = []
    for source in (document, fixed, grid):
        for key, given in source.items():
            values = given if isinstance(given, list) else [given]
            if key in axes:
                raise ValueError(f"{key!r} is given twice. Keep one of them.")
            if not values or not all(isinstance(value, str) and value for value in values):
                raise ValueError(f"{key!r} needs a value, or a list of values such as [0.9, 0.99].")
            axes[key] = values
            varied += [key] if source is grid or isinstance(given, list) else []
    if missing := [key for key in ("agent", "env", "steps") if key not in axes]:
        raise ValueError(f"it needs a line for {missing[0]!r}.")
    if "seeds" in varied:
        raise ValueError("'seeds' is one count, such as 16: every cell trains all of them at once.")
    if (total := math.prod(map(len, axes.values()))) > _MOST_CELLS:
        raise ValueError(f"the grid has {total:,} cells, and the limit is {_MOST_CELLS:,}.")

    cells, agent_for = {}, functools.cache(lambda text: find_agent(_located(text, folder)))
    # Read once, however many cells use it.
    data_for = functools.cache(lambda x: as_dataset(folder / x if (folder / x).is_dir() else x))
    for chosen in itertools.product(*axes.values()):
        texts: dict[str, Any] = dict(zip(axes, chosen, strict=True))
        seeds, steps = (whole_number(key, texts.pop(key, "16")) for key in ("seeds", "steps"))
        agent, env = texts.pop("agent"), texts.pop("env")
        named = {key: x for key, x in texts.items() if key in ("network", "expert", "data")}
        if not is_function_agent(agent_for(agent)):
            for key, text in named.items():
                texts[key] = data_for(text) if key == "data" else _located(text, folder)
        plan = plan_from_text(agent_for(agent), env, seeds, steps, texts)
        # Named by what was understood, in a fixed order, so that 1e-3 and 0.001 are one cell.
        known: dict[str, Any] = {"env": env, "steps": steps, **named}
        if isinstance(plan, Plan):
            known |= {**vars(plan.config), "agent": plan.name}
        else:
            known |= {**plan.given, "agent": agent}
        cells[",".join(f"{key}={known[key]}" for key in sorted(varied) or ["agent"])] = plan
    return cells

"""Finding runs and checkpoints in the folders that Hydra writes."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path

from .retries import retry

__all__ = ["HydraRun", "find_checkpoint", "find_runs"]

_OVERRIDES = Path(".hydra", "overrides.yaml")
_LARGEST_OVERRIDES = 100_000  # bytes; they come from one command line


@dataclass(frozen=True)
class HydraRun:
    """A run's folder, and the overrides that it was started with, as text."""

    path: Path
    overrides: dict[str, str]


def find_runs(*roots: str | os.PathLike[str]) -> list[HydraRun]:
    """Every run at or below these folders, once each, in the order of their paths.

    Keys lose their `+` or `++`, values their quotes, and `~key` is left out. A run whose overrides
    cannot be read is left out with a warning.
    """
    if not roots:
        raise ValueError("Name at least one folder to search, as in find_runs('outputs').")
    runs, seen = [], set()
    for root in (Path(root).expanduser() for root in roots):
        if not root.is_dir():
            raise FileNotFoundError(f"There is no folder {root} to search for runs.")
        for name, children, _ in os.walk(root, followlinks=True):
            folder = Path(name)
            if (real := folder.resolve()) in seen:
                children.clear()
                continue
            seen.add(real)
            children.sort()
            if (folder / _OVERRIDES).is_file():
                try:
                    runs.append(HydraRun(folder, _read_overrides(folder / _OVERRIDES)))
                except (OSError, ValueError) as error:
                    warnings.warn(f"Left out the run {folder}: {error}", stacklevel=2)
    return sorted(runs, key=lambda run: run.path)


def _read_overrides(file: Path) -> dict[str, str]:
    import yaml  # here, so that importing the library needs only torch and numpy

    if file.stat().st_size > _LARGEST_OVERRIDES:
        raise ValueError(f"{file.name} is over {_LARGEST_OVERRIDES:,} bytes.")
    try:
        lines = yaml.load(retry(file.read_bytes), yaml.BaseLoader) or []  # builds only text
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{file.name} is not valid YAML: {error}") from error
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        raise ValueError(f"{file.name} should be a list of lines such as `- seed=3`.")
    overrides: dict[str, str] = {}
    for line in lines:
        key, equals, value = (part.strip() for part in line.partition("="))
        if key.startswith("~"):
            overrides.pop(key[1:], None)
        elif equals:
            overrides[key.lstrip("+")] = _unquoted(value)
        else:
            raise ValueError(f"{file.name} holds {line!r:.60}, which is not key=value.")
    return overrides


def _unquoted(value: str) -> str:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return value[1:-1].replace("\\" + value[0], value[0])
    return value


def find_checkpoint(
    *roots: str | os.PathLike[str],
    env: str,
    seed: int | str,
    step: int | str,
    any_seed: bool = False,
    pattern: str = "model/expl_agent_{step}.pt",
) -> Path:
    """The checkpoint at `step` of the run whose overrides have this `env` and `seed`.

    If there is none, `any_seed` settles for the lowest other seed that has one. Two runs of one
    seed that both have it are a ValueError, since either could be the one that you mean.
    """
    if "{step" not in pattern:
        raise ValueError(f"pattern must say where the step goes, with {{step}}; got {pattern!r}.")
    try:
        name = pattern.format(step=step)
    except (KeyError, IndexError, ValueError) as error:
        raise ValueError(f"pattern {pattern!r} cannot be filled in with step={step!r}.") from error
    runs = find_runs(*roots)
    by_seed: dict[str, list[Path]] = {}
    for run in runs:
        if run.overrides.get("env") == str(env) and (run.path / name).is_file():
            by_seed.setdefault(run.overrides.get("seed", "unset"), []).append(run.path / name)
    chosen = str(seed)
    if any_seed and by_seed and chosen not in by_seed:
        chosen = min(by_seed, key=lambda text: (not text.isdigit(), len(text), text))
    if chosen not in by_seed:
        advice = "\nAnother seed has it: pass any_seed=True to take that." if by_seed else ""
        raise FileNotFoundError(
            f"No run with env={env} and seed={seed} has {name}.{advice}\n"
            f"{_listing(runs, env, name)}"
        )
    if len(found := by_seed[chosen]) > 1:
        raise ValueError(
            f"{len(found)} runs have env={env} and seed={chosen}: "
            f"{' and '.join(map(str, found))}. Search only the folder of the one that you mean."
        )
    return found[0]


def _listing(runs: list[HydraRun], env: str, name: str, most: int = 20) -> str:
    """What does exist, with this environment's runs first."""
    lines = []
    for run in sorted(runs, key=lambda run: run.overrides.get("env") != str(env))[:most]:
        wanted = run.path / name
        files = sorted(file.name for file in wanted.parent.glob(f"*{wanted.suffix}"))
        shown = ", ".join(files[:most]) + (", ..." if len(files) > most else "")
        settings = " ".join(f"{key}={run.overrides.get(key, 'unset')}" for key in ("env", "seed"))
        lines.append(f"  {run.path} ({settings}): {shown or 'no checkpoints'}")
    return "\n".join([f"Runs found: {len(runs)}.", *lines])

"""The optional packages, and the command that installs each."""

import importlib
import importlib.util
import sys
from types import ModuleType
from typing import NamedTuple

# Quoted only if need be, since PowerShell does not run a quoted path.
PYTHON = f'"{sys.executable}"' if " " in sys.executable else sys.executable


class Extra(NamedTuple):
    modules: tuple[str, ...]
    requirement: str  # as in pyproject.toml
    use: str


EXTRAS = {
    "box2d": Extra(
        ("Box2D", "pygame"), "gymnasium[box2d]", "LunarLander and the other Box2D tasks"
    ),
    "mujoco": Extra(
        ("mujoco", "imageio"), "gymnasium[mujoco]", "Hopper and the other MuJoCo tasks"
    ),
    "pixels": Extra(("minatar",), "minatar>=1.0.15", "MinAtar's games"),
    "offline": Extra(("minari", "h5py"), "minari[hdf5]>=0.6", "Minari's data sets"),
}


class MissingExtra(ValueError):
    """A ValueError, as for any environment that cannot be made, so commands print it plainly."""


def install_command(extra: str) -> str:
    """For this very Python, since the `pip` on the path is often another's."""
    return f'{PYTHON} -m pip install "{EXTRAS[extra].requirement}"'


def is_installed(extra: str) -> bool:
    return all(map(importlib.util.find_spec, EXTRAS[extra].modules))


def require(extra: str) -> None:
    if not is_installed(extra):
        raise MissingExtra(
            f"{EXTRAS[extra].use} need the `{extra}` extra, which is not installed. "
            f"Run: {install_command(extra)}"
        )


def imported(module: str, *, extra: str) -> ModuleType:
    require(extra)
    return importlib.import_module(module)

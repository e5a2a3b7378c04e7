"""An environment with Colab's versions, and without the course."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
PINS = Path(__file__).with_name("pins.txt")
PYTHON = "3.13"
# Or it would find this checkout, and not what the first cell installs.
VARIABLES = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
VARIABLES["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # or each kernel starts with a warning


def reset(folder: Path) -> Path:
    """Makes it, or takes out what editions have added. Returns its Python."""
    python, locked = folder / "bin/python", folder / "locked.txt"
    if not python.exists():
        _uv("venv", "--python", PYTHON, folder)
    _uv("pip", "compile", "--python", python, "-o", locked, PINS)
    _uv("pip", "sync", "--python", python, locked)
    return python


def packages(python: Path) -> dict[str, str]:
    listed = json.loads(_uv("pip", "list", "--python", python, "--format", "json"))
    return {package["name"]: package["version"] for package in listed}


def _uv(*arguments: str | Path) -> bytes:
    return subprocess.check_output(["uv", *arguments], env=VARIABLES)

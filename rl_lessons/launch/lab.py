"""Opening a folder of lessons in JupyterLab."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ..course.table import START


def lab_command(folder: Path, options: Sequence[str]) -> list[str]:
    """Jupyter's own defaults supply the token, and listen on localhost only."""
    defaults = {"--ServerApp.root_dir": str(folder.resolve())}
    if (folder / START.file).exists():
        defaults["--LabApp.default_url"] = f"/lab/tree/{START.file}"
    given = {option.split("=")[0] for option in options}
    if "--notebook-dir" in given:
        given.add("--ServerApp.root_dir")
    ours = [f"{name}={value}" for name, value in defaults.items() if name not in given]
    if hasattr(os, "geteuid") and os.geteuid() == 0 and "--allow-root" not in given:
        ours.append("--allow-root")  # as in a container, where Jupyter would refuse to start
    return [sys.executable, "-m", "jupyterlab", *ours, *options]


def jupyter_environment() -> dict[str, str]:
    """Look for kernels here first, or a user-wide "python3" without this package is chosen.

    Our settings switch off the menus of nbgrader and Jupytext, which would lead a student nowhere,
    and the offer of Jupyter's news, which would cover the start page's first instruction.
    """
    settings = str(Path(__file__).with_name("jupyter"))
    return {"JUPYTER_PREFER_ENV_PATH": "1", "JUPYTER_CONFIG_PATH": settings, **os.environ}


def open_lab(folder: Path, options: Sequence[str]) -> int:
    """Run JupyterLab until it is stopped."""
    command, environment = lab_command(folder, options), jupyter_environment()
    sys.stdout.flush()
    if os.name == "posix":  # become JupyterLab, so that signals reach it and nothing is orphaned
        os.execve(command[0], command, environment)
    with subprocess.Popen(command, env=environment) as lab:
        while True:
            try:
                return lab.wait()
            except KeyboardInterrupt:  # JupyterLab got it too, and is shutting down
                continue

"""Finding out what is wrong with a set-up, and what to do about it."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from ..envs._extras import EXTRAS, PYTHON, install_command, is_installed
from .copies import shipped_lessons
from .lab import jupyter_environment

# distribution: (the module that it provides, the oldest version that works)
REQUIREMENTS = {
    "torch": ("torch", "2.11"),
    "numpy": ("numpy", "2.0"),
    "numba": ("numba", "0.61"),
    "gymnasium": ("gymnasium", "1.2"),
    "jupyterlab": ("jupyterlab", "4.6"),
    "anywidget": ("anywidget", "0.9"),
    "matplotlib": ("matplotlib", "3.10"),
    "pillow": ("PIL", "11"),
    "pyyaml": ("yaml", "6"),
    "tqdm": ("tqdm", "4.66"),
    "filelock": ("filelock", "3.15"),
    "loky": ("loky", "3.5"),
    "cloudpickle": ("cloudpickle", "3"),
    "psutil": ("psutil", "5.9.5"),
    "tensorboardX": ("tensorboardX", "2.6.2"),
    "google-crc32c": ("google_crc32c", "1.5"),
}
LANGUAGE = "transformers", "5"  # the `language` extra
_DEVICES = """
import torch
if torch.cuda.is_available():
    (torch.ones(1, device="cuda") + 1).item()
    print("CUDA:", torch.cuda.get_device_name())
elif torch.backends.mps.is_available():
    print("Apple MPS")
"""
_KERNEL = """
from jupyter_client import KernelManager
print(KernelManager(kernel_name="python3").format_kernel_cmd()[0])
"""
_WIDGETS = """
from jupyter_core.paths import jupyter_path
from pathlib import Path
folders = jupyter_path("labextensions", "@jupyter-widgets", "jupyterlab-manager")
print(any(Path(folder).is_dir() for folder in folders))
"""


class Finding(NamedTuple):
    """`status` is "ok", "note" or "PROBLEM"."""

    status: str
    text: str
    advice: str = ""


def doctor() -> int:
    """Print each finding as it is made. Returns 1 if any is a problem."""
    problems = 0
    for status, text, advice in _findings():
        print(f"{status:<8}{text}" + (f"\n{'':<8}{advice}" if advice else ""), flush=True)
        problems += status == "PROBLEM"
    print(f"\nProblems to fix: {problems}." if problems else "\nThe course is ready to run.")
    return 1 if problems else 0


def _findings() -> Iterator[Finding]:
    yield Finding("ok", f"Python {sys.version.split()[0]} at {sys.executable}")
    packages = {}
    for name, (module, oldest) in REQUIREMENTS.items():
        packages[name] = _package(name, module, oldest)
        yield packages[name]
    if packages["torch"].status == "ok":
        yield _devices()
        yield _language()
        yield from map(_extra, EXTRAS)
    if packages["jupyterlab"].status == "ok":
        yield _kernel()
        if _probe(_WIDGETS) != (True, "True"):
            yield Finding(
                "PROBLEM", "JupyterLab cannot show sliders", _reinstall("jupyterlab_widgets")
            )
    try:
        yield Finding("ok", f"{len(shipped_lessons())} lessons")
    except FileNotFoundError as error:
        yield Finding("PROBLEM", str(error))


def _probe(code: str, python: str = sys.executable) -> tuple[bool, str]:
    """Whether `code` ran, and its last line. A process of its own, as a broken import can crash."""
    try:
        done = subprocess.run(
            [python, "-c", code],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
            env=jupyter_environment(),
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    if done.returncode:
        return False, (done.stderr.strip() or f"exit code {done.returncode}").splitlines()[-1]
    return True, done.stdout.strip().rpartition("\n")[2]


def _package(name: str, module: str, oldest: str) -> Finding:
    install = f'Run: {PYTHON} -m pip install --upgrade "{name}>={oldest}"'
    if Path(f"{module}.py").exists():
        text = f"{module}.py in this folder hides the real {name}"
        return Finding("PROBLEM", text, "Rename that file.")
    version = f"getattr({module}, '__version__', None) or metadata.version({name!r})"
    works, output = _probe(f"from importlib import metadata; import {module}; print({version})")
    if works and _numbers(output) < _numbers(oldest):
        return Finding("PROBLEM", f"{name} {output} is older than {oldest}", install)
    if works:
        return Finding("ok", f"{name} {output}")
    if not any(metadata.distributions(name=name)):
        return Finding("PROBLEM", f"{name} is not installed", install)
    return Finding("PROBLEM", f"{name} is installed but fails to load: {output}", _reinstall(name))


def _language() -> Finding:
    """Never a problem, since every lesson reads whole without it."""
    name, oldest = LANGUAGE
    status, text, advice = _package(name, name, oldest)
    if status == "ok":
        return Finding(status, text)
    return Finding("note", f"{text}; only lesson L7's checks and live cells need it", advice)


def _extra(name: str) -> Finding:
    if is_installed(name):
        return Finding("ok", f"the `{name}` extra")
    text = f"the `{name}` extra is not installed; only {EXTRAS[name].use} need it"
    return Finding("note", text, f"Run: {install_command(name)}")


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)[:2]]


def _reinstall(name: str) -> str:
    return (
        "If you use start.py, delete the folder .venv and run it again. "
        f"Otherwise run: {PYTHON} -m pip install --force-reinstall {name}"
    )


def _devices() -> Finding:
    works, output = _probe(_DEVICES)
    advice = "Update the driver, or install the build that pytorch.org lists for your GPU."
    if not works:
        return Finding("PROBLEM", f"torch sees a GPU but cannot use it: {output}", advice)
    if not output and shutil.which("nvidia-smi"):
        text = "there is an NVIDIA driver, but this torch sees no GPU; every lesson runs without"
        return Finding("note", text, advice)
    return Finding(
        "ok", f"devices: CPU and {output}" if output else "devices: CPU, which is enough"
    )


def _kernel() -> Finding:
    works, python = _probe(_KERNEL)
    if not works:
        return Finding(
            "PROBLEM", f"Jupyter has no Python kernel: {python}", _reinstall("ipykernel")
        )
    works, output = _probe("import ipykernel, rl_lessons", python)
    if works:
        return Finding("ok", "the notebooks' kernel can import rl_lessons")
    return Finding(
        "PROBLEM",
        f"notebooks would run on {python}, which fails: {output}",
        f"Run: {PYTHON} -m ipykernel install --sys-prefix",
    )

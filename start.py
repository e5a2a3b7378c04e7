"""Set up the course if need be, then open it or test it.

    python start.py              open the course in JupyterLab
    python start.py test         run the tests, with a sample of each sweep; --full runs all
    python start.py lesson 05    build one lesson from its source, and test it

Other options go to JupyterLab, or to pytest. Everything is installed in .venv beside this file,
and your copy of the lessons is kept in my_lessons. It is safe to interrupt and run again.
"""

# So that an old Python gets as far as the message that says so.
from __future__ import annotations

import contextlib
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
STAMP = VENV / "rl-lessons-ready"
# Opening the course does not wait for these.
TEST_EXTRAS = ("language", "box2d", "mujoco", "pixels", "offline")
TORCH = "torch==2.13.0"
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
OLDEST_PYTHON = (3, 11)
NEWEST_PYTHON = (3, 14)  # that this torch is built for
UNFINISHED = "not yet"


class SetupFailed(Exception):
    """The message says what to do."""


def fingerprint() -> str:
    """Changes when the pins do, or when the folder moves, which breaks a virtual environment."""
    files = b"".join((ROOT / name).read_bytes() for name in ("constraints.txt", "pyproject.toml"))
    return hashlib.sha256(f"{ROOT} {TORCH}".encode() + files).hexdigest()


def is_ready() -> bool:
    return PYTHON.exists() and STAMP.exists() and STAMP.read_text() == fingerprint()


def succeeds(*command: str | Path, silent: bool = False) -> bool:
    output = subprocess.DEVNULL if silent else None
    try:
        return subprocess.call(command, cwd=ROOT, stdout=output, stderr=output) == 0
    except OSError:
        return False


def pip_install(*arguments: str, silent: bool = False) -> bool:
    pip = ("-m", "pip", "install", "--disable-pip-version-check", "-c", "constraints.txt")
    return succeeds(PYTHON, *pip, *arguments, silent=silent)


def install_torch() -> bool:
    """On Linux the default build brings gigabytes of CUDA, so without a GPU ask for the CPU's."""
    if sys.platform == "linux" and not succeeds("nvidia-smi", "-L", silent=True):
        cpu_build = ("--no-deps", f"{TORCH}+cpu")
        # Your own index or mirror first, in case it has that build.
        if pip_install(*cpu_build, silent=True):
            return True
        if pip_install(*cpu_build, "--index-url", TORCH_CPU_INDEX, "--retries", "2"):
            return True
        print("The CPU build could not be had. Taking the default one, which is several GB.")
    return pip_install("--no-deps", TORCH)


def torch_advice() -> str:
    """Why torch could not be installed, and what to do."""
    system, processor = sys.platform, platform.machine()
    if system == "darwin" and processor == "x86_64":
        return (
            "It has no build for Python on Intel Macs. If this Mac has Apple silicon, install "
            "Python from python.org, which runs natively. Otherwise use another machine."
        )
    if system == "darwin" and int(platform.mac_ver()[0].split(".")[0]) < 14:
        return (
            "It needs macOS 14 or later. Update macOS, or follow 'With pip' in "
            "docs/installing.md, which takes an older torch."
        )
    if system == "win32" and sysconfig.get_platform() != "win-amd64":
        return "On Windows it needs the x64 build of Python, which also runs on Arm. Install that."
    if sys.version_info[:2] > NEWEST_PYTHON:
        return "It has no build for a Python this new. Run start.py with Python 3.11 to 3.14."
    return "pip's reason is above. Check the connection and the free disk space."


def can_be_updated() -> bool:
    """Whether .venv was once complete, is still where it was made, and still has its Python."""
    settings = VENV / "pyvenv.cfg"
    return (
        STAMP.exists()
        and STAMP.read_text() != UNFINISHED
        and settings.exists()
        and f" {VENV}\n" in settings.read_text(encoding="utf-8")
        and succeeds(PYTHON, "-m", "pip", "--version", silent=True)
    )


def own_packages() -> list[str]:
    """Those that were installed by name, and not by this script."""
    requested = VENV.glob("**/site-packages/*.dist-info/REQUESTED")
    names = {path.parent.name.split("-")[0] for path in requested}
    return sorted(names - {"pip", "setuptools", "torch", "rl_lessons"})


def make_environment() -> None:
    if names := own_packages():
        kept = Path(tempfile.mkdtemp(prefix=".venv-old-", dir=ROOT))
        VENV.rename(kept / VENV.name)
        print(
            f"The old environment no longer works here, and is kept in {kept.name}. "
            f"Install your own packages again: {', '.join(names)}."
        )
    print("Making a virtual environment in .venv. This takes a few minutes, once.", flush=True)
    STAMP.parent.mkdir(exist_ok=True)
    STAMP.write_text(UNFINISHED)
    for old in set(VENV.iterdir()) - {STAMP}:  # pip's cache saves downloading it all again
        shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
    base_python = getattr(sys, "_base_executable", sys.executable)  # we may have been run by .venv
    if not succeeds(base_python, "-m", "venv", VENV):
        raise SetupFailed(
            "Python could not make a virtual environment. "
            "On Debian or Ubuntu, run `sudo apt install python3-venv` and try again."
        )


def install() -> None:
    """The stamp is written last, so that what did not finish is tried again."""
    print(f"[1/2] Installing {TORCH}, the largest part", flush=True)
    if not install_torch():
        raise SetupFailed(f"{TORCH} could not be installed. {torch_advice()}")
    print("[2/2] Installing JupyterLab and the course", flush=True)
    if not pip_install(TORCH, "-e", ".[test]"):
        raise SetupFailed(
            "A package could not be installed; pip's reason is above. "
            "Check the connection and the free disk space, and run this again."
        )
    STAMP.write_text(fingerprint())


def set_up() -> None:
    """A working environment is updated in place: pip fetches all before it replaces anything."""
    if VENV.is_symlink() or (VENV.exists() and not is_ours()):
        raise SetupFailed(f"{VENV} was not made by start.py. Move it away, and run this again.")
    if not can_be_updated():
        make_environment()
        install()
        return
    try:
        install()
    except SetupFailed as error:
        print(f"{error}\nThe update failed, so this goes on with the packages that you had.")


def add_extra(name: str) -> None:
    """One at a time, so that an extra with no build for this machine does not cost the others."""
    stamp = VENV / f"rl-lessons-{name}-ready"
    if stamp.exists() and stamp.read_text() == fingerprint():
        return
    with only_one_at_a_time():
        print(f"Installing the `{name}` extra, which the tests use", flush=True)
        if pip_install(TORCH, "-e", f".[{name}]"):
            stamp.write_text(fingerprint())
        else:
            print("It could not be installed, so what needs it cannot be tested.")


def is_ours() -> bool:
    return VENV.is_dir() and (STAMP.exists() or not any(VENV.iterdir()))


@contextlib.contextmanager
def only_one_at_a_time() -> Iterator[None]:
    """The system releases the lock when its holder dies, so it is never stale."""
    with open(ROOT / ".venv.lock", "w") as file:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise SetupFailed("Another start.py is setting up. Wait for it to finish.") from None
        yield


def command_for(words: list[str]) -> list[str]:
    if words[:1] == ["lesson"]:
        return command_for(["test", f"--lesson={words[1]}", *words[2:]])
    if words[:1] == ["test"]:
        # loadscope keeps a notebook's cells in one worker, and so in one kernel.
        parallel = ["-n", "auto", "--maxprocesses", "4", "--dist", "loadscope"]
        return [str(PYTHON), "-m", "pytest", *parallel, *words[1:]]
    return [str(PYTHON), "-m", "rl_lessons", "lab", str(ROOT / "my_lessons"), *words]


def hand_over(command: list[str]) -> int:
    os.chdir(ROOT)
    os.environ["PATH"] = os.pathsep.join([str(PYTHON.parent), os.environ.get("PATH", "")])
    sys.stdout.flush()
    if os.name == "posix":
        os.execv(command[0], command)
    with subprocess.Popen(command) as child:
        while True:
            with contextlib.suppress(KeyboardInterrupt):  # the child got it too, and will stop
                return child.wait()


def main(words: list[str]) -> int | str:
    if words[:1] in (["-h"], ["--help"]):
        print(__doc__)
        return 0
    if words and words[0] not in ("test", "lesson") and not words[0].startswith("-"):
        return f"Unknown command {words[0]!r}. `python start.py --help` lists the commands."
    if words[:1] == ["lesson"] and not "".join(words[1:2]).isalnum():
        return "Give the lesson's label, as in `python start.py lesson 05`."
    if sys.version_info < OLDEST_PYTHON:
        return f"The course needs Python 3.11 or later, and this is {sys.version.split()[0]}."
    try:
        if not is_ready():
            with only_one_at_a_time():
                set_up()
        if words[:1] in (["test"], ["lesson"]):
            for name in TEST_EXTRAS:
                add_extra(name)
        if words[:1] == ["lesson"] and not succeeds(PYTHON, "-m", "tools.build", words[1]):
            return f"Lesson {words[1]} was not built, so it was not tested. The reason is above."
    except SetupFailed as error:
        return str(error)
    except OSError as error:
        return f"Set-up failed: {error}\nThe course needs a folder that you can write to."
    except KeyboardInterrupt:
        return "\nInterrupted. Run the same command to start again."
    return hand_over(command_for(words))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

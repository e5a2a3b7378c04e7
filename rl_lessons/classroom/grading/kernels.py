"""One run of a submission by nbgrader, in a kernel and a folder of its own, under limits."""

import logging
import os
import pickle
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbformat import v4
from nbgrader.preprocessors import Execute

from ..assigning.sheets import IMPORTS
from . import inside

EXAMINER = "__import__('sys')._examiner"
_INHERITED = ("PATH", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "SYSTEMROOT")
_START_UP = 300  # seconds
# The report says what went wrong and to whom, which nbclient's own log cannot.
_SILENT = logging.Logger("kernels", logging.CRITICAL + 1)


class Limits(NamedTuple):
    """Seconds for each cell, and memory beyond what the kernel needs to start."""

    seconds: int = 10
    megabytes: int = 2000

    @property
    def in_all(self) -> float:
        return 6.0 * self.seconds


class Stopped(Exception):
    """The grader was interrupted, so this submission has no result yet."""


class _Manager(AsyncKernelManager):
    """Starts this Python, whatever kernels are installed, with none of the grader's environment."""

    def __init__(self, folder: Path) -> None:
        # Socket files, unlike ports, cannot be claimed by two kernels that start together.
        fits = os.name == "posix" and len(os.fsencode(folder)) < 90
        sockets = {"transport": "ipc", "ip": str(folder / "s")} if fits else {}
        super().__init__(connection_file=str(folder / "kernel.json"), log=_SILENT, **sockets)
        self.folder = folder

    @property
    def kernel_spec(self) -> KernelSpec:
        launch = ["-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=[sys.executable, *launch, "--HistoryManager.enabled=False"])

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        places = ["HOME", "USERPROFILE", "TMPDIR", "TEMP", "IPYTHONDIR"]
        threads = ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
        env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        env |= dict.fromkeys(places, str(self.folder)) | dict.fromkeys(threads, "1")
        # `python -m` puts the lecturer's own folder on the path, where their exercises may be.
        paths = [str(path) for path in map(Path, sys.path) if path.resolve() != Path.cwd()]
        env["PYTHONPATH"] = os.pathsep.join([*paths, str(Path(__file__).resolve().parents[3])])
        # A forgotten `%pip install` must not change the packages that mark everyone else.
        env |= {"CUDA_VISIBLE_DEVICES": "", "PIP_NO_INDEX": "1", "PIP_DRY_RUN": "1"}
        with open(os.devnull, "wb") as nowhere:
            await super().start_kernel(**options, env=env, stdout=nowhere, stderr=nowhere)


class _Execute(Execute):
    """Keeps no output but a cell's error, and knows which cell is running."""

    running = 0

    def preprocess_cell(self, cell: Any, resources: Any, index: int) -> Any:
        self.running = index
        return super().preprocess_cell(cell, resources, index)

    def process_message(self, msg: Any, cell: Any, cell_index: int) -> Any:
        wanted = msg["msg_type"] == "status"  # nbgrader notes an error from the kernel's reply
        return super().process_message(msg, cell, cell_index) if wanted else None


class Attempt:
    """Runs labelled `steps` of code. `fatal` is the one that ended the kernel, and what it did."""

    def __init__(
        self, folder: Path, steps: list[tuple[str, str]], questions: dict[str, Any],
        limits: Limits, seconds: float, stop: threading.Event,
    ) -> None:  # fmt: skip
        self.work, self.seconds = folder / "work", 0.0
        self.fatal: tuple[int, str] | None = None
        self._limits, self._allowed, self._stop = limits, seconds, stop
        self._why = ""
        self._seen: set[psutil.Process] = set()
        self.work.mkdir()
        (self.work / inside.QUESTIONS).write_bytes(pickle.dumps(questions))
        begin = f"{IMPORTS}\nfrom {inside.__name__} import Examiner\n"
        begin += f"{EXAMINER} = Examiner({limits.megabytes})\ndel Examiner\n"
        begin += "from sys import exit, exit as quit"  # IPython's would end the kernel a cell later
        cells = [v4.new_code_cell(code) for code in (begin, *(code for _, code in steps))]

        self._manager = _Manager(folder)
        self._execute = _Execute(
            timeout_func=lambda cell: _START_UP if cell is cells[0] else limits.seconds,
            startup_timeout=_START_UP, shutdown_kernel="immediate", store_widget_state=False,
            record_timing=False, log=_SILENT,
        )  # fmt: skip
        notebook = v4.new_notebook()
        notebook.cells = cells
        self._run(notebook)
        if stop.is_set():
            raise Stopped
        if cells[0].outputs or (self.fatal and self.fatal[0] < 0):
            cause = cells[0].outputs[0].evalue if cells[0].outputs else self._why
            raise OSError(f"A kernel could not start ({cause}). Run `rl-lessons doctor`.")
        failed = zip(steps, (cell.outputs for cell in cells[1:]), strict=True)
        self.errors = [
            f"{label} {self._told(outputs[0])}." for (label, _), outputs in failed if outputs
        ]

    def _told(self, error: Any) -> str:
        if error.ename == "CellTimeoutError":
            return f"ran for over {self._limits.seconds} s, and was stopped"
        if error.ename == "MemoryError" or "can't allocate memory" in error.evalue:
            return f"asked for over {self._limits.megabytes} MB of memory"
        return f"raised {error.ename[:50]}: {' '.join(error.evalue[:200].split())}".rstrip(":. ")

    def _run(self, notebook: Any) -> None:
        done = threading.Event()
        (watcher := threading.Thread(target=self._watch, args=(done,), daemon=True)).start()
        try:
            self._execute.preprocess(
                notebook, {"metadata": {"path": str(self.work)}}, self._manager
            )
        except Exception as error:  # whatever a dead or deaf kernel leads to
            deaf = f"ran for over {self._limits.seconds} s, and could not be interrupted"
            self._why = self._why or (
                deaf if isinstance(error, TimeoutError) else "crashed the kernel"
            )
            self.fatal = self._execute.running - 1, self._why
        finally:
            done.set()
            watcher.join()
            self._kill()
            if self._execute.km is not None:
                self._execute._cleanup_kernel()

    def _watch(self, done: threading.Event) -> None:
        """From outside the kernel, so that no loop in compiled code can keep it from looking."""
        since, at_rest = time.monotonic(), 0
        while not done.wait(0.1):
            used = self._resident()
            if self._execute.running == 0:
                since, at_rest = time.monotonic(), used
            self.seconds = time.monotonic() - since
            if self.seconds > self._allowed:
                self._why = f"was still running after the notebook's {self._limits.in_all:g} s"
            elif used - at_rest > self._limits.megabytes * 10**6:
                self._why = f"used over {self._limits.megabytes} MB of memory"
            if self._why or self._stop.is_set():
                self._kill()

    def _resident(self) -> int:
        """The bytes that the kernel and all that it started hold."""
        total, pid = 0, getattr(self._manager.provisioner, "pid", None)
        with suppress(psutil.Error):
            if pid:
                kernel = psutil.Process(pid)
                self._seen |= {kernel, *kernel.children(recursive=True)}
        for process in self._seen:
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def _kill(self) -> None:
        self._resident()
        for process in self._seen:
            with suppress(psutil.Error):
                process.kill()

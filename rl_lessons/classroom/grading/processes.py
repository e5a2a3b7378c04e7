"""One run of a submission in a process of its own, under limits that hold on a busy machine."""

import json
import pickle
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import psutil

from ..assigning.sheets import IMPORTS
from . import worker
from .sandbox import ADVICE, Sandbox, last_line

_TICK, _START_UP, _TO_STOP, _LARGEST_RESULT = 0.1, 300, 2, 50_000_000
# Only Linux tells a process that sleeps from one that waits its turn. Elsewhere, time on the clock
# counts this much, so that a sleep still ends.
_LEAST_SHARE = 0.02
_BUSY = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


class Limits(NamedTuple):
    """Seconds of computing or sleeping for each cell, and memory beyond what torch needs."""

    seconds: int = 10
    megabytes: int = 2000

    @property
    def in_all(self) -> float:
        """For all of a notebook's cells, and again for all the cases of each answer."""
        return 6.0 * self.seconds


class Stopped(Exception):
    """The grader was interrupted, so this submission has no result yet."""


class Attempt:
    """Runs `steps`: cells of code, then questions. `results` has one for each that ended.

    If some did not, `fatal` says what the next one did. `seconds` is what the cells took, of the
    `allowed`, and `slow` has the steps that ran out of time.
    """

    def __init__(
        self, steps: list[Any], sandbox: Sandbox, limits: Limits, allowed: float,
        stop: threading.Event,
    ) -> None:  # fmt: skip
        self.seconds, self.fatal = 0.0, ""
        self.slow: set[int] = set()
        self._steps, self._limits = steps, limits
        self._reports: list[Any] = []  # one to say that it is ready, and then one a step
        self._cpu: dict[psutil.Process, float] = {}
        launch = ["-c", f"from {worker.__name__} import main; main()"]
        with (
            tempfile.TemporaryDirectory(prefix="grading", ignore_cleanup_errors=True) as scratch,
            suppress(BrokenPipeError),  # from closing the input of a process that has died
            sandbox.start(launch, Path(scratch)) as self._process,
        ):
            assert self._process.stderr is not None
            reader = threading.Thread(target=self._read, args=[self._process.stdout], daemon=True)
            reader.start()
            try:
                self._send(pickle.dumps((IMPORTS, steps, limits.megabytes)))
                why = self._watch(allowed, stop)
            finally:
                self._kill()
            reader.join(60)  # under --trust, a process that got away may hold the pipe open
            if not self._reports:
                advice = "" if sandbox.trust else f" If only the sandbox is at fault:\n{ADVICE}"
                raise OSError(
                    f"Python could not start ({last_line(self._process.stderr.read())}). "
                    f"Run `rl-lessons doctor`.{advice}"
                )
        self.results = self._reports[1:]
        if len(self.results) < len(steps):
            self.fatal = why or "crashed the kernel"

    def _send(self, command: bytes) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):
            self._process.stdin.write(command)
            self._process.stdin.flush()

    def _read(self, reports: IO[bytes]) -> None:
        with suppress(ValueError, RecursionError):  # a student's code could write anything there
            for _ in range(len(self._steps) + 1):
                self._reports.append(json.loads(reports.readline(_LARGEST_RESULT)))

    def _watch(self, allowed: float, stop: threading.Event) -> str:
        """From outside, so that no loop in compiled code can keep it from looking."""
        index, on_step, at_rest = -1, 0.0, 0
        while self._process.poll() is None and len(self._reports) <= len(self._steps):
            if stop.wait(_TICK):
                raise Stopped
            spent, resident = self._measure()
            before, index = index, min(len(self._reports), len(self._steps)) - 1
            on_step = on_step + spent if index == before else 0.0
            if index < 0:
                at_rest = resident
                if on_step > _START_UP:
                    break
                continue
            is_cell = isinstance(self._steps[index], str)
            self.seconds += spent * (is_cell and before >= 0)
            most = self._limits.seconds if is_cell else self._limits.in_all
            if self.seconds > allowed:
                return f"was still running after the notebook's {self._limits.in_all:g} s"
            if resident - at_rest > self._limits.megabytes * 10**6:
                return f"used over {self._limits.megabytes} MB of memory"
            if on_step > most + _TO_STOP:
                return f"ran for over {most:g} s, and could not be interrupted"
            if on_step > most and index not in self.slow:
                self.slow.add(index)
                self._send(b"%d\n" % index)
        return ""

    def _measure(self) -> tuple[float, int]:
        """Of the process and all that it started: seconds used since last time, and bytes held."""
        with suppress(psutil.Error):
            first = next(iter(self._cpu), None) or psutil.Process(self._process.pid)
            self._cpu = dict.fromkeys([first, *first.children(recursive=True)], 0.0) | self._cpu
        spent, resident, busy = 0.0, {}, False
        for process, before in self._cpu.items():
            with suppress(psutil.Error), process.oneshot():
                self._cpu[process] = sum(process.cpu_times()[:2])
                spent += self._cpu[process] - before
                resident[process] = process.memory_info().rss
                threads = process.threads() if psutil.LINUX else []
                busy |= process.status() in _BUSY
                busy = busy or any(psutil.Process(t.id).status() in _BUSY for t in threads)
        return max(spent, _TICK * (_LEAST_SHARE if busy else 1)), _held(resident)

    def _kill(self) -> None:
        self._measure()
        for process in self._cpu:
            with suppress(psutil.Error):
                process.kill()


def _held(resident: dict[psutil.Process, int]) -> int:
    """A fork shares its parent's pages, so all but the largest process count only their own."""
    if not psutil.LINUX:  # elsewhere, only root may ask which pages are shared
        return sum(resident.values())
    held = max(resident.values(), default=0)
    for process in sorted(resident, key=resident.__getitem__)[:-1]:
        with suppress(psutil.Error):
            held += process.memory_full_info().uss
    return held

"""What runs in a student's process. It is given inputs, and reports what the answers return.

It never holds a solution, an expected value or a mark, so there is none there to read or to forge.
"""

import asyncio
import inspect
import json
import os
import pickle
import signal
import sys
import threading
from contextlib import closing, suppress
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import IO, Any

import psutil
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from ...checking.checker import FORMATS
from ...checking.records import Exercise
from ...checking.running import run

DISABLED = "rl_lessons is switched off during marking"
_LARGEST_OUTPUT, _SECONDS_A_CASE = 50_000_000, 2.0


class _DisabledModule(ModuleType):
    """Stands for the library, so that importing it is harmless and calling it is not."""

    def __getattr__(self, name: str) -> "_DisabledModule":
        if name.startswith("__"):
            raise AttributeError(name)
        return _DisabledModule(f"{self.__name__}.{name}")

    def __call__(self, *args: Any, **keywords: Any) -> None:
        raise RuntimeError(f"it calls {self.__name__}, but {DISABLED}.")


class _Finder:
    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        ours = name.partition(".")[0] == "rl_lessons"
        return ModuleSpec(name, self, is_package=True) if ours else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _DisabledModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


class _Shell(InteractiveShell):
    """Runs a cell as Jupyter would, magics included, with nowhere to show anything."""

    def enable_gui(self, gui: str | None = None) -> None:
        pass

    def showtraceback(self, *args: Any, **keywords: Any) -> None:
        pass


def main() -> None:
    """Reads the job from standard input, and reports each step on standard output, as JSON."""
    commands, reports = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", buffering=1)
    imports, steps, megabytes = pickle.load(commands)  # the grader's own
    shell = _Shell.instance(config=Config(HistoryManager={"enabled": False}))
    exec(f"{imports}\nfrom sys import exit, exit as quit", shell.user_ns)
    for name in [name for name in sys.modules if name.partition(".")[0] == "rl_lessons"]:
        del sys.modules[name]
    sys.meta_path.insert(0, _Finder())
    _limit(megabytes)
    for descriptor in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    running: set[int] = set()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_interrupt_on_command, args=(commands, running), daemon=True).start()

    print(json.dumps(None), file=reports)  # ready
    for index, step in enumerate(steps):
        try:
            running.add(index)
            result: Any = None
            if isinstance(step, str):
                _run_cell(shell, step)
            else:
                result = _run_problem(step, shell.user_ns)
            running.clear()
        except BaseException as error:
            running.clear()
            result = [type(error).__name__, str(error)[:200]]
        print(json.dumps(result), file=reports)
    os._exit(0)  # whatever threads a cell has left


def _limit(megabytes: int) -> None:
    with suppress(ImportError, AttributeError, ValueError, OSError):  # Linux has them all
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_OUTPUT,) * 2)
        resource.setrlimit(
            resource.RLIMIT_DATA, (psutil.Process().memory_info().data + megabytes * 10**6,) * 2
        )


def _interrupt_on_command(commands: IO[bytes], running: set[int]) -> None:
    for line in commands:
        if int(line) not in running:
            continue
        if hasattr(signal, "pthread_kill"):  # which also ends a sleep
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        else:
            signal.raise_signal(signal.SIGINT)
    os._exit(1)  # the grader has gone


def _run_cell(shell: InteractiveShell, code: str) -> None:
    """Not by `run_cell`, which keeps all that a cell prints in memory."""
    running = shell.run_cell_async(code, True, transformed_cell=shell.transform_cell(code))
    with closing(asyncio.new_event_loop()) as loop:
        loop.run_until_complete(running).raise_error()


def _run_problem(problem: dict[str, Any], namespace: dict[str, Any]) -> dict[str, list[Any]]:
    """For each form of the inputs, the outcome of each case."""
    found: dict[str, list[dict[str, Any]]] = {}
    if callable(answer := namespace.get(problem["name"])):
        exercise, cases = _exercise(problem), problem["cases"]
        for number, form in enumerate(FORMATS):
            outcomes = found[f"{number} False"] = _run_cases(exercise, answer, cases, form, False)
            if any(outcome["endless"] for outcome in outcomes):
                break
            if exercise.differentiable and not form.numpy:
                found[f"{number} True"] = _run_cases(exercise, answer, cases, form, True)
            if not any(outcome["raised"] for outcome in outcomes):
                break
    return found


def _exercise(problem: dict[str, Any]) -> Exercise:
    def outline() -> None:
        """Has the solution's signature, which says how to pass the arguments."""

    outline.__signature__ = inspect.Signature(problem["parameters"])  # type: ignore[attr-defined]
    parts = {key: problem[key] for key in ("differentiable", "outputs")}
    return Exercise(problem["name"], "", outline, lambda rng: (), (), (), **parts)


def _run_cases(
    exercise: Exercise, answer: Any, cases: Any, form: Any, gradients: bool
) -> list[Any]:
    found = []
    for case in cases:
        outcome = run(
            exercise, answer, case, form=form, gradients=gradients and case.smooth,
            seconds=_SECONDS_A_CASE,
        )  # fmt: skip
        if sum(x.size for x in outcome.arrays.values()) > 200_000:
            outcome.arrays, outcome.problem = {}, "It returned far too many numbers."
        arrays = {label: [x.shape, x.ravel().tolist()] for label, x in outcome.arrays.items()}
        found.append(vars(outcome) | {"arrays": arrays})
        if outcome.endless:
            break
    return found

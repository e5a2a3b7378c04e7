"""What runs in a student's kernel. It is given inputs, and writes down what the answers return.

It never holds a solution, an expected value or a mark, so there is none there to read or to forge.
"""

import inspect
import json
import pickle
import sys
from contextlib import suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import psutil

from ...exercises.judging import FORMS
from ...exercises.records import Exercise
from ...exercises.trial import run

QUESTIONS, SWITCHED_OFF = "questions.pickle", "rl_lessons is switched off during marking"
_LARGEST_OUTPUT, _SECONDS_A_CASE = 50_000_000, 1.0


class _Absent(ModuleType):
    """Stands for the library, so that importing it is harmless and calling it is not."""

    def __getattr__(self, name: str) -> "_Absent":
        if name.startswith("__"):
            raise AttributeError(name)
        return _Absent(f"{self.__name__}.{name}")

    def __call__(self, *args: Any, **keywords: Any) -> None:
        raise RuntimeError(f"it calls {self.__name__}, but {SWITCHED_OFF}.")


class _Finder:
    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        ours = name.partition(".")[0] == "rl_lessons"
        return ModuleSpec(name, self, is_package=True) if ours else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Absent(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


class Examiner:
    def __init__(self, megabytes: int) -> None:
        self.folder = Path.cwd()
        self.questions = pickle.loads((self.folder / QUESTIONS).read_bytes())  # the grader's own
        (self.folder / QUESTIONS).unlink()
        for name in [name for name in sys.modules if name.partition(".")[0] == "rl_lessons"]:
            del sys.modules[name]
        sys.meta_path.insert(0, _Finder())
        with suppress(ImportError, AttributeError, ValueError, OSError):  # Linux has them all
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_OUTPUT,) * 2)
            resource.setrlimit(
                resource.RLIMIT_DATA, (psutil.Process().memory_info().data + megabytes * 10**6,) * 2
            )

    def ask(self, name: str, namespace: dict[str, Any]) -> None:
        """Writes `name.json`: for each form of the inputs, the outcome of each case."""
        found: dict[str, list[dict[str, Any]]] = {}
        if callable(answer := namespace.get(name)):
            exercise, cases = self._exercise(name)
            for number, form in enumerate(FORMS):
                plain = found[f"{number} False"] = _tried(exercise, answer, cases, form, False)
                if any(outcome["endless"] for outcome in plain):
                    break
                if exercise.differentiable and not form.numpy:
                    found[f"{number} True"] = _tried(exercise, answer, cases, form, True)
                if not any(outcome["raised"] for outcome in plain):
                    break
        (self.folder / f"{name}.json").write_text(json.dumps(found))

    def _exercise(self, name: str) -> tuple[Exercise, list[Any]]:
        question = self.questions[name]

        def outline() -> None:
            """Has the solution's signature, which says how to pass the arguments."""

        outline.__signature__ = inspect.Signature(question["parameters"])  # type: ignore[attr-defined]
        parts = {key: question[key] for key in ("differentiable", "outputs")}
        return Exercise(name, "", "", outline, lambda rng: (), (), (), **parts), question["cases"]


def _tried(exercise: Exercise, answer: Any, cases: Any, form: Any, gradients: bool) -> list[Any]:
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

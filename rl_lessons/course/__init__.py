"""What the notebooks call: `from rl_lessons import course`.

A lesson's own pictures, widgets and questions go by its label, as in `course.lesson05`.
"""

# ruff: noqa: F405
import importlib
import typing

from .table import LESSONS

__all__ = [
    "bench",
    "compare",
    "curves",
    "exercise",
    "interval",
    "mistake",
    "present",
    "progress",
    "source",
    "throughput",
    "yours",
]

if typing.TYPE_CHECKING:
    from ._api import *  # noqa: F403
else:
    # On first use, since `rl.check` and the launcher read this package and need no matplotlib.
    def __getattr__(name: str) -> object:
        lesson = LESSONS.get(name.removeprefix("lesson")) if name.startswith("lesson") else None
        if not lesson and name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        api = importlib.import_module("._api", __name__)
        return lesson.module() if lesson else getattr(api, name)

    def __dir__() -> list[str]:
        return [*__all__, *(f"lesson{label}" for label in LESSONS)]

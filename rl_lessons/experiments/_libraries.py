"""Telling a library's code, which is known by its name, from the user's, known by what it does."""

import functools
import inspect
import os
import re
import site
import sys
import sysconfig
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")

_OURS = str(Path(__file__).parents[1]) + os.sep
_PUBLIC_MODULES = re.compile(
    r"rl_lessons(\.reference|\.agents\.[a-z]\w*|\.course(\.lessons\.\w+\.lesson)?)?"
)
_FOLDERS = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_ASKED_FOR_AS: WeakKeyDictionary[Any, tuple[Any, ...]] = WeakKeyDictionary()


def known_as(thing: T, *call: Any) -> T:
    """Identify a private function or class by the public call that hands it out."""
    _ASKED_FOR_AS.setdefault(thing, call)
    return thing


def public_call(thing: Any) -> tuple[Any, ...] | None:
    can_be_key = inspect.isfunction(thing) or isinstance(thing, type | functools.partial)
    return _ASKED_FOR_AS.get(thing) if can_be_key else None


def is_ours(kind: type) -> bool:
    return str(kind.__module__).startswith("rl_lessons.") and is_library(kind)


@functools.cache
def _installed_from_a_folder() -> set[str]:
    """The files that `pip install .` copied, which are the user's own wherever they lie."""
    packages = metadata.distributions()
    own = [p for p in packages if "dir_info" in (p.read_text("direct_url.json") or "")]
    return {str(file.locate()) for package in own for file in package.files or ()}


def is_library_file(file: str) -> bool:
    if file.startswith((_OURS, "<frozen")) or file in ("built-in", "frozen"):
        return True
    installed = file.startswith(tuple(os.path.join(folder, "") for folder in _FOLDERS))
    installed = installed or "site-packages" in file or "dist-packages" in file
    return installed and file not in _installed_from_a_folder()


def is_library(thing: Any) -> bool:
    """Of a function, a module or a class. A function's `__module__` may be a copy of another's."""
    if inspect.isfunction(thing):
        return is_library_file(thing.__code__.co_filename)
    name = thing.__name__ if inspect.ismodule(thing) else str(thing.__module__)
    if inspect.isclass(thing) and name in ("abc", "types"):  # where a class made by a call lands
        return is_importable(thing)
    if (top := name.partition(".")[0]) in ("__main__", "__mp_main__"):
        return False
    module = sys.modules.get(top)
    file = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")
    return top in sys.builtin_module_names or is_library_file(file)


def is_importable(thing: Any) -> bool:
    """Whether its name leads back to it, in a library. A closure's or a lambda's does not."""
    found = module = sys.modules.get(thing.__module__)
    for part in thing.__qualname__.split("."):
        found = getattr(found, part, None)
    return found is thing and is_library(module)


def public_name(thing: Any) -> str | None:
    """The name by which users import one of our functions or classes, wherever it is defined."""
    if not isinstance(name := getattr(thing, "__name__", None), str):
        return None
    for place in sorted(filter(_PUBLIC_MODULES.fullmatch, list(sys.modules))):
        module = sys.modules[place]
        if name in getattr(module, "__all__", ()) and getattr(module, name) is thing:
            return f"{place}.{name}"
    return None


def library_name(thing: Any) -> str:
    if str(thing.__module__).partition(".")[0] != "rl_lessons":
        return f"{thing.__module__}.{thing.__qualname__}"
    return public_name(thing) or f"rl_lessons:{thing.__qualname__}"

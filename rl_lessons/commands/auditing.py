"""`rl-lessons audit`."""

import functools
import importlib
import importlib.machinery
import importlib.util
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from ..checking.errors import describe_error
from ..course.catalogue import find
from ..course.checks import audit as run_audit


def audit(arguments: Namespace) -> int:
    find(arguments.name)  # before running anything of the user's
    part = arguments.result
    report = run_audit(
        arguments.name,
        _load(arguments.target),
        args=arguments.args,
        arrays=arguments.arrays,
        batch_first=arguments.batch_first,
        t_plus_one=arguments.t_plus_one,
        done=arguments.done,
        result=int(part) if part and part.lstrip("-").isdecimal() else part,
        gradient=arguments.gradient,
        allow=arguments.allow,
    )
    print(report)
    return 0 if report.passed else 2 if report.finding == "unrun" else 1


def _load(target: str) -> Any:
    """FILE.py:NAME, or an installed MODULE:NAME. A name may have dots, as Class.method has."""
    place, _, name = target.replace("::", ":").rpartition(":")
    if not place or not all(part.isidentifier() for part in name.split(".")):
        raise ValueError(f"Name the code as FILE.py:FUNCTION, such as ppo.py:gae; got {target!r}.")
    path = Path(place).expanduser()
    is_module = (
        not path.is_file()
        and not place.endswith(".py")
        and all(map(str.isidentifier, place.split(".")))
    )
    if not is_module and (not path.is_file() or path.suffix.lower() != ".py"):
        raise ValueError(f"{place} is not a Python file. Check the path; it must end in .py.")
    argv, sys.argv = sys.argv, [place]  # a script may read its own options as it is imported
    try:
        module = importlib.import_module(place) if is_module else _import_file(path.resolve())
    except (Exception, SystemExit) as error:
        raise ValueError(f"{place} could not be imported. {describe_error(error)}") from error
    finally:
        sys.argv = argv
    try:
        found = functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        own = [
            k
            for k, x in vars(module).items()
            if callable(x) and getattr(x, "__module__", "") == module.__name__
        ]
        raise ValueError(
            f"{place} has no {name}. It defines: {', '.join(own) or 'no function'}."
        ) from None
    if not callable(found):
        raise ValueError(f"{name} is not a function or a class, but {found!r:.40}.")
    return found


def _import_file(path: Path) -> Any:
    """As Python would import it, so that it finds its neighbours. Its main block does not run."""
    root, parts = path.parent, [path.stem]
    while (root / "__init__.py").is_file() and root != root.parent:
        root, parts = root.parent, [root.name, *parts]
    sys.path[:0] = [str(root), str(path.parent), str(Path.cwd())]
    if len(parts) > 1:
        return importlib.import_module(".".join(parts))
    # Under a name of its own, since the file may be called what an imported module is.
    loader = importlib.machinery.SourceFileLoader("__audited__", str(path))
    spec: Any = importlib.util.spec_from_loader(loader.name, loader)
    sys.modules[loader.name] = module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module

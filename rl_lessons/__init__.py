"""A course in reinforcement learning, and the library under it: `import rl_lessons as rl`.

The names in `__all__` are public. They load on first use, so that the command line starts at
once and `rl-lessons doctor` still runs when torch does not.
"""

import importlib as _importlib
import typing as _typing

__version__ = "0.2.0"

if _typing.TYPE_CHECKING:
    from ._api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # `from rl_lessons import cli` asks here before it imports, and must not pay for torch.
        if name == "__all__" or (not name.startswith("_") and name not in ("cli", "course")):
            api = _importlib.import_module("._api", __name__)
            globals().update({key: getattr(api, key) for key in (*api.__all__, "__all__")})
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "__version__"]

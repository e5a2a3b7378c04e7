"""From an id to a Gymnasium environment. Imported only when used."""

from typing import Any

import gymnasium

from ._extras import require
from ._minatar import SPECS


def make_by_id(name: str, **keywords: Any) -> gymnasium.Env[Any, Any]:
    """`gymnasium.make`, which also knows MinAtar's ids, and names an extra that is missing."""
    if extra := extra_for(name):
        require(extra)
    if name in SPECS:  # they stay out of Gymnasium's registry, where MinAtar may put its own
        return gymnasium.make(SPECS[name], **keywords)
    if extra == "pixels" and name not in gymnasium.registry:
        raise gymnasium.error.NameNotFound(f"MinAtar's ids are {', '.join(SPECS)}.")
    return gymnasium.make(name, **keywords)


def extra_for(name: str) -> str | None:
    if name.lower().startswith("minatar/"):
        return "pixels"
    for spec in gymnasium.registry.values():
        for extra in ("box2d", "mujoco"):
            if name in (spec.id, spec.name) and f"gymnasium.envs.{extra}." in str(spec.entry_point):
                return extra
    return None

"""A World for agents that know only Gymnasium."""

from typing import TYPE_CHECKING, Any

from .collector import WORLDS, resolved
from .world import World

if TYPE_CHECKING:
    import gymnasium

__all__ = ["to_gymnasium"]


def to_gymnasium(world: World | type[World] | str) -> "gymnasium.Env[Any, Any]":
    """One copy of a World, or of a built-in one named by its id, as a Gymnasium environment.

    It truncates at the world's time limit, and clips a Box action to its bounds. A MinAtar id gives
    that game as `train` plays it.
    """
    if isinstance(world, str) and world.startswith("MinAtar/"):
        from ._gymnasium import make

        return make(world, render_mode="rgb_array")
    if not isinstance(found := resolved(world), World):
        raise (ValueError if isinstance(world, str) else TypeError)(
            f"world must be a World, such as rl.Maze(), or one of the ids {', '.join(WORLDS)}; "
            f"got {world!r:.60}. Gymnasium's own ids go to gymnasium.make."
        )
    from ._world_env import WorldEnv

    return WorldEnv(found)

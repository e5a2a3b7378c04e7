"""What a data set keeps of the environment that it came from. Imported only when used."""

from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs.registration import EnvSpec

from .._copies import WorldCopies
from .._space_conversion import action_space_of, gymnasium_space, observation_space_of
from .._wrappers import layers
from ..collector import WORLDS, Collector
from ..spaces import Space
from ..world import World


class Origin(NamedTuple):
    """Gymnasium's spaces, and as JSON the spec from which it makes the environment, if any."""

    observation_space: Any
    action_space: Any
    spec: str | None = None


def origin_of(env: Any) -> Origin:
    """`env` is what a Collector takes, a Collector, or a pair of spaces."""
    if isinstance(env, Collector):
        copies: Any = env._copies
        if isinstance(copies, WorldCopies):
            pair = env.observation_space, env.action_space
            return origin_of(pair)._replace(spec=_text(_world_spec(copies.world)))
        env = copies.wrapped[0][0]
    if isinstance(env, gymnasium.vector.VectorEnv):  # whose spec gymnasium.make does not take
        _require_fixed_units(env)
        return origin_of((env.single_observation_space, env.single_action_space))
    if isinstance(env, gymnasium.Env):
        _require_fixed_units(env)
        return origin_of((env.observation_space, env.action_space))._replace(spec=_text(env.spec))
    if not isinstance(env, tuple):
        with Collector(env) as collector:
            return origin_of(collector)
    given = [gymnasium_space(x) if isinstance(x, Space) else x for x in env[:2]]
    if len(given) != 2 or not all(isinstance(x, gymnasium.Space) for x in given):
        raise ValueError(
            f"env must be an environment, or (observation_space, action_space); got {env!r:.60}."
        )
    observation_space_of(given[0]), action_space_of(given[1])  # they refuse what no agent takes
    return Origin(given[0], given[1], env.spec if isinstance(env, Origin) else None)


def _require_fixed_units(env: Any) -> None:
    if any("obs_rms" in vars(x) and getattr(x, "update_running_mean", True) for x in layers(env)):
        raise ValueError(
            "NormalizeObservation changes its units at every step, so recorded observations would "
            "not mean what later ones do. Leave it out, as the agents normalize for themselves, or "
            "set its update_running_mean to False."
        )


def _world_spec(world: World) -> EnvSpec | None:
    """Only a World with an id can be named in a file."""
    for name, make in WORLDS.items():
        if type(own := make()) is type(world) and repr(own) == repr(world):
            ours = EnvSpec(
                f"rl_lessons/{name}",
                entry_point="rl_lessons:to_gymnasium",
                max_episode_steps=world.time_limit,
                kwargs={"world": name},
            )
            theirs = gymnasium.registry.get(name)
            return theirs if theirs and isinstance(theirs.entry_point, str) else ours
    return None


def _text(spec: Any) -> str | None:
    if not isinstance(spec, EnvSpec):
        return None
    if isinstance(world := spec.kwargs.get("world"), World):
        return _text(_world_spec(world))
    try:
        return spec.to_json()
    except (TypeError, ValueError):  # it holds a function, or another object
        return None

"""From what the user passed to one Gymnasium environment, or to a message that says why not."""

import contextlib
import copy
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium

from ..._loading import load_target, user_traceback
from ...envs._cloning import clone
from ...envs._extras import MissingExtra
from ...envs._ids import make_by_id
from ...envs._wrappers import layers, load_statistics, read_statistics, statistics_restored
from ...envs.collector import WORLDS
from ...envs.language import refuse_language_world
from ...envs.to_gymnasium import to_gymnasium
from ...envs.world import World


class Subject(NamedTuple):
    name: str
    env: Any
    twin: Callable[[], Any]
    """Makes a copy of the environment as it is now."""


@contextlib.contextmanager
def opened(given: Any) -> Iterator[Subject]:
    """Afterwards it is closed if it was made here, and has its running statistics back if not."""
    refuse_language_world(given)
    maker = _maker(given)
    env = _usable(_call(maker) if maker else given)
    name = given if isinstance(given, str) else _name(env)
    try:
        with statistics_restored(env):
            # A normalizing wrapper is meant to remember across resets. Frozen, it is no leak.
            load_statistics([env], read_statistics([env]), frozen=True)
            yield Subject(name, env, functools.partial(clone, env, check=False))
    finally:
        if maker and not _hands_back(maker, env):
            with contextlib.suppress(Exception):  # a broken one's report must still be given
                env.close()


@contextlib.contextmanager
def seeds_restored(env: Any) -> Iterator[None]:
    """So that training after a check does not go on from one of the check's own seeds."""
    owners = [vars(x) for x in (env.unwrapped, env.action_space)]
    names = ("_np_random", "_np_random_seed")
    saved = [{name: copy.deepcopy(own.get(name)) for name in names} for own in owners]
    try:
        yield
    finally:
        for own, before in zip(owners, saved, strict=True):
            own.update({name: x for name, x in before.items() if name in own})


def _maker(given: Any) -> Callable[[], Any] | None:
    if not isinstance(given, str):
        is_maker = isinstance(given, type) or (callable(given) and not hasattr(given, "step"))
        return given if is_maker else None
    place, _, name = given.rpartition(":")
    if given.endswith(".py"):
        raise ValueError(f"Name the function or class that makes it, as in {given}:make_env.")
    if place.endswith(".py") or (place and name.replace(".", "_").isidentifier()):
        return load_target(given)
    if given in WORLDS and given not in gymnasium.registry:
        return WORLDS[given]
    return functools.partial(_registered, given)


class _WrongId(ValueError):
    pass


def _registered(name: str) -> Any:
    try:
        return make_by_id(name, disable_env_checker=True)
    except MissingExtra as error:
        raise _WrongId(str(error)) from None
    except (gymnasium.error.Error, ModuleNotFoundError) as error:
        advice = (
            " For an id that your own module registers, write module:Name-v0. Or name a function "
            "that makes the environment, as in my_file.py:make_env."
        ) * (name not in gymnasium.registry)
        said = str(error).rstrip(". ")
        raise _WrongId(f"Gymnasium could not make {name!r:.80}: {said}.{advice}") from None


def _call(maker: Callable[[], Any]) -> Any:
    try:
        inspect.signature(maker).bind()
    except TypeError as error:
        raise ValueError(
            f"{getattr(maker, '__name__', 'The function')} must work with no arguments, but it is "
            f"{error}. Write a function that passes them, such as `lambda: MyEnv(size=5)`."
        ) from None
    try:
        return maker()
    except _WrongId as error:
        raise ValueError(str(error)) from None
    except (Exception, SystemExit) as error:
        raise ValueError(
            f"The environment could not be made. Mend this first:\n{user_traceback(error)}"
        ) from error


def _usable(env: Any) -> Any:
    if isinstance(env, World):
        return to_gymnasium(env)
    families = {kind.__module__.partition(".")[0] for kind in type(env).__mro__}
    if not isinstance(env, gymnasium.Env):
        if hasattr(env, "num_envs"):
            raise ValueError(
                "This is a vector environment, which resets its copies by itself. Check one copy: "
                "pass its id, or the function that makes one."
            )
        if "gym" in families:
            raise ValueError(
                "This environment is written for the old gym. Check `rl.from_old_gym(env)`, or "
                "port it: subclass gymnasium.Env, and return `terminated, truncated` for `done`."
            )
        advice = "Pass an id, an environment, or a function that returns one."
        if hasattr(env, "step"):
            advice = "Make its class a subclass of gymnasium.Env."
        elif callable(env):
            advice = "The function returned another function: pass that one."
        raise TypeError(f"Expected a Gymnasium environment, got {env!r:.60}. {advice}")
    for name in ("observation_space", "action_space"):
        if not isinstance(space := getattr(env, name, None), gymnasium.Space):
            raise ValueError(
                f"Set `self.{name}` in `__init__` to a space from gymnasium.spaces (not the old "
                f"gym's). It is {space!r:.60}."
            )
    return env


def _name(env: Any) -> str:
    spec = env.unwrapped.spec
    return spec.id if spec else type(env.unwrapped).__name__


def _hands_back(maker: Callable[[], Any], env: Any) -> bool:
    """Whether it is like `lambda: env`, whose environment is still the caller's."""
    if not inspect.isfunction(maker):
        return False
    used = inspect.getclosurevars(maker)
    held = [*used.nonlocals.values(), *used.globals.values(), *(maker.__defaults__ or ())]
    return any(x is layer for x in held for layer in layers(env))

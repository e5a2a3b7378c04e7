"""A short text for an environment or a block, which changes when the thing does."""

import dataclasses
import functools
import hashlib
import inspect
import re
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from ..blocks._fast.shortcuts import body_of, source_of
from ..blocks.buffers.replay import ReplayBuffer
from ..envs.world import World

# Their source is left out, so that an upgrade does not shut a run out of its folder.
_LIBRARIES = ("rl_lessons", "gymnasium", "gym", "typing", "abc")
_AS_FIRST_SEEN: "weakref.WeakKeyDictionary[Any, dict[str, Any]]" = weakref.WeakKeyDictionary()


def described(thing: Any) -> str:
    if _is_built_in(thing):
        return repr(thing)
    digest = hashlib.sha256(_contents(thing, depth=8).encode()).hexdigest()[:12]
    name = getattr(thing, "__name__", None) or getattr(getattr(thing, "spec", None), "id", None)
    return f"{name or type(thing).__name__} ({digest})"


def _is_from_a_library(kind: type) -> bool:
    return kind is object or kind.__module__.partition(".")[0] in _LIBRARIES


def _is_environment(thing: Any) -> bool:
    return isinstance(thing, World) or (hasattr(thing, "unwrapped") and not inspect.isclass(thing))


def _is_built_in(thing: Any) -> bool:
    ours = isinstance(thing, World) and type(thing).__module__.startswith("rl_lessons.")
    return ours and (not hasattr(thing, "world") or _is_built_in(thing.world))


def _settings(env: Any) -> dict[str, Any]:
    """Its plain attributes and functions, and what it wraps. Stepping changes some, such as a
    clock, so they count as they were when the environment was first used."""
    if env not in _AS_FIRST_SEEN:
        _AS_FIRST_SEEN[env] = {
            name: x
            for name, x in vars(env).items()
            if not name.startswith("_")
            and (
                isinstance(x, int | float | str | tuple)
                or inspect.isfunction(x)
                or name in ("env", "envs")
            )
        }
    return _AS_FIRST_SEEN[env]


def _layers(env: Any) -> list[Any]:
    """The classes and settings of an environment, and of each one that it wraps, side by side."""
    if dataclasses.is_dataclass(env):
        settings = {field.name: getattr(env, field.name) for field in dataclasses.fields(env)}
    else:
        settings = dict(vars(env) if isinstance(env, World) else _settings(env))
    wrapped = [settings.pop(name) for name, x in list(settings.items()) if _is_environment(x)]
    spec = getattr(env, "spec", None)
    made_as = [getattr(spec, name, None) for name in ("id", "kwargs", "max_episode_steps")]
    classes = [kind for kind in type(env).__mro__ if not _is_from_a_library(kind)]
    own = [type(env).__name__, *classes, made_as, settings]
    return own + [part for inner in wrapped for part in _layers(inner)]


def _contents(thing: Any, depth: int) -> str:
    """A function's source and what it closes over, or data's bytes. Globals are not followed."""
    parts: list[Any] = []
    if isinstance(thing, functools.partial):
        text, parts = "partial", [thing.func, thing.args, thing.keywords]
    elif inspect.isfunction(thing):
        thing = body_of(thing)  # a shortcut changes no result
        try:
            text = source_of(thing)
        except (OSError, TypeError):  # typed at a prompt
            text, parts = (
                thing.__code__.co_code.hex(),
                [thing.__code__.co_consts, thing.__code__.co_names],
            )
        closed_over = [cell.cell_contents for cell in thing.__closure__ or ()]
        # A method that calls super() closes over its class, which has been counted.
        parts += [x for x in closed_over if not inspect.isclass(x) and x is not thing]
        parts += [thing.__defaults__, thing.__kwdefaults__]
    elif inspect.isclass(thing):  # by its members, since a class in a notebook has no source
        members = {} if _is_from_a_library(thing) else vars(thing)
        kept = {
            k: x
            for k, x in members.items()
            if k in ("__init__", "__post_init__") or not k.startswith(("__", "_abc"))
        }
        text, parts = thing.__name__, [kept]
    elif isinstance(thing, ReplayBuffer):
        text, parts = "buffer", [thing.state_dict()["rows"]]
    elif isinstance(thing, torch.Tensor | np.ndarray):
        array = thing.numpy(force=True) if isinstance(thing, torch.Tensor) else thing
        text = hashlib.sha256(array.tobytes()).hexdigest()
    elif isinstance(thing, Mapping):
        text, parts = repr(list(thing)), list(thing.values())
    elif isinstance(thing, list | tuple):
        text, parts = "", list(thing)
    elif _is_environment(thing):
        text, parts = "environment", _layers(thing)
    else:
        text = re.sub(r"0x[0-9a-f]+", "", repr(thing))
    return text + "".join(f"({_contents(part, depth - 1)})" for part in parts if depth)

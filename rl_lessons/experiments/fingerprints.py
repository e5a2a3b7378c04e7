"""A short text for an environment or a block, which changes whenever its results could.

It is a hash of all that can be reached from the thing: code, the globals and modules that the code
names, closures, attributes and data. The search stops at a library's functions and classes.
"""

import copyreg
import dataclasses
import functools
import hashlib
import importlib.util
import inspect
import io
import itertools
import logging
import os
import re
import secrets
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePath
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
import torch

from ..agents._policy import Policy
from ..blocks.buffers.replay import ReplayBuffer
from ..envs.datasets.dataset import Dataset
from ..envs.language import LanguageWorld
from ..envs.spaces import Space
from ..envs.world import World
from ._bytecode import (
    READS_FILES,
    READS_VARIABLES,
    Op,
    attribute_uses,
    names,
    operations,
    transient_attributes,
    uses,
)
from ._libraries import (
    is_importable,
    is_library,
    is_library_file,
    is_ours,
    library_name,
    public_call,
    public_name,
)

UNKNOWN, NOT_RECORDED = "cannot be compared", "not recorded"
_EARLIER: dict[str, set[str]] = {}
_MOST_OBJECTS = 200_000
_PLAIN = (type(None), bool, int, float, complex, bytes, range, type(...), itertools.count)
_WRITING = {"w", "a", "wb", "ab"}
_NEVER_READ = (type(threading.Lock()), type(threading.RLock()), logging.Logger)
# What Python writes into a class about its text, or for its own use.
_CLASS_NOTES = re.compile(
    r"_abc_impl|__(doc|module|dict|weakref|firstlineno|static_attributes|annotat\w+|slotnames"
    r"|dataclass_\w+|orig_bases|parameters|classdictcell)__"
)
# What Gymnasium's own classes change as they run, in ways that their bytecode does not show.
_GYMNASIUM_STATE = re.compile(
    r"checked_\w+|close_called|_previous_data|obs_queue|stacked_obs|padding_value|(low|high)_repr"
)
_INHERITED_STATE = ("_np_random", "_np_random_seed", "_cached_spec")


def fingerprint(thing: Any, name: str = "") -> str:
    """If a part of it cannot be read, the text holds `UNKNOWN`, and is never the same twice."""
    if _is_built_in_world(thing):
        return repr(thing)
    if public := public_name(thing):
        return public
    if call := public_call(thing):
        name = " ".join(x for x in call if isinstance(x, str))
    if type(thing) is ReplayBuffer:  # an agent's old data, of which it takes only the rows
        state, name = thing.state_dict(), "ReplayBuffer"
        pools = [pool["records"] for frames in state.get("frames", ()) for pool in frames["pools"]]
        thing = [state["rows"], state["shapes"], pools] if pools else state["rows"]
    spec_id = getattr(getattr(thing, "spec", None), "id", None) if _is_environment(thing) else None
    name = name or getattr(thing, "__name__", spec_id) or type(thing).__name__
    try:
        return f"{name} ({_Hasher().full_digest(thing)[:12]})"
    except Exception as error:  # from the user's own objects, and no reason not to train
        return f"{name} ({UNKNOWN}: {error}; {secrets.token_hex(6)})"


def also_known_as(text: str, earlier: str) -> None:
    """Let a folder that recorded `earlier` go on with the thing whose fingerprint is `text`."""
    if text != earlier:
        _EARLIER.setdefault(text, set()).update({earlier}, _EARLIER.get(earlier, ()))


def matches(recorded: Any, now: Any) -> bool:
    return recorded == now or (isinstance(now, str) and str(recorded) in _EARLIER.get(now, ()))


def registration(env_id: str) -> list[Any] | None:
    """What `gymnasium.make` builds for this id, if it knows it here."""
    try:
        gymnasium: Any = importlib.import_module("gymnasium")
        module, _, env_id = env_id.rpartition(":")
        if module:
            importlib.import_module(module)
    except ImportError:
        return None
    versions = [x for x in gymnasium.registry.values() if x.id.rpartition("-v")[0] == env_id]
    latest = max(versions, key=lambda x: x.version or 0, default=None)
    if (spec := gymnasium.registry.get(env_id, latest)) is None:
        return None
    maker: Any = spec.entry_point
    if isinstance(maker, str) and _users_module(maker.partition(":")[0]):
        maker = gymnasium.envs.registration.load_env_creator(maker)
    return [maker, spec.kwargs, spec.max_episode_steps, spec.additional_wrappers]


def _is_built_in_world(thing: Any) -> bool:
    ours = isinstance(thing, World) and is_library(type(thing)) and dataclasses.is_dataclass(thing)
    return ours and (not hasattr(thing, "world") or _is_built_in_world(thing.world))


def _is_environment(thing: Any) -> bool:
    return all(hasattr(type(thing), name) for name in ("reset", "step"))


def _users_module(name: str) -> ModuleType | None:
    """Imported now, as it would be in training. A library is left unloaded."""
    if (top := name.partition(".")[0]) not in sys.modules:
        spec = importlib.util.find_spec(top)
        if spec is None or is_library_file(spec.origin or ""):
            return None
    elif is_library(sys.modules[top]):
        return None
    return importlib.import_module(name)


def _is_users_function(thing: Any) -> bool:
    """A library's dataclass has methods that were compiled from a string, and are not."""
    return (
        inspect.isfunction(thing)
        and not is_library(thing)
        and not is_library_file(thing.__globals__.get("__file__") or "")
    )


class _Hasher:
    def __init__(self) -> None:
        self.seen: dict[int, tuple[Any, str]] = {}  # holding each object keeps its id its own
        self.texts: set[str] = set()
        self.names: set[str] = set()
        self.folders: set[str] = set()

    def full_digest(self, thing: Any) -> str:
        """With the files, variables and registered ids that its strings may name."""
        parts: list[Any] = [self.digest(thing)]
        done: set[str] = set()
        while texts := sorted(self.texts - done):
            done.update(texts)
            if self.names & {"make", "make_vec"}:
                ids = [x for x in texts if re.fullmatch(r"(\w[\w.]*:)?[\w/.-]+", x)]
                parts += [self.digest(spec) for spec in map(registration, ids) if spec]
        if any(map(READS_VARIABLES.match, self.names)):
            parts += [os.environ[text] for text in sorted(done & {*os.environ})]
        only_writes = {*filter(READS_FILES.match, self.names)} == {"open"} and done & _WRITING
        if any(map(READS_FILES.match, self.names)) and not only_writes:
            folders = self.folders | {*filter(os.path.isdir, done)}
            paths = done | {f"{folder}/{text}" for folder in folders for text in done}
            parts += map(_file_hash, filter(os.path.isfile, sorted(paths)))
        return self.digest(parts)

    def digest(self, thing: Any) -> str:
        if type(thing) is str or isinstance(thing, PurePath):
            self.texts.add(str(thing))
            return ascii(str(thing))
        if type(thing) in _PLAIN:
            return repr(thing)
        if id(thing) not in self.seen:
            if len(self.seen) > _MOST_OBJECTS:
                raise ValueError(f"it reaches over {_MOST_OBJECTS:,} objects")
            self.seen[id(thing)] = thing, f"cycle {len(self.seen)}"
            text = ",".join(map(self.digest, self._parts(thing)))
            self.seen[id(thing)] = thing, hashlib.sha256(text.encode()).hexdigest()
        return self.seen[id(thing)][1]

    def _parts(self, thing: Any) -> Iterable[Any]:
        kind = type(thing)
        if (call := public_call(thing)) and not public_name(thing):
            return call
        if kind in (list, tuple):
            return [kind.__name__, *thing]
        if kind in (dict, MappingProxyType):
            return ["dict", *itertools.chain(*thing.items())]
        if kind in (set, frozenset):
            return ["set", *sorted(map(self.digest, thing))]
        if isinstance(thing, torch.Tensor):
            flat = thing.detach().to_dense().cpu().resolve_conj().contiguous().view(-1)
            return [str(thing.dtype), *thing.shape, flat.view(torch.uint8).numpy()]
        if kind is np.ndarray or isinstance(thing, np.generic):
            if thing.dtype.hasobject:
                return [thing.tolist()]
            return [str(thing.dtype), thing.shape, hashlib.sha256(thing.tobytes()).digest()]
        if isinstance(thing, CodeType):
            arguments = inspect.getargs(thing), thing.co_posonlyargcount, thing.co_kwonlyargcount
            return [repr(arguments), *(x for op in operations(thing) for x in op[:2])]
        if isinstance(thing, FunctionType):
            return self._function(thing)
        if isinstance(thing, type):
            return self._class(thing)
        if isinstance(thing, ModuleType):
            every = [name for name in vars(thing) if not name.startswith("__")]
            return [thing.__name__] if is_library(thing) else self._module(thing, every)
        return self._object(thing)

    def _function(self, function: FunctionType) -> list[Any]:
        code, library = function.__code__, is_library(function)
        if library and (is_importable(function) or public_name(function)):
            self.names.add(function.__name__)
            return [library_name(function)]
        attributes = names(code, "LOAD_ATTR", "IMPORT_FROM")
        used = {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it is empty until its variable is assigned
                used[name] = cell.cell_contents
        parts = [function.__defaults__, function.__kwdefaults__]
        if library:  # a decorator's wrapper, say. Only its code tells one lambda from the next
            own = None if re.search(r"<locals>\.\w+$", code.co_qualname) else code
            return [code.co_qualname, own, *parts, *used.values()]

        wanted = names(code, "LOAD_GLOBAL", "LOAD_NAME")
        if dynamic := {"eval", "exec", "globals", "__import__"} & {*wanted} - {
            *function.__globals__
        }:
            raise ValueError(f"{function.__name__} calls {min(dynamic)}")
        if "import_module" in (*wanted, *attributes):
            raise ValueError(f"{function.__name__} calls import_module")
        self.names.update(wanted, attribute_uses(code)[0])
        found = function.__globals__
        if "__file__" in wanted:
            self.folders.add(os.path.dirname(os.path.abspath(code.co_filename)))
        used |= {x: found[x] for x in wanted if x in found and not x.startswith("__")}
        for name in [k for k, x in used.items() if type(x) is list]:
            if uses(code, name) == {Op("LOAD_ATTR", "append")}:  # a log, which it never reads
                del used[name]
        for name in names(code, "IMPORT_NAME"):
            used |= self._imported(name, found.get("__package__"), attributes)
        if not {"getattr", "vars"} & {*wanted}:  # otherwise any part of a module may be read
            for name in [k for k, x in used.items() if isinstance(x, ModuleType)]:
                if all(op.name == "LOAD_ATTR" for op in uses(code, name)):  # it is not handed on
                    used[name] = self._module(used[name], attributes)
        return [code, *parts, used, {k: x for k, x in vars(function).items() if k[:2] != "__"}]

    @staticmethod
    def _imported(name: str, package: str | None, attributes: list[str]) -> dict[str, Any]:
        """The user's modules that an import inside a function may mean, relative ones included."""
        parents = itertools.accumulate((package or "").split("."), "{}.{}".format)
        places = [name, *(f"{parent}.{name}".strip(".") for parent in parents if parent)]
        modules = {}
        for place in [*places, *(f"{place}.{x}" for place in places for x in attributes)]:
            with suppress(ModuleNotFoundError, ValueError):
                if module := _users_module(place):
                    modules[place] = module
        return modules

    def _module(self, module: ModuleType, wanted: list[str], depth: int = 4) -> list[Any]:
        """The wanted attributes. Of a library's, only functions that the user put there."""
        found = {name: vars(module)[name] for name in wanted if name in vars(module)}
        if is_library(module):
            return [module.__name__, {k: x for k, x in found.items() if _is_users_function(x)}]
        return [
            (k, self._module(x, wanted, depth - 1) if isinstance(x, ModuleType) and depth else x)
            for k, x in sorted(found.items())
        ]

    def _class(self, kind: type) -> list[Any]:
        members = {k: x for k, x in sorted(vars(kind).items()) if not _CLASS_NOTES.fullmatch(k)}
        if is_library(kind):
            return [library_name(kind), {k: x for k, x in members.items() if _is_users_function(x)}]
        return [kind.__name__, type(kind), kind.__bases__, members]

    def _object(self, thing: Any) -> list[Any]:
        kind = type(thing)
        if is_ours(kind) and hasattr(thing, "state_dict"):  # private attributes may be renamed
            public = {k: x for k, x in _attributes(thing).items() if k[0] != "_"}
            return [kind, thing.state_dict(), public]
        if kind is Dataset:
            return ["Dataset", thing._content()]
        if kind is Policy:
            return [kind, thing._state]
        if kind is Space:
            return [kind, thing.n, thing.low, thing.high]
        if isinstance(thing, LanguageWorld):  # float32, since machines differ in the last digit
            return [kind, thing.prompts, thing.rewards.float(), thing.reference.float()]
        if _is_built_in_world(thing):
            return [repr(thing)]
        if inspect.ismethod(thing):
            return [thing.__func__, thing.__self__]
        if isinstance(thing, property):
            return [thing.fget, thing.fset]
        if isinstance(thing, functools.cached_property):
            return [thing.func]
        if is_library(kind) and "__wrapped__" in dir(thing):  # staticmethod, cache, numba's jit
            return [kind, thing.__wrapped__]
        if inspect.isdatadescriptor(thing) and is_library(kind):  # a slot, or a tuple's field
            return [kind]
        if isinstance(thing, _NEVER_READ) or (
            isinstance(thing, io.IOBase) and not thing.readable()
        ):
            return []
        if _is_environment(thing):
            return [kind, self._settings(thing)]
        attributes = _attributes(thing)
        if isinstance(thing, World) or kind.__module__.startswith(
            ("gym.spaces", "gymnasium.spaces")
        ):
            return [kind, attributes]
        try:  # as pickle would take it apart, which reaches what is not kept in attributes
            reduce = copyreg.dispatch_table.get(kind)
            pieces: Any = reduce(thing) if reduce else thing.__reduce_ex__(4)
        except Exception:
            raise ValueError(f"it holds a {kind.__name__}") from None
        if isinstance(pieces, str):  # a compiled function
            return [getattr(thing, "__module__", None), pieces]
        state = pieces[2] if len(pieces) > 2 else None
        if isinstance(state, dict):
            state = {k: x for k, x in state.items() if k not in getattr(thing, "__dict__", ())}
        return [kind, *pieces[:2], state, [list(x or ()) for x in pieces[3:5]], attributes]

    def _settings(self, env: Any) -> dict[str, Any]:
        """An environment's attributes, less those that only say where it is in an episode."""
        kind: type = type(env)
        attributes = _attributes(env)
        if is_library(kind) and "parent_pipes" in attributes:
            raise ValueError("its environments are in other processes")
        if is_library(kind) and "envs" in attributes:  # the rest is the latest step's results
            return {"envs": env.envs, "autoreset_mode": str(attributes.get("autoreset_mode"))}
        self.digest(kind)
        transient, counters = transient_attributes(kind)
        left_out = transient | (counters - self.names)  # a wrapper around it may read a counter
        return {name: x for name, x in attributes.items() if name not in left_out}


def _file_hash(path: str) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _attributes(thing: Any) -> dict[str, Any]:
    """Read directly, since `__getstate__` may leave some out. Cached results are not settings."""
    kind = type(thing)
    bases = [base for base in kind.__mro__ if "__slots__" in vars(base)]
    slots = [k for base in bases for k, x in vars(base).items() if inspect.ismemberdescriptor(x)]
    own = {name: getattr(thing, name) for name in slots if hasattr(thing, name)}
    return {
        name: x
        for name, x in sorted((own | getattr(thing, "__dict__", {})).items())
        if name not in _INHERITED_STATE
        and not (
            kind.__module__.startswith(("gym.", "gymnasium.")) and _GYMNASIUM_STATE.fullmatch(name)
        )
        and not isinstance(getattr(kind, name, None), functools.cached_property)
    }

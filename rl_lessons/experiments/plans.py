"""What to train, checked in full before anything runs, and described so that it can be compared."""

import dataclasses
import difflib
import functools
import importlib
import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np
import torch

from ..agents import __all__ as _AGENTS
from ..agents._blocks import adapted
from ..agents._language_job import LanguageConfig
from ..agents._networks import network_settings
from ..agents._settings import parse_setting
from ..blocks._inputs import count
from ..envs.collector import WORLDS, Seeds, seed_list
from ..envs.datasets.dataset import Dataset
from ..envs.language import is_language_world, refuse_language_world
from ._libraries import is_ours, public_name
from ._version1 import version_1_name
from .fingerprints import NOT_RECORDED, UNKNOWN, also_known_as, fingerprint, matches, registration
from .functions import (
    FUNCTION,
    SIGNATURE,
    check_function,
    default_settings,
    function_name,
    is_function_agent,
    load_function,
    pickled,
    settings_from_text,
)

_SHARED = ("agent", "env", "steps", "seeds", "device", "out")
_NO_SETTING = object()


@dataclass(frozen=True)
class Plan:
    agent: Any
    env: Any
    seeds: tuple[int, ...]
    steps: int
    config: Any
    blocks: dict[str, Any]
    _first_seen: dict[str, str] = dataclasses.field(default_factory=dict, compare=False)

    @property
    def name(self) -> str:
        return self.agent.__name__.rpartition(".")[2]

    def trainer(self) -> Callable[..., Any]:
        """The agent's `train`, waiting only for its job."""
        defaults = _block_defaults(self.agent)
        blocks = {
            name: adapted(name, x) for name, x in self.blocks.items() if x is not defaults[name]
        }

        return functools.partial(self.agent.train, config=self.config, **blocks)

    def defaults(self) -> dict[str, Any]:
        return dataclasses.asdict(self.agent.Config())

    def settings(self) -> dict[str, Any]:
        return dataclasses.asdict(self.config)

    def description(self) -> dict[str, Any]:
        return _description(self, self.blocks)

    def fingerprints(self) -> dict[str, str]:
        agent, found = self.agent, _fingerprints(self.env)
        for name, block in self.blocks.items():
            found[name] = fingerprint(block)
            also_known_as(found[name], version_1_name(block) or found[name])
        if not (is_ours(type(agent)) or (inspect.ismodule(agent) and public_name(agent.train))):
            found["agent's code"] = fingerprint([agent.train, agent.Config], name=self.name)
        return found


@dataclass(frozen=True)
class FunctionPlan:
    """Of an agent that is a function. `given` holds the settings that were passed."""

    agent: Any
    env: Any
    seeds: tuple[int, ...]
    steps: int
    given: dict[str, Any]
    _first_seen: dict[str, str] = dataclasses.field(default_factory=dict, compare=False)

    @property
    def name(self) -> str:
        return function_name(self.agent)

    def pickled_call(self, device: str) -> bytes:
        """Of the function with its settings, and with a `device` if it has a use for one."""
        default = default_settings(self.agent).get("device", _NO_SETTING)
        if device != "cpu" and default is _NO_SETTING:
            raise ValueError(f"To train on {device}, give {self.name} a setting named device.")
        needed = device != "cpu" or default is inspect.Parameter.empty
        return pickled(
            functools.partial(self.agent, **self.given, **{"device": device} if needed else {})
        )

    def defaults(self) -> dict[str, Any]:
        return {}  # its fingerprint covers them

    def settings(self) -> dict[str, Any]:
        """Those that JSON holds exactly. Any other has a fingerprint, as a block does."""
        return {name: x for name, x in self._values().items() if _is_plain(x)}

    def description(self) -> dict[str, Any]:
        return _description(self, self._values().keys() - self.settings())

    def fingerprints(self) -> dict[str, str]:
        found, values = _fingerprints(self.env), self._values()
        for name in values.keys() - self.settings():
            found[name] = fingerprint(values[name])
        # With its texts, since a setting may name a file that it reads.
        texts = {k: x for k, x in sorted(values.items()) if isinstance(x, str | PurePath)}
        return {**found, FUNCTION: fingerprint([self.agent, texts], name=self.name)}

    def _values(self) -> dict[str, Any]:
        values = default_settings(self.agent) | self.given
        own = {name: x for name, x in values.items() if name not in _SHARED}
        return {k: x.item() if isinstance(x, np.generic) else x for k, x in own.items()}


def _is_plain(value: Any) -> bool:
    return type(value) in (type(None), bool, int, float, str) and value == value


def _description(plan: Plan | FunctionPlan, blocks: Collection[str]) -> dict[str, Any]:
    """Plain data that differs whenever the results could. The device is left out.

    With a part that cannot be compared, it equals no other plan's.
    """
    found = plan.fingerprints()
    for name, text in found.items():
        first = plan._first_seen.setdefault(name, text)
        if matches(first, text) or (UNKNOWN in first and UNKNOWN in text):
            found[name] = first
    return {
        "agent": plan.name,
        "env": found.pop("env"),
        "seeds": list(plan.seeds),
        "steps": plan.steps,
        "settings": plan.settings(),
        "blocks": {name: found.pop(name) for name in sorted(blocks)},
        "context": found,
    }


def _fingerprints(env: Any) -> dict[str, str]:
    found = {"env": env if isinstance(env, str) else fingerprint(env)}
    foreign = isinstance(env, str) and env not in WORLDS and not is_language_world(env)
    if foreign and (spec := registration(env)):
        found["registered as"] = fingerprint(spec, name=env)
        if isinstance(spec[0], str):  # a library's class, so the id was all there was to record
            also_known_as(found["registered as"], NOT_RECORDED)
    if torch.get_default_dtype() != torch.float32:
        found["default dtype"] = str(torch.get_default_dtype())
    return found


def find_agent(agent: Any) -> Any:
    """A function, or what has the `Config` and `train` of one of the library's agents."""
    if isinstance(agent, str):
        if ":" in agent or agent.lower().endswith(".py"):
            return load_function(agent)
        if (name := agent.lower().replace("-", "_")) not in _AGENTS:
            raise ValueError(
                f"agent must be one of {', '.join(map(repr, _AGENTS))}, or your own function, "
                f"as in my_file.py:my_agent; got {agent!r:.60}."
            )
        return importlib.import_module(f"..agents.{name}", __package__)
    if not is_function_agent(agent) and not _has_our_form(agent):
        name = getattr(agent, "__name__", "")
        own = [k for k, x in getattr(agent, "__dict__", {}).items() if _looks_like_an_agent(x)]
        raise ValueError(
            f"{name or repr(agent)[:60]} is not an agent. Pass the name of one of the library's, "
            f"such as 'ppo', or a function for one seed, `def my_agent{SIGNATURE}`"
            + (f": here, {name}.{own[0]}." if name and own else ".")
        )
    return agent


def _has_our_form(agent: Any) -> bool:
    try:
        inspect.signature(agent.train).bind("job", config=(config := agent.Config()))
    except (AttributeError, TypeError, ValueError):
        return False
    has_job = hasattr(config, "envs") or isinstance(config, LanguageConfig)
    return dataclasses.is_dataclass(config) and has_job and hasattr(agent, "__name__")


def is_language_agent(agent: Any) -> bool:
    return not is_function_agent(agent) and isinstance(agent.Config(), LanguageConfig)


def _looks_like_an_agent(thing: Any) -> bool:
    return inspect.isfunction(thing) and {"steps", "seed"} <= {*inspect.signature(thing).parameters}


def _block_defaults(agent: Any) -> dict[str, Any]:
    parameters = inspect.signature(agent.train).parameters.values()
    return {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}


def make_plan(
    agent: Any, env: Any, seeds: Seeds, steps: int, settings: Mapping[str, Any]
) -> Plan | FunctionPlan:
    agent = find_agent(agent)
    if not is_language_agent(agent):
        refuse_language_world(env)
    elif not is_language_world(env):
        raise ValueError(
            f"{agent.__name__.rpartition('.')[2]} trains a language model, so it needs "
            f"rl.LanguageWorld() or its id, not {env!r:.60}. For other tasks, try ppo."
        )
    steps = int(steps) if isinstance(steps, float) and steps % 1 == 0 else steps
    if count("steps", steps) > 10**10:
        raise ValueError(f"steps must be at most 10,000,000,000, got {steps:,}.")
    if not is_function_agent(agent):
        return _library_plan(agent, env, seed_list(seeds), int(steps), settings)
    for name in settings.keys() & {*_SHARED}:
        raise ValueError(f"{name} is the same for every variant or cell: give it once.")
    has_device = "device" in default_settings(agent)
    check_function(agent, {**settings, "device": "cpu"} if has_device else settings)
    return FunctionPlan(agent, env, seed_list(seeds), int(steps), dict(settings))


def _library_plan(
    agent: Any, env: Any, seeds: tuple[int, ...], steps: int, settings: Mapping[str, Any]
) -> Plan:
    fields, defaults = [f.name for f in dataclasses.fields(agent.Config)], _block_defaults(agent)
    for name, value in settings.items():
        if name not in fields and name not in defaults:
            if name in _SHARED:
                raise ValueError(f"{name} is the same for every variant or cell: give it once.")
            near = difflib.get_close_matches(name, [*fields, *defaults, "seeds", "steps"], n=1)
            raise ValueError(
                f"{agent.__name__.rpartition('.')[2]} has no setting {name!r}."
                f"{f' Did you mean {near[0]!r}?' if near else ''} Its settings are "
                f"{', '.join(fields)}; and its blocks, in Python, are {', '.join(defaults)}."
            )
        if name in defaults and not (
            callable(value) or value is defaults[name] or name in ("old_data", "data")
        ):
            raise ValueError(f"{name} is a block: pass a function for it, from Python.")
    if (data := settings.get("data")) is not None and "data" in defaults:
        settings = {**settings, "data": as_dataset(data)}
    settings = network_settings(settings, fields)
    config = agent.Config(**{name: x for name, x in settings.items() if name in fields})
    blocks = {k: x for k, x in settings.items() if k in defaults and x is not defaults[k]}
    return Plan(agent, env, seeds, steps, config, blocks)


def as_dataset(data: Any) -> Dataset:
    if isinstance(data, str | PurePath):
        return Dataset.from_minari(data)
    if not isinstance(data, Dataset):
        raise ValueError(
            f"data must be an rl.Dataset, or a Minari id or folder; got {type(data).__name__}. "
            "For your own arrays, use rl.Dataset.from_transitions."
        )
    return data


def plan_from_text(
    agent: Any, env: Any, seeds: int, steps: int, texts: Mapping[str, Any]
) -> Plan | FunctionPlan:
    if is_function_agent(agent := find_agent(agent)):
        return make_plan(agent, env, seeds, steps, settings_from_text(agent, texts))
    loaders = {"network": load_function, "expert": load_function, "data": as_dataset}
    settings = {
        name: loaders[name](text) if name in loaders else parse_setting(agent.Config, name, text)
        for name, text in texts.items()
    }
    return make_plan(agent, env, seeds, steps, settings)

"""The policies of runs whose seeds were not trained as one batch."""

import hmac
import operator
import pickle
import sys
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..agents._language_policy import LanguagePolicy
from ..agents._policy import OneSeed, Policy
from ..agents._recurrent_policy import RecurrentPolicy
from ..blocks._inputs import as_tensor
from ..blocks._nested import Nested, each, leaves
from ..blocks.errors import ShapeError
from ..blocks.interop import to_numpy
from ._signatures import signature

_PYTHON = "{}.{}".format(*sys.version_info)


def policy_from(state: Mapping[str, Any]) -> Policy:
    if "functions" in state:
        return FunctionPolicy(state)
    if "prompts" in (groups := state.get("groups", [state]))[0]:
        return LanguagePolicy._joined(state["seeds"], groups)
    if "recurrent" in state:
        return RecurrentPolicy(state)
    return JoinedPolicy(state) if "groups" in state else Policy(state)


def require_seed(policy: Policy, seed: int) -> None:
    if seed not in policy.seeds:
        raise IndexError(f"There is no seed {seed!r}. The seeds are {list(policy.seeds)}.")


def _with_seed_axis(policy: Policy, obs: Any) -> Tensor:
    if (obs := as_tensor("obs", obs)).ndim < 2 or len(obs) != len(policy.seeds):
        raise ShapeError(
            f"obs has shape {list(obs.shape)}, but must be [{len(policy.seeds)}, batch, ...], "
            "with seeds first. For one seed, use policy[seed](obs)."
        )
    return obs


class JoinedPolicy(Policy):
    """Of a run that was given more seeds. Each group keeps the policy that it was trained as."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        self.seeds = tuple(state["seeds"])
        self._groups = [policy_from(own) for own in state["groups"]]
        self.observation_space = self._groups[0].observation_space
        self.action_space = self._groups[0].action_space
        self._hidden_size = self._groups[0]._hidden_size
        states = [own._state for own in self._groups]
        self._state = {**state, "episode_length": max(x.get("episode_length", 0) for x in states)}
        if all("wrapper_statistics" in own for own in states):
            pairs = (zip(own["seeds"], own["wrapper_statistics"], strict=True) for own in states)
            by_seed = {seed: statistics for own in pairs for seed, statistics in own}
            self._state["wrapper_statistics"] = [by_seed[seed] for seed in self.seeds]

    def __call__(self, obs: Nested) -> Tensor:
        return self._each(lambda group, own: group(own), obs)

    def value(self, obs: Nested) -> Tensor:
        return self._each(lambda group, own: group.value(own), obs)

    def __getitem__(self, seed: int) -> OneSeed:
        require_seed(self, seed)
        return next(group for group in self._groups if seed in group.seeds)[seed]

    def _step(self, obs: Nested, hidden: Tensor) -> dict[str, Tensor]:
        rows = [[self.seeds.index(seed) for seed in group.seeds] for group in self._groups]
        results = [
            group._step(each(operator.itemgetter(own), obs), hidden[own])
            for group, own in zip(self._groups, rows, strict=True)
        ]
        order = np.concatenate(rows).argsort().tolist()
        return each(lambda *parts: torch.cat(parts)[order], *results)

    def _use_network(self, make_net: Any) -> None:
        for group in self._groups:
            group._use_network(make_net)

    def _each(self, call: Callable[[Policy, Tensor], Tensor], obs: Nested) -> Tensor:
        obs = self.observation_space._each(lambda _, __, x: _with_seed_axis(self, x), obs)
        rows = [[self.seeds.index(seed) for seed in group.seeds] for group in self._groups]
        results = [
            call(group, each(operator.itemgetter(own), obs))
            for group, own in zip(self._groups, rows, strict=True)
        ]
        return torch.cat(results)[np.concatenate(rows).argsort().tolist()]


class FunctionPolicy(Policy):
    """What an agent that is a function returned: `policy[seed]` is that seed's own function.

    Each is kept as a pickle, which is code. So it is loaded only when it is asked for, and only if
    this user trained it or trusts it.
    """

    def __init__(self, state: Mapping[str, Any]) -> None:
        self._state, self.seeds, self._trusted = dict(state), tuple(state["seeds"]), False
        self._saved = dict(zip(self.seeds, state["functions"], strict=True))
        self._loaded: dict[int, Any] = {}

    def __repr__(self) -> str:
        return f"<Policy of {len(self.seeds)} seeds, each a function>"

    def __call__(self, obs: Nested) -> Tensor:
        obs = each(lambda x: _with_seed_axis(self, x), obs)
        first, arrays = leaves(obs)[0], each(to_numpy, obs)
        actions = [
            [self[seed](each(operator.itemgetter((i, j)), arrays)) for j in range(first.shape[1])]
            for i, seed in enumerate(self.seeds)
        ]
        return torch.from_numpy(to_numpy(actions)).to(first.device)

    def value(self, obs: Nested) -> Tensor:
        raise ValueError("An agent that is a function gives only actions, and no values.")

    def __getitem__(self, seed: int) -> Any:
        if seed not in self._loaded:
            self._loaded[seed] = self._load(seed)
        return self._loaded[seed]

    def _load(self, seed: int) -> Callable[[Any], Any]:
        """A new copy, as training left it."""
        require_seed(self, seed)
        if (saved := self._saved[seed])["missing"]:
            raise ValueError(f"Seed {seed} has no policy. {saved['missing']}")
        content = saved["pickle"].numpy().tobytes()
        if not (self._trusted or hmac.compare_digest(signature(content), saved["signature"])):
            raise ValueError(
                "This run's policies are code, and were not trained by this user on this machine. "
                "If you trust where it came from, open it with rl.load_run(folder, trust=True)."
            )
        if saved["python"] != _PYTHON:  # another's bytecode could crash this one
            raise ValueError(f"This policy needs Python {saved['python']}, and this is {_PYTHON}.")
        try:
            return pickle.loads(zlib.decompress(content))
        except Exception as error:
            raise ValueError(
                f"Seed {seed}'s policy cannot be loaded ({error!r}). It needs the "
                "packages that it was trained with."
            ) from error


def saved_function(content: bytes, missing: str, statistics: Any, length: int) -> dict[str, Any]:
    """One seed's entry in a `FunctionPolicy`'s state."""
    return {
        "pickle": torch.from_numpy(np.frombuffer(content, np.uint8).copy()),
        "signature": signature(content) if content else "",
        "python": _PYTHON,
        "missing": missing,
        "wrapper_statistics": statistics or {},
        "episode_length": length,
    }

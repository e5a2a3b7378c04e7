"""An agent on the probe environments: a minute's training that says where a fault is."""

import dataclasses
import inspect
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from ..agents._policy import Policy
from ..blocks._inputs import option
from ..envs.collector import Seeds, seed_list
from ..envs.probes import PROBES, DiscountProbe, Probe
from ..experiments.functions import is_function_agent
from ..experiments.plans import find_agent, is_language_agent
from ..experiments.training import train
from .probe_report import ProbeReport, ProbeResult

__all__ = ["probe"]

# Small and fast, with a short horizon. Entropy is made cheap, since SAC's values include it.
_QUICK = {
    "hidden": 16, "envs": 8, "rollout": 8, "batch": 64, "epochs": 4, "gamma": 0.6, "lr": 0.01,
    "tau": 0.1, "warmup": 200, "horizon": 3, "model_lr": 0.01, "critic_lr": 0.01,
}  # fmt: skip
_OWN: dict[str, dict[str, Any]] = {
    "sac": {"alpha": 0.01, "tune_alpha": False},
    "reinforce": {"envs": 2, "rollout": 16},
}
_ACTIONS = {
    "dqn": [False],
    "sac": [True],
    "td3": [True],
    "meta_critic": [True],
    "imagination": [True],
}
_TOLERANCE = 0.15


def probe(
    agent: Any,
    *,
    only: str | Iterable[str] | None = None,
    steps: int | None = None,
    seeds: Seeds = 8,
    **settings: Any,
) -> ProbeReport:
    """Train an agent in small environments, each of which shows one fault.

    One of the library's agents is made small and quick, under any `settings` as for `train`, and
    gets 3,200 `steps`. It passes a probe if the median seed's values or actions are within 0.15 of
    the exact answer.

    A function for one seed, or a command as a list of words, is judged by its actions alone, in
    trials of up to 40,000 `steps` that take the `seeds` in turn. Beside its own settings, it takes
    `actions="continuous"`, `observations="discrete"`, `seconds` for each trial, and `progress`.
    """
    names = None if only is None else [only] if isinstance(only, str) else list(only)
    if is_function_agent(agent) or isinstance(agent, list | tuple):
        from .behaviour.probing import STEPS, probe_behaviour  # here, since it loads psutil

        steps = STEPS if steps is None else steps
        return probe_behaviour(agent, names, steps, seed_list(seeds), **settings)
    names = list(PROBES) if names is None else names
    return _probe_values(agent, names, 3200 if steps is None else steps, seeds, settings)


def _probe_values(
    agent: Any, names: list[str], steps: int, seeds: Seeds, settings: dict[str, Any]
) -> ProbeReport:
    for name in names:
        option("only", name, PROBES)
    agent = find_agent(agent)
    fields = {f.name for f in dataclasses.fields(agent.Config)}
    key = agent.__name__.rpartition(".")[2]
    if is_language_agent(agent):
        raise ValueError(
            f"{key} trains a language model, which cannot play the probes. Its world is exact: "
            "compare a run's objective with that of world.best_policy(beta)."
        )
    if {"data", "expert"} & {*inspect.signature(agent.train).parameters}:
        raise ValueError(
            f"{key} learns from data or an expert, and the probes have neither. Compare its "
            "run.evaluate() with the returns of what it learned from."
        )
    settings = {k: x for k, x in _QUICK.items() if k in fields} | _OWN.get(key, {}) | settings
    if settings["gamma"] == 1:
        raise ValueError("gamma must be below 1, or the time limit's probe has no finite value.")

    results, advice = [], ""
    for name in (name for name in PROBES if name in names):
        kinds = _ACTIONS.get(key, [False, True])
        if name == "action scale":
            kinds = [kind for kind in kinds if kind]
        for continuous in kinds if PROBES[name].asks == "action" else kinds[:1]:
            world = PROBES[name](continuous)
            run = train(agent, world, steps=steps, seeds=seeds, **settings)
            if run.interrupted:
                raise KeyboardInterrupt
            got = np.median(_answers(run.policy, world).flatten(1).numpy(), 0)
            expected = world.answers(settings["gamma"])
            passed = bool((abs(got - expected) <= _TOLERANCE).all())
            results.append(ProbeResult(name, continuous, expected, got.tolist(), passed))
            if not passed and not advice:
                advice = f"Look first at {world.suspect(got.tolist(), settings['gamma'])}."
    if not results:
        raise ValueError(f"None of {names} applies to {key}, whose actions are discrete.")
    return ProbeReport(results, advice)


def _answers(policy: Policy, world: Probe) -> torch.Tensor:
    """Each seed's value or action at each of the probe's observations."""
    obs = torch.tensor(world.OBS).expand(len(policy.seeds), -1, -1)
    if not policy._hidden_size:
        return policy.value(obs) if world.asks == "value" else policy(obs)
    hidden = torch.zeros(*obs.shape[:2], policy._hidden_size)
    if isinstance(world, DiscountProbe):  # its second observation only ever follows its first
        hidden[:, 1] = policy._step(obs, hidden)["next_hidden"][:, 0]
    return policy._step(obs, hidden)[world.asks]

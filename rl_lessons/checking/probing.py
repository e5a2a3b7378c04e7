"""An agent on the probe environments: a minute's training that says where a fault is."""

import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch

from ..blocks._inputs import option
from ..envs.collector import Seeds
from ..envs.probes import PROBES
from ..experiments.plans import find_agent
from ..experiments.tables import Table
from ..experiments.training import train

__all__ = ["ProbeReport", "probe"]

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


class ProbeResult(NamedTuple):
    """`got` is the median over seeds, at the observations -1 and 1."""

    name: str
    continuous: bool
    expected: list[float]
    got: list[float]
    passed: bool


@dataclasses.dataclass(frozen=True, repr=False)
class ProbeReport:
    """True if every probe passed. Each needs those before it, so look at the first failure."""

    results: list[ProbeResult]
    advice: str = ""

    @property
    def failed(self) -> list[str]:
        """The names of the probes that failed, in order."""
        return list(dict.fromkeys(result.name for result in self.results if not result.passed))

    def __bool__(self) -> bool:
        return not self.failed

    def __repr__(self) -> str:
        return repr(self._table())

    def _repr_markdown_(self) -> str:
        return self._table()._repr_markdown_()

    def _table(self) -> Table:
        rows = [
            [
                name,
                "Box" if continuous else "Discrete",
                *(f"{PROBES[name].asks}s {a:.2f}, {b:.2f}" for a, b in (expected, got)),
                "passed" if passed else "FAILED",
            ]
            for name, continuous, expected, got, passed in self.results
        ]
        notes = [self.advice] if self.advice else []
        return Table(["probe", "actions", "expected", "learned", "result"], rows, notes)


def probe(
    agent: Any,
    *,
    only: str | Iterable[str] | None = None,
    steps: int = 3200,
    seeds: Seeds = 8,
    **settings: Any,
) -> ProbeReport:
    """Train on each probe that applies: value, discount, time limit, policy and action scale.

    `settings` are as for `train`, over ones that make the agent small and quick. A probe passes
    if the median seed is within 0.15 of the exact answer.
    """
    names = list(PROBES) if only is None else [only] if isinstance(only, str) else list(only)
    for name in names:
        option("only", name, PROBES)
    agent = find_agent(agent)
    fields = {f.name for f in dataclasses.fields(agent.Config)}
    key = agent.__name__.rpartition(".")[2]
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
            obs = torch.tensor(world.OBS).expand(len(run.seeds), -1, -1)
            answers = run.policy.value(obs) if world.asks == "value" else run.policy(obs)
            got = np.median(answers.flatten(1).numpy(), 0)
            expected = world.answers(settings["gamma"])
            passed = bool((abs(got - expected) <= _TOLERANCE).all())
            results.append(ProbeResult(name, continuous, expected, got.tolist(), passed))
            if not passed and not advice:
                advice = f"Look first at {world.suspect(got.tolist(), settings['gamma'])}."
    if not results:
        raise ValueError(f"None of {names} applies to {key}, whose actions are discrete.")
    return ProbeReport(results, advice)

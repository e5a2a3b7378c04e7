"""Replay of a million transitions, each with 17 observations and 6 actions."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.testing import assert_allclose, assert_array_equal

import rl_lessons as rl

from .race import OURS, Call, Entry, Race

ROWS, BATCH, ALPHA, BETA = 1_000_000, 256, 0.6, 0.4
NAMES = ("obs", "action", "reward", "next_obs", "terminated", "truncated")


@cache
def transitions() -> dict[str, np.ndarray]:
    """The reward is the row's number, so that any sample can be checked against its source."""
    rng = np.random.default_rng(0)
    obs, action, next_obs = (rng.random((ROWS, n), dtype=np.float32) for n in (17, 6, 17))
    ends = rng.random(ROWS) < 0.01, np.zeros(ROWS, dtype=bool)
    columns = obs, action, np.arange(ROWS, dtype=np.float32), next_obs, *ends
    return dict(zip(NAMES, columns, strict=True))


def one_row() -> dict[str, Any]:
    """As an environment gives it: arrays, a float and two booleans."""
    return {name: x[7] if x.ndim > 1 else x[7].item() for name, x in transitions().items()}


class Buffer(NamedTuple):
    """A full buffer's calls. `read` gives a sample's obs, action, reward, next_obs and flag."""

    add: Call
    sample: Call
    read: Callable[[Any], tuple[Any, ...]]
    first_row: Call
    update: Callable[[Any, np.ndarray], Any] | None = None
    weights: Callable[[Any], Any] | None = None


def _by_name(batch: Any) -> tuple[Any, ...]:
    return tuple(batch[name] for name in NAMES[:5])


def ours(prioritized: bool) -> Buffer:
    b = rl.PrioritizedBuffer(ROWS, alpha=ALPHA) if prioritized else rl.ReplayBuffer(ROWS)
    for start in range(0, ROWS, 10_000):
        b.extend(**{name: x[start : start + 10_000] for name, x in transitions().items()})
    return Buffer(
        partial(b.add, **one_row()),
        partial(b.sample, BATCH, **({"beta": BETA} if prioritized else {})),
        _by_name,
        lambda: b.state_dict()["rows"]["obs"][0],
        lambda batch, priorities: b.update_priorities(batch["index"], priorities),
        lambda batch: batch["weight"],
    )


def sb3(prioritized: bool) -> Buffer:
    from gymnasium.spaces import Box
    from stable_baselines3.common.buffers import ReplayBuffer

    b, data = ReplayBuffer(ROWS, Box(0, 1, (17,)), Box(0, 1, (6,)), "cpu"), transitions()
    columns = b.observations, b.actions, b.rewards, b.next_observations, b.dones, b.timeouts
    for column, name in zip(columns, NAMES, strict=True):
        column[:, 0] = data[name]
    b.full = True
    row = [data[name][7:8] for name in ("obs", "next_obs", "action", "reward", "terminated")]
    return Buffer(
        partial(b.add, *row, [{}]),
        partial(b.sample, BATCH),
        lambda s: (s.observations, s.actions, s.rewards, s.next_observations, s.dones),
        lambda: b.observations[0, 0],
    )


def torchrl(prioritized: bool) -> Buffer:
    from tensordict import TensorDict
    from torchrl.data import LazyTensorStorage, PrioritizedReplayBuffer, ReplayBuffer

    kind = partial(PrioritizedReplayBuffer, alpha=ALPHA, beta=BETA) if prioritized else ReplayBuffer
    b = kind(storage=LazyTensorStorage(ROWS), batch_size=BATCH)
    data = TensorDict({name: torch.from_numpy(x) for name, x in transitions().items()}, [ROWS])
    b.extend(data)
    return Buffer(
        partial(b.add, data[7]),
        partial(b.sample, return_info=prioritized),
        lambda s: _by_name(s[0] if prioritized else s),
        lambda: b[0]["obs"],
        lambda s, priorities: b.update_priority(s[1]["index"], torch.from_numpy(priorities)),
        lambda s: s[1].get("priority_weight", s[1].get("_weight")),
    )


def tianshou(prioritized: bool) -> Buffer:
    from tianshou.data import Batch, PrioritizedReplayBuffer, ReplayBuffer

    obs, act, rew, obs_next, ended, cut = (x.copy() for x in transitions().values())
    b = ReplayBuffer.from_data(obs, act, rew, ended, cut, ended | cut, obs_next)
    if prioritized:
        plain, b = b, PrioritizedReplayBuffer(ROWS, ALPHA, BETA)
        b.update(plain)
    names = "obs", "act", "rew", "obs_next", "terminated", "truncated"
    return Buffer(
        partial(b.add, Batch(dict(zip(names, one_row().values(), strict=True)))),
        partial(b.sample, BATCH),
        lambda s: tuple(s[0][name] for name in names[:5]),
        lambda: b.obs[0],
        lambda s, priorities: b.update_weight(s[1], priorities),
        lambda s: s[0].weight,
    )


def cpprb(prioritized: bool) -> Buffer:
    from cpprb import PrioritizedReplayBuffer, ReplayBuffer

    layout = {k: {"shape": x.shape[1:] or 1, "dtype": x.dtype} for k, x in transitions().items()}
    kind = partial(PrioritizedReplayBuffer, alpha=ALPHA, eps=0) if prioritized else ReplayBuffer
    b = kind(ROWS, layout)
    b.add(**transitions())
    return Buffer(
        partial(b.add, **one_row()),
        partial(b.sample, BATCH, **({"beta": BETA} if prioritized else {})),
        _by_name,
        lambda: b.get_all_transitions()["obs"][0],
        lambda batch, priorities: b.update_priorities(batch["indexes"], priorities),
        lambda batch: batch["weights"],
    )


def _checked_rows(b: Buffer, batch: Any) -> np.ndarray:
    fields = [np.asarray(x).squeeze() for x in b.read(batch)]
    rows = fields[2].astype(np.int64)
    for name, got in zip(NAMES, fields, strict=False):
        assert_array_equal(got, transitions()[name][rows])
    assert len(rows) == BATCH
    assert 0.4 < rows.mean() / ROWS < 0.6
    return rows


def sampling(make: Callable[[bool], Buffer]) -> Entry:
    b = make(False)
    return Entry(b.sample, lambda: _checked_rows(b, b.sample()))


def adding(make: Callable[[bool], Buffer]) -> Entry:
    b = make(False)

    def verify() -> None:
        b.add()
        assert_array_equal(b.first_row(), one_row()["obs"])

    return Entry(b.add, verify)


def prioritized(make: Callable[[bool], Buffer]) -> Entry:
    b, errors = make(True), np.random.default_rng(0).random(BATCH, dtype=np.float32) + 0.5

    def verify() -> None:
        """Rows are raised until they have half of all the weight, so half a batch is theirs."""
        high = np.float32((ROWS / BATCH) ** (1 / ALPHA))
        first = b.sample()
        b.update(first, np.full(BATCH, high))
        second = b.sample()
        raised = np.isin(_checked_rows(b, second), _checked_rows(b, first))
        weights = np.asarray(b.weights(second)).squeeze()
        assert 0.35 < raised.mean() < 0.65
        assert_allclose(weights / weights.max(), np.where(raised, high ** (-ALPHA * BETA), 1), 1e-3)

    return Entry(lambda: b.update(b.sample(), errors), verify)


def races() -> list[Race]:
    transitions()
    every = {OURS: ours, "SB3": sb3, "TorchRL": torchrl, "Tianshou": tianshou, "cpprb": cpprb}
    return [
        Race("sample 256 of a million", {k: partial(sampling, m) for k, m in every.items()}, 4),
        Race("add one transition", {k: partial(adding, m) for k, m in every.items()}, 1),
        Race(
            "prioritized sample and update",
            {k: partial(prioritized, make) for k, make in every.items() if k != "SB3"},
            2,
            against="cpprb",
        ),
    ]

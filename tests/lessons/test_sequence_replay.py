"""Lesson 09's exact answers against real buffers, and the numbers that its text quotes."""

import math

import numpy as np
import pytest
import torch

import rl_lessons as rl
from rl_lessons import reference
from rl_lessons.course import lesson09
from rl_lessons.course.lessons.sequence_replay import compute
from tests.checking.plugs import method
from tests.course.cells import suspect


@pytest.fixture(scope="module")
def log():
    """About 2,400 whole episodes, end to end."""
    rollout = rl.Collector(lesson09.Ice(0.05), envs=100).collect(torch.zeros_like, 330)
    ends = rollout["terminated"][:, 0].T
    whole = ends.flip(1).cumsum(1).flip(1) > 0
    return {name: x[:, 0].T[whole] for name, x in rollout.items()}


def believed(length, sampler):
    return compute.values(compute.apparent_risk(0.05, length, sampler))[0]


def test_the_lake_is_crossed_as_often_as_it_should_be(log):
    assert log["reward"][log["terminated"]].mean() == pytest.approx(0.95**20, abs=0.03)
    with pytest.raises(ValueError, match="risk"):
        lesson09.Ice(-0.1)


@pytest.mark.parametrize("length", [2, 8])
@pytest.mark.parametrize("sampler", compute.SAMPLERS)
def test_the_apparent_risk_is_what_real_buffers_show(log, sampler, length):
    if sampler == compute.BALANCED:
        store, stops = rl.EpisodeStore(None, seed=0), (log["terminated"].nonzero() + 1).flatten()
        for a, b in zip([0, *stops], stops, strict=False):
            store.add(obs=torch.cat([log["obs"][a:b], log["next_obs"][b - 1 : b]]))
        cells = store.sample_paths(20_000, length)["obs"]
        obs, next_obs = cells[:-1], cells[1:]
    else:
        buffer = rl.SequenceBuffer(None, seed=0)
        buffer.extend(**log)
        batch = buffer.sample(50_000, length, cross_episodes=sampler == compute.ACROSS)
        obs, next_obs = batch["obs"], batch["next_obs"]
    risks = np.bincount(obs[obs == next_obs], minlength=20) / np.bincount(obs.flatten())
    assert compute.values(risks)[0] == pytest.approx(believed(length, sampler), abs=0.03)


def test_the_beliefs_that_the_text_quotes():
    inside, balanced, across = compute.SAMPLERS
    quoted = {(1, inside): 36, (2, inside): 60, (8, inside): 83, (8, balanced): 47}
    assert {key: round(100 * believed(*key)) for key in quoted} == quoted
    assert round(100 * believed(2, balanced)) == 10
    assert [believed(n, across) for n in range(1, 17)] == pytest.approx([0.95**20] * 16)
    assert np.flatnonzero(compute.apparent_risk(0.05, 8, inside))[0] == 7
    assert round(100 * 0.95 ** (20 - 7)) == 51


@pytest.mark.parametrize(("balance_ends", "counts"), [(False, [1, 8, 1]), (True, [1, 8, 9])])
def test_coverage(balance_ends, counts):
    exact = compute.exact_coverage(20, 8, balance_ends)
    assert exact[[0, 10, 19]] == pytest.approx(np.array(counts) / (21 if balance_ends else 13))
    assert compute.drawn_coverage(20, 8, balance_ends) == pytest.approx(exact, abs=0.06)


def test_the_small_ring_draws_every_window_and_no_other():
    for added in range(14, 35):
        for length in range(2, 6):
            real = [
                t
                for t in range(added - 14, added - length + 1)
                if not set(range(t, t + length - 1)) & set(compute.LAST_STEPS)
            ]
            assert compute.small_ring(added, length)[1] == real
    assert compute.small_ring(24, 4)[0][9:11].tolist() == [23, 10]


def test_the_suspect_hops_between_carts_until_both_fixes_are_made():
    def jumps(rollout):
        batch = suspect("09")(rollout).sample(1000, 8)
        return (batch["obs"][1:] != batch["next_obs"][:-1]).any(-1).float().mean()

    def end_to_end(rollout):
        return {name: x.transpose(0, 1) for name, x in rollout.items()}

    collector = rl.Collector(rl.CartPole(), envs=4)
    batch = collector.collect(lambda obs: (obs[..., 2] > 0).long(), 100)
    rollout = {name: x[:, 0] for name, x in batch.items()}
    assert jumps(rollout) == 1
    assert 0 < jumps(end_to_end(rollout)) < 0.02
    rollout["truncated"][-1] = True
    assert jumps(end_to_end(rollout)) == 0


# The exercises, for tests/checking: see tables.py there.


def windows_by_episode_number(ends, oldest, length):
    episode = np.concatenate([[0], np.roll(ends, -oldest).cumsum()[:-1]])
    return np.roll(
        [
            t + length <= len(ends) and episode[t] == episode[t + length - 1]
            for t in range(len(ends))
        ],
        oldest,
    )


def windows_by_counting_down(ends, oldest, length):
    allowed, room = [False] * len(ends), 0
    for slot in reversed([*range(oldest, len(ends)), *range(oldest)]):
        room = 1 if ends[slot] else room + 1
        allowed[slot] = room >= length
    return allowed


@method(rl.SequenceBuffer, "sample")
def plug_window_starts(answer, real, self, n, length, **options):
    result = real(self, n, length, **options)
    if options.get("cross_episodes"):
        return result
    ends = (self._data["terminated"] | self._data["truncated"])[: len(self)]
    starts = self._rng.choice(np.flatnonzero(answer(ends, self._seen % len(self), length)), n)
    return self._gather((starts + np.arange(length)[:, None]) % len(self), result)


@method(rl.EpisodeStore, "sample_paths")
def plug_path_start(answer, real, self, n, length, balance_ends=True):
    result, paths = real(self, n, length, balance_ends=balance_ends), []
    while balance_ends and len(paths) < n:
        episode = self._episodes[self._rng.integers(len(self))]
        if (t := answer(len(episode["obs"]) - 1, length, self._rng.random())) != -1:
            paths.append({name: x[t : t + length + (name == "obs")] for name, x in episode.items()})
    return (
        {name: torch.stack([path[name] for path in paths], 1) for name in result}
        if paths
        else result
    )


RIGHT = {
    "window_starts": [
        windows_by_episode_number,
        windows_by_counting_down,
        lambda ends, oldest, length: np.isin(
            (np.arange(len(ends)) - oldest) % len(ends),
            reference.window_starts(ends.roll(-oldest).tolist(), length),
        ),
    ],
    "path_start": [
        lambda n, k, u: max(min(math.floor(u * (n + 1)), n - k), -1),
        lambda n, k, u: (
            -1 if k > n else np.searchsorted(reference.path_start_probabilities(n, k).cumsum(), u)
        ),
        lambda n, k, u: next(
            (t for t in range(n - k) if u < (t + 1) / (n + 1)), n - k if n >= k else -1
        ),
    ],
}
INPUTS = {
    "window_starts": lambda d: {
        "ends": d.flags(n := d.int(1, 9)),
        "oldest": d.int(0, n - 1),
        "length": d.int(1, 5),
    },
    "path_start": lambda d: {"steps": d.int(1, 9), "length": d.int(1, 9), "u": d.rng.random()},
}
PLUGS = {"window_starts": plug_window_starts, "path_start": plug_path_start}
TESTED_IN = {
    "window_starts": "blocks.buffers.test_sequence",
    "path_start": "blocks.buffers.test_episodes",
}

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import rl_lessons as rl
from rl_lessons import reference


def stored(lengths, capacity=None, **options):
    store = rl.EpisodeStore(capacity, seed=0, **options)
    for episode, length in enumerate(lengths, 1):
        serial = 100 * episode + np.arange(length + 1)
        store.add(obs=serial, action=serial[:-1])
        serial[:] = -1
    return store


@pytest.mark.parametrize(("balance_ends", "last"), [(True, 6 / 11), (False, 1 / 6)])
def test_where_paths_start(balance_ends, last):
    exact = reference.path_start_probabilities(10, 5, balance_ends=balance_ends)
    starts = stored([10]).sample_paths(5000, 5, balance_ends=balance_ends)["obs"][0] - 100
    assert exact[-1] == pytest.approx(last)
    np.testing.assert_allclose(starts.bincount() / 5000, exact, atol=0.03)


@given(st.lists(st.integers(1, 8), min_size=1, max_size=6), st.integers(1, 4), st.integers(1, 6))
def test_paths_are_aligned_and_come_from_the_latest_long_episodes(lengths, capacity, length):
    store = stored(lengths, capacity)
    eligible = {i for i, n in list(enumerate(lengths, 1))[-capacity:] if n >= length}
    if not eligible:
        with pytest.raises(rl.NotEnoughData):
            store.sample_paths(100, length)
        return
    paths = store.sample_paths(100, length)
    assert torch.equal(paths["obs"], paths["obs"][0] + torch.arange(length + 1)[:, None])
    assert torch.equal(paths["obs"][:-1], paths["action"])
    assert set((paths["obs"][0] // 100).tolist()) == eligible


def test_episodes_are_drawn_uniformly_not_by_length():
    first = stored([2, 50]).sample_paths(2000, 2)["obs"][0] < 200
    assert first.float().mean() == pytest.approx(0.5, abs=0.05)


def test_whole_episodes_are_padded_and_masked():
    store = stored([1, 3])
    batch = store.sample_episodes(30)
    short, long = batch["obs"][0].argmin(), batch["obs"][0].argmax()
    assert batch["obs"][:, [short, long]].T.tolist() == [[100, 101, 0, 0], [200, 201, 202, 203]]
    assert torch.equal(batch["mask"], batch["action"] > 0)
    assert list(store.sample_episodes(1, fields=["action"])) == ["action", "mask"]


def test_a_reservoir_of_episodes_keeps_old_ones():
    store = stored([1] * 200, 20, eviction="reservoir")
    assert len(store) == 20
    assert store.sample_episodes(200)["obs"].min() < 100 * 100


@pytest.mark.parametrize("episode", [{"obs": [1, 2], "action": [1, 2]}, {"obs": [1], "action": []}])
def test_obs_needs_one_row_more(episode):
    store = stored([2], capacity=1)
    with pytest.raises(rl.ShapeError, match="obs has shape"):
        store.add(**episode)
    assert store.sample_episodes(1)["obs"].flatten().tolist() == [100, 101, 102]

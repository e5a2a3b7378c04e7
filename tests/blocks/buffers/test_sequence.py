import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import rl_lessons as rl
from rl_lessons import reference

streams = st.lists(st.sampled_from("....TC"), min_size=1, max_size=25)
capacities = st.sampled_from([1, 4, 9, None])


def stored(ends, capacity=None, rewards=None):
    """A step for each letter: T terminates, C is cut off. Gives the buffer and its plain twin."""
    buffer, steps = rl.SequenceBuffer(capacity, seed=0), []
    for t, end in enumerate(ends):
        reward = rewards[t] if rewards else t + 1.0
        flags = {"terminated": end == "T", "truncated": end == "C"}
        steps.append({"obs": t, "reward": reward, "next_obs": 100 + t, **flags})
        buffer.add(**steps[-1])
    return buffer, steps[-len(buffer) :]


@given(streams, capacities, st.integers(1, 5), st.booleans())
def test_exactly_the_legal_windows_are_drawn(ends, capacity, length, cross):
    buffer, steps = stored(ends, capacity)
    ended = [step["terminated"] or step["truncated"] for step in steps]
    starts = reference.window_starts(ended, length, cross_episodes=cross)
    if not starts:
        before = buffer.state_dict()["generator"]
        with pytest.raises(rl.NotEnoughData):
            buffer.sample(600, length, cross_episodes=cross)
        assert buffer.state_dict()["generator"] == before
        return
    windows = buffer.sample(600, length, cross_episodes=cross)["obs"].T.tolist()
    legal = {tuple(step["obs"] for step in steps[t : t + length]) for t in starts}
    assert set(map(tuple, windows)) == legal


def test_rare_windows_are_still_drawn_uniformly():
    buffer, _ = stored("T" * 40 + "...T" + "T" * 40 + "..C")
    starts, counts = buffer.sample(3000, 3, fields=["obs"])["obs"][0].unique(return_counts=True)
    assert starts.tolist() == [40, 41, 84]
    assert chisquare(counts).pvalue > 1e-4


@given(streams, capacities, st.integers(1, 6), st.sampled_from([0, 0.5, 1]))
def test_n_step_transitions_match_a_plain_list(ends, capacity, n, gamma):
    buffer, steps = stored(ends, capacity)
    batch = buffer.sample_n_step(20, n=n, gamma=gamma)
    for i in range(20):
        row = {name: column[i].item() for name, column in batch.items()}
        start = row["obs"] - steps[0]["obs"]
        assert row == reference.n_step_transition(steps, start, n=n, gamma=gamma)


@pytest.mark.parametrize("beyond", [100, math.nan])
def test_n_steps_stop_at_a_time_limit(beyond):
    batch = stored(".C.", rewards=[1.0, 2, beyond])[0].sample_n_step(50, n=3, gamma=0.5)
    first = batch["obs"].argmin()
    assert (batch["reward"][first], batch["discount"][first], batch["next_obs"][first]) == (
        2,
        0.25,
        101,
    )


def test_integer_and_column_rewards():
    buffer = rl.SequenceBuffer(5, seed=0)
    buffer.extend(reward=[[1], [1]], next_obs=[0, 0], terminated=[0, 0], truncated=[0, 0])
    assert buffer.sample_n_step(30, n=2, gamma=0.5)["reward"].unique(dim=0).tolist() == [[1], [1.5]]


def test_refusals():
    buffer = rl.SequenceBuffer(5)
    with pytest.raises(rl.ShapeError, match="each environment"):
        buffer.add(terminated=[False, False], truncated=[False, False])
    buffer.add(terminated=False, truncated=False, obs=0)
    with pytest.raises(ValueError, match="'reward' and 'next_obs'"):
        buffer.sample_n_step(1, n=2, gamma=0.9)

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rl_lessons as rl
from rl_lessons import reference
from rl_lessons.blocks.buffers._sum_tree import SumTree


def stored(priorities, capacity=None, alpha=1):
    buffer = rl.PrioritizedBuffer(capacity, alpha=alpha, seed=0)
    for x in range(len(priorities)):
        buffer.add(x=x)
    buffer.update_priorities(range(len(priorities)), priorities)
    return buffer


@given(
    st.lists(st.sampled_from([0, 0.5, 1, 4]), min_size=1, max_size=9).filter(any),
    st.sampled_from([0, 0.6, 1]),
    st.sampled_from([0, 0.4, 1]),
)
def test_frequencies_and_weights(priorities, alpha, beta):
    batch = stored(priorities, alpha=alpha).sample(10_000, beta=beta)
    exact = reference.priority_probabilities(priorities, alpha)
    seen = np.bincount(batch["x"], minlength=len(exact)) / 10_000
    np.testing.assert_allclose(seen, exact, atol=0.025)
    assert not seen[exact == 0].any()
    weights = (len(exact) * exact[batch["index"].numpy()]) ** -beta
    np.testing.assert_allclose(batch["weight"], weights / weights.max(), rtol=1e-6)


@pytest.mark.parametrize("huge", [2.0**25, 2.0**80])
def test_a_huge_priority_leaves_no_trace(huge):
    buffer = stored([1, huge])
    buffer.update_priorities([1], [0])
    assert buffer._tree.total == 1
    assert not buffer.sample(500)["index"].any()


def test_the_very_ends_of_the_tree_never_give_a_zero():
    tree = SumTree()
    tree.set(np.arange(6), np.array([0, 0.1, 0.2, 0.3, 0, 0]))
    assert tree.find(np.array([0, 1.0])).tolist() == [1, 3]


@given(st.lists(st.sampled_from([0, 0, 0, 1, 2, 5]), min_size=1, max_size=70).filter(any))
def test_the_tree_finds_what_running_sums_do_as_it_grows(weights):
    tree, weights = SumTree(), np.array(weights, dtype=float)
    for index in np.array_split(np.arange(len(weights)), 3):
        tree.set(index, weights[index])
    assert tree.total == weights.sum()
    fractions = np.arange(256) / 256  # exact, and some of them lie on a boundary
    expected = weights.cumsum().searchsorted(fractions * weights.sum(), side="right")
    np.testing.assert_array_equal(tree.find(fractions), expected)
    assert tree.find(np.ones(1)) == np.flatnonzero(weights)[-1]


def test_a_new_row_gets_the_highest_priority_ever_seen():
    buffer = stored([1, 9], capacity=2, alpha=0.5)
    buffer.update_priorities([1, 1], [4, 1])
    buffer.add(x=2)
    assert (buffer.sample(8000)["x"] == 2).float().mean() == pytest.approx(3 / 4, abs=0.02)


@pytest.mark.parametrize(
    ("index", "priorities"),
    [
        ([0, 1], [5, -1]),
        ([0], [math.nan]),
        ([0], [math.inf]),
        ([2], [1]),
        ([-1], [1]),
        ([0.5], [1]),
        ([0], [[1]]),
    ],
)
def test_a_bad_update_changes_nothing(index, priorities):
    buffer = stored([0, 1], capacity=8)
    with pytest.raises(ValueError):
        buffer.update_priorities(index, priorities)
    assert buffer.sample(100)["index"].all()


def test_refusals():
    with pytest.raises(rl.NotEnoughData, match="Every priority is 0"):
        stored([0, 0]).sample(1)
    with pytest.raises(ValueError, match="another name"):
        rl.PrioritizedBuffer(2).add(weight=1)
    with pytest.raises(ValueError, match="alpha"):
        rl.PrioritizedBuffer(2, alpha=-1)


def test_a_row_that_was_not_drawn_has_no_say_in_the_weights():
    assert stored([1, 1e-12]).sample(5)["weight"].tolist() == [1] * 5

from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from torch.testing import assert_close

import rl_lessons as rl
from rl_lessons import reference

NAN = float("nan")


def flags(n, terminated=(), truncated=()):
    return {
        "terminated": [t in terminated for t in range(n)],
        "truncated": [t in truncated for t in range(n)],
    }


@st.composite
def rollouts(draw):
    shape = draw(st.sampled_from([(1,), (5,), (1, 3), (7, 2), (4, 3, 2)]))
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    rewards, values, next_values = rng.normal(size=(3, *shape))
    terminated, truncated = rng.random((2, *shape)) < draw(st.sampled_from([0, 0.3, 1]))
    next_values[:-1] = np.where((terminated | truncated)[:-1], next_values[:-1], values[1:])
    if draw(st.booleans()):
        terminated = np.where(terminated, 1, rng.random(shape) / 2)
    gamma = draw(st.sampled_from([0.0, 0.9, 1.0, rng.random(shape)]))
    ends = {"terminated": terminated, "truncated": truncated, "gamma": gamma}
    return rewards, values, next_values, ends


lambdas = st.sampled_from([0.0, 0.3, 0.95, 1.0])
ALL = {
    "discounted": lambda r, v, nv, **k: rl.discounted_returns(r, nv, **k),
    "n_step": lambda r, v, nv, **k: rl.n_step_returns(r, nv, n=3, **k),
    "lambda": lambda r, v, nv, **k: rl.lambda_returns(r, nv, lam=0.5, **k),
    "gae": partial(rl.gae, lam=0.5),
}
each = pytest.mark.parametrize("function", ALL.values(), ids=ALL)


@pytest.mark.parametrize(
    ("next_values", "gamma", "expected"),
    [([20, 30, 40], 0.9, [24.0175, 31.15, 37]), ([20, 40], 0.5, [11.25, 21])],
)
def test_lambda_returns_by_hand(next_values, gamma, expected):
    n = len(expected)
    got = rl.lambda_returns([1] * n, next_values, **flags(n), gamma=gamma, lam=0.5)
    assert got.tolist() == pytest.approx(expected)


@each
def test_a_time_limit_bootstraps_from_the_final_observation_and_a_termination_does_not(function):
    series = [1, 0], [0, 4], [8, 0]
    assert function(*series, **flags(2, truncated=[0]), gamma=0.5)[0] == 5
    assert function(*series, **flags(2, terminated=[0]), gamma=0.5)[0] == 1
    assert function(*series, **flags(2, [0], [0]), gamma=0.5)[0] == 1


def test_n_steps_stop_at_a_time_limit():
    got = rl.n_step_returns([1, 2, 100], [0, 40, 0], **flags(3, truncated=[1]), gamma=0.5, n=3)
    assert got[0] == 2 + 40 / 4


@given(rollouts(), lambdas, st.integers(1, 9))
def test_all_match_their_definitions(rollout, lam, n):
    r, v, nv, ends = rollout
    for name, args, extra in [
        ("discounted_returns", (r,), {}),
        ("discounted_returns", (r, nv), {}),
        ("n_step_returns", (r, nv), {"n": n}),
        ("lambda_returns", (r, nv), {"lam": lam}),
        ("gae", (r, v + 1, nv), {"lam": lam}),
    ]:
        expected = getattr(reference, name)(*args, **ends, **extra)
        assert_close(getattr(rl, name)(*args, **ends, **extra), torch.tensor(expected))


@given(rollouts(), lambdas)
def test_identities(rollout, lam):
    r, v, nv, ends = rollout
    mixed = partial(rl.lambda_returns, r, nv, **ends)
    assert_close(rl.gae(r, v, nv, **ends, lam=lam) + torch.tensor(v), mixed(lam=lam))
    assert_close(mixed(lam=0), rl.n_step_returns(r, nv, **ends, n=1))
    assert_close(mixed(lam=1), rl.discounted_returns(r, nv, **ends))
    assert_close(mixed(lam=1), rl.n_step_returns(r, nv, **ends, n=10**9))


def test_a_long_return_matches_scipys_filter():
    r = np.random.default_rng(0).normal(size=500)
    got = rl.discounted_returns(r, **flags(500), gamma=0.97)
    np.testing.assert_allclose(got, lfilter([1], [1, -0.97], r[::-1])[::-1])


@each
def test_gradients(function):
    rng = torch.Generator().manual_seed(0)
    inputs = (0.1 + 0.8 * torch.rand(5, 4, 3, generator=rng).double()).requires_grad_()
    truncated = torch.rand(4, 3, generator=rng) < 0.3

    def call(x):
        return function(x[0], x[1], x[2], terminated=x[3], truncated=truncated, gamma=x[4])

    assert torch.autograd.gradcheck(call, inputs)


@each
@pytest.mark.parametrize("end", ["terminated", "truncated"])
def test_nan_behind_an_end_goes_no_further(function, end):
    rewards = torch.tensor([1, 1, NAN], requires_grad=True)
    next_values = torch.tensor([2, NAN if end == "terminated" else 3, NAN], requires_grad=True)
    got = function(rewards, [0, 2, NAN], next_values, **flags(3, **{end: [1]}), gamma=0.9)[:2]
    grads = torch.autograd.grad(got.sum(), [rewards, next_values])
    assert torch.cat([got, *grads]).isfinite().all()


@each
def test_a_column_is_refused_with_both_names_and_shapes(function):
    with pytest.raises(rl.ShapeError, match=r"rewards has shape \[3\].*next_values.*\[3, 1\]"):
        function(torch.ones(3), torch.ones(3), torch.ones(3, 1), **flags(3), gamma=0.9)


@each
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gamma": 1.5}, r"gamma must be in \[0, 1\]"),
        ({"gamma": NAN}, "gamma"),
        ({"gamma": [0.5]}, "gamma has shape"),
        ({"terminated": [0, 2]}, "terminated"),
        ({"truncated": [0, 0.5]}, "truncated"),
        ({"truncated": False}, "truncated has shape"),
    ],
)
def test_bad_values_are_refused(function, change, message):
    with pytest.raises(ValueError, match=message):
        function([1, 1], [1, 1], [1, 1], **{**flags(2), "gamma": 0.9, **change})


def test_bad_n_and_lambda_are_refused():
    with pytest.raises(ValueError, match="n must be an integer of at least 1"):
        rl.n_step_returns([1], [1], **flags(1), gamma=0.9, n=0)
    with pytest.raises(ValueError, match="lam"):
        rl.gae([1], [1], [1], **flags(1), gamma=0.9, lam=-0.1)


@each
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_dtype_is_kept_and_inputs_are_untouched(function, dtype):
    x, ends = torch.ones(4, dtype=dtype), torch.zeros(4, dtype=torch.bool)
    assert function(x, x, x, terminated=ends, truncated=ends, gamma=0.9).dtype == dtype
    assert x.tolist() == [1] * 4
    assert not ends.any()


@each
def test_integers_lists_odd_arrays_and_no_steps(function):
    backward = np.arange(3)[::-1]
    backward.flags.writeable = False
    got = function(backward, [0, 0, 0], [0, 0, 0], **flags(3), gamma=0.5)
    assert got.dtype == torch.float32
    assert got[1:].tolist() == [1, 0]
    assert function([], [], [], **flags(0), gamma=0.5).shape == (0,)


def test_a_list_of_tensors_keeps_its_gradient():
    r = torch.ones(2, requires_grad=True)
    rl.discounted_returns(list(r), **flags(2), gamma=0.5)[0].backward()
    assert r.grad.tolist() == [1, 0.5]
    assert rl.discounted_returns([0, r[1]], **flags(2), gamma=0.5).requires_grad
